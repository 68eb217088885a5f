#include "tests/unit/parquet_fixture.h"

#include "format/column/decimal.h"
#include "tests/unit/unit.h"

#include <math.h>
#include <stdio.h>

static const field integer_element[] = {{"element", {TYPE_INT32}}};
static const field list_element[] = {{"element", {TYPE_LIST, .children = {integer_element, 1}}}};
static const field point[] = {{"x", {TYPE_DOUBLE}, .not_null = true},
                              {"label", {TYPE_STRING}},
                              {"counts", {TYPE_LIST, .children = {integer_element, 1}}}};
static const field entry[] = {{"key", {TYPE_STRING}, .not_null = true},
                              {"value", {TYPE_STRUCT, .children = {point, COUNT_OF(point)}}}};
static const field columns[] = {
    {"id", {TYPE_INT64}, .not_null = true},
    {"text", {TYPE_STRING}},
    {"flag", {TYPE_BOOLEAN}},
    {"tiny", {TYPE_INT8}},
    {"small", {TYPE_INT16}},
    {"number", {TYPE_INT32}},
    {"single", {TYPE_FLOAT}},
    {"real", {TYPE_DOUBLE}},
    {"price", {TYPE_DECIMAL, 9, 2}},
    {"total", {TYPE_DECIMAL, 18, 4}},
    {"huge", {TYPE_DECIMAL, 38, 10}},
    {"day", {TYPE_DATE}},
    {"moment", {TYPE_TIMESTAMP}},
    {"clock", {TYPE_TIMESTAMP_NTZ}},
    {"blob", {TYPE_BINARY}},
    {"nothing", {TYPE_NULL}},
    {"point", {TYPE_STRUCT, .children = {point, COUNT_OF(point)}}},
    {"grid", {TYPE_LIST, .children = {list_element, 1}}},
    {"places", {TYPE_MAP, .children = {entry, COUNT_OF(entry)}}},
};
const schema fixture_schema = {columns, COUNT_OF(columns)};

uint64_t fixture_random(uint64_t *state)
{
    uint64_t mixed = *state += 0x9E3779B97F4A7C15;
    mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9;
    mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EB;
    return mixed ^ mixed >> 31;
}

static value make_value(const data_type *type, uint64_t number, char text[128])
{
    const int64_t mixed_sign = number % 2 ? (int64_t)number : (int64_t)(0 - number);
    switch (type->kind) {
    case TYPE_BOOLEAN:
        return (value){.integer = (int64_t)(number % 2)};
    case TYPE_INT8:
        return (value){.integer = (int8_t)mixed_sign};
    case TYPE_INT16:
        return (value){.integer = (int16_t)mixed_sign};
    case TYPE_INT32:
    case TYPE_DATE:
        return (value){.integer = (int32_t)mixed_sign};
    case TYPE_FLOAT:
    case TYPE_DOUBLE:
        return (value){.real = number % 1000 == 999 ? NAN : (float)mixed_sign / 4};
    case TYPE_DECIMAL:
        return (value){.decimal = (int128)mixed_sign * 1000003 % DECIMAL_POWERS[type->precision]};
    case TYPE_STRING:
    case TYPE_BINARY: {
        const int size = snprintf(text, 128, "%s%0*llu", number % 5 ? "" : "é€",
                                  number % 7 ? 1 : 80, (unsigned long long)number);
        return (value){.bytes = {text, number % 13 == 1 ? 0 : (size_t)size}};
    }
    default:
        return (value){.integer = mixed_sign};
    }
}

static void append_row(vector *v, const field *f, uint64_t variety, unsigned null_share,
                       uint64_t *state)
{
    error err;
    const data_type *type = &f->type;
    char text[128];
    if (type->kind == TYPE_NULL ||
        (!f->not_null && null_share && fixture_random(state) % null_share == 0)) {
        REQUIRE_OK(vector_append_null(v, &err));
    } else if (!kind_is_nested(type->kind)) {
        const value made = make_value(type, fixture_random(state) % variety, text);
        REQUIRE_OK(vector_append_value(v, &made, &err));
    } else {
        const size_t most = type->kind == TYPE_MAP ? 2 : 4;
        const size_t count = type->kind == TYPE_STRUCT ? 1 : fixture_random(state) % most;
        for (size_t i = 0; i < count * v->child_count; i++)
            append_row(v->children[i % v->child_count], &type->children.fields[i % v->child_count],
                       variety, null_share, state);
        REQUIRE_OK(vector_append_nested(v, &err));
    }
}

vector *fixture_vector(const field *f, size_t rows, uint64_t variety, unsigned null_share,
                       uint64_t *state)
{
    error err;
    vector *v = NULL;
    REQUIRE_OK(vector_new(&f->type, rows, &v, &err));
    for (size_t row = 0; row < rows; row++)
        append_row(v, f, variety, null_share, state);
    return v;
}

batch fixture_batch(const schema *s, size_t rows, uint64_t variety, unsigned null_share,
                    uint64_t *state)
{
    error err;
    batch made;
    REQUIRE_OK(batch_init(&made, s->count, rows, &err));
    for (size_t i = 0; i < s->count; i++)
        made.columns[i] = fixture_vector(&s->fields[i], rows, variety, null_share, state);
    return made;
}

void fixture_begin(fixture_file *f, const schema *s, const parquet_options *options)
{
    error err;
    *f = (fixture_file){0};
    REQUIRE_OK(parquet_layout_new(s, options, &f->layout, &err));
    byte_output *output = memory_output_init(&f->output, "rows.parquet", &f->bytes);
    REQUIRE_OK(parquet_writer_new(f->layout, output, &f->writer, &err));
}

void fixture_finish(fixture_file *f)
{
    error err;
    REQUIRE_OK(parquet_writer_finish(f->writer, &f->summary, &err));
    REQUIRE(f->summary.size_bytes == f->bytes.size);
    byte_input *input = memory_input_init(&f->input, "rows.parquet", buffer_view(&f->bytes));
    REQUIRE_OK(parquet_file_open(input, f->summary.checksum, &f->file, &err));
    REQUIRE_OK(parquet_file_verify(f->file, &err));
}

void fixture_write(fixture_file *f, const schema *s, const parquet_options *options,
                   const batch *rows)
{
    error err;
    fixture_begin(f, s, options);
    REQUIRE_OK(parquet_writer_add_rows(f->writer, rows, &err));
    fixture_finish(f);
}

void fixture_release(fixture_file *f)
{
    parquet_file_free(f->file);
    parquet_writer_free(f->writer);
    parquet_layout_free(f->layout);
    buffer_release(&f->bytes);
}

status fixture_read(const parquet_file *file, const parquet_request *request, batch *out,
                    error *err)
{
    parquet_reader *reader = NULL;
    batch part = {0};
    status rc = OK;
    *out = (batch){0};
    TRY(parquet_reader_new(&reader, err));
    TRY(parquet_reader_start(reader, file, request, err));
    for (;;) {
        TRY(parquet_reader_next(reader, &part, err));
        if (!part.rows)
            break;
        TRY(batch_append_rows(out, &part, NULL, part.rows, err));
        batch_release(&part);
    }
done:
    batch_release(&part);
    parquet_reader_free(reader);
    return rc;
}

bool fixture_same_rows(const batch *got, const batch *wanted, const uint32_t *rows, size_t count)
{
    if (got->rows != count)
        return false;
    for (size_t row = 0; row < count; row++)
        for (size_t i = 0; i < wanted->column_count; i++)
            if (!vector_equal(got->columns[i], row, wanted->columns[i], rows ? rows[row] : row))
                return false;
    return true;
}

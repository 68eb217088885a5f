#include "format/parquet/metadata/footer.h"

/* The least that a valid struct of each kind takes, which bounds what a list can make us allocate.
 */
enum {
    ELEMENT_BYTES_MIN = 3,
    CHUNK_BYTES_MIN = 8,
    GROUP_BYTES_MIN = 5,
    PAIR_BYTES_MIN = 3,
    /* A leaf with two groups above it is the most that ordinary schemas reach. */
    ELEMENTS_MAX = 8 * SCHEMA_COLUMNS_MAX,
};

static status malformed(error *err)
{
    return FAIL(err, ERR_CORRUPT, "the footer is malformed");
}

static size_t read_struct_list(cursor *in, thrift_type type, size_t element_bytes)
{
    thrift_type element;
    const size_t count = thrift_read_list(in, type, element_bytes, &element);
    if (count && element != THRIFT_STRUCT)
        in->overrun = true;
    return in->overrun ? 0 : count;
}

/* A negative number becomes one that no later check accepts. */
static uint64_t read_size(cursor *in, thrift_type type)
{
    return (uint64_t)thrift_read_i64(in, type);
}

static void read_statistics(cursor *in, raw_statistics *out)
{
    view *const bounds[] = {
        [1] = &out->signed_max, [2] = &out->signed_min, [5] = &out->max, [6] = &out->min};
    for (thrift_field f = {0}; thrift_next_field(in, &f);) {
        if ((size_t)f.id < COUNT_OF(bounds) && bounds[f.id] && f.type == THRIFT_BINARY)
            *bounds[f.id] = thrift_read_binary(in, f.type);
        else if (f.id == 3 && f.type == THRIFT_I64)
            out->null_count = thrift_read_i64(in, f.type);
        else if (f.id == 9 && f.type == THRIFT_I64)
            out->nan_count = thrift_read_i64(in, f.type);
        else
            thrift_skip(in, f.type);
    }
}

static void read_encoding_counts(cursor *in, thrift_type type, chunk_metadata *out)
{
    for (size_t left = read_struct_list(in, type, 1); left; left--) {
        int32_t numbers[4] = {0};
        for (thrift_field f = {0}; thrift_next_field(in, &f);)
            numbers[(size_t)f.id < COUNT_OF(numbers) ? f.id : 0] = thrift_read_i32(in, f.type);
        const int32_t page_type = numbers[1], encoding = numbers[2], count = numbers[3];
        if (page_type == PAGE_DATA && encoding >= 0 && encoding < ENCODING_COUNT)
            out->data_pages_by_encoding[encoding] = (uint32_t)count;
    }
}

static void read_column_metadata(cursor *in, chunk_metadata *out)
{
    uint64_t dictionary_page = 0;
    uint64_t *const sizes[] = {
        [5] = &out->value_count,     [6] = &out->uncompressed_size, [7] = &out->pages.size,
        [9] = &out->first_data_page, [11] = &dictionary_page,       [14] = &out->bloom.offset,
        [15] = &out->bloom.size};
    for (thrift_field f = {0}; thrift_next_field(in, &f);) {
        if ((size_t)f.id < COUNT_OF(sizes) && sizes[f.id])
            *sizes[f.id] = read_size(in, f.type);
        else if (f.id == 1)
            out->physical = thrift_read_i32(in, f.type);
        else if (f.id == 4)
            out->codec = thrift_read_i32(in, f.type);
        else if (f.id == 12 && f.type == THRIFT_STRUCT)
            read_statistics(in, &out->statistics);
        else if (f.id == 13)
            read_encoding_counts(in, f.type, out);
        else
            thrift_skip(in, f.type);
    }
    /* Writers put zero in either offset to say that there is no such page. */
    const bool starts_with_dictionary =
        dictionary_page && (dictionary_page < out->first_data_page || !out->first_data_page);
    out->pages.offset = starts_with_dictionary ? dictionary_page : out->first_data_page;
}

static void read_chunk(cursor *in, chunk_metadata *out)
{
    *out = (chunk_metadata){.physical = PHYSICAL_GROUP, .statistics = NO_STATISTICS};
    uint64_t *const sizes[] = {[4] = &out->offset_index.offset,
                               [5] = &out->offset_index.size,
                               [6] = &out->column_index.offset,
                               [7] = &out->column_index.size};
    for (thrift_field f = {0}; thrift_next_field(in, &f);) {
        if ((size_t)f.id < COUNT_OF(sizes) && sizes[f.id]) {
            *sizes[f.id] = read_size(in, f.type);
        } else if (f.id == 1) {
            out->is_out_of_reach |= thrift_read_binary(in, f.type).size > 0;
        } else if (f.id == 3 && f.type == THRIFT_STRUCT) {
            read_column_metadata(in, out);
        } else {
            out->is_out_of_reach |= f.id == 8;
            thrift_skip(in, f.type);
        }
    }
}

static status read_group(cursor *in, arena *mem, group_metadata *out, error *err)
{
    out->rows = UINT64_MAX;
    for (thrift_field f = {0}; thrift_next_field(in, &f);) {
        if (f.id == 1) {
            out->chunk_count = read_struct_list(in, f.type, CHUNK_BYTES_MIN);
            if (out->chunk_count > SCHEMA_COLUMNS_MAX || out->chunks)
                return malformed(err);
            CHECK_ALLOC(out->chunks = ARENA_NEW(mem, chunk_metadata, out->chunk_count));
            for (size_t i = 0; i < out->chunk_count; i++) {
                read_chunk(in, &out->chunks[i]);
                if (out->chunks[i].physical == PHYSICAL_GROUP && !out->chunks[i].is_out_of_reach)
                    return malformed(err);
            }
        } else if (f.id == 3) {
            out->rows = read_size(in, f.type);
        } else {
            thrift_skip(in, f.type);
        }
    }
    if (in->overrun || out->rows > INT64_MAX)
        return malformed(err);
    if (out->rows > INT32_MAX)
        return FAIL(err, ERR_UNSUPPORTED, "a row group of %zu rows is over the limit of %d",
                    (size_t)out->rows, INT32_MAX);
    return OK;
}

/* The rows are counted here, since some writers leave the file's own count at zero. */
static status read_groups(cursor *in, thrift_type type, arena *mem, parquet_footer *out, error *err)
{
    out->group_count = read_struct_list(in, type, GROUP_BYTES_MIN);
    CHECK_ALLOC(out->groups = ARENA_NEW(mem, group_metadata, out->group_count));
    for (size_t i = 0; i < out->group_count; i++) {
        CHECK(read_group(in, mem, &out->groups[i], err));
        out->groups[i].first_row = out->rows;
        out->rows += out->groups[i].rows;
    }
    return OK;
}

static status read_schema(cursor *in, thrift_type type, arena *mem, parquet_footer *out, error *err)
{
    const cursor start = *in;
    const size_t count = read_struct_list(in, type, ELEMENT_BYTES_MIN);
    if (count > ELEMENTS_MAX)
        return FAIL(err, ERR_UNSUPPORTED, "the schema has %zu fields, over the limit of %d columns",
                    count, SCHEMA_COLUMNS_MAX);
    arena scratch = {0};
    schema_element *elements = ARENA_NEW(&scratch, schema_element, count);
    CHECK_ALLOC(elements);
    for (size_t i = 0; i < count; i++)
        schema_element_read(in, &elements[i]);
    out->encoded_schema = (view){(const char *)start.next, start.remaining - in->remaining};
    const status rc =
        in->overrun ? malformed(err) : schema_tree_build(elements, count, mem, &out->tree, err);
    arena_release(&scratch);
    return rc;
}

static status read_pairs(cursor *in, thrift_type type, arena *mem, parquet_footer *out, error *err)
{
    out->pair_count = read_struct_list(in, type, PAIR_BYTES_MIN);
    CHECK_ALLOC(out->pairs = ARENA_NEW(mem, key_value, out->pair_count));
    for (size_t i = 0; i < out->pair_count; i++) {
        out->pairs[i].text = VIEW("");
        for (thrift_field f = {0}; thrift_next_field(in, &f);) {
            const view text = thrift_read_binary(in, f.type);
            if (f.id == 1)
                out->pairs[i].key = text;
            else if (f.id == 2)
                out->pairs[i].text = text;
        }
    }
    return OK;
}

static status read_orders(cursor *in, thrift_type type, arena *mem, parquet_footer *out, error *err)
{
    const size_t count = read_struct_list(in, type, 1);
    uint8_t *orders = ARENA_NEW(mem, uint8_t, count);
    CHECK_ALLOC(orders);
    for (size_t i = 0; i < count; i++) {
        const int order = thrift_read_union_tag(in, THRIFT_STRUCT);
        orders[i] = order == ORDER_BY_TYPE || order == ORDER_IEEE_754 ? (uint8_t)order : 0;
    }
    out->column_orders = out->encoded_schema.data && count == out->tree.leaf_count ? orders : NULL;
    return OK;
}

static status check_chunks(const parquet_footer *footer, error *err)
{
    for (size_t g = 0; g < footer->group_count; g++) {
        const group_metadata *group = &footer->groups[g];
        if (group->chunk_count != footer->tree.leaf_count)
            return FAIL(err, ERR_CORRUPT, "row group %zu has %zu columns but the schema has %zu", g,
                        group->chunk_count, footer->tree.leaf_count);
        for (size_t i = 0; i < group->chunk_count; i++) {
            const chunk_metadata *chunk = &group->chunks[i];
            if (!chunk->is_out_of_reach && chunk->physical != footer->tree.leaves[i].physical)
                return FAIL(err, ERR_CORRUPT, "column %s has another type in row group %zu",
                            view_quote(view_of(footer->tree.leaves[i].path)).text, g);
        }
    }
    return OK;
}

status footer_read(view bytes, arena *mem, parquet_footer *out, error *err)
{
    *out = (parquet_footer){0};
    cursor in = cursor_over(bytes);
    for (thrift_field f = {0}; thrift_next_field(&in, &f);) {
        if (f.id == 2 && !out->encoded_schema.data)
            CHECK(read_schema(&in, f.type, mem, out, err));
        else if (f.id == 4 && !out->groups)
            CHECK(read_groups(&in, f.type, mem, out, err));
        else if (f.id == 5)
            CHECK(read_pairs(&in, f.type, mem, out, err));
        else if (f.id == 6)
            out->created_by = thrift_read_binary(&in, f.type);
        else if (f.id == 7)
            CHECK(read_orders(&in, f.type, mem, out, err));
        else
            thrift_skip(&in, f.type);
    }
    if (in.overrun || !out->encoded_schema.data || !out->groups)
        return malformed(err);
    return check_chunks(out, err);
}

view footer_find_metadata(const parquet_footer *footer, const char *key)
{
    for (size_t i = 0; i < footer->pair_count; i++)
        if (view_equal(footer->pairs[i].key, view_of(key)))
            return footer->pairs[i].text;
    return (view){NULL, 0};
}

/* Sorts the rows, then passes over them once, holding only those that lag and lead can reach. */
#include "engine/exec/relational.h"
#include "engine/exec/spill.h"

typedef struct {
    const window_spec *spec;
    const schema *columns;
    batch_store *results;
    size_t reach_back, reach_ahead;
    batch held;
    size_t done;                    /* how many of `held` are in the results */
    int64_t numbers[WINDOW_OFFSET]; /* the latest row's, by window_kind */
} windower;

static bool same_keys(const windower *w, size_t key_count, size_t a, size_t b)
{
    for (size_t k = 0; k < key_count; k++) {
        const vector *key = w->held.columns[w->spec->keys[k].column];
        if (!vector_equal(key, a, key, b))
            return false;
    }
    return true;
}

/* The functions' vectors are out[0], out[1]... */
static status number_rows(windower *w, size_t end, vector **out, error *err)
{
    const window_spec *spec = w->spec;
    for (size_t row = w->done; row < end; row++) {
        const bool continues = row && same_keys(w, spec->partition_count, row - 1, row);
        if (!continues)
            memset(w->numbers, 0, sizeof w->numbers);
        if (++w->numbers[WINDOW_ROW_NUMBER] > INT32_MAX)
            return FAIL(err, ERR_DATA, "a window has more rows than an INT can number");
        if (!continues || !same_keys(w, spec->key_count, row - 1, row)) {
            w->numbers[WINDOW_RANK] = w->numbers[WINDOW_ROW_NUMBER];
            w->numbers[WINDOW_DENSE_RANK]++;
        }
        for (size_t f = 0; f < spec->function_count; f++)
            if (spec->functions[f].kind != WINDOW_OFFSET)
                CHECK(vector_append_value(
                    out[f], &(value){.integer = w->numbers[spec->functions[f].kind]}, err));
    }
    return OK;
}

static status shift_rows(const windower *w, const window_function *function, size_t end,
                         vector *out, error *err)
{
    for (size_t row = w->done; row < end; row++) {
        const size_t other = row + (size_t)function->offset; /* wraps before the first row */
        const bool is_inside =
            other < w->held.rows && same_keys(w, w->spec->partition_count, row, other);
        const vector *from =
            w->held.columns[is_inside ? function->column : function->fallback_column];
        CHECK(vector_append_range(out, from, is_inside ? other : row, 1, err));
    }
    return OK;
}

static status compute_up_to(windower *w, size_t end, batch *out, error *err)
{
    const size_t width = w->held.column_count, count = end - w->done;
    CHECK(batch_init(out, w->columns->count, count, err));
    for (size_t i = 0; i < out->column_count; i++) {
        if (i >= width)
            CHECK(vector_new(&w->columns->fields[i].type, count, &out->columns[i], err));
        else if (w->held.columns[i])
            CHECK(vector_slice(w->held.columns[i], w->done, count, &out->columns[i], err));
    }
    for (size_t f = 0; f < w->spec->function_count; f++)
        if (w->spec->functions[f].kind == WINDOW_OFFSET)
            CHECK(shift_rows(w, &w->spec->functions[f], end, out->columns[width + f], err));
    return number_rows(w, end, out->columns + width, err);
}

static status emit_up_to(windower *w, size_t end, error *err)
{
    if (end <= w->done)
        return OK;
    const size_t first_kept = end - MIN(end, w->reach_back);
    batch result = {0}, tail = {0};
    status rc;
    TRY(compute_up_to(w, end, &result, err));
    TRY(batch_store_add(w->results, &result, NULL, err));
    TRY(batch_slice(&w->held, first_kept, w->held.rows - first_kept, &tail, err));
    /* A slice may be shared, so it cannot be appended to. */
    batch_release(&w->held);
    TRY(batch_append_rows(&w->held, &tail, NULL, tail.rows, err));
    w->done = end - first_kept;
done:
    batch_release(&result);
    batch_release(&tail);
    return rc;
}

static status window_batch(void *context, const batch *rows, const batch_place *place, error *err)
{
    (void)place;
    windower *w = context;
    CHECK(batch_append_rows(&w->held, rows, NULL, rows->rows, err));
    return emit_up_to(w, w->held.rows - MIN(w->held.rows, w->reach_ahead), err);
}

status window_rows(runtime *rt, row_source *input, const window_spec *spec, const schema *columns,
                   row_source **out, error *err)
{
    windower w = {.spec = spec, .columns = columns, .reach_back = 1};
    for (size_t f = 0; f < spec->function_count; f++) {
        const int64_t offset = spec->functions[f].offset;
        size_t *reach = offset < 0 ? &w.reach_back : &w.reach_ahead;
        *reach = MAX(*reach, (size_t)(offset < 0 ? -offset : offset));
    }
    row_source *sorted = NULL;
    const row_sink sink = {.context = &w, .on_rows = window_batch};
    status rc = sort_rows(rt, input, spec->keys, spec->key_count, SORT_ALL_ROWS, &sorted, err);
    row_source_free(input);
    TRY(rc);
    TRY(batch_store_new(rt, runtime_budget_bytes(rt) / 4, &w.results, err));
    TRY(row_source_read_in_order(rt, sorted, NULL, &sink, err));
    TRY(emit_up_to(&w, w.held.rows, err));
    rc = batch_store_as_source(w.results, columns, true, out, err);
    w.results = NULL;
done:
    batch_store_free(w.results);
    batch_release(&w.held);
    row_source_free(sorted);
    return rc;
}

/* The mark is the greater of the column's highest value in the table and a counter. The first sees
 * what other loads brought. The second, kept for whole numbers and times, survives deletions and
 * serves a column that the table does not store. */
#include "engine/ops/write/watermark.h"

#include "engine/exec/scan.h"
#include "engine/log/state.h"
#include "engine/ops/report.h"
#include "engine/ops/write/options.h"
#include "engine/sql/ddl.h"
#include "format/base/quantity.h"
#include "format/base/utf8.h"
#include "format/column/bounds.h"
#include "format/column/calendar.h"
#include "format/column/cast.h"
#include "format/column/value_text.h"

#include <pthread.h>

struct watermark {
    size_t shaped_column, table_column; /* the second may be NO_COLUMN */
    data_type type;
    const char *counter; /* its name, or NULL */
    int64_t counted;     /* INT64_MIN while there is none */
    atomic_int_least64_t highest_loaded;
    value lowest_taken; /* NULL: every row is taken */
};

typedef struct {
    write_job *job;
    pthread_mutex_t lock;
} highest_search;

/* The counter has dates in microseconds, so that it stays right if the column is widened. */
static int64_t counter_unit(const watermark *mark)
{
    return mark->type.kind == TYPE_DATE ? MICROS_PER_DAY : 1;
}

static status compile_lower_bound(write_job *job, const expression **out, error *err)
{
    const watermark *mark = job->watermark;
    buffer sql = {0}, text = {0};
    value_print(&mark->type, &mark->lowest_taken, &text);
    ddl_print_name(job->table->columns.fields[mark->table_column].name, &sql);
    buffer_append_text(&sql, " >= CAST('");
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '\'' || text.data[i] == '\\')
            buffer_append_byte(&sql, '\\');
        buffer_append_byte(&sql, text.data[i]);
    }
    buffer_printf(&sql, "' AS %s)", type_name(&mark->type).text);
    status rc = text.failed ? FAIL_NO_MEMORY(err) : buffer_status(&sql, err);
    if (rc == OK)
        rc = predicate_compile(job->rt, &job->table->columns, buffer_text(&sql), NULL, &job->mem,
                               out, err);
    buffer_release(&text);
    buffer_release(&sql);
    return rc;
}

static status note_highest(void *context, const batch *rows, const batch_place *place, error *err)
{
    (void)place;
    highest_search *search = context;
    watermark *mark = search->job->watermark;
    column_bounds bounds = vector_bounds(rows->columns[mark->table_column], 0, rows->rows);
    status rc = OK;
    pthread_mutex_lock(&search->lock);
    if (bounds.has_max && value_compare(mark->type.kind, &bounds.max, &mark->lowest_taken) > 0) {
        rc = bounds_keep(mark->type.kind, &bounds, &search->job->mem, err);
        mark->lowest_taken = rc == OK ? bounds.max : mark->lowest_taken;
    }
    pthread_mutex_unlock(&search->lock);
    return rc;
}

static status find_highest_stored(write_job *job, error *err)
{
    const watermark *mark = job->watermark;
    highest_search search = {job, PTHREAD_MUTEX_INITIALIZER};
    scan_options options = {.columns = &job->table->columns};
    bool *wanted = ARENA_NEW(&job->mem, bool, job->table->columns.count);
    row_source *scan;
    CHECK_ALLOC(wanted);
    wanted[mark->table_column] = true;
    if (!mark->lowest_taken.is_null)
        CHECK(compile_lower_bound(job, &options.predicate, err));
    CHECK(scan_open(job->rt, job->snap, &options, &scan, err));
    const status rc = row_source_read(
        job->rt, scan, wanted, &(row_sink){.context = &search, .on_rows = note_highest}, NULL, err);
    row_source_free(scan);
    return rc;
}

static status read_counter(write_job *job, const char *name, error *err)
{
    watermark *mark = job->watermark;
    char *counter = arena_printf(&job->mem, "incremental.%s", name);
    bool is_set;
    CHECK_ALLOC(counter);
    for (char *next = counter; *next; next++)
        *next = (char)((unsigned char)*next < 0x80 ? utf8_lower((unsigned char)*next)
                                                   : (uint32_t)*next);
    mark->counter = counter;
    CHECK(state_read_counter(job->snap, counter, &is_set, &mark->counted, err));
    if (is_set)
        mark->lowest_taken = (value){.integer = floor_divide(mark->counted, counter_unit(mark))};
    else
        mark->counted = INT64_MIN;
    return OK;
}

static status step_back(watermark *mark, const char *overlap, error *err)
{
    int64_t distance;
    if (kind_is_temporal(mark->type.kind)) {
        CHECK(quantity_parse_duration("--overlap", overlap, &distance, err));
        distance = -floor_divide(-distance, counter_unit(mark));
    } else if (!kind_is_integer(mark->type.kind) ||
               parse_int64(view_of(overlap), &distance) != PARSE_OK || distance < 0) {
        return FAIL(
            err, ERR_USAGE,
            "--overlap takes a duration for a date or timestamp, or a count for a whole number, "
            "but the column is %s",
            type_name(&mark->type).text);
    }
    const int64_t lowest = INT64_MIN >> (64 - 8 * kind_width(mark->type.kind));
    int64_t *bound = &mark->lowest_taken.integer;
    if (!mark->lowest_taken.is_null &&
        (__builtin_sub_overflow(*bound, distance, bound) || *bound < lowest))
        *bound = lowest;
    return OK;
}

status watermark_begin(write_job *job, error *err)
{
    watermark *mark = job->watermark = ARENA_NEW(&job->mem, watermark, 1);
    CHECK_ALLOC(mark);
    view rest = view_of(job->options->incremental), name;
    column_list_next_name(&rest, &name);
    if (rest.data)
        return FAIL(err, ERR_USAGE, "--incremental takes one column");
    CHECK(option_blame(
        "--incremental",
        schema_require(&job->shape.columns, name, ERR_USAGE, &mark->shaped_column, err), err));
    if (masks_find(&job->masks, name))
        return FAIL(err, ERR_USAGE, "--incremental: column %s is masked, so it has no order",
                    view_quote(name).text);
    mark->table_column = schema_find(&job->table->columns, name);
    mark->lowest_taken = NULL_VALUE;
    mark->highest_loaded = INT64_MIN;
    const bool is_stored = mark->table_column != NO_COLUMN;
    const field *column = is_stored ? &job->table->columns.fields[mark->table_column]
                                    : &job->shape.columns.fields[mark->shaped_column];
    mark->type = column->type;
    if (kind_is_integer(mark->type.kind) || kind_is_temporal(mark->type.kind))
        CHECK(read_counter(job, field_physical_name(column), err));
    else if (!is_stored || !(kind_is_numeric(mark->type.kind) || mark->type.kind == TYPE_STRING))
        return FAIL(
            err, ERR_USAGE,
            "--incremental needs a whole number, date or timestamp, or a number or string that "
            "the table stores, but column %s is %s",
            view_quote(name).text, type_name(&mark->type).text);
    if (is_stored && job->snap)
        CHECK(find_highest_stored(job, err));
    return job->options->overlap ? step_back(mark, job->options->overlap, err) : OK;
}

/* The job has no table or shape of its own yet, so it borrows them from what is known so far. */
status watermark_find_bound(void *context, const schema *source, query_bound *out, error *err)
{
    write_job *job = context;
    job->table = &job->snap->table;
    CHECK(shape_compile(job->rt, source, job->options, &job->masks, &job->mem, &job->shape, err));
    CHECK(watermark_begin(job, err));
    const watermark *mark = job->watermark;
    bool is_as_read = mark->shaped_column < source->count;
    for (size_t i = 0; i < job->shape.derivation_count; i++)
        is_as_read &= job->shape.derivations[i].column != mark->shaped_column;
    if (is_as_read && !mark->lowest_taken.is_null)
        *out = (query_bound){mark->shaped_column, mark->type, mark->lowest_taken};
    job->watermark = NULL;
    job->source_is_bounded = true;
    return OK;
}

status watermark_finish(write_job *job, error *err)
{
    const watermark *mark = job->watermark;
    if (job->counts.lacks_watermark)
        runtime_warn(job->rt, "%s left out because --incremental column %s is NULL there",
                     pretty_counted(job->counts.lacks_watermark, "row").text,
                     view_quote(view_of(job->options->incremental)).text);
    if (!mark->counter || mark->highest_loaded <= mark->counted)
        return OK;
    return state_set_counter(job->txn, mark->counter, mark->highest_loaded, err);
}

size_t watermark_shaped_column(const watermark *mark)
{
    return mark->shaped_column;
}

status watermark_overlap(write_job *job, bool *overlaps, const expression **out, error *err)
{
    *out = NULL;
    *overlaps = !job->watermark->lowest_taken.is_null;
    return *overlaps && job->watermark->table_column != NO_COLUMN
               ? compile_lower_bound(job, out, err)
               : OK;
}

static status mark_unreadable(void *context, size_t row, const char *reason, error *err)
{
    return context ? screen_mark_bad(context, row, "--incremental", view_of(reason), err) : OK;
}

static status read_values(const write_job *job, const batch *shaped, screen *judged, vector **out,
                          error *err)
{
    const watermark *mark = job->watermark;
    const cast_options options = {
        .zone = job->zone, .on_bad_row = mark_unreadable, .context = judged};
    return vector_cast(shaped->columns[mark->shaped_column],
                       &job->shape.columns.fields[mark->shaped_column].type, &mark->type, &options,
                       out, NULL, err);
}

status watermark_filter(write_job *job, const batch *shaped, bool counts, screen *judged,
                        error *err)
{
    const watermark *mark = job->watermark;
    vector *values;
    size_t nulls = 0;
    CHECK(read_values(job, shaped, judged, &values, err));
    for (size_t row = 0; row < values->length; row++) {
        const value found = vector_value(values, row);
        if ((judged->flags[row] & (SCREEN_FILTERED | SCREEN_DOUBTS_WATERMARK)) ||
            (found.is_null && screen_is_bad(judged, row)) ||
            value_compare(mark->type.kind, &found, &mark->lowest_taken) >= 0)
            continue;
        judged->flags[row] |= SCREEN_FILTERED;
        nulls += found.is_null;
    }
    vector_release(values);
    job->counts.lacks_watermark += counts ? nulls : 0;
    return OK;
}

status watermark_raise(write_job *job, const batch *shaped, const screen *judged, error *err)
{
    watermark *mark = job->watermark;
    int64_t highest = INT64_MIN, scaled;
    vector *values;
    if (!mark->counter)
        return OK;
    CHECK(read_values(job, shaped, NULL, &values, err));
    for (size_t row = 0; row < values->length; row++)
        if (!(judged->flags[row] & SCREEN_FILTERED) && !screen_is_bad(judged, row) &&
            !vector_is_null(values, row) &&
            !__builtin_mul_overflow(vector_integer(values, row), counter_unit(mark), &scaled))
            highest = MAX(highest, scaled);
    vector_release(values);
    atomic_raise(&mark->highest_loaded, highest);
    return OK;
}

/* Probes a join's hash table. The result has a unit for each unit of the probe side, and then units
 * for the build rows that come out alone. Those are found by a pass of their own beforehand, so
 * that units can be read in any order and again. */
#include "engine/exec/relational/join.h"
#include "format/base/memory.h"

typedef struct {
    hash_join *join;
    const bool *wanted, *tested; /* columns of the result, and of the condition */
    const row_sink *sink;        /* NULL while only marking build rows */
    batch_place place;
    const batch *rows;
    uint8_t *has_match; /* for each of `rows` */

    size_t pair_count;
    uint32_t probe_rows[BATCH_ROWS], build_rows[BATCH_ROWS], passed[BATCH_ROWS];
} prober;

static bool is_identity(const uint32_t *rows, size_t count, size_t length)
{
    bool is_same = count == length;
    for (size_t i = 0; i < count && is_same; i++)
        is_same = rows[i] == i;
    return is_same;
}

/* Strings of a small table are pointed to, not copied. */
static status take_built(vector *column, const uint32_t *rows, size_t count, vector **out,
                         error *err)
{
    if (!kind_is_bytes(column->kind) || column->validity || column->dictionary ||
        column->length > count / 2)
        return vector_take(column, rows, count, out, err);
    CHECK(vector_new_indexed(column, count, out, err));
    memcpy((*out)->values, rows, count * sizeof *rows);
    (*out)->length = count;
    return OK;
}

/* A side without a list of rows is NULL. */
static status assemble(const prober *p, const bool *wanted, const uint32_t *probe_rows,
                       const uint32_t *build_rows, size_t count, batch *out, error *err)
{
    const join_spec *spec = &p->join->spec;
    const bool keeps_probe = probe_rows && is_identity(probe_rows, count, p->rows->rows);
    CHECK(batch_init(out, spec->columns.count, count, err));
    for (size_t i = 0; i < out->column_count; i++) {
        const size_t built = i - spec->build.first_column, probing = i - spec->probe.first_column;
        const bool is_built = i >= spec->build.first_column && built < p->join->build_width;
        vector **column = &out->columns[i];
        if (!wanted[i])
            continue;
        if (!(is_built ? build_rows : probe_rows))
            CHECK(vector_new_constant(&spec->columns.fields[i].type, &NULL_VALUE, count, column,
                                      err));
        else if (is_built)
            CHECK(take_built(p->join->rows.columns[built], build_rows, count, column, err));
        else if (keeps_probe)
            *column = vector_retain(p->rows->columns[probing]);
        else
            CHECK(vector_take(p->rows->columns[probing], probe_rows, count, column, err));
    }
    return OK;
}

static status emit(prober *p, const uint32_t *probe_rows, const uint32_t *build_rows, size_t count,
                   error *err)
{
    if (!count || !p->sink)
        return OK;
    batch result = {0};
    status rc = assemble(p, p->wanted, probe_rows, build_rows, count, &result, err);
    if (rc == OK)
        rc = p->sink->on_rows(p->sink->context, &result, &p->place, err);
    p->place.first_position += count;
    batch_release(&result);
    return rc;
}

static status test_pairs(prober *p, error *err)
{
    batch pairs = {0};
    status rc = assemble(p, p->tested, p->probe_rows, p->build_rows, p->pair_count, &pairs, err);
    if (rc == OK)
        rc =
            predicate_filter(p->join->spec.condition, &pairs, p->passed, &p->pair_count, NULL, err);
    batch_release(&pairs);
    for (size_t i = 0; i < p->pair_count && rc == OK; i++) {
        p->probe_rows[i] = p->probe_rows[p->passed[i]];
        p->build_rows[i] = p->build_rows[p->passed[i]];
    }
    return rc;
}

static status flush_pairs(prober *p, error *err)
{
    hash_join *join = p->join;
    CHECK(runtime_check_cancel(join->rt, err));
    if (join->spec.condition && p->pair_count)
        CHECK(test_pairs(p, err));
    const size_t count = p->pair_count;
    p->pair_count = 0;
    for (size_t i = 0; i < count && join->spec.probe.alone; i++)
        p->has_match[p->probe_rows[i]] = 1;
    for (size_t i = 0; i < count && !p->sink; i++)
        atomic_store_explicit(&join->matched[p->build_rows[i]], 1, memory_order_relaxed);
    return join->spec.gives_pairs ? emit(p, p->probe_rows, p->build_rows, count, err) : OK;
}

static status find_first_matches(const hash_join *join, const batch *rows, uint32_t *found,
                                 error *err)
{
    if (!join->index) {
        for (size_t row = 0; row < rows->rows; row++)
            found[row] = join->rows.rows ? 0 : NO_ROW;
        return OK;
    }
    batch keys;
    CHECK(join_evaluate_keys(&join->spec, &join->spec.probe, rows, &keys, err));
    const status rc = key_index_find(join->index, &keys, found, err);
    for (size_t k = 0; k < keys.column_count; k++)
        for (size_t row = 0; row < rows->rows && keys.columns[k]->validity; row++)
            if (!join->spec.null_matches[k] && vector_is_null(keys.columns[k], row))
                found[row] = NO_ROW;
    batch_release(&keys);
    return rc;
}

static uint32_t next_match(const hash_join *join, uint32_t row)
{
    if (join->index)
        return key_index_next(join->index, row);
    return row + 1 < join->rows.rows ? row + 1 : NO_ROW;
}

static status pair_up(prober *p, const uint32_t *found, error *err)
{
    const hash_join *join = p->join;
    const bool is_existence = !join->spec.gives_pairs && !join->spec.condition;
    const bool first_is_enough =
        (is_existence && p->sink) || (join->index && !key_index_has_duplicates(join->index));
    for (size_t row = 0; row < p->rows->rows; row++) {
        uint32_t match = found[row];
        if (is_existence && !p->sink && match != NO_ROW &&
            atomic_exchange_explicit(&join->matched[match], 1, memory_order_relaxed))
            continue;
        for (; match != NO_ROW; match = first_is_enough ? NO_ROW : next_match(join, match)) {
            p->probe_rows[p->pair_count] = (uint32_t)row;
            p->build_rows[p->pair_count++] = match;
            if (p->pair_count == BATCH_ROWS)
                CHECK(flush_pairs(p, err));
        }
    }
    return flush_pairs(p, err);
}

static status probe_batch(void *context, const batch *rows, const batch_place *place, error *err)
{
    (void)place;
    prober *p = context;
    const join_alone alone = p->join->spec.probe.alone;
    uint32_t *found = mem_alloc(rows->rows, sizeof *found);
    p->has_match = mem_zalloc(rows->rows, 1);
    p->rows = rows;
    status rc;
    TRY_ALLOC(found && p->has_match);
    TRY(find_first_matches(p->join, rows, found, err));
    TRY(pair_up(p, found, err));
    size_t count = 0;
    for (size_t row = 0; row < rows->rows && alone; row++)
        if (p->has_match[row] == (alone == JOIN_ALONE_IF_MATCHED))
            found[count++] = (uint32_t)row;
    rc = emit(p, found, NULL, count, err);
done:
    mem_free(found);
    mem_free(p->has_match);
    return rc;
}

static status emit_build_rows(prober *p, size_t first, error *err)
{
    const hash_join *join = p->join;
    const bool wants_matched = join->spec.build.alone == JOIN_ALONE_IF_MATCHED;
    size_t count = 0;
    for (size_t row = first; row < MIN(first + BATCH_ROWS, join->rows.rows); row++)
        if (atomic_load_explicit(&join->matched[row], memory_order_relaxed) == wants_matched)
            p->build_rows[count++] = (uint32_t)row;
    return emit(p, NULL, p->build_rows, count, err);
}

/* `flags` has room for three sets of the result's columns. */
static status run_unit(prober *p, const bool *wanted, bool *flags, error *err)
{
    const join_spec *spec = &p->join->spec;
    row_source *probe = p->join->probe;
    const size_t count = spec->columns.count, unit = p->place.unit;
    bool *given = flags, *tested = flags + count, *needed = flags + 2 * count;
    expression_mark_columns(spec->condition, tested);
    for (size_t i = 0; i < count; i++) {
        given[i] = p->sink && spec->wanted[i] && (!wanted || wanted[i]);
        needed[i] = given[i] || tested[i];
    }
    p->wanted = given;
    p->tested = tested;
    if (unit >= probe->unit_count)
        return emit_build_rows(p, (unit - probe->unit_count) * BATCH_ROWS, err);
    if (!p->join->rows.rows && (!p->sink || spec->probe.alone != JOIN_ALONE_IF_UNMATCHED))
        return OK;
    needed += spec->probe.first_column;
    for (size_t k = 0; k < spec->key_count; k++)
        expression_mark_columns(spec->probe.keys[k], needed);
    const row_sink sink = {.context = p, .on_rows = probe_batch};
    return probe->read_unit(probe, unit, p->place.worker, needed, &sink, err);
}

static status read_unit(row_source *base, size_t unit, unsigned worker, const bool *wanted,
                        const row_sink *sink, error *err)
{
    hash_join *join = (hash_join *)base;
    if (sink && unit < join->probe->unit_count && !join->spec.gives_pairs &&
        !join->spec.probe.alone)
        return OK;
    prober *p = mem_zalloc(1, sizeof *p);
    bool *flags = mem_zalloc(base->columns.count, 3 * sizeof *flags);
    status rc;
    TRY_ALLOC(p && flags);
    p->join = join;
    p->sink = sink;
    p->place = (batch_place){.unit = unit, .worker = worker};
    rc = run_unit(p, wanted, flags, err);
done:
    mem_free(p);
    mem_free(flags);
    return rc;
}

static status mark_unit(void *join, size_t unit, unsigned worker, error *err)
{
    return read_unit(join, unit, worker, NULL, NULL, err);
}

status join_start_probing(hash_join *join, error *err)
{
    join->base.read_unit = read_unit;
    join->base.unit_count = join->probe->unit_count;
    join->base.row_estimate = MAX(join->probe->row_estimate, join->rows.rows);
    if (!join->spec.build.alone)
        return OK;
    join->base.unit_count += (join->rows.rows + BATCH_ROWS - 1) / BATCH_ROWS;
    join->matched = mem_zalloc(join->rows.rows, sizeof *join->matched);
    CHECK_ALLOC(join->matched);
    return runtime_parallel_for(join->rt, join->probe->unit_count, mark_unit, join, err);
}

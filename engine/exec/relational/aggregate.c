/* Each worker aggregates into a table of its own. A table that fills up is emptied into partitions
 * by hash, and each partition's partial results are then combined in the same way. */
#include "engine/exec/relational/group_table.h"
#include "engine/exec/spill.h"
#include "format/base/memory.h"

enum {
    PARTITION_COUNT = 32,
    /* By then a table's groups share so many bits of their hash that parting them is no use. */
    LEVELS_MAX = 5,
};

typedef struct {
    runtime *rt;
    group_table shape;
    size_t table_bytes_max;
    batch_store *results;
} aggregation;

typedef struct {
    const aggregation *whole;
    unsigned level; /* above 0, the input is partial results, read by one thread */
    group_table *tables;
    size_t table_count;
    partitioner *partitions;
    atomic_bool has_overflowed;
} pass;

typedef enum {
    TO_PARTITIONS,
    TO_FIRST_TABLE,
    TO_RESULTS
} destination;

static status empty_table(pass *p, unsigned worker, destination to, error *err)
{
    group_table *table = &p->tables[worker];
    for (size_t first = 0; first < table->keys.rows; first += BATCH_ROWS) {
        batch rows;
        CHECK(group_table_rows(table, first, MIN((size_t)BATCH_ROWS, table->keys.rows - first),
                               &rows, err));
        status rc;
        if (to == TO_PARTITIONS)
            rc = partitioner_add(p->partitions, worker, &rows, table->hashes + first, err);
        else if (to == TO_FIRST_TABLE)
            rc = group_table_add(&p->tables[0], &rows, true, err);
        else
            rc = batch_store_add(p->whole->results, &rows, NULL, err);
        batch_release(&rows);
        CHECK(rc);
    }
    group_table_clear(table);
    return OK;
}

static status add_batch(void *context, const batch *rows, const batch_place *place, error *err)
{
    pass *p = context;
    const unsigned worker = p->level ? 0 : place->worker;
    group_table *table = &p->tables[worker];
    if (p->level < LEVELS_MAX && table->keys.rows > PARTITION_COUNT &&
        group_table_size_bytes(table) > p->whole->table_bytes_max) {
        atomic_store(&p->has_overflowed, true);
        CHECK(empty_table(p, worker, TO_PARTITIONS, err));
    }
    return group_table_add(table, rows, p->level > 0, err);
}

static status run_pass(const aggregation *whole, row_source *input, unsigned level, error *err);

static status combine_partition(void *context, size_t partition, unsigned worker, error *err)
{
    (void)worker;
    const pass *p = context;
    row_source *partials;
    CHECK(batch_store_as_source(partitioner_store(p->partitions, partition),
                                &p->whole->shape.columns, false, &partials, err));
    const status rc = partials->unit_count ? run_pass(p->whole, partials, p->level + 1, err) : OK;
    row_source_free(partials);
    return rc;
}

static status empty_into_partitions(void *context, size_t table, unsigned worker, error *err)
{
    (void)worker;
    return empty_table(context, (unsigned)table, TO_PARTITIONS, err);
}

static status finish_pass(pass *p, error *err)
{
    runtime *rt = p->whole->rt;
    size_t bytes = 0;
    for (size_t i = 0; i < p->table_count; i++)
        bytes +=
            p->tables[i].keys.rows > PARTITION_COUNT ? group_table_size_bytes(&p->tables[i]) : 0;
    if (!atomic_load(&p->has_overflowed) && (p->level || bytes <= p->whole->table_bytes_max)) {
        for (unsigned i = 1; i < p->table_count; i++)
            CHECK(empty_table(p, i, TO_FIRST_TABLE, err));
        CHECK(group_table_add(&p->tables[0], &(batch){0}, true, err));
        return empty_table(p, 0, TO_RESULTS, err);
    }
    CHECK(runtime_parallel_for(rt, p->table_count, empty_into_partitions, p, err));
    CHECK(partitioner_finish(p->partitions, err));
    if (!p->level)
        return runtime_parallel_for(rt, PARTITION_COUNT, combine_partition, p, err);
    for (size_t i = 0; i < PARTITION_COUNT; i++)
        CHECK(combine_partition(p, i, 0, err));
    return OK;
}

static status run_pass(const aggregation *whole, row_source *input, unsigned level, error *err)
{
    runtime *rt = whole->rt;
    pass p = {.whole = whole, .level = level, .table_count = level ? 1 : runtime_threads(rt)};
    p.tables = mem_alloc(p.table_count, sizeof *p.tables);
    CHECK_ALLOC(p.tables);
    for (size_t i = 0; i < p.table_count; i++)
        p.tables[i] = whole->shape;
    const row_sink sink = {.context = &p, .on_rows = add_batch};
    status rc;
    TRY(partitioner_new(rt, PARTITION_COUNT, level, runtime_budget_bytes(rt) / 4, &p.partitions,
                        err));
    TRY(level ? row_source_read_in_order(rt, input, NULL, &sink, err)
              : row_source_read(rt, input, NULL, &sink, "grouping", err));
    rc = finish_pass(&p, err);
done:
    for (size_t i = 0; i < p.table_count; i++)
        group_table_clear(&p.tables[i]);
    mem_free(p.tables);
    partitioner_free(p.partitions);
    return rc;
}

status aggregate_rows(runtime *rt, row_source *input, size_t key_count, const aggregate *aggregates,
                      const schema *columns, row_source **out, error *err)
{
    const size_t share = runtime_budget_free_bytes(rt) / 4 / runtime_threads(rt);
    aggregation whole = {rt, {*columns, key_count, aggregates}, MIN(MAX(share, 2 * MIB), 32 * MIB)};
    const size_t reserved = whole.table_bytes_max * runtime_threads(rt);
    runtime_reserve(rt, reserved);
    status rc = batch_store_new(rt, runtime_budget_bytes(rt) / 4, &whole.results, err);
    if (rc == OK)
        rc = run_pass(&whole, input, 0, err);
    runtime_unreserve(rt, reserved);
    row_source_free(input);
    if (rc == OK)
        return batch_store_as_source(whole.results, columns, true, out, err);
    batch_store_free(whole.results);
    return rc;
}

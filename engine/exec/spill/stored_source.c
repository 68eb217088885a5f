/* A batch store, read as a row source. */
#include "engine/exec/spill.h"

#include "format/base/memory.h"

/* The numbers of some batches of the store. */
typedef struct {
    size_t *indexes;
    size_t count, capacity;
} batch_list;

typedef struct {
    row_source source;
    arena mem;
    batch_store *store;
    bool owns_store;
    batch_list *units; /* NULL: unit i is batch i */
} stored_source;

static status read_unit(row_source *source, size_t unit, unsigned worker, const bool *wanted,
                        const row_sink *sink, error *err)
{
    const stored_source *self = (const stored_source *)source;
    const batch_list list = self->units ? self->units[unit] : (batch_list){&unit, 1, 1};
    const batch_place place = {.unit = unit, .worker = worker};
    for (size_t i = 0; i < list.count; i++) {
        batch rows = {0};
        CHECK(batch_store_get(self->store, list.indexes[i], wanted, &rows, err));
        const status rc = rows.rows ? sink->on_rows(sink->context, &rows, &place, err) : OK;
        batch_release(&rows);
        CHECK(rc);
    }
    return OK;
}

static void destroy(row_source *source)
{
    stored_source *self = (stored_source *)source;
    for (size_t i = 0; self->units && i < source->unit_count; i++)
        mem_free(self->units[i].indexes);
    if (self->owns_store)
        batch_store_free(self->store);
    arena_release(&self->mem);
    mem_free(self);
}

status batch_store_as_source(batch_store *store, const schema *columns, bool owns_store,
                             row_source **out, error *err)
{
    stored_source *self = mem_zalloc(1, sizeof *self);
    if (!self) {
        batch_store_free(owns_store ? store : NULL);
        return FAIL_NO_MEMORY(err);
    }
    const batch_store_totals totals = batch_store_size(store);
    self->source = (row_source){.unit_count = totals.batches,
                                .row_estimate = totals.rows,
                                .rows_are_exact = true,
                                .read_unit = read_unit,
                                .destroy = destroy};
    self->store = store;
    self->owns_store = owns_store;
    const status rc = schema_copy(columns, &self->mem, &self->source.columns, err);
    if (rc == OK)
        *out = &self->source;
    else
        destroy(&self->source);
    return rc;
}

static status keep_rows(void *context, const batch *rows, const batch_place *place, error *err)
{
    stored_source *self = context;
    batch_list *list = &self->units[place->unit];
    CHECK_ALLOC(ARRAY_RESERVE(list->indexes, list->capacity, list->count + 1));
    return batch_store_add(self->store, rows, &list->indexes[list->count++], err);
}

status row_source_materialize(runtime *rt, row_source *source, size_t memory_limit_bytes,
                              row_source **out, error *err)
{
    batch_store *store = NULL;
    row_source *copy = NULL;
    CHECK(batch_store_new(rt, memory_limit_bytes, &store, err));
    CHECK(batch_store_as_source(store, &source->columns, true, &copy, err));
    stored_source *self = (stored_source *)copy;
    const row_sink sink = {.context = self, .on_rows = keep_rows};
    status rc = OK;
    self->units = ARENA_NEW(&self->mem, batch_list, source->unit_count + 1);
    TRY_ALLOC(self->units);
    copy->unit_count = source->unit_count;
    TRY(row_source_read(rt, source, NULL, &sink, NULL, err));
    copy->row_estimate = batch_store_size(store).rows;
    *out = copy;
done:
    if (rc != OK)
        destroy(copy);
    return rc;
}

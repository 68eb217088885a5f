/* Writes new rows. Call these after the edits, which decide whether the change feed needs files. */
#ifndef ENGINE_OPS_WRITE_INSERT_H
#define ENGINE_OPS_WRITE_INSERT_H

#include "engine/exec/spill.h"
#include "engine/ops/write/job.h"

/* The whole source, as it is read. On an SCD2 table `unit_rows` counts the rows of each unit, so
 * that surrogate keys follow the source's order. */
MUST_CHECK status insert_source(write_job *job, const uint64_t *unit_rows, error *err);

typedef struct {
    size_t index, rows; /* of a batch in a store */
} stored_insert;

/* Rows that plan_gather made, in the order listed. */
MUST_CHECK status insert_stored(write_job *job, batch_store *store, const stored_insert *inserts,
                                size_t count, error *err);

#endif

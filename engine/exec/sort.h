/* Sorting of any number of rows, in parallel, on disk past the budget. */
#ifndef ENGINE_EXEC_SORT_H
#define ENGINE_EXEC_SORT_H

#include "engine/exec/row_source.h"

/* Values order as vector_compare has them. Spark's default is nulls_last == descending. */
typedef struct {
    size_t column;
    bool descending;
    bool nulls_last;
} sort_key;

#define SORT_ALL_ROWS UINT64_MAX

/* Reads all of `input` now, and gives its first `limit` rows in order; `input` is not needed
 * afterwards. The sort is stable, so the result does not depend on threads or memory. A small limit
 * needs little memory. */
MUST_CHECK status sort_rows(runtime *rt, row_source *input, const sort_key *keys, size_t key_count,
                            uint64_t limit, row_source **out, error *err);
/* The same in part of the budget, for work whose time goes elsewhere. */
MUST_CHECK status sort_rows_within(runtime *rt, size_t memory_limit_bytes, row_source *input,
                                   const sort_key *keys, size_t key_count, uint64_t limit,
                                   row_source **out, error *err);

/* The same order for one batch in memory: fills order[0 .. rows->rows) with row numbers. */
MUST_CHECK status sort_batch_order(const batch *rows, const sort_key *keys, size_t key_count,
                                   uint32_t *order, error *err);

#endif

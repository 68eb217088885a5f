/* The order of rows under sort keys. */
#ifndef ENGINE_EXEC_SORT_ORDER_H
#define ENGINE_EXEC_SORT_ORDER_H

#include "engine/exec/sort.h"

typedef struct {
    const sort_key *keys;
    size_t count;
} sort_keys;

int sort_compare_rows(sort_keys by, const batch *a, size_t a_row, const batch *b, size_t b_row);
/* Of two rows, the one with the smaller prefix comes first. Equal prefixes say nothing. */
uint64_t sort_row_prefix(sort_keys by, const batch *rows, size_t row);

#endif

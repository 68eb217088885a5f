/* Finds rows by the value of their key: the hash table behind merge, balance and joins.
 *
 * Keys are equal as vector_equal has it, so NULL finds NULL. Once built, any thread may search it.
 */
#ifndef ENGINE_EXEC_KEY_INDEX_H
#define ENGINE_EXEC_KEY_INDEX_H

#include "engine/runtime/runtime.h"
#include "format/column/batch.h"

typedef struct key_index key_index;

/* Indexes the rows of `keys`, which has the key columns only, in parallel. It shares the vectors.
 */
MUST_CHECK status key_index_new(runtime *rt, const batch *keys, key_index **out, error *err);
void key_index_free(key_index *index);
/* The most that an index of this many rows allocates, for the caller to reserve. */
size_t key_index_size_bytes(size_t rows);

/* For each row of `probe`, whose columns have the keys' types, gives the lowest indexed row with
 * that key, or NO_ROW. */
MUST_CHECK status key_index_find(const key_index *index, const batch *probe, uint32_t *found,
                                 error *err);
/* key_index_new and key_index_find for rows that have other columns beside those of `key`. */
MUST_CHECK status key_index_of_columns(runtime *rt, const batch *rows, column_list key,
                                       key_index **out, error *err);
MUST_CHECK status key_index_find_columns(const key_index *index, const batch *rows, column_list key,
                                         uint32_t *found, error *err);

/* The next higher row with the same key as `row`, or NO_ROW. */
uint32_t key_index_next(const key_index *index, uint32_t row);
bool key_index_has_duplicates(const key_index *index);

#endif

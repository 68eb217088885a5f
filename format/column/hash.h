/* Hashes of rows. Thread-safe, and they allocate nothing that they cannot do without. */
#ifndef FORMAT_COLUMN_HASH_H
#define FORMAT_COLUMN_HASH_H

#include "format/column/batch.h"

/* For hash tables and partitioning; never store these. Rows of one type that are vector_equal hash
 * alike, in either form of a string. All 64 bits are well mixed: partitions take the top ones, so
 * tables should take the bottom ones. */

/* Sets hashes[0 .. rows->rows) from the listed columns, in the list's order. */
void hash_keys(const batch *rows, column_list key, uint64_t *hashes);
/* The same from vectors of `row_count` rows each. */
void hash_vectors(vector *const *columns, size_t column_count, size_t row_count, uint64_t *hashes);

/* The stored row hash, which spec/format.md defines. It does not change when columns are reordered,
 * a type is widened, or a column of NULLs is added. */

/* Sets hashes[0 .. rows->rows) from the listed columns of `rows`, which `columns` describes. A
 * column's identity is its physical name, so it survives a rename under column mapping. Store the
 * result as a BIGINT with the same bits. */
void row_hash(const batch *rows, const schema *columns, column_list tracked, uint64_t *hashes);

#endif

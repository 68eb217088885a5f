/* The groups that one thread has seen, with their running aggregates. */
#ifndef ENGINE_EXEC_RELATIONAL_GROUP_TABLE_H
#define ENGINE_EXEC_RELATIONAL_GROUP_TABLE_H

#include "engine/exec/relational.h"

/* Set the first three members and zero the rest. */
typedef struct {
    schema columns; /* keys, then aggregates */
    size_t key_count;
    const aggregate *aggregates;

    batch keys; /* a row for each group */
    uint64_t *hashes;
    value *states; /* a row of aggregates for each group */
    size_t hash_capacity, state_capacity;
    uint64_t *slots; /* the top half of a hash, and a group's number from 1 */
    size_t slot_count;
    arena text;   /* of the least and greatest strings */
    batch nested; /* likewise of arrays and structs: a column for each aggregate, of any length */
} group_table;

/* Adds input rows, or with `is_partial` rows that group_table_rows gave. */
MUST_CHECK status group_table_add(group_table *table, const batch *rows, bool is_partial,
                                  error *err);
/* Some groups, as `columns` has them. */
MUST_CHECK status group_table_rows(const group_table *table, size_t first, size_t count, batch *out,
                                   error *err);
size_t group_table_size_bytes(const group_table *table);
/* Leaves it empty and ready. */
void group_table_clear(group_table *table);

#endif

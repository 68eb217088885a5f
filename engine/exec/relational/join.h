/* Between the two halves of the hash join. */
#ifndef ENGINE_EXEC_RELATIONAL_JOIN_H
#define ENGINE_EXEC_RELATIONAL_JOIN_H

#include "engine/exec/key_index.h"
#include "engine/exec/relational.h"

struct hash_join {
    row_source base;
    runtime *rt;
    join_spec spec;
    unsigned level; /* of partitioning */
    size_t build_width;
    row_source *probe;

    /* Either the build side is in memory, */
    batch rows, keys;
    key_index *index;
    atomic_uchar *matched; /* for each row, if build rows may come out alone */
    size_t reserved_bytes;
    /* or it is here, to be partitioned. */
    row_source *overflow;
    uint64_t overflow_bytes;
};

MUST_CHECK status join_evaluate_keys(const join_spec *spec, const join_side *side,
                                     const batch *rows, batch *keys, error *err);
/* Makes `base` a source of the result. The build side is in memory, and `probe` is set. */
MUST_CHECK status join_start_probing(hash_join *join, error *err);

#endif

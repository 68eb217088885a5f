/* SQL's INSERT. Its query is planned in each attempt, since it may read the target. */
#ifndef ENGINE_QUERY_INSERT_H
#define ENGINE_QUERY_INSERT_H

#include "engine/ops/write.h"
#include "engine/query/planner.h"

MUST_CHECK status insert_run(query *q, const statement *s, struct store *st,
                             const tbl_write_options *options, write_result *out);

#endif

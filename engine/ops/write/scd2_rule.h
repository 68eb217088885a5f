/* What a merge does to one key of an SCD2 table: it rebuilds the key's history from its events, old
 * and new, and plans the difference. */
#ifndef ENGINE_OPS_WRITE_SCD2_RULE_H
#define ENGINE_OPS_WRITE_SCD2_RULE_H

#include "engine/ops/write/timeline.h"

MUST_CHECK status scd2_plan_key(plan *p, timeline *line, row_ref leader, error *err);

#endif

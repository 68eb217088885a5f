/* What a write does to one key of a table that keeps no history. */
#ifndef ENGINE_OPS_WRITE_UPSERT_RULE_H
#define ENGINE_OPS_WRITE_UPSERT_RULE_H

#include "engine/ops/write/plan.h"

/* It does not count updates: only the edit itself finds out whether the values differ. */
MUST_CHECK status upsert_plan_key(plan *p, row_ref leader, error *err);

#endif

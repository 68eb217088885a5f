/* Replays a table's changes into a database table. */
#ifndef ENGINE_FLOW_SYNC_H
#define ENGINE_FLOW_SYNC_H

#include "engine/ops/report.h"
#include "engine/store/store.h"
#include "tbl.h"

/* `connection` starts with odbc:. */
MUST_CHECK status sync_table(runtime *rt, store *table, const char *connection,
                             const tbl_sync_options *options, report *out, error *err);

#endif

#include "tools/tblctl/command.h"

static tbl_status run_optimize(invocation *run)
{
    return tbl_optimize(run->context, run->arguments[0], OPTIONS(run, tbl_optimize_options),
                        &run->result, &run->error);
}

/* clang-format off */
static const flag_group layout_flags = FLAG_GROUP("Files",
    FLAG(tbl_optimize_options, sort_by, "COLS", "rewrite every file, with the rows in this order"),
    FLAG(tbl_optimize_options, zorder, "COLS", "the same along a Z curve, to filter on any of these"),
    FLAG(tbl_optimize_options, where, "EXPR", "only the files that may hold such rows"),
    FLAG(tbl_optimize_options, timezone, "ZONE", "the zone of times without an offset (default UTC)"));

static const flag_group optimize_commit_flags = FLAG_GROUP("Committing",
    COMMIT_FLAGS(tbl_optimize_options));
/* clang-format on */

const command optimize_command = {
    .name = "optimize",
    .section = SECTION_MAINTAIN,
    .arguments = "TABLE",
    .summary = "join small files, or sort the rows for faster reads",
    .description =
        "Joins each partition's small files and rewrites those that have deletion vectors. "
        "No row changes, and the change feed shows nothing. The old files stay, for time "
        "travel, until a vacuum.",
    .examples = {{"after many small writes", "optimize orders"},
                 {"for lookups and merges by key", "optimize orders --sort-by OrderID"},
                 {"for filters on either column",
                  "optimize orders --zorder 'CustomerID, OrderDate'"}},
    .groups = {&layout_flags, &optimize_commit_flags},
    .run = run_optimize,
};

#include "tools/tblctl/command.h"

static tbl_status run_job(invocation *run)
{
    return tbl_run(run->context, run->arguments[0], OPTIONS(run, tbl_run_options), &run->result,
                   &run->error);
}

/* clang-format off */
static const flag_group job_flags = FLAG_GROUP("Running",
    FLAG(tbl_run_options, full, NULL, "compute everything again; this replaces an append target's rows"),
    FLAG(tbl_run_options, verify, NULL, "afterwards, compare the target with a full recompute"),
    COMMIT_FLAGS(tbl_run_options));
/* clang-format on */

const command run_command = {
    .name = "run",
    .section = SECTION_PIPELINE,
    .arguments = "JOB.json",
    .summary = "keep a table equal to a query, doing only what changed",
    .description =
        "Runs a transformation job: a SELECT over named sources, with added columns and "
        "rules, into a target that is appended to, merged into or overwritten. How far "
        "each source has been read commits together with the rows.\n"
        "With a merge target and change feeds, only the keys that the changes affect are "
        "computed again. When that cannot be done, all are, and the run says why.",
    .examples = {{"bring the target up to date", "run daily_sales.json"},
                 {"see the first rows that it would write", "run daily_sales.json --dry-run"},
                 {"and prove it right", "run daily_sales.json --verify"}},
    .groups = {&job_flags},
    .run = run_job,
};

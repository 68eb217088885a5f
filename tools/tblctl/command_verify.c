#include "tools/tblctl/command.h"

static tbl_status run_verify(invocation *run)
{
    return tbl_verify(run->context, run->arguments[0], NULL, &run->result, &run->error);
}

const command verify_command = {
    .name = "verify",
    .section = SECTION_MAINTAIN,
    .arguments = "TABLE",
    .summary = "look for damage",
    .description = "Reads the whole table, and checks the log, every checksum, the statistics, the "
                   "key and the history of an "
                   "SCD2 table. It exits with 1 if anything is damaged. Files that an unfinished "
                   "write left behind are not damage.",
    .examples = {{"check a table", "verify orders"},
                 {"list the problems for a script", "verify orders --json"}},
    .groups = {&json_flags},
    .run = run_verify,
};

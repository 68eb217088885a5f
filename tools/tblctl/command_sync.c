#include "tools/tblctl/command.h"

static tbl_status run_sync(invocation *run)
{
    return tbl_sync(run->context, run->arguments[0], run->arguments[1],
                    OPTIONS(run, tbl_sync_options), &run->result, &run->error);
}

/* clang-format off */
static const flag_group sync_flags = FLAG_GROUP("Syncing",
    FLAG(tbl_sync_options, to, "NAME", "the database's table: TABLE or SCHEMA.TABLE"),
    FLAG(tbl_sync_options, create, NULL, "create it if it is missing"),
    FLAG(tbl_sync_options, key, "COLS", "what finds a row (default: the table's key, or else the database's)"),
    FLAG(tbl_sync_options, columns, "COLS", "sync only these and the key"),
    FLAG(tbl_sync_options, full, NULL, "make every row equal to the table's, and delete the others"),
    FLAG(tbl_sync_options, batch_rows, "N", "the most changes in one transaction (default 10000)"),
    FLAG(tbl_sync_options, dry_run, NULL, "report what would change, and commit nothing"),
    FLAG(tbl_sync_options, retry_for, "DURATION", "how long to retry after deadlocks (default 2m)"),
    NOTIFY_FLAGS,
    FLAG(shell_options, json, NULL, "print the outcome as one JSON object"));
/* clang-format on */

const command sync_command = {
    .name = "sync",
    .section = SECTION_PIPELINE,
    .arguments = "TABLE odbc:CONNECTION",
    .summary = "replay a table's changes into a database table",
    .description =
        "The first run copies every row. Later runs apply the net changes since then, and "
        "update only the columns that changed. The database records how far it has got in the "
        "same transactions, so a rerun or a crash applies nothing twice.\n"
        "CONNECTION is a DSN's name or a connection string. TBL_ODBC_PASSWORD gives the password.",
    .examples = {{"copy a table, and later its changes",
                  "sync orders odbc:shop --to orders --create"},
                 {"in short transactions", "sync orders odbc:shop --to orders --batch-rows 500"},
                 {"start again after a gap", "sync orders odbc:shop --to orders --full"}},
    .groups = {&sync_flags},
    .run = run_sync,
};

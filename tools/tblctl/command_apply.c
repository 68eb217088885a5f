#include "tools/tblctl/command.h"

#include <inttypes.h>

typedef struct {
    size_t struct_size;
    bool each;
} receipt_options;

/* A sender that no longer hears which events were applied must not have more of them taken. */
static void print_receipt(void *listener, const char *json)
{
    invocation *run = listener;
    if (print_text(run, json) != TBL_OK || print_text(run, "\n") != TBL_OK)
        tbl_context_cancel(run->context);
}

static tbl_status run_apply(invocation *run)
{
    tbl_apply_options *options = OPTIONS(run, tbl_apply_options);
    int64_t failed = 0, exit_code = 0;
    if (OPTIONS(run, receipt_options)->each) {
        options->listener = run;
        options->on_event = print_receipt;
        OPTIONS(run, shell_options)->quiet = true;
    }
    const tbl_status rc = tbl_apply(run->context, run->arguments[0], run->arguments + 1, options,
                                    OPTIONS(run, tbl_source_options),
                                    OPTIONS(run, tbl_write_options), &run->result, &run->error);
    if (rc != TBL_OK || !tbl_result_get(run->result, "exit_code", &exit_code))
        return rc;
    /* The failure is what the exit code must tell, whether or not this can be printed. */
    print_result(run, run->result);
    tbl_result_get(run->result, "events_failed", &failed);
    usage_error(run, "%" PRId64 " of the events could not be applied; the others were", failed);
    return run->error.status = exit_code == tbl_exit_code(TBL_USAGE)  ? TBL_USAGE
                               : exit_code == tbl_exit_code(TBL_DATA) ? TBL_DATA
                                                                      : TBL_NOT_FOUND;
}

/* clang-format off */
static const flag_group event_flags = FLAG_GROUP("Events",
    FLAG(tbl_apply_options, source, "PATTERN", "the rows of events without a source, as in 'in/{dataset}.csv'"),
    FLAG(tbl_apply_options, source_root, "FOLDER", "refuse an event whose source lies outside this folder"),
    FLAG(tbl_apply_options, unmatched, "error|skip", "what to do with an update's keys that are not found"),
    FLAG(tbl_apply_options, create, NULL, "let an insert create a missing table"),
    FLAG(tbl_apply_options, keep_going, NULL, "go on after an event that is refused"),
    FLAG(receipt_options, each, NULL, "print one line of JSON as each event ends"),
    FLAG(tbl_write_options, key, "COLS", "the columns that identify a row, where the table has no key"));

static const flag_group dataset_flags = FLAG_GROUP("On the way in (not to a database)",
    FLAG(tbl_write_options, rename, "OLD=NEW", "rename a source column; may be repeated"),
    FLAG(tbl_write_options, clean_names, NULL, "replace the characters in names that Spark objects to"),
    FLAG(tbl_write_options, derive, "'COL = EXPR'", "add or replace a column; may be repeated"),
    FLAG(tbl_write_options, filter, "EXPR", "load only the rows for which this is true"),
    FLAG(tbl_write_options, except, "COLS", "source columns that are not stored"),
    FLAG(tbl_write_options, mask, "COL=METHOD", "hmac, encrypt, last4, redact or drop; remembered; may be repeated"),
    FLAG(tbl_write_options, evolve, NULL, "add unknown columns, and widen those that are too narrow"),
    FLAG(tbl_write_options, rejects, "TABLE", "send bad rows to this table, and load the rest"),
    FLAG(tbl_write_options, timezone, "ZONE", NULL));
/* clang-format on */

const command apply_command = {
    .name = "apply",
    .section = SECTION_PIPELINE,
    .arguments = "TARGET EVENT...",
    .summary = "apply insert and update events, each exactly once",
    .description =
        "An event is a JSON object with eventType (insert or update), and optionally dataset, "
        "source, columns, targetTable and eventId. An insert adds the dataset's rows. An update "
        "sets only the listed columns. Each event is one transaction, and one with an eventId is "
        "applied once however often it arrives.\n"
        "TARGET is a table or, for events with targetTable, a folder of tables or an odbc: "
        "connection. An EVENT is a file of events, a folder of such files, the JSON itself, or - "
        "for JSON Lines on standard input. The first event that fails ends the run with its exit "
        "code; those before it stay applied.",
    .examples = {{"one event", "apply sales events/199.json"},
                 {"a stream, into a folder of tables",
                  "apply lake/ - --source 'in/{dataset}.csv' --each --keep-going"},
                 {"into a database", "apply odbc:DSN=shop events/"}},
    .groups = {&event_flags, &dataset_flags, &source_flags, &commit_flags},
    .run = run_apply,
};

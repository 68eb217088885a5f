/* changes, export --changes and history --row. */
#include "tools/tblctl/command_changes.h"

typedef struct {
    size_t struct_size;
    bool changes;
} export_choices;

static tbl_status run_changes(invocation *run)
{
    return tbl_changes(run->context, run->arguments[0], OPTIONS(run, tbl_changes_options),
                       &run->rows, &run->error);
}

static bool has_feed_flags(const tbl_changes_options *options)
{
    return options->from || options->to || options->net || options->key;
}

static tbl_status adopt_read_flags(invocation *run, const char *flag_name,
                                   tbl_changes_options *options)
{
    const tbl_read_options *read = OPTIONS(run, tbl_read_options);
    if (read->version.is_set || read->timestamp)
        return usage_error(run, "%s takes --from and --to, not --version or --timestamp",
                           flag_name);
    if (read->current || read->as_was)
        return usage_error(run, "%s does not take --current or --as-was; use --where", flag_name);
    options->timezone = read->timezone;
    options->columns = read->columns;
    options->order_by = read->order_by;
    options->limit = read->limit;
    return TBL_OK;
}

tbl_status open_changes_to_export(invocation *run, tbl_rows **rows)
{
    tbl_changes_options *options = OPTIONS(run, tbl_changes_options);
    if (!OPTIONS(run, export_choices)->changes)
        return has_feed_flags(options)
                   ? usage_error(run, "--from, --to, --net and --key need --changes")
                   : TBL_OK;
    options->where = OPTIONS(run, tbl_read_options)->where;
    const tbl_status rc = adopt_read_flags(run, "--changes", options);
    return rc == TBL_OK ? tbl_changes(run->context, run->arguments[0], options, rows, &run->error)
                        : rc;
}

tbl_status open_row_history(invocation *run, tbl_rows **rows)
{
    tbl_changes_options *options = OPTIONS(run, tbl_changes_options);
    if (!options->where)
        return has_feed_flags(options) ? usage_error(run, "--from, --to and --key need --row")
                                       : TBL_OK;
    const tbl_status rc = adopt_read_flags(run, "--row", options);
    return rc == TBL_OK
               ? tbl_row_history(run->context, run->arguments[0], options, rows, &run->error)
               : rc;
}

/* clang-format off */
const flag_group export_changes_flags = FLAG_GROUP("Changes",
    FLAG(export_choices, changes, NULL, "write the change feed instead of the rows"));

const flag_group row_history_flags = FLAG_GROUP("Changes",
    FLAG_NAMED("row", tbl_changes_options, where, "EXPR", "list the changes to the rows that match"));

const flag_group change_range_flags = FLAG_GROUP("Changes",
    FLAG(tbl_changes_options, from, "VERSION", "the first commit: a version, or a time"),
    FLAG(tbl_changes_options, to, "VERSION", "the last commit: a version, or a time (default: the latest)"),
    FLAG(tbl_changes_options, key, "COLS", "the columns that identify a row (default: the table's key)"));

const flag_group net_flags = FLAG_GROUP("Changes",
    FLAG(tbl_changes_options, net, NULL, "one change for each key, from its first state to its last"));

static const flag_group change_row_flags = FLAG_GROUP("Rows",
    FLAG(tbl_changes_options, columns, "COLS", "only these columns, in this order"),
    FLAG(tbl_changes_options, where, "EXPR", "only the changes for which this is true"),
    FLAG(tbl_changes_options, order_by, "COLS", "sort them, as in '_commit_version DESC, id'"),
    FLAG(tbl_changes_options, limit, "N", "at most this many"),
    FLAG(tbl_changes_options, timezone, "ZONE", "the zone of times without an offset (default UTC)"));
/* clang-format on */

const command changes_command = {
    .name = "changes",
    .section = SECTION_READ,
    .arguments = "TABLE",
    .summary = "print the rows that commits inserted, updated and deleted",
    .description =
        "Prints the change feed from one commit to another, both included, oldest first. "
        "Each row has _change_type (insert, delete, update_preimage or update_postimage), "
        "_commit_version and _commit_timestamp.",
    .examples = {{"everything since version 3", "changes orders --from 4"},
                 {"one day's net effect", "changes orders --from 2024-03-01 --to 2024-03-02 --net"},
                 {"what was deleted",
                  "changes orders --from 0 --where \"_change_type = 'delete'\""}},
    .groups = {&change_range_flags, &net_flags, &change_row_flags, &print_flags},
    .run = run_changes,
};

/* scan, export, history, describe and files. */
#include "tools/tblctl/command_changes.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

typedef struct {
    size_t struct_size;
    bool count;
} scan_choices;

static tbl_status open_scan(invocation *run, tbl_rows **rows)
{
    return tbl_scan(run->context, run->arguments[0], OPTIONS(run, tbl_read_options), rows,
                    &run->error);
}

static tbl_status run_scan(invocation *run)
{
    if (!OPTIONS(run, scan_choices)->count)
        return open_scan(run, &run->rows);
    OPTIONS(run, tbl_read_options)->order_by = NULL;
    tbl_rows *rows = NULL;
    uint64_t count = 0;
    tbl_status rc = open_scan(run, &rows);
    if (rc == TBL_OK)
        rc = tbl_rows_count(rows, &count, &run->error);
    tbl_rows_free(rows);
    char line[32];
    snprintf(line, sizeof line, "%" PRIu64 "\n", count);
    return rc == TBL_OK ? print_text(run, line) : rc;
}

static tbl_status run_export(invocation *run)
{
    tbl_rows *rows = NULL;
    tbl_status rc = open_changes_to_export(run, &rows);
    if (rc == TBL_OK && !rows)
        rc = open_scan(run, &rows);
    if (rc == TBL_OK)
        rc = tbl_rows_export(rows, run->arguments[1], OPTIONS(run, tbl_output_options),
                             &run->result, &run->error);
    tbl_rows_free(rows);
    return rc;
}

static tbl_status run_history(invocation *run)
{
    const tbl_status rc = open_row_history(run, &run->rows);
    if (rc != TBL_OK || run->rows)
        return rc;
    OPTIONS(run, tbl_output_options)->bar = "inserted, updated, deleted";
    return tbl_history(run->context, run->arguments[0], OPTIONS(run, tbl_read_options), &run->rows,
                       &run->error);
}

static tbl_status describe_source(invocation *run)
{
    const tbl_status rc = invocation_open_source(run, 0);
    return rc == TBL_OK ? tbl_describe_source(run->context, run->source, &run->result, &run->error)
                        : rc;
}

/* A folder without a log is not described as files: it may be what a failed first write left. */
static tbl_status run_describe(invocation *run)
{
    const char *location = run->arguments[0], *dot = strrchr(location, '.');
    struct stat info;
    if (strncmp(location, "odbc:", strlen("odbc:")) == 0)
        return describe_source(run);
    if (stat(location, &info) == 0 ? !S_ISDIR(info.st_mode)
                                   : strcmp(location, "-") == 0 || strchr(location, '*'))
        return describe_source(run);
    const tbl_status rc = tbl_describe(run->context, location, OPTIONS(run, tbl_read_options),
                                       &run->result, &run->error);
    const bool may_be_object = strstr(location, "://") && dot && !strchr(dot, '/');
    return rc != TBL_OK && may_be_object && !OPTIONS(run, tbl_read_options)->version.is_set &&
                   !OPTIONS(run, tbl_read_options)->timestamp
               ? describe_source(run)
               : rc;
}

static tbl_status run_files(invocation *run)
{
    return tbl_files(run->context, run->arguments[0], OPTIONS(run, tbl_read_options), &run->rows,
                     &run->error);
}

/* clang-format off */
static const flag_group count_flags = FLAG_GROUP("Rows",
    FLAG(scan_choices, count, NULL, "print only how many rows there are"));

static const flag_group limit_flags = FLAG_GROUP("Rows",
    FLAG(tbl_read_options, columns, "COLS", "only these columns, in this order"),
    FLAG(tbl_read_options, limit, "N", "at most this many"));

static const flag_group file_flags = FLAG_GROUP("Output",
    FLAG(tbl_output_options, format, "parquet|csv|jsonl|arrow", "default: by the file's extension"),
    FLAG(tbl_output_options, excel, NULL, "CSV for a spreadsheet: no value runs as a formula"),
    FLAG(tbl_output_options, force, NULL, "replace the file if it exists"));
/* clang-format on */

const command scan_command = {
    .name = "scan",
    .section = SECTION_READ,
    .arguments = "TABLE",
    .summary = "print or count rows, now or in the past",
    .description = "Prints the table's rows. --version and --timestamp pick a commit. On an SCD2 "
                   "table --current and --as-was pick a business time; with neither, every version "
                   "is read. The two kinds of time combine.",
    .examples = {{"a first look", "scan orders --limit 10"},
                 {"the ten largest", "scan orders --order-by 'Amount DESC' --limit 10"},
                 {"how many were there three commits in?", "scan orders --version 3 --count"},
                 {"a customer's orders as they stood on 1 March",
                  "scan dim --as-was 2024-03-01 --where 'CustomerID = 7'"}},
    .groups = {&row_choice_flags, &count_flags, &time_travel_flags, &print_flags},
    .run = run_scan,
};

const command export_command = {
    .name = "export",
    .section = SECTION_READ,
    .arguments = "TABLE OUT",
    .summary = "write rows to one Parquet, CSV, JSON Lines or Arrow file",
    .description = "Writes what scan would print to one .parquet, .csv, .jsonl or .arrow file, on "
                   "disk or in an object store. The file appears whole or not at all.",
    .examples = {{"the first version", "export orders v0.parquet --version 0"},
                 {"current rows, for a spreadsheet", "export dim dim.csv --current --excel"},
                 {"the change feed", "export orders changes.parquet --changes --from 1"}},
    .groups = {&row_choice_flags, &time_travel_flags, &export_changes_flags, &change_range_flags,
               &net_flags, &file_flags, &json_flags},
    .run = run_export,
};

const command history_command = {
    .name = "history",
    .section = SECTION_READ,
    .arguments = "TABLE",
    .summary = "list the commits, newest first",
    .description = "Lists the commits that the log still holds, newest first. A count is NULL "
                   "where another engine did not record it. In a table, a bar shows each commit's "
                   "inserts (+), updates (~) and deletes (-).",
    .examples = {{"the last five", "history orders --limit 5"},
                 {"one row's life, column by column", "history orders --row 'OrderID = 7'"}},
    .groups = {&limit_flags, &time_travel_flags, &row_history_flags, &change_range_flags,
               &print_flags},
    .run = run_history,
};

const command describe_command = {
    .name = "describe",
    .section = SECTION_READ,
    .arguments = "TABLE",
    .summary = "show the columns, size, properties and protocol",
    .description = "Shows a table's columns, key, size, properties and protocol. Given a file, a "
                   "glob or - instead, it shows the format, dialect and types that were detected.",
    .examples = {{"for people", "describe orders"},
                 {"for scripts", "describe orders --json"},
                 {"how a file would be read", "describe orders.csv"}},
    .groups = {&time_travel_flags, &source_flags, &json_flags},
    .run = run_describe,
};

const command files_command = {
    .name = "files",
    .section = SECTION_READ,
    .arguments = "TABLE",
    .summary = "list the live data files",
    .description = "Lists the data files of one version, with their sizes, rows and partitions.",
    .examples = {{"the files of version 3", "files orders --version 3"}},
    .groups = {&limit_flags, &time_travel_flags, &print_flags},
    .run = run_files,
};

/* The groups of flags that several commands take. */
#include "tools/tblctl/command.h"

/* clang-format off */
const flag_group common_flags = FLAG_GROUP("Every command",
    FLAG(tbl_context_options, threads, "N", "how many threads work (default: one for each CPU)"),
    FLAG(tbl_context_options, memory, "SIZE", "the memory to stay within, such as 512M or 4G"),
    FLAG(tbl_context_options, temp_dir, "FOLDER", "where to keep what does not fit in memory"),
    FLAG(tbl_context_options, warehouse, "ROOT", "where catalog.schema.table names point"),
    FLAG(tbl_context_options, allow_external_paths, NULL,
         "read files that a table's log names outside its folder"),
    FLAG(shell_options, quiet, NULL, "print no progress and no summary"),
    FLAG(shell_options, help, NULL, "explain the command"));

const flag_group json_flags = FLAG_GROUP("Output",
    FLAG(shell_options, json, NULL, "print one JSON object"));

const flag_group print_flags = FLAG_GROUP("Output",
    FLAG(tbl_output_options, format, "table|csv|jsonl", "default: table on a terminal, else csv"),
    FLAG(tbl_output_options, excel, NULL, "CSV for a spreadsheet: no value runs as a formula"),
    FLAG(shell_options, json, NULL, NULL), /* means --format jsonl */
    FLAG(shell_options, wide, NULL, "never shorten a table to fit the terminal"));

const flag_group source_flags = FLAG_GROUP("Reading the source (what is left out is detected)",
    FLAG_NAMED("source-format", tbl_source_options, format, "parquet|csv|tsv|jsonl|json|xlsx|delta",
               "the kind of file"),
    FLAG(tbl_source_options, delimiter, "CHAR", "what separates the fields: a character, or tab"),
    FLAG(tbl_source_options, encoding, "utf-8|utf-16|windows-1252", "the text's encoding"),
    FLAG(tbl_source_options, header, "[yes|no|auto]", "whether the first row holds the names"),
    FLAG(tbl_source_options, skip, "N", "how many lines come before the header"),
    FLAG(tbl_source_options, footer, "N", "how many lines at the end are not rows"),
    FLAG(tbl_source_options, quote, "CHAR|none", "what encloses a field"),
    FLAG(tbl_source_options, escape, "backslash|quotes|none", "what a backslash escapes"),
    FLAG_NAMED("null", tbl_source_options, null_text, "TEXT", "the text that means NULL"),
    FLAG(tbl_source_options, decimal, "MARK", "the decimal mark: a point or a comma"),
    FLAG(tbl_source_options, date_format, "FORMAT", "how dates are written, such as dd/MM/yyyy"),
    FLAG(tbl_source_options, timezone, "ZONE", "the zone of times without an offset (default UTC)"),
    FLAG(tbl_source_options, sheet, "NAME", "which sheet of a workbook"),
    FLAG(tbl_source_options, query, "SQL", "the SELECT for an odbc: source"));

const flag_group time_travel_flags = FLAG_GROUP("Time",
    FLAG(tbl_read_options, version, "N", "the table as of this commit"),
    FLAG(tbl_read_options, timestamp, "TIME", "the table as of the last commit at or before this"),
    FLAG(tbl_read_options, timezone, "ZONE", "the zone of times without an offset (default UTC)"));

const flag_group row_choice_flags = FLAG_GROUP("Rows",
    FLAG(tbl_read_options, columns, "COLS", "only these columns, in this order"),
    FLAG(tbl_read_options, where, "EXPR", "only the rows for which this is true"),
    FLAG(tbl_read_options, current, NULL, "SCD2: only the current version of each key"),
    FLAG(tbl_read_options, as_was, "TIME", "SCD2: only the versions that held at this time"),
    FLAG(tbl_read_options, order_by, "COLS", "sort the rows, as in 'day DESC, id'"),
    FLAG(tbl_read_options, unmask, NULL, "decrypt the columns masked by encrypt, with TBL_MASK_KEY"),
    FLAG(tbl_read_options, limit, "N", "at most this many rows"));

const flag_group commit_flags = FLAG_GROUP("Committing",
    COMMIT_FLAGS(tbl_write_options));

const flag_group creation_flags = FLAG_GROUP("Creating the table",
    FLAG(tbl_write_options, schema, "COLUMNS", "types for columns: 'id BIGINT NOT NULL, name STRING'"),
    FLAG(tbl_write_options, key, "COLS", "the columns that identify a row; remembered and enforced"),
    FLAG(tbl_write_options, partition_by, "COLS", "partition by these, or by year(c), month(c) or day(c)"),
    FLAG(tbl_write_options, property, "K=V", "a table property; may be repeated"));

const flag_group load_flags = FLAG_GROUP("On the way in",
    FLAG(tbl_write_options, rename, "OLD=NEW", "rename a source column; may be repeated"),
    FLAG(tbl_write_options, clean_names, NULL, "replace the characters in names that Spark objects to"),
    FLAG(tbl_write_options, derive, "'COL = EXPR'", "add or replace a column; may be repeated"),
    FLAG(tbl_write_options, filter, "EXPR", "load only the rows for which this is true"),
    FLAG(tbl_write_options, except, "COLS", "source columns that are not stored"),
    FLAG(tbl_write_options, mask, "COL=METHOD",
         "hmac, encrypt (both keyed by TBL_MASK_KEY), last4, redact or drop; remembered; may be repeated"),
    FLAG(tbl_write_options, incremental, "COL", "only rows at or past the highest COL loaded so far"),
    FLAG(tbl_write_options, overlap, "DURATION", "with --incremental, reach back this far"),
    FLAG(tbl_write_options, evolve, NULL, "add unknown columns, and widen those that are too narrow"),
    FLAG(tbl_write_options, rejects, "TABLE", "send bad rows to this table, and load the rest"),
    FLAG(tbl_write_options, balance, NULL, "commit only if the result balances with the source"),
    FLAG(tbl_write_options, timezone, "ZONE", NULL));

const flag_group merge_flags = FLAG_GROUP("Merging",
    FLAG(tbl_write_options, snapshot, NULL, "the source is the whole table: delete the keys it lacks"),
    FLAG(tbl_write_options, scope, "EXPR", "the snapshot covers only these rows"),
    FLAG(tbl_write_options, max_delete, "PERCENT", "how much a snapshot may delete (default 50%)"),
    FLAG(tbl_write_options, columns, "COLS", "update only these columns"),
    FLAG(tbl_write_options, update_only, NULL, "pass over new keys"),
    FLAG(tbl_write_options, insert_only, NULL, "pass over keys that exist"),
    FLAG(tbl_write_options, repair, NULL, "replace all rows of a key that the table holds more than once"),
    FLAG(tbl_write_options, delete_when, "EXPR", "source rows that mean a deletion, as in \"op = 'D'\""),
    FLAG(tbl_write_options, sequence, "COLS", "orders the rows of a key, within and across loads; remembered"));

const flag_group scd2_flags = FLAG_GROUP("Keeping history",
    FLAG(tbl_write_options, scd2, NULL, "keep every version of each key; remembered"),
    FLAG(tbl_write_options, at, "TIME", "when this load's changes took effect (default: now)"),
    FLAG(tbl_write_options, restate, NULL, "replace the versions that were opened at that very time"),
    FLAG(tbl_write_options, untracked, "COLS", "overwrite these without starting a version; remembered"),
    FLAG(tbl_write_options, scd2_columns, "ROLE=COL,...", "other names, as in valid_from=start_dt"),
    FLAG(tbl_write_options, current_flag, "Y/N", "the values that mark current and closed rows"),
    FLAG(tbl_write_options, open_end, "TIME", "valid_to of current rows, such as 9999-12-31"));
/* clang-format on */

tbl_status invocation_open_source(invocation *run, size_t first)
{
    return tbl_source_new(run->context, run->arguments + first, OPTIONS(run, tbl_source_options),
                          &run->source, &run->error);
}

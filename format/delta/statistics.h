/* The statistics of a data file. They stay JSON in the snapshot, and are parsed on demand. */
#ifndef FORMAT_DELTA_STATISTICS_H
#define FORMAT_DELTA_STATISTICS_H

#include "format/column/value.h"
#include "format/delta/table.h"

/* The tag that every data file of ours carries, with its checksum. Statistics of a file that has it
 * are taken as exact; other writers' are widened wherever one of them is known to err. */
#define TAG_CHECKSUM "tblctl.checksum"

/* The rows in the file, deleted ones included. False when that is not recorded. */
bool file_physical_rows(const delta_file *file, uint64_t *rows);
/* The same, less those that its deletion vector marks. */
bool file_live_rows(const delta_file *file, uint64_t *rows);

/* Fills bounds[i] for each top-level column i that is wanted (NULL: all), from the file's
 * statistics or partition values, and zeroes the others. Counts are of physical rows. What is
 * missing, cannot be read or is in doubt stays unknown, as do nested columns. Bytes may be put in
 * `scratch`. */
MUST_CHECK status file_bounds(const delta_table *table, const delta_file *file, const bool *wanted,
                              arena *scratch, column_bounds *bounds, error *err);
/* The same for one field inside structs: path[0] indexes the table's columns, path[1] its fields.
 */
MUST_CHECK status file_nested_bounds(const delta_table *table, const delta_file *file,
                                     const size_t *path, size_t depth, arena *scratch,
                                     column_bounds *bounds, error *err);

/* Appends the statistics of a file whose columns are `stored`. `leaves` has exact bounds for each
 * Parquet leaf column, depth first; those under a list or map are passed over. It shortens strings,
 * rounds timestamps outwards, and keeps to the columns that the table's properties ask for. */
void statistics_print(const delta_table *table, const schema *stored, const column_bounds *leaves,
                      uint64_t rows, buffer *out);
/* Appends `stats` as they must be once the file has a deletion vector: with the physical row count,
 * and tightBounds false. */
void statistics_print_loosened(view stats, uint64_t physical_rows, buffer *out);

#endif

/* Actions as the rows of a Parquet checkpoint. */
#ifndef FORMAT_DELTA_CHECKPOINT_H
#define FORMAT_DELTA_CHECKPOINT_H

#include "format/delta/table.h"
#include "format/parquet/file.h"

/* The other actions are always read. */
typedef struct {
    bool adds, removes;
} checkpoint_choice;

/* Adds the actions of one row group to *set. Columns are matched by name, and statistics that are
 * stored only as a struct become JSON. After a failure *set can only be released. */
MUST_CHECK status checkpoint_read_group(const parquet_file *file, size_t group,
                                        checkpoint_choice choice, action_set *set, error *err);

#endif

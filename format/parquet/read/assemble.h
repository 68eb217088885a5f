/* Builds structs, lists and maps from the levels of their leaves. */
#ifndef FORMAT_PARQUET_READ_ASSEMBLE_H
#define FORMAT_PARQUET_READ_ASSEMBLE_H

#include "format/parquet/read/leaf_reader.h"

/* Reads rows of a column. `readers` has an entry for each leaf of the file: NULL for those that are
 * not read, though a list or a map needs all that assemble_complete_leaves adds. The caller
 * releases *out, which starts as NULL, also after a failure. Errors of a leaf are explained. */
MUST_CHECK status assemble_column(const schema_node *column, leaf_reader *const *readers,
                                  row_selection selection, vector **out, error *err);

/* Adds to the wanted leaves of a column those it cannot do without: the keys of a map that is read,
 * and a leaf that tells where the column itself is NULL. */
void assemble_complete_leaves(const schema_node *column, bool *wanted);

#endif

/* Batches in and out through the Arrow C Data Interface. */
#ifndef FORMAT_COLUMN_ARROW_H
#define FORMAT_COLUMN_ARROW_H

#include "format/column/arrow_abi.h"
#include "format/column/batch.h"

/* A struct with a child for each column. The results own what they point to, and may be released on
 * any thread. Arrays share the vectors' memory, except that dictionaries are flattened and booleans
 * packed. */
MUST_CHECK status arrow_export_schema(const schema *columns, struct ArrowSchema *out, error *err);
MUST_CHECK status arrow_export_batch(const batch *rows, struct ArrowArray *out, error *err);

/* Imports copy, and leave releasing their arguments to the caller. A type that Delta lacks is
 * widened: unsigned integers, half floats, times of day and UUIDs (to strings), and the large,
 * view, fixed-size and dictionary forms. Other types are ERR_UNSUPPORTED. */
MUST_CHECK status arrow_import_schema(const struct ArrowSchema *layout, arena *mem, schema *out,
                                      error *err);
/* Rows [first, first + count) of `array`; `columns` is what arrow_import_schema made of `layout`.
 * Sets *dropped_nanoseconds, and never clears it, when a time had digits below a microsecond. */
MUST_CHECK status arrow_import_batch(const struct ArrowSchema *layout, const schema *columns,
                                     const struct ArrowArray *array, size_t first, size_t count,
                                     batch *out, bool *dropped_nanoseconds, error *err);

#endif

/* Takes a column apart into the levels and values of its leaves. */
#ifndef FORMAT_PARQUET_WRITE_SHRED_H
#define FORMAT_PARQUET_WRITE_SHRED_H

#include "format/parquet/write/leaf_encoder.h"

/* Adds the first `rows` of `v` to the column's encoders. `leaves` has all leaves of the file. */
MUST_CHECK status shred_column(const schema_node *column, const vector *v, size_t rows,
                               leaf_encoder *leaves, error *err);

#endif

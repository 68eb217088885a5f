/* Single stored values, as both pages and statistics hold them. */
#ifndef FORMAT_PARQUET_METADATA_SCALAR_H
#define FORMAT_PARQUET_METADATA_SCALAR_H

#include "format/column/value.h"
#include "format/parquet/metadata/schema_tree.h"

enum {
    SCALAR_BYTES_MAX = 16
};

/* Converts a stored value to a leaf's type, when that is neither a string nor a binary. False if it
 * does not fit. Sets *truncated when digits below a microsecond are dropped. */
MUST_CHECK bool scalar_decode(const schema_leaf *leaf, view stored, value *out, bool *truncated);
/* The reverse, into `space` unless the value has bytes of its own. Gives no `data` where the value
 * does not determine what is stored. */
view scalar_encode(const schema_leaf *leaf, const value *v, char space[SCALAR_BYTES_MAX]);

#endif

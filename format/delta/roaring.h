/* Roaring bitmaps in their portable forms. */
#ifndef FORMAT_DELTA_ROARING_H
#define FORMAT_DELTA_ROARING_H

#include "format/base/cursor.h"
#include "format/delta/deletion_vector.h"

/* Reads a 32-bit bitmap and appends its members, with `high` as their upper half, to *rows, whose
 * array has room for *capacity. Anything out of order, or more than `most` rows, is ERR_CORRUPT. */
MUST_CHECK status roaring_read(cursor *c, uint32_t high, uint64_t most, row_set *rows,
                               size_t *capacity, error *err);
/* Appends the 64-bit form: a count of 32-bit bitmaps, each after its upper half. */
void roaring_write(const row_set *rows, buffer *out);

#endif

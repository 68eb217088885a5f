/* Decompresses Snappy's raw format. Most Parquet sources are in it, and Debian's libsnappy, which
 * calls memmove for every element, is slower. */
#ifndef FORMAT_PARQUET_ENCODING_SNAPPY_H
#define FORMAT_PARQUET_ENCODING_SNAPPY_H

#include "format/base/error.h"
#include "format/base/view.h"

/* False unless `packed` is sound and holds exactly `size` bytes. Both are followed by
 * BUFFER_PADDING bytes, which are read and written. */
MUST_CHECK bool snappy_decode(view packed, char *out, size_t size);

#endif

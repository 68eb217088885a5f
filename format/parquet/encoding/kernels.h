/* Loops over arrays of values, shared by the decoder and the encoder. Arrays are padded as bits.h
 * describes. */
#ifndef FORMAT_PARQUET_ENCODING_KERNELS_H
#define FORMAT_PARQUET_ENCODING_KERNELS_H

#include "format/base/view.h"

typedef struct {
    int64_t min, max;
} integer_range;

/* Of at least one signed integer of 4 or 8 bytes. */
integer_range kernel_range(const void *numbers, size_t width, size_t count);
uint32_t kernel_max_index(const uint32_t *indexes, size_t count);
bool kernel_is_ascii(view text);

/* out[i] = values[indexes[i]], for values of any width and alignment. */
void kernel_gather(const void *values, size_t width, const uint32_t *indexes, size_t count,
                   void *out);
/* Moves the first `dense_count` values to the positions of the set bits among `count`, and zeroes
 * the others. */
void kernel_spread(void *values, size_t width, size_t dense_count, const uint8_t *bitmap,
                   size_t count);
/* The same for the offsets of strings, of which there is one more: the others become empty. */
void kernel_spread_offsets(uint32_t *offsets, size_t dense_count, const uint8_t *bitmap,
                           size_t count);

/* Between a byte for each boolean and a bit for each. */
void kernel_unpack_booleans(const uint8_t *bits, size_t first, size_t count, uint8_t *out);
void kernel_pack_booleans(const uint8_t *booleans, size_t count, uint8_t *out);
/* Undoes BYTE_STREAM_SPLIT for `count` values, whose streams lie `stride` bytes apart. */
void kernel_join_streams(const uint8_t *streams, size_t stride, size_t width, size_t count,
                         uint8_t *out);

/* As memcpy, but quicker for short strings: it may read and write up to 32 bytes. */
static inline void kernel_copy_short(void *to, const void *from, size_t size)
{
    if (size <= 32)
        memcpy(to, from, 32);
    else
        memcpy(to, from, size);
}

#endif

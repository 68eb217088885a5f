/* The RLE/bit-packing hybrid, which holds levels, dictionary indexes and some booleans. Inputs and
 * outputs are padded as bits.h describes. */
#ifndef FORMAT_PARQUET_ENCODING_HYBRID_H
#define FORMAT_PARQUET_ENCODING_HYBRID_H

#include "format/base/buffer.h"
#include "format/base/cursor.h"

typedef struct {
    cursor in;
    unsigned width;
    /* The current run: `left` more of `repeated`, or of `packed` from number `packed_at` on. */
    size_t left;
    uint32_t repeated;
    const uint8_t *packed;
    size_t packed_at;
} hybrid_decoder;

/* `width` is at most 32. */
static inline hybrid_decoder hybrid_over(view bytes, unsigned width)
{
    return (hybrid_decoder){.in = cursor_over(bytes), .width = width};
}

/* Each returns false when the input is malformed or ends too soon. */
MUST_CHECK bool hybrid_read(hybrid_decoder *d, size_t count, uint32_t *out);
/* For a width of at most 8. */
MUST_CHECK bool hybrid_read_bytes(hybrid_decoder *d, size_t count, uint8_t *out);
/* For a width of 1. */
MUST_CHECK bool hybrid_read_bitmap(hybrid_decoder *d, size_t count, uint8_t *bitmap);

void hybrid_append(const uint32_t *numbers, size_t count, unsigned width, buffer *out);
/* A width of 1. `set_count` of the `count` bits are set. */
void hybrid_append_bitmap(const uint8_t *bitmap, size_t count, size_t set_count, buffer *out);
/* Rewrites `count` levels in the deprecated BIT_PACKED encoding, which `packed` holds in full. */
void hybrid_append_legacy(const uint8_t *packed, size_t count, unsigned width, buffer *out);

#endif

/* Parquet's split-block Bloom filter. */
#ifndef FORMAT_PARQUET_METADATA_BLOOM_H
#define FORMAT_PARQUET_METADATA_BLOOM_H

#include "format/base/buffer.h"

enum {
    BLOOM_BLOCK_BYTES = 32
};

/* Of a value's plain encoding, without a length. */
uint64_t bloom_hash(view stored);
/* The same for each of `count` values of 4 or 8 bytes. */
void bloom_hash_integers(const void *numbers, size_t width, size_t count, uint64_t *hashes);

/* Appends a header and a bit set that holds the hashes. */
void bloom_append(const uint64_t *hashes, size_t count, buffer *out);

/* False for a header that is malformed or names an algorithm we do not know. */
MUST_CHECK bool bloom_header_read(view bytes, size_t *header_bytes, size_t *bit_set_bytes);

/* Where in the bit set the block for a hash starts. */
static inline size_t bloom_block_offset(uint64_t hash, size_t bit_set_bytes)
{
    return ((hash >> 32) * (bit_set_bytes / BLOOM_BLOCK_BYTES) >> 32) * BLOOM_BLOCK_BYTES;
}

bool bloom_block_may_hold(const char block[BLOOM_BLOCK_BYTES], uint64_t hash);

#endif

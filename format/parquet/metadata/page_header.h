/* parquet.thrift's PageHeader. Enumerations are numbered as they are there. */
#ifndef FORMAT_PARQUET_METADATA_PAGE_HEADER_H
#define FORMAT_PARQUET_METADATA_PAGE_HEADER_H

#include "format/parquet/metadata/thrift.h"

enum {
    ENCODING_PLAIN = 0,
    ENCODING_PLAIN_DICTIONARY = 2,
    ENCODING_RLE,
    ENCODING_BIT_PACKED,
    ENCODING_DELTA_BINARY_PACKED,
    ENCODING_DELTA_LENGTH_BYTE_ARRAY,
    ENCODING_DELTA_BYTE_ARRAY,
    ENCODING_RLE_DICTIONARY,
    ENCODING_BYTE_STREAM_SPLIT,
    ENCODING_COUNT,
};

enum {
    PAGE_DATA,
    PAGE_INDEX,
    PAGE_DICTIONARY,
    PAGE_DATA_V2,
};

typedef struct {
    int32_t type;
    int32_t uncompressed_size, compressed_size;
    bool has_crc;
    uint32_t crc;
    /* NULLs included. */
    int32_t value_count;
    int32_t encoding;
    /* Version 1. */
    int32_t definition_encoding, repetition_encoding;
    /* Version 2. */
    int32_t definition_bytes, repetition_bytes;
    bool is_uncompressed;
} page_header;

/* False if it is cut short or malformed, or if a size or a count is negative. */
MUST_CHECK bool page_header_read(cursor *in, page_header *out);
/* For dictionary pages and version 1 data pages. */
void page_header_write(const page_header *header, buffer *out);

#endif

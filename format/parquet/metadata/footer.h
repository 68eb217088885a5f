/* parquet.thrift's FileMetaData and what it holds, as far as we use them. */
#ifndef FORMAT_PARQUET_METADATA_FOOTER_H
#define FORMAT_PARQUET_METADATA_FOOTER_H

#include "format/parquet/metadata/page_header.h"
#include "format/parquet/metadata/schema_tree.h"

#define PARQUET_MAGIC "PAR1"
/* The start of `created_by` in our files. */
#define PARQUET_OUR_WRITER "tblctl version "

enum {
    PARQUET_MAGIC_BYTES = 4,
    /* The footer's length and the magic. */
    PARQUET_TRAILER_BYTES = 8,
    /* Members of the ColumnOrder union. */
    ORDER_BY_TYPE = 1,
    ORDER_IEEE_754 = 2,
};

typedef struct {
    uint64_t offset, size;
} file_span;

/* A bound that is absent has no `data`; a count that is absent is negative. */
typedef struct {
    view min, max;
    /* The deprecated pair, in signed order. */
    view signed_min, signed_max;
    int64_t null_count, nan_count;
} raw_statistics;

#define NO_STATISTICS ((raw_statistics){.null_count = -1, .nan_count = -1})

typedef struct {
    int32_t physical, codec;
    uint64_t value_count, uncompressed_size;
    /* All pages; a dictionary page, if there is one, comes before first_data_page. */
    file_span pages;
    uint64_t first_data_page;
    /* An offset of zero means none. Old writers give no size for a Bloom filter. */
    file_span offset_index, column_index, bloom;
    raw_statistics statistics;
    uint32_t data_pages_by_encoding[ENCODING_COUNT];
    /* Encrypted, or kept in another file. */
    bool is_out_of_reach;
} chunk_metadata;

typedef struct {
    uint64_t first_row, rows;
    chunk_metadata *chunks; /* one for each leaf */
    size_t chunk_count;
} group_metadata;

typedef struct {
    view key, text;
} key_value;

typedef struct {
    schema_tree tree;
    /* The list of SchemaElements as it is stored. */
    view encoded_schema;
    uint64_t rows;
    group_metadata *groups;
    size_t group_count;
    key_value *pairs;
    size_t pair_count;
    view created_by;
    /* One for each leaf, or NULL. */
    uint8_t *column_orders;
} parquet_footer;

/* The result lives in `mem` and points into `bytes`. Offsets are checked when they are used. */
MUST_CHECK status footer_read(view bytes, arena *mem, parquet_footer *out, error *err);
/* A value of the key-value metadata; `data` is NULL when there is none. */
view footer_find_metadata(const parquet_footer *footer, const char *key);
/* Writes our own created_by and column orders. */
void footer_write(const parquet_footer *footer, buffer *out);

static inline bool chunk_has_dictionary(const chunk_metadata *chunk)
{
    return chunk->pages.offset < chunk->first_data_page;
}

#endif

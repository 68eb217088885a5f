/* parquet.thrift's OffsetIndex and ColumnIndex, which describe the data pages of a chunk. */
#ifndef FORMAT_PARQUET_METADATA_PAGE_INDEX_H
#define FORMAT_PARQUET_METADATA_PAGE_INDEX_H

#include "format/parquet/metadata/footer.h"

typedef struct {
    uint64_t offset;
    uint32_t size; /* with its header */
    uint32_t first_row;
} page_location;

typedef struct {
    page_location *pages;
    size_t count;
} offset_index;

/* An index that is malformed, or at odds with its chunk, gives no pages: rows can be read without.
 */
MUST_CHECK status offset_index_read(view bytes, const chunk_metadata *chunk, uint64_t rows,
                                    arena *mem, offset_index *out, error *err);
/* Adds `shift` to each offset, modulo 2^64. */
void offset_index_write(offset_index index, uint64_t shift, buffer *out);

static inline uint32_t offset_index_end_row(offset_index index, size_t page, uint64_t rows)
{
    return page + 1 < index.count ? index.pages[page + 1].first_row : (uint32_t)rows;
}

/* Fills in the statistics of `count` pages, which point into `bytes`. A page of NULLs has no
 * bounds. False if the index is malformed or describes another number of pages. */
MUST_CHECK bool column_index_read(view bytes, raw_statistics *pages, size_t count);
void column_index_write(const schema_leaf *leaf, const raw_statistics *pages, size_t count,
                        buffer *out);

#endif

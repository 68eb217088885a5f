/* Collects the finished pages of a column chunk, with all that the file has to say about them. */
#ifndef FORMAT_PARQUET_WRITE_CHUNK_BUILDER_H
#define FORMAT_PARQUET_WRITE_CHUNK_BUILDER_H

#include "format/parquet/codec.h"
#include "format/parquet/write/group.h"

/* What the leaves of one encoder share. */
typedef struct {
    codec_id codec;
    codec_context codecs;
    size_t page_rows;
    /* Of the row group under way: the bounds of its pages, and later its metadata. */
    arena mem;
    buffer page, packed, numbers;
} encode_workspace;

void encode_workspace_release(encode_workspace *workspace);

/* Zeroed apart from the first two, it is empty. */
typedef struct {
    const schema_leaf *leaf;
    encode_workspace *workspace;
    chunk_metadata metadata;
    size_t rows;
    buffer data_pages, checksums;
    /* For each page, a page_location and a raw_statistics. */
    buffer locations, statistics;
    codec_effort effort;
    unsigned pages_until_trial;
} chunk_builder;

typedef struct {
    size_t rows, value_count;
    int encoding;
    /* Its bounds live in the workspace's arena. */
    raw_statistics statistics;
} page_facts;

/* Compresses and adds a data page. */
MUST_CHECK status chunk_builder_add_page(chunk_builder *b, view contents, const page_facts *facts,
                                         error *err);
/* Adds a data page of a flat leaf as another file stores it, header included. */
MUST_CHECK status chunk_builder_copy_page(chunk_builder *b, view stored, const page_header *header,
                                          const raw_statistics *statistics, error *err);
/* Moves the chunk to *out, with its small parts in the workspace's arena, and leaves `b` empty. The
 * dictionary is in the PLAIN encoding, and is written only if a page refers to it. */
MUST_CHECK status chunk_builder_finish(chunk_builder *b, view dictionary, size_t entry_count,
                                       encoded_chunk *out, error *err);
void chunk_builder_clear(chunk_builder *b);
void chunk_builder_release(chunk_builder *b);

#endif

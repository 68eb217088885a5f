/* The seal: a block just before the footer of our files, which other readers never look at. It
 * holds a checksum for every page, index and piece of a Bloom filter, and one for itself and the
 * footer. spec/format.md defines it. */
#ifndef FORMAT_PARQUET_METADATA_SEAL_H
#define FORMAT_PARQUET_METADATA_SEAL_H

#include "format/parquet/metadata/footer.h"

enum {
    CHECKSUM_BYTES = 8,
    /* The size of the records, the file's checksum and the magic. */
    SEAL_TRAILER_BYTES = 24,
    /* A Bloom filter is checked in pieces, so that a probe need not read all of it. */
    SEAL_PIECE_BYTES = 4096,
    SEAL_TEXT_BYTES = 17,
};

/* The checksums of one column chunk. The views hold CHECKSUM_BYTES for each page or piece. */
typedef struct {
    uint64_t column_index, offset_index;
    view pages, bloom_pieces;
} chunk_seal;

uint64_t seal_checksum(view bytes);
/* Whether `bytes` have checksum number `index` of a list. */
bool seal_matches(view checksums, size_t index, view bytes);
void seal_append_checksum(view bytes, buffer *checksums);
/* The file's checksum as its tag spells it. */
void seal_checksum_text(uint64_t checksum, char text[SEAL_TEXT_BYTES]);

void seal_append_record(const chunk_seal *chunk, buffer *records);
/* Appends the seal and then `ending`, which is the footer, its length and the magic. Returns the
 * file's checksum. */
uint64_t seal_append(view records, view ending, buffer *out);

/* Whether these SEAL_TRAILER_BYTES end a seal, and if so the size of the records before them. */
bool seal_trailer_read(const char *trailer, uint64_t *record_bytes);
/* `tail` runs from the records to the end of the file. Gives the checksum if it matches. */
MUST_CHECK bool seal_verify_tail(view tail, size_t record_bytes, uint64_t *checksum);
/* Gives one entry for each chunk of each row group in turn. They point into `records`. */
MUST_CHECK status seal_read_records(view records, const parquet_footer *footer, arena *mem,
                                    const chunk_seal **out, error *err);

/* ERR_CORRUPT, saying that `part` does not match its checksum. */
MUST_CHECK status seal_mismatch(const char *part, error *err);

#endif

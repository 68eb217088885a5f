/* Deletion vectors: sets of physical row positions, stored as 64-bit Roaring bitmaps. */
#ifndef FORMAT_DELTA_DELETION_VECTOR_H
#define FORMAT_DELTA_DELETION_VECTOR_H

#include "format/base/buffer.h"
#include "format/delta/action.h"

/* Ascending and distinct. It owns its array; zeroed, it is empty. */
typedef struct {
    uint64_t *positions;
    size_t count;
} row_set;

void row_set_release(row_set *set);
/* The index of the first position that is not below `position`; set->count if there is none. */
size_t row_set_lower_bound(const row_set *set, uint64_t position);
MUST_CHECK status row_set_union(const row_set *a, const row_set *b, row_set *out, error *err);
/* The positions of `a` that are not in `b`. */
MUST_CHECK status row_set_subtract(const row_set *a, const row_set *b, row_set *out, error *err);

enum {
    DV_FILE_VERSION = 1,
    /* The length before a stored bitmap and the checksum after it. */
    DV_FRAME_BYTES = 8,
};

/* Reads the bitmap inside a descriptor of type 'i'. */
MUST_CHECK status dv_decode_inline(const dv_descriptor *dv, row_set *out, error *err);
/* Reads the size_bytes + DV_FRAME_BYTES bytes at the descriptor's offset, checking all of them. */
MUST_CHECK status dv_decode_stored(const dv_descriptor *dv, view framed, row_set *out, error *err);
/* Appends the URI of the file that holds a vector of type 'u' or 'p'. */
MUST_CHECK status dv_print_path(const dv_descriptor *dv, buffer *out, error *err);

/* Appends `rows` to the bytes of the vector file named after `uuid`, and describes it. */
MUST_CHECK status dv_encode_stored(const row_set *rows, const uint8_t uuid[16], buffer *file,
                                   arena *mem, dv_descriptor *out, error *err);

#endif

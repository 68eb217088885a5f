/* A stream is its plain size and then elements: literals, and copies of earlier output. Which comes
 * next is unpredictable, so the common short ones share one path without branches. */
#include "format/parquet/encoding/snappy.h"

#include "format/base/cursor.h"
#include "format/parquet/encoding/bits.h"

enum {
    LITERAL,
    COPY_WITH_1_BYTE,
    COPY_WITH_2_BYTES,
    COPY_WITH_4_BYTES,
};

enum {
    /* The tag of a longer literal holds this plus the number of bytes that state its length. */
    SHORT_LITERAL_MAX = 60,
    /* What the common path moves, whatever the element's length. */
    STRIDE = 16,
};

/* What a tag says. The bytes after it, under `mask`, complete a copy's offset. */
typedef struct {
    uint32_t mask;
    uint16_t offset;
    uint8_t length;
    /* The element's size in the input, but for a long literal. */
    uint8_t size;
} tag_meaning;

#define TAG_LENGTH(tag) ((tag) % 4 == COPY_WITH_1_BYTE ? (tag) / 4 % 8 + 4 : (tag) / 4 + 1)
#define TAG_OFFSET_BYTES(tag) ((tag) % 4 == COPY_WITH_4_BYTES ? 4 : (tag) % 4)
#define TAG(tag)                                                                                   \
    {                                                                                              \
        (uint32_t)((UINT64_C(1) << 8 * TAG_OFFSET_BYTES(tag)) - 1),                                \
            (tag) % 4 == COPY_WITH_1_BYTE ? (tag) / 32 << 8 : 0, TAG_LENGTH(tag),                  \
            1 + ((tag) % 4 == LITERAL ? TAG_LENGTH(tag) : TAG_OFFSET_BYTES(tag))                   \
    }
#define TAGS_4(first) TAG(first), TAG((first) + 1), TAG((first) + 2), TAG((first) + 3)
#define TAGS_16(first) TAGS_4(first), TAGS_4((first) + 4), TAGS_4((first) + 8), TAGS_4((first) + 12)
#define TAGS_64(first)                                                                             \
    TAGS_16(first), TAGS_16((first) + 16), TAGS_16((first) + 32), TAGS_16((first) + 48)

static const tag_meaning meanings[256] = {TAGS_64(0), TAGS_64(64), TAGS_64(128), TAGS_64(192)};

/* All of the source is read before any of it is overwritten. */
static inline void move_stride(char *to, const char *from)
{
    char held[STRIDE];
    memcpy(held, from, STRIDE);
    memcpy(to, held, STRIDE);
}

/* A copy may run into its own output, and then repeats a pattern, of which each step doubles. */
static void repeat(char *to, size_t offset, size_t length)
{
    const char *from = to - offset;
    for (const char *end = to + length; to < end;) {
        const size_t step = MIN((size_t)(to - from), STRIDE);
        move_stride(to, from);
        to += step;
        from += step == STRIDE ? STRIDE : 0;
    }
}

bool snappy_decode(view packed, char *out, size_t size)
{
    cursor header = cursor_over(packed);
    if (cursor_varint(&header) != size || header.overrun)
        return false;
    const char *in = packed.data;
    size_t at = packed.size - header.remaining, done = 0;
    /* A short element may pass either end, into the padding. That ends the loop, and fails. */
    while (at < packed.size && done < size) {
        const uint8_t tag = (uint8_t)in[at];
        const tag_meaning *meaning = &meanings[tag];
        const size_t is_copy = tag % 4 != LITERAL;
        const uint32_t following = load_u32(in + at + 1);
        const size_t offset = meaning->offset + (following & meaning->mask);
        size_t length = meaning->length;
        if (offset > done)
            return false;
        if ((length <= STRIDE) & (offset >= length * is_copy)) {
            const char *const sources[] = {in + at + 1, out + done - offset};
            move_stride(out + done, sources[is_copy]);
            at += meaning->size;
        } else if (is_copy) {
            if (!offset || length > size - done)
                return false;
            repeat(out + done, offset, length);
            at += meaning->size;
        } else {
            const size_t length_bytes = length > SHORT_LITERAL_MAX ? length - SHORT_LITERAL_MAX : 0;
            if (length_bytes)
                length = (following & low_bits(8 * (unsigned)length_bytes)) + 1;
            at += 1 + length_bytes;
            if (at + length > packed.size || length > size - done)
                return false;
            memcpy(out + done, in + at, length);
            at += length;
        }
        done += length;
    }
    return at == packed.size && done == size;
}

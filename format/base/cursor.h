/* Bounded reading of untrusted bytes. Overrunning is sticky: reads past the end return zeros and
 * set `overrun`, which the parser checks before it trusts what it read. */
#ifndef FORMAT_BASE_CURSOR_H
#define FORMAT_BASE_CURSOR_H

#include "format/base/view.h"

typedef struct {
    const uint8_t *next;
    size_t remaining;
    bool overrun;
} cursor;

static inline cursor cursor_over(view bytes)
{
    return (cursor){(const uint8_t *)bytes.data, bytes.size, false};
}

static inline view cursor_take(cursor *c, size_t size)
{
    if (size > c->remaining) {
        c->overrun = true;
        c->remaining = 0;
        return (view){"", 0};
    }
    if (size == 0)
        return (view){"", 0};
    const view taken = {(const char *)c->next, size};
    c->next += size;
    c->remaining -= size;
    return taken;
}

/* An unsigned little-endian integer of up to 8 bytes. */
static inline uint64_t cursor_little_endian(cursor *c, size_t size)
{
    uint64_t number = 0;
    const view bytes = cursor_take(c, size);
    if (bytes.size == size)
        memcpy(&number, bytes.data, size);
    return number;
}

/* An unsigned big-endian integer of 1 to 8 bytes. */
static inline uint64_t cursor_big_endian(cursor *c, size_t size)
{
    return __builtin_bswap64(cursor_little_endian(c, size)) >> (64 - 8 * size);
}

static inline uint8_t cursor_byte(cursor *c)
{
    return (uint8_t)cursor_little_endian(c, 1);
}

/* ULEB128. More than ten bytes count as an overrun. */
static inline uint64_t cursor_varint(cursor *c)
{
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        const uint8_t byte = cursor_byte(c);
        number |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            return number;
    }
    c->overrun = true;
    return 0;
}

#endif

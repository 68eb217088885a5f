#include "format/parquet/encoding/hybrid.h"

#include "format/parquet/encoding/bits.h"

enum {
    GROUP = 8,
    /* A shorter run saves less than the two run headers and the reader's branches cost. */
    REPEAT_MIN = 32,
};

static bool next_run(hybrid_decoder *d)
{
    const uint64_t header = cursor_varint(&d->in);
    if (d->in.overrun || header > UINT32_MAX)
        return false;
    const size_t length = header >> 1;
    if (header & 1 && d->width) {
        /* Some writers leave out the padding of the last group. */
        const view bytes = cursor_take(&d->in, MIN(length * d->width, d->in.remaining));
        d->packed = (const uint8_t *)bytes.data;
        d->packed_at = 0;
        d->left = bytes.size * 8 / d->width;
        return true;
    }
    d->packed = NULL;
    d->left = header & 1 ? length * GROUP : length;
    d->repeated = (uint32_t)cursor_little_endian(&d->in, (d->width + 7) / 8);
    return !d->in.overrun && d->repeated <= low_bits(d->width);
}

/* How many of `wanted` numbers the current or next run can give; 0 on failure. */
static size_t available(hybrid_decoder *d, size_t wanted)
{
    while (!d->left)
        if (!next_run(d))
            return 0;
    return MIN(wanted, d->left);
}

static void advance(hybrid_decoder *d, size_t count)
{
    d->left -= count;
    d->packed_at += count;
}

bool hybrid_read(hybrid_decoder *d, size_t count, uint32_t *out)
{
    for (size_t taken; count; count -= taken, out += taken) {
        taken = available(d, count);
        if (!taken)
            return false;
        if (d->packed) {
            bits_unpack(d->packed, d->packed_at, taken, d->width, out);
        } else {
            const uint32_t repeated = d->repeated;
            for (size_t i = 0; i < taken; i++)
                out[i] = repeated;
        }
        advance(d, taken);
    }
    return true;
}

bool hybrid_read_bytes(hybrid_decoder *d, size_t count, uint8_t *out)
{
    const unsigned width = d->width;
    for (size_t taken; count; count -= taken, out += taken) {
        taken = available(d, count);
        if (!taken)
            return false;
        const uint8_t *packed = d->packed;
        const size_t first = d->packed_at;
        if (!packed)
            memset(out, (int)d->repeated, taken);
        for (size_t i = 0; packed && i < taken; i++)
            out[i] = (uint8_t)(bits_load(packed, (first + i) * width) & low_bits(width));
        advance(d, taken);
    }
    return true;
}

bool hybrid_read_bitmap(hybrid_decoder *d, size_t count, uint8_t *bitmap)
{
    for (size_t at = 0, taken; at < count; at += taken) {
        taken = available(d, count - at);
        if (!taken)
            return false;
        if (d->packed)
            bits_copy(bitmap, at, d->packed, d->packed_at, taken);
        else
            bits_fill(bitmap, at, taken, d->repeated);
        advance(d, taken);
    }
    return true;
}

static void append_repeated(uint32_t number, size_t count, unsigned width, buffer *out)
{
    varint_append(out, count << 1);
    buffer_append(out, &number, (width + 7) / 8);
}

static void append_packed_header(size_t count, buffer *out)
{
    varint_append(out, (count + GROUP - 1) / GROUP << 1 | 1);
}

static void append_packed(const uint32_t *numbers, size_t count, unsigned width, buffer *out)
{
    if (!count)
        return;
    append_packed_header(count, out);
    bits_pack_32(numbers, count, width, out);
}

static size_t run_length(const uint32_t *numbers, size_t count)
{
    size_t length = 1;
    while (length + GROUP <= count &&
           memcmp(numbers + length - 1, numbers + length, GROUP * sizeof *numbers) == 0)
        length += GROUP;
    while (length < count && numbers[length] == numbers[0])
        length++;
    return length;
}

/* A packed run holds whole groups, so a repeated run is looked for only where a group starts. */
void hybrid_append(const uint32_t *numbers, size_t count, unsigned width, buffer *out)
{
    size_t written = 0;
    for (size_t at = 0; at + REPEAT_MIN <= count;) {
        const uint32_t *next = numbers + at;
        const uint32_t difference = (next[0] ^ next[1]) | (next[0] ^ next[REPEAT_MIN / 2]) |
                                    (next[0] ^ next[REPEAT_MIN - 1]);
        const size_t length = difference ? 0 : run_length(next, count - at);
        if (length < REPEAT_MIN) {
            at += GROUP;
            continue;
        }
        append_packed(numbers + written, at - written, width, out);
        append_repeated(next[0], length, width, out);
        written = at += length;
    }
    append_packed(numbers + written, count - written, width, out);
}

void hybrid_append_bitmap(const uint8_t *bitmap, size_t count, size_t set_count, buffer *out)
{
    if (set_count == 0 || set_count == count) {
        append_repeated(set_count != 0, count, 1, out);
        return;
    }
    append_packed_header(count, out);
    buffer_append(out, bitmap, count / 8);
    if (count % 8)
        buffer_append_byte(out, (int)(bitmap[count / 8] & low_bits(count % 8)));
}

void hybrid_append_legacy(const uint8_t *packed, size_t count, unsigned width, buffer *out)
{
    append_packed_header(count, out);
    for (size_t first = 0; first < count; first += GROUP) {
        uint32_t levels[GROUP] = {0};
        for (size_t at = first * width; at < MIN(first + GROUP, count) * width; at++) {
            uint32_t *level = &levels[at / width - first];
            *level = *level << 1 | (packed[at / 8] >> (7 - at % 8) & 1);
        }
        bits_pack_32(levels, GROUP, width, out);
    }
}

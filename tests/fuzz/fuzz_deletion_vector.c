/* Two bytes of cardinality, then a bitmap. It is tried as stored, in a sound frame, and as inline
 * text. */
#include "format/base/cursor.h"
#include "format/delta/deletion_vector.h"
#include "tests/fuzz/harness.h"

#include <zlib.h>

static void append_big_endian(buffer *out, uint64_t number)
{
    const uint32_t swapped = __builtin_bswap32((uint32_t)number);
    buffer_append(out, &swapped, sizeof swapped);
}

static void insist_round_trip(const row_set *rows)
{
    error err;
    arena mem = {0};
    buffer file = {0};
    dv_descriptor dv;
    row_set again = {0};
    INSIST(dv_encode_stored(rows, (const uint8_t[16]){0}, &file, &mem, &dv, &err) == OK);
    const view framed =
        view_slice(buffer_view(&file), (size_t)dv.offset, (size_t)dv.size_bytes + DV_FRAME_BYTES);
    INSIST(dv_decode_stored(&dv, framed, &again, &err) == OK && again.count == rows->count);
    INSIST(memcmp(again.positions, rows->positions, rows->count * sizeof *rows->positions) == 0);
    row_set_release(&again);
    buffer_release(&file);
    arena_release(&mem);
}

static void check_rows(status rc, const dv_descriptor *dv, row_set *rows)
{
    INSIST(rc != OK || rows->count == (size_t)dv->cardinality);
    for (size_t i = 1; i < rows->count; i++)
        INSIST(rows->positions[i - 1] < rows->positions[i]);
    if (rows->count)
        insist_round_trip(rows);
    row_set_release(rows);
}

void fuzz_one(view input)
{
    error err;
    cursor in = cursor_over(input);
    const int64_t cardinality = (int64_t)cursor_little_endian(&in, 2);
    const view bitmap = cursor_take(&in, in.remaining);
    buffer bytes = {0};
    row_set stored = {0}, inlined = {0};

    append_big_endian(&bytes, bitmap.size);
    buffer_append_view(&bytes, bitmap);
    append_big_endian(&bytes, crc32(0, (const Bytef *)bitmap.data, (uInt)bitmap.size));
    dv_descriptor dv = {'p', "/vector.bin", true, 1, (int64_t)bitmap.size, cardinality};
    check_rows(dv_decode_stored(&dv, buffer_view(&bytes), &stored, &err), &dv, &stored);

    bytes.size = 0;
    buffer_append_view(&bytes, bitmap);
    dv = (dv_descriptor){'i', buffer_text(&bytes),          false,
                         0,   (int64_t)bitmap.size / 5 * 4, cardinality};
    check_rows(dv_decode_inline(&dv, &inlined, &err), &dv, &inlined);
    buffer_release(&bytes);
}

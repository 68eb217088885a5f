#include "format/delta/deletion_vector.h"

#include "format/column/value_text.h"
#include "format/delta/path.h"
#include "format/delta/roaring.h"

#include <zlib.h>

enum {
    MAGIC_PORTABLE = 1681511377,
    UUID_Z85_SIZE = 20,
    /* Eight bytes each in memory. */
    MARKED_ROWS_MAX = 1 << 28,
};

static const char Z85_DIGITS[] =
    "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#";

static void put_big_endian(buffer *out, uint32_t number)
{
    const uint32_t swapped = __builtin_bswap32(number);
    buffer_append(out, &swapped, sizeof swapped);
}

static status z85_decode(view text, buffer *out, error *err)
{
    uint64_t word = 0;
    for (size_t i = 0; i < text.size; i++) {
        const char *digit = memchr(Z85_DIGITS, text.data[i], sizeof Z85_DIGITS - 1);
        word = word * 85 + (digit ? (uint64_t)(digit - Z85_DIGITS) : 0);
        if (!digit || text.size % 5 || word > UINT32_MAX)
            return FAIL(err, ERR_CORRUPT, "%s is not Z85", view_quote(text).text);
        if (i % 5 == 4) {
            put_big_endian(out, (uint32_t)word);
            word = 0;
        }
    }
    return buffer_status(out, err);
}

static status decode_bitmap(const dv_descriptor *dv, view bytes, row_set *out, error *err)
{
    cursor c = cursor_over(bytes);
    row_set rows = {0};
    size_t capacity = 0;
    status rc = OK;
    if (dv->cardinality > MARKED_ROWS_MAX)
        return FAIL(err, ERR_UNSUPPORTED, "it marks more than %d rows", MARKED_ROWS_MAX);
    if (cursor_little_endian(&c, 4) != MAGIC_PORTABLE)
        return FAIL(err, ERR_CORRUPT, "it does not start as a deletion vector does");
    for (uint64_t left = cursor_little_endian(&c, 8); left; left--) {
        const uint32_t high = (uint32_t)cursor_little_endian(&c, 4);
        TRY(roaring_read(&c, high, (uint64_t)dv->cardinality, &rows, &capacity, err));
    }
    if (c.overrun || rows.count != (uint64_t)dv->cardinality)
        TRY(FAIL(err, ERR_CORRUPT, "it marks fewer rows than the log says"));
    *out = rows;
    return OK;
done:
    row_set_release(&rows);
    return rc;
}

status dv_decode_inline(const dv_descriptor *dv, row_set *out, error *err)
{
    buffer bytes = {0};
    status rc = OK;
    TRY(z85_decode(view_of(dv->path_or_inline), &bytes, err));
    if (bytes.size < (uint64_t)dv->size_bytes)
        TRY(FAIL(err, ERR_CORRUPT, "it is shorter than the log says"));
    rc = decode_bitmap(dv, (view){bytes.data, (size_t)dv->size_bytes}, out, err);
done:
    buffer_release(&bytes);
    return rc;
}

static uint32_t checksum(view bytes)
{
    return (uint32_t)crc32_z(0, (const Bytef *)bytes.data, bytes.size);
}

status dv_decode_stored(const dv_descriptor *dv, view framed, row_set *out, error *err)
{
    cursor c = cursor_over(framed);
    const view bitmap = cursor_take(&c, cursor_big_endian(&c, 4));
    if (bitmap.size != (uint64_t)dv->size_bytes)
        return FAIL(err, ERR_CORRUPT, "its size is not the one in the log");
    if (cursor_big_endian(&c, 4) != checksum(bitmap) || c.overrun)
        return FAIL(err, ERR_CORRUPT, "its checksum is wrong");
    return decode_bitmap(dv, bitmap, out, err);
}

status dv_print_path(const dv_descriptor *dv, buffer *out, error *err)
{
    const view text = view_of(dv->path_or_inline);
    if (dv->storage_type == 'p') {
        buffer_append_view(out, text);
        return buffer_status(out, err);
    }
    if (dv->storage_type != 'u' || text.size < UUID_Z85_SIZE)
        return FAIL(err, ERR_CORRUPT, "the deletion vector %s has no path", view_quote(text).text);
    const view folder = view_slice(text, 0, text.size - UUID_Z85_SIZE);
    buffer uuid = {0};
    char name[VALUE_TEXT_MAX];
    const status rc = z85_decode(view_slice(text, folder.size, UUID_Z85_SIZE), &uuid, err);
    if (rc == OK) {
        delta_path_encode(folder, out);
        buffer_printf(out, "%sdeletion_vector_%.*s.bin", folder.size ? "/" : "",
                      (int)format_uuid(uuid.data, name), name);
    }
    buffer_release(&uuid);
    return rc == OK ? buffer_status(out, err) : rc;
}

status dv_encode_stored(const row_set *rows, const uint8_t uuid[16], buffer *file, arena *mem,
                        dv_descriptor *out, error *err)
{
    char *name = arena_alloc(mem, UUID_Z85_SIZE + 1, 1);
    cursor id = cursor_over((view){(const char *)uuid, 16});
    const uint32_t magic = MAGIC_PORTABLE;
    CHECK_ALLOC(name);
    for (size_t at = 0; at < UUID_Z85_SIZE; at += 5) {
        uint64_t word = cursor_big_endian(&id, 4);
        for (size_t digit = 5; digit > 0; digit--, word /= 85)
            name[at + digit - 1] = Z85_DIGITS[word % 85];
    }
    if (file->size == 0)
        buffer_append_byte(file, DV_FILE_VERSION);
    const size_t offset = file->size;
    put_big_endian(file, 0);
    buffer_append(file, &magic, sizeof magic);
    roaring_write(rows, file);
    CHECK(buffer_status(file, err));
    if (file->size > INT32_MAX)
        return FAIL(err, ERR_UNSUPPORTED, "one commit's deletion vectors would pass 2 GB");
    const view bitmap = {file->data + offset + 4, file->size - offset - 4};
    const uint32_t size = __builtin_bswap32((uint32_t)bitmap.size);
    memcpy(file->data + offset, &size, sizeof size);
    put_big_endian(file, checksum(bitmap));
    *out = (dv_descriptor){
        'u', name, true, (int64_t)offset, (int64_t)bitmap.size, (int64_t)rows->count};
    return buffer_status(file, err);
}

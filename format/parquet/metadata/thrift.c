#include "format/parquet/metadata/thrift.h"

#include "format/parquet/encoding/bits.h"

enum {
    DEPTH_MAX = 32,
    /* In a list's header, a size of 15 says that the real one follows. */
    LONG_LIST = 15,
};

static void reject(cursor *in)
{
    in->overrun = true;
    in->remaining = 0;
}

bool thrift_next_field(cursor *in, thrift_field *f)
{
    const uint8_t header = cursor_byte(in);
    f->type = (thrift_type)(header & 15);
    if (f->type == THRIFT_STOP)
        return false;
    const int64_t id = header >> 4 ? f->id + (header >> 4) : zigzag_decode(cursor_varint(in));
    if (id < INT16_MIN || id > INT16_MAX)
        reject(in);
    f->id = (int16_t)id;
    return !in->overrun;
}

static size_t read_list_header(cursor *in, size_t element_bytes, thrift_type *element)
{
    const uint8_t header = cursor_byte(in);
    const uint64_t count = header >> 4 == LONG_LIST ? cursor_varint(in) : (uint64_t)header >> 4;
    *element = (thrift_type)(header & 15);
    if (count > in->remaining / element_bytes)
        reject(in);
    return in->overrun ? 0 : count;
}

static void skip_value(cursor *in, thrift_type type, unsigned depth);

static void skip_element(cursor *in, thrift_type type, unsigned depth)
{
    skip_value(in, type == THRIFT_TRUE || type == THRIFT_FALSE ? THRIFT_BYTE : type, depth);
}

static void skip_container(cursor *in, thrift_type type, unsigned depth)
{
    if (depth > DEPTH_MAX) {
        reject(in);
    } else if (type == THRIFT_STRUCT) {
        for (thrift_field f = {0}; thrift_next_field(in, &f);)
            skip_value(in, f.type, depth);
    } else if (type == THRIFT_MAP) {
        uint64_t count = cursor_varint(in);
        const uint8_t types = count ? cursor_byte(in) : 0;
        for (; count && !in->overrun; count--) {
            skip_element(in, (thrift_type)(types >> 4), depth);
            skip_element(in, (thrift_type)(types & 15), depth);
        }
    } else {
        thrift_type element;
        for (size_t count = read_list_header(in, 1, &element); count && !in->overrun; count--)
            skip_element(in, element, depth);
    }
}

static void skip_value(cursor *in, thrift_type type, unsigned depth)
{
    switch (type) {
    case THRIFT_TRUE:
    case THRIFT_FALSE:
        break;
    case THRIFT_BYTE:
        cursor_take(in, 1);
        break;
    case THRIFT_I16:
    case THRIFT_I32:
    case THRIFT_I64:
        cursor_varint(in);
        break;
    case THRIFT_DOUBLE:
        cursor_take(in, 8);
        break;
    case THRIFT_UUID:
        cursor_take(in, 16);
        break;
    case THRIFT_BINARY:
        cursor_take(in, cursor_varint(in));
        break;
    case THRIFT_LIST:
    case THRIFT_SET:
    case THRIFT_MAP:
    case THRIFT_STRUCT:
        skip_container(in, type, depth + 1);
        break;
    default:
        reject(in);
    }
}

void thrift_skip(cursor *in, thrift_type type)
{
    skip_value(in, type, 0);
}

static bool expect(cursor *in, thrift_type type, thrift_type wanted)
{
    if (type != wanted)
        thrift_skip(in, type);
    return type == wanted;
}

bool thrift_is_struct(cursor *in, thrift_type type)
{
    return expect(in, type, THRIFT_STRUCT);
}

int64_t thrift_read_i64(cursor *in, thrift_type type)
{
    if (type >= THRIFT_I16 && type <= THRIFT_I64)
        return zigzag_decode(cursor_varint(in));
    return expect(in, type, THRIFT_BYTE) ? (int8_t)cursor_byte(in) : 0;
}

int32_t thrift_read_i32(cursor *in, thrift_type type)
{
    const int64_t number = thrift_read_i64(in, type);
    if (number < INT32_MIN || number > INT32_MAX)
        reject(in);
    return (int32_t)number;
}

view thrift_read_binary(cursor *in, thrift_type type)
{
    return expect(in, type, THRIFT_BINARY) ? cursor_take(in, cursor_varint(in)) : VIEW("");
}

bool thrift_read_bool(cursor *in, thrift_type type)
{
    return expect(in, type, THRIFT_TRUE);
}

size_t thrift_read_list(cursor *in, thrift_type type, size_t element_bytes, thrift_type *element)
{
    *element = THRIFT_STOP;
    return expect(in, type, THRIFT_LIST) ? read_list_header(in, element_bytes, element) : 0;
}

int thrift_read_union_tag(cursor *in, thrift_type type)
{
    thrift_field f = {0};
    if (thrift_is_struct(in, type))
        while (thrift_next_field(in, &f))
            thrift_skip(in, f.type);
    return f.id;
}

void thrift_append_integer(buffer *out, int64_t number)
{
    varint_append(out, zigzag_encode(number));
}

void thrift_append_binary(buffer *out, view bytes)
{
    varint_append(out, bytes.size);
    buffer_append_view(out, bytes);
}

void thrift_append_list(buffer *out, thrift_type element, size_t count)
{
    buffer_append_byte(out, (int)(MIN(count, LONG_LIST) << 4 | element));
    if (count >= LONG_LIST)
        varint_append(out, count);
}

void thrift_append_union_tag(buffer *out, int tag)
{
    thrift_struct choice = {out};
    thrift_struct member = thrift_put_struct(&choice, tag);
    thrift_end(&member);
    thrift_end(&choice);
}

void thrift_put_field(thrift_struct *s, int id, thrift_type type)
{
    const int step = id - s->last_id;
    const bool is_short = step > 0 && step <= 15;
    buffer_append_byte(s->out, (is_short ? step << 4 : 0) | (int)type);
    if (!is_short)
        thrift_append_integer(s->out, id);
    s->last_id = id;
}

void thrift_put_bool(thrift_struct *s, int id, bool truth)
{
    thrift_put_field(s, id, truth ? THRIFT_TRUE : THRIFT_FALSE);
}

void thrift_put_byte(thrift_struct *s, int id, int number)
{
    thrift_put_field(s, id, THRIFT_BYTE);
    buffer_append_byte(s->out, number);
}

void thrift_put_i32(thrift_struct *s, int id, int32_t number)
{
    thrift_put_field(s, id, THRIFT_I32);
    thrift_append_integer(s->out, number);
}

void thrift_put_i64(thrift_struct *s, int id, int64_t number)
{
    thrift_put_field(s, id, THRIFT_I64);
    thrift_append_integer(s->out, number);
}

void thrift_put_binary(thrift_struct *s, int id, view bytes)
{
    thrift_put_field(s, id, THRIFT_BINARY);
    thrift_append_binary(s->out, bytes);
}

void thrift_put_list(thrift_struct *s, int id, thrift_type element, size_t count)
{
    thrift_put_field(s, id, THRIFT_LIST);
    thrift_append_list(s->out, element, count);
}

thrift_struct thrift_put_struct(thrift_struct *s, int id)
{
    thrift_put_field(s, id, THRIFT_STRUCT);
    return (thrift_struct){s->out};
}

void thrift_put_union_tag(thrift_struct *s, int id, int tag)
{
    thrift_put_field(s, id, THRIFT_STRUCT);
    thrift_append_union_tag(s->out, tag);
}

void thrift_end(thrift_struct *s)
{
    buffer_append_byte(s->out, THRIFT_STOP);
}

#include "format/delta/path.h"

static bool is_letter(char byte)
{
    return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z');
}

static bool is_one_of(char byte, const char *marks)
{
    return is_letter(byte) || (byte >= '0' && byte <= '9') || (byte && strchr(marks, byte));
}

void delta_path_escape(view text, const char *kept_marks, buffer *out)
{
    for (size_t i = 0; i < text.size; i++) {
        if (is_one_of(text.data[i], kept_marks))
            buffer_append_byte(out, text.data[i]);
        else
            buffer_printf(out, "%%%02X", (unsigned char)text.data[i]);
    }
}

void delta_path_encode(view path, buffer *out)
{
    delta_path_escape(path, "-._~/=", out);
}

static int hex_digit(char byte)
{
    const int letter = byte | 0x20;
    if (byte >= '0' && byte <= '9')
        return byte - '0';
    return letter >= 'a' && letter <= 'f' ? letter - 'a' + 10 : -1;
}

void delta_path_decode(view uri, buffer *out)
{
    for (size_t i = 0; i < uri.size; i++) {
        const bool may_escape = uri.data[i] == '%' && uri.size - i > 2;
        const int high = may_escape ? hex_digit(uri.data[i + 1]) : -1;
        const int low = may_escape ? hex_digit(uri.data[i + 2]) : -1;
        /* An escaped NUL stays as it is, or it would cut the path short. */
        if (high >= 0 && low >= 0 && (high || low)) {
            buffer_append_byte(out, high << 4 | low);
            i += 2;
        } else {
            buffer_append_byte(out, uri.data[i]);
        }
    }
}

bool delta_path_is_absolute(view uri)
{
    size_t scheme = 0;
    while (scheme < uri.size && is_one_of(uri.data[scheme], "+-."))
        scheme++;
    if (scheme == 0)
        return view_starts_with(uri, VIEW("/"));
    return is_letter(uri.data[0]) &&
           view_starts_with(view_slice(uri, scheme, uri.size - scheme), VIEW(":/"));
}

bool delta_path_climbs(view path)
{
    view segment;
    while (view_split_next(&path, '/', &segment))
        if (view_equal(segment, VIEW("..")))
            return true;
    return false;
}

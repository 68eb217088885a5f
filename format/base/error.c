#include "format/base/error.h"

#include "format/base/utf8.h"

#include <stdarg.h>
#include <stdio.h>

/* A message that was cut to fit must not end in half a character. */
static void drop_partial_character(char *message)
{
    if (strlen(message) < ERROR_MESSAGE_BYTES - 1)
        return;
    size_t start = ERROR_MESSAGE_BYTES - 2;
    while (start > 0 && utf8_is_continuation(message[start]))
        start--;
    uint32_t code_point;
    if (!utf8_decode(view_of(message + start), &code_point))
        message[start] = '\0';
}

static void message_append(char *message, const char *text)
{
    const size_t used = strlen(message);
    const size_t size = MIN(strlen(text), ERROR_MESSAGE_BYTES - 1 - used);
    memcpy(message + used, text, size);
    message[used + size] = '\0';
    drop_partial_character(message);
}

/* Formats into a copy, so that the arguments may point into the error being set. */
#define FORMAT_MESSAGE(text, format)                                                               \
    do {                                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        if (vsnprintf(text, sizeof(text), format, arguments) < 0)                                  \
            (text)[0] = '\0';                                                                      \
        va_end(arguments);                                                                         \
    } while (0)

void error_set(error *err, status code, const char *format, ...)
{
    char text[ERROR_MESSAGE_BYTES];
    FORMAT_MESSAGE(text, format);
    err->code = code;
    err->message[0] = '\0';
    message_append(err->message, text);
}

void error_add_context(error *err, const char *format, ...)
{
    char text[ERROR_MESSAGE_BYTES];
    FORMAT_MESSAGE(text, format);
    message_append(text, ": ");
    message_append(text, err->message);
    memcpy(err->message, text, strlen(text) + 1);
}

void error_add_remedy(error *err, const char *format, ...)
{
    char text[ERROR_MESSAGE_BYTES];
    FORMAT_MESSAGE(text, format);
    message_append(err->message, "; ");
    message_append(err->message, text);
}

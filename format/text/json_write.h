/* Writes compact JSON into a buffer, placing the commas. Start with `json_writer w = {&out};` and
 * check buffer_status at the end. */
#ifndef FORMAT_TEXT_JSON_WRITE_H
#define FORMAT_TEXT_JSON_WRITE_H

#include "format/base/buffer.h"

typedef struct {
    buffer *out;
    bool needs_comma;
} json_writer;

/* Appends `text` in quotes, escaped. Bytes that are not UTF-8 become U+FFFD. */
void json_append_quoted(buffer *out, view text);

void json_begin_object(json_writer *w);
void json_end_object(json_writer *w);
void json_begin_array(json_writer *w);
void json_end_array(json_writer *w);
/* Ends one document of JSON Lines. */
void json_end_line(json_writer *w);

void json_write_key(json_writer *w, const char *key);
void json_write_key_view(json_writer *w, view key);
void json_write_null(json_writer *w);
void json_write_boolean(json_writer *w, bool truth);
void json_write_integer(json_writer *w, int64_t number);
void json_write_string(json_writer *w, view text);
/* A value that is already JSON. */
void json_write_raw(json_writer *w, view json);

/* A key with its value. json_put_text writes nothing for a NULL text. */
void json_put_text(json_writer *w, const char *key, const char *text);
void json_put_integer(json_writer *w, const char *key, int64_t number);
void json_put_boolean(json_writer *w, const char *key, bool truth);

#endif

/* Thrift's compact protocol.
 *
 * Reading goes through a cursor, whose `overrun` flag also records malformed input. As in Thrift
 * itself, a value of another type than the one asked for is skipped; it reads as zero or empty. */
#ifndef FORMAT_PARQUET_METADATA_THRIFT_H
#define FORMAT_PARQUET_METADATA_THRIFT_H

#include "format/base/buffer.h"
#include "format/base/cursor.h"

typedef enum {
    THRIFT_STOP,
    THRIFT_TRUE,
    THRIFT_FALSE,
    THRIFT_BYTE,
    THRIFT_I16,
    THRIFT_I32,
    THRIFT_I64,
    THRIFT_DOUBLE,
    THRIFT_BINARY,
    THRIFT_LIST,
    THRIFT_SET,
    THRIFT_MAP,
    THRIFT_STRUCT,
    THRIFT_UUID,
} thrift_type;

typedef struct {
    int id;
    thrift_type type;
} thrift_field;

/* Moves to a struct's next field; start with a zeroed one. False at the end and on failure. */
bool thrift_next_field(cursor *in, thrift_field *f);
/* Whether a struct follows. If not, the value is skipped. */
bool thrift_is_struct(cursor *in, thrift_type type);
void thrift_skip(cursor *in, thrift_type type);
int64_t thrift_read_i64(cursor *in, thrift_type type);
int32_t thrift_read_i32(cursor *in, thrift_type type);
view thrift_read_binary(cursor *in, thrift_type type);
/* A field's value. In a list, a boolean is a byte that equals THRIFT_TRUE or does not. */
bool thrift_read_bool(cursor *in, thrift_type type);
/* Returns the number of elements, which is checked against the input that is left, given that each
 * takes at least `element_bytes`. */
size_t thrift_read_list(cursor *in, thrift_type type, size_t element_bytes, thrift_type *element);
/* Skips a union and returns which member it had, or 0. */
int thrift_read_union_tag(cursor *in, thrift_type type);

/* A struct being written. Start one with {out}, add fields by ascending ID, and end it. */
typedef struct {
    buffer *out;
    int last_id;
} thrift_struct;

void thrift_put_bool(thrift_struct *s, int id, bool truth);
void thrift_put_byte(thrift_struct *s, int id, int number);
void thrift_put_i32(thrift_struct *s, int id, int32_t number);
void thrift_put_i64(thrift_struct *s, int id, int64_t number);
void thrift_put_binary(thrift_struct *s, int id, view bytes);
/* The caller appends the elements. */
void thrift_put_list(thrift_struct *s, int id, thrift_type element, size_t count);
thrift_struct thrift_put_struct(thrift_struct *s, int id);
/* A union whose member `tag` is an empty struct. */
void thrift_put_union_tag(thrift_struct *s, int id, int tag);
/* Only a field's header; the caller appends the value. */
void thrift_put_field(thrift_struct *s, int id, thrift_type type);
void thrift_end(thrift_struct *s);

/* Values outside fields, as in lists. */
void thrift_append_integer(buffer *out, int64_t number);
void thrift_append_binary(buffer *out, view bytes);
void thrift_append_list(buffer *out, thrift_type element, size_t count);
void thrift_append_union_tag(buffer *out, int tag);

#endif

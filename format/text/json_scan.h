/* A strict, streaming reader of JSON (RFC 8259) that keeps the digits of numbers.
 *
 * Failure is sticky: after it every call returns an empty value or false, so a parser reads freely
 * and asks json_status once. Asking for the wrong kind of value is a failure too. Strings that are
 * read are checked to be UTF-8. A scanner is for one thread; a zeroed one is ready for json_start.
 *
 *     json_start(&s, text);
 *     view key;
 *     for (json_enter_object(&s); json_next_key(&s, &key);)
 *         if (view_equal(key, VIEW("id")))
 *             id = json_read_integer(&s);
 *         else
 *             json_skip(&s);
 *     rc = json_finish(&s, err);
 *     json_release(&s);
 */
#ifndef FORMAT_TEXT_JSON_SCAN_H
#define FORMAT_TEXT_JSON_SCAN_H

#include "format/base/arena.h"
#include "format/base/buffer.h"

enum {
    JSON_DEPTH_MAX = 256
};

typedef enum {
    JSON_NOTHING, /* the end of the text, a stray character, or an earlier failure */
    JSON_NULL,
    JSON_BOOLEAN,
    JSON_NUMBER,
    JSON_STRING,
    JSON_ARRAY,
    JSON_OBJECT,
} json_kind;

typedef struct {
    const char *start, *next, *end;
    unsigned depth;
    bool is_first; /* no member of the innermost container has been reached yet */
    /* What went wrong, and at which byte from `start`. NULL while all is well. */
    const char *problem;
    size_t problem_offset;
    bool ran_out;                /* the problem is that the text ended, so more of it might help */
    buffer key_text, value_text; /* strings that had escapes */
} json_scanner;

/* Starts over on borrowed text, which needs no padding, and keeps the scanner's buffers. */
void json_start(json_scanner *s, view text);
void json_release(json_scanner *s);
/* ERR_CORRUPT, saying what was expected at which byte; or ERR_NO_MEMORY. */
MUST_CHECK status json_status(const json_scanner *s, error *err);
/* As json_status, but anything other than white space after the value is a failure too. */
MUST_CHECK status json_finish(json_scanner *s, error *err);
/* Records a failure at the current byte, unless there is one. `problem` must be static. */
void json_fail(json_scanner *s, const char *problem);
/* The same for a parser that ran out of memory. */
void json_fail_memory(json_scanner *s);
/* Skips white space, and says whether that was all. True after a failure. */
bool json_at_end(json_scanner *s);

/* The kind of the next value, which stays unread. */
json_kind json_peek(json_scanner *s);

void json_enter_object(json_scanner *s);
/* Reads a key and its colon; the value must be read or skipped next. False, having left the object,
 * at its end. The key is valid until the next key is read. */
bool json_next_key(json_scanner *s, view *key);
void json_enter_array(json_scanner *s);
/* True if an element follows, which must be read or skipped next. False, having left the array. */
bool json_next_element(json_scanner *s);

/* Reads a null if one is next, and says whether it did. */
bool json_read_null(json_scanner *s);
bool json_read_boolean(json_scanner *s);
/* The number as it is spelled. */
view json_read_number(json_scanner *s);
/* A number with no fraction or exponent that fits. */
int64_t json_read_integer(json_scanner *s);
/* Without quotes or escapes, and valid until the next string value is read. It may hold NULs. */
view json_read_string(json_scanner *s);
/* The same with a NUL after it, in `mem`; NULL after a failure. `size` may be NULL. */
char *json_copy_string(json_scanner *s, arena *mem, size_t *size);
/* Checks the next value, whatever it is, and returns its text. */
view json_skip(json_scanner *s);

/* Looks for a member of the object `object` (NULL data: none) and gives the text of its value, for
 * a scanner to read. False if it is absent or null, or the text before it is not JSON. */
bool json_find_member(view object, view key, view *member);
/* False also when the member is not a whole number. */
bool json_find_integer(view object, view key, int64_t *number);

#endif

/* Walks the records of a JSON file: one value for each row. */
#ifndef FORMAT_TEXT_JSON_RECORDS_H
#define FORMAT_TEXT_JSON_RECORDS_H

#include "format/base/arena.h"
#include "format/text/json_scan.h"
#include "format/text/lines.h"

typedef enum {
    JSON_ON_LINES,    /* one on each line, so that a broken one costs only itself */
    JSON_IN_SEQUENCE, /* one after another, laid out in any way */
    JSON_IN_ARRAY,    /* the same with commas between; the brackets are not part of the text */
} json_layout;

/* Set the first two members and zero the rest. */
typedef struct {
    json_layout layout;
    text_stretch stretch;
    size_t position; /* of the current record */
    uint64_t lines;  /* before `position` */
    size_t limit;    /* that the current record cannot pass */
    bool ran_out;
} json_records;

/* Starts the scanner on the next record, or on the same one again. False at the end. */
bool json_records_begin(json_records *records, json_scanner *s);
/* Moves on once the record's value has been read, and says whether it was sound. After an unsound
 * record the walk can go on only in JSON_ON_LINES. */
bool json_records_end(json_records *records, json_scanner *s);

/* Records mostly repeat their keys in one order, and comparing is cheaper than reading. The label
 * of a name is `"name":`, or is empty when the name needs escapes. */
MUST_CHECK status json_label_make(view name, arena *mem, view *out, error *err);

/* Does what json_next_key would, if the next key has this label. */
static inline bool json_take_label(json_scanner *s, view label)
{
    const char *at = s->next;
    if (label.size == 0 || (size_t)(s->end - at) < label.size + 2 || (!s->is_first && *at++ != ','))
        return false;
    at += *at == ' ';
    if (memcmp(at, label.data, label.size) != 0)
        return false;
    s->next = at + label.size;
    s->is_first = false;
    return true;
}

/* Reads a number, or the bare NaN, Infinity or -Infinity that Python writes. */
view json_read_any_number(json_scanner *s);
/* As json_skip, with those numbers allowed. */
view json_pass_value(json_scanner *s);

#endif

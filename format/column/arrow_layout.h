/* What an Arrow format string says, private to the import. */
#ifndef FORMAT_COLUMN_ARROW_LAYOUT_H
#define FORMAT_COLUMN_ARROW_LAYOUT_H

#include "format/column/arrow.h"

typedef enum {
    ARROW_NOTHING, /* the NULL type, and structs */
    ARROW_BITS,
    ARROW_SIGNED,
    ARROW_UNSIGNED,
    ARROW_REAL,
    ARROW_HALF_FLOAT,
    ARROW_DECIMAL,
    ARROW_TIME,        /* a date or timestamp, in `units_per_day` */
    ARROW_TIME_OF_DAY, /* the same, shown as text */
    ARROW_UUID,
    ARROW_OFFSETS,
    ARROW_FIXED_SIZE,
    ARROW_VIEWS,
} arrow_storage;

typedef struct {
    data_type type; /* without its children */
    arrow_storage storage;
    size_t width; /* bytes of a value or an offset, or elements of a fixed-size list */
    int64_t units_per_day;
} arrow_layout;

/* Of a dictionary-encoded node, it describes the indexes. */
MUST_CHECK status arrow_layout_of(const struct ArrowSchema *node, arrow_layout *out, error *err);

#endif

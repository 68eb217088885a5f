/* Text into the values of a column that is not nested, losing nothing. */
#ifndef FORMAT_TEXT_TEXT_CONVERT_H
#define FORMAT_TEXT_TEXT_CONVERT_H

#include "format/text/text_reading.h"

/* Why a value was not taken. Zeroed, there is no problem. */
typedef struct {
    /* Static. It follows the value, as in "'x' is not a number". */
    const char *reason;
    /* The value may be right, and the fault is ours for not knowing the convention: it must not be
     * set aside as a reject. */
    bool is_ambiguous;
} text_problem;

/* Appends the value to `v`, or appends nothing and fills *problem. `scratch` is overwritten. */
MUST_CHECK status text_append_value(const text_reading *reading, const data_type *type, view text,
                                    vector *v, buffer *scratch, text_problem *problem, error *err);

/* Appends cells until one has a problem; the vector's length shows how many. */
MUST_CHECK status text_append_cells(const text_reading *reading, const data_type *type,
                                    cell_column cells, vector *v, buffer *scratch,
                                    text_problem *problem, error *err);

#endif

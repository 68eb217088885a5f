/* The CSV scanner's kernel: finds the bytes that can end or change the meaning of a field. */
#ifndef FORMAT_TEXT_CSV_MARKS_H
#define FORMAT_TEXT_CSV_MARKS_H

#include "format/base/view.h"

enum {
    CSV_MARK_STEP = 64
};

/* Writes the offsets of delimiters, quotes, backslashes, CRs and LFs from *position on, until the
 * text ends or fewer than CSV_MARK_STEP of the `room` entries are left. Advances *position and
 * returns how many it wrote. It reads nothing outside the text. */
size_t csv_find_marks(view text, size_t *position, char delimiter, char quote, uint32_t *marks,
                      size_t room);

#endif

/* Tells text encodings apart. */
#ifndef FORMAT_TEXT_ENCODING_H
#define FORMAT_TEXT_ENCODING_H

#include "format/base/view.h"

/* "utf-16le" or the like, by a byte order mark or by where the zeros are; NULL for neither. */
const char *encoding_of_wide_text(view head);
/* Whether it has more control characters than any text would. */
bool encoding_looks_binary(view head);

/* The bytes above ASCII in some text. Add tallies member by member. */
typedef struct {
    uint64_t utf8_characters;
    uint64_t bad_bytes;
    uint64_t crowded_bytes; /* bad ones in a run of four or more */
} encoding_tally;

encoding_tally encoding_count(view text);
void encoding_tally_add(encoding_tally *sum, const encoding_tally *more);
/* Western text has its accents one or two at a time, and they hardly ever form UTF-8 by chance.
 * Other bad bytes are damage, or another alphabet that cannot be guessed. */
bool encoding_is_western(const encoding_tally *tally);

#endif

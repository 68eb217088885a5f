/* Text that is safe to show on a terminal, and the room it takes there. */
#ifndef FORMAT_TEXT_TERMINAL_TEXT_H
#define FORMAT_TEXT_TERMINAL_TEXT_H

#include "format/base/buffer.h"

/* Appends `text` with control characters, direction overrides and invalid UTF-8 written as escapes
 * such as \n and \u001b. Applied to JSON, it gives JSON that means the same. */
void terminal_text_append(buffer *out, view text);

/* These take text that has been through terminal_text_append. */
size_t terminal_text_width(view text);
/* The longest start of `text` that is at most `width` columns wide. */
view terminal_text_prefix(view text, size_t width);

#endif

/* Everything that tblctl writes to standard error, and what it knows of the terminal. */
#ifndef TOOLS_TBLCTL_TERMINAL_H
#define TOOLS_TBLCTL_TERMINAL_H

#include "tbl.h"

/* Zero when `fd` is not a terminal. */
unsigned terminal_width(int fd);
bool terminal_takes_color(int fd);

/* Safe in a signal handler. */
int64_t monotonic_ms(void);

/* Each writes one line, with control characters escaped. */
void terminal_error(const char *message);
void terminal_warning(void *listener, const char *message);

/* Draws a bar once the command has run long enough to need one. Call it only on a terminal. */
void terminal_progress(void *listener, const char *stage, uint64_t done, uint64_t total);
/* Erases the bar, and with `for_good` draws no more. */
void terminal_clear_progress(bool for_good);

#endif

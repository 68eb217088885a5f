/* Spark stores a CHAR(n) with spaces up to n characters, so equal values must be given that form
 * before they are compared or written. */
#ifndef ENGINE_EXEC_RULES_CHAR_PADDING_H
#define ENGINE_EXEC_RULES_CHAR_PADDING_H

#include "format/column/vector.h"

/* Replaces *values, which may be NULL, if the column is a CHAR(n). Spaces past n are dropped, and
 * a value that is still too long is left for the length check. */
MUST_CHECK status char_padding_apply(const field *column, vector **values, error *err);

#endif

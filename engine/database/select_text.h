/* Checks that a user's SQL is one SELECT, and makes it fit to stand inside another statement. */
#ifndef ENGINE_DATABASE_SELECT_TEXT_H
#define ENGINE_DATABASE_SELECT_TEXT_H

#include "engine/database/connection.h"

/* *out, in `mem`, has no line comments and no final semicolon. The SQL of a database that we do not
 * know is left as it is. */
MUST_CHECK status select_text_tidy(database_dialect dialect, const char *sql, arena *mem,
                                   const char **out, error *err);

#endif

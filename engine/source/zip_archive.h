/* The members of a ZIP archive, through libzip, which is loaded on first use. For one thread. */
#ifndef ENGINE_SOURCE_ZIP_ARCHIVE_H
#define ENGINE_SOURCE_ZIP_ARCHIVE_H

#include "format/base/error.h"
#include "format/base/view.h"

typedef struct zip zip_archive;

/* Borrows the bytes until it is closed. */
MUST_CHECK status zip_archive_open(view bytes, zip_archive **out, error *err);
/* Accepts NULL. */
void zip_archive_close(zip_archive *archive);

/* Gives a member to `take` piece by piece, and then an empty piece. ERR_NOT_FOUND if it is absent.
 */
typedef status (*zip_taker)(void *context, view piece, error *err);
MUST_CHECK status zip_archive_read(zip_archive *archive, const char *member, zip_taker take,
                                   void *context, error *err);

#endif

#include "engine/source/zip_archive.h"

#include "engine/runtime/shared_library.h"

#include <zip.h>

#define PIECE_BYTES (32 * KIB)

static struct {
    __typeof__(zip_source_buffer_create) *source_buffer_create;
    __typeof__(zip_source_free) *source_free;
    __typeof__(zip_open_from_source) *open_from_source;
    __typeof__(zip_discard) *discard;
    __typeof__(zip_name_locate) *name_locate;
    __typeof__(zip_fopen_index) *fopen_index;
    __typeof__(zip_fread) *fread;
    __typeof__(zip_fclose) *fclose;
} libzip;

static const char *const FILE_NAMES[] = {"libzip.so.4", "libzip.so.5", NULL};
static const shared_symbol SYMBOLS[] = {
    {"zip_source_buffer_create", &libzip.source_buffer_create},
    {"zip_source_free", &libzip.source_free},
    {"zip_open_from_source", &libzip.open_from_source},
    {"zip_discard", &libzip.discard},
    {"zip_name_locate", &libzip.name_locate},
    {"zip_fopen_index", &libzip.fopen_index},
    {"zip_fread", &libzip.fread},
    {"zip_fclose", &libzip.fclose},
};
static shared_library library = {FILE_NAMES, "libzip4", SYMBOLS, COUNT_OF(SYMBOLS), false};

status zip_archive_open(view bytes, zip_archive **out, error *err)
{
    CHECK(shared_library_load(&library, err));
    zip_source_t *source = libzip.source_buffer_create(bytes.data, bytes.size, 0, NULL);
    CHECK_ALLOC(source);
    *out = libzip.open_from_source(source, ZIP_RDONLY, NULL);
    if (*out)
        return OK;
    libzip.source_free(source);
    return FAIL(err, ERR_CORRUPT, "it is cut off, or no ZIP archive; save or fetch it again");
}

void zip_archive_close(zip_archive *archive)
{
    if (archive)
        libzip.discard(archive);
}

status zip_archive_read(zip_archive *archive, const char *member, zip_taker take, void *context,
                        error *err)
{
    const zip_int64_t index = libzip.name_locate(archive, member, ZIP_FL_NOCASE);
    if (index < 0)
        return FAIL(err, ERR_NOT_FOUND, "it has no part %s", view_quote(view_of(member)).text);
    zip_file_t *file = libzip.fopen_index(archive, (zip_uint64_t)index, 0);
    char piece[PIECE_BYTES];
    status rc = OK;
    for (zip_int64_t size = 1; rc == OK && size > 0;) {
        size = file ? libzip.fread(file, piece, sizeof piece) : -1;
        rc = size >= 0
                 ? take(context, (view){piece, (size_t)size}, err)
                 : FAIL(err, ERR_CORRUPT, "its part %s is damaged or encrypted; save it again",
                        view_quote(view_of(member)).text);
    }
    if (file)
        libzip.fclose(file);
    return rc;
}

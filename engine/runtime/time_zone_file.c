#include "engine/runtime/time_zone_file.h"

#include "format/base/memory.h"
#include "format/column/value_text.h"

#include <stdio.h>
#include <stdlib.h>

/* The largest file of tzdata has about 4 KiB. */
#define ZONE_FILE_BYTES_MAX (64 * KIB)

/* With no dots, a name cannot lead out of the folder. */
static bool is_zone_name(const char *name)
{
    static const char ALLOWED[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789/_+-";
    return name[0] != '/' && name[strspn(name, ALLOWED)] == '\0';
}

static size_t read_file(const char *path, char *bytes)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return 0;
    const size_t size = fread(bytes, 1, ZONE_FILE_BYTES_MAX, file);
    (void)fclose(file);
    return size;
}

status time_zone_load(const char *name, arena *mem, const time_zone **out, error *err)
{
    int32_t offset = 0;
    if (!name || !name[0] || parse_utc_offset(view_of(name), &offset)) {
        *out = NULL;
        return offset ? time_zone_fixed(offset, mem, out, err) : OK;
    }
    const char *folder = getenv("TZDIR");
    if (!folder || !folder[0])
        folder = "/usr/share/zoneinfo";
    const char *path = arena_printf(mem, "%s/%s", folder, name);
    CHECK_ALLOC(path);
    char *bytes = mem_alloc(ZONE_FILE_BYTES_MAX, 1);
    CHECK_ALLOC(bytes);
    const view tzif = {bytes, is_zone_name(name) ? read_file(path, bytes) : 0};
    status rc;
    if (!view_starts_with(tzif, VIEW("TZif"))) {
        rc = FAIL(err, ERR_USAGE,
                  "unknown time zone %s; give a name from %s (the tzdata package), such as "
                  "Europe/Paris, or an offset, such as +05:30",
                  view_quote(view_of(name)).text, folder);
    } else {
        rc = time_zone_parse(tzif, mem, out, err);
        if (rc != OK)
            error_add_context(err, "%s", path);
    }
    mem_free(bytes);
    return rc;
}

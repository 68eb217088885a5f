/* JSON sources. */
#include "engine/source/source_file.h"

static status open_json(opened_source *source, source_file *file, error *err)
{
    (void)source;
    return FAIL(err, ERR_UNSUPPORTED, "%s is JSON, which cannot be loaded; convert it to CSV",
                file->name);
}

status json_files_settle(opened_source *source, error *err)
{
    (void)source;
    (void)err;
    return OK;
}

const file_kind JSON_FILE = {open_json, NULL, NULL, .is_text = true};

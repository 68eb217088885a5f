#include "engine/log/state_manifest.h"

#include "engine/store/store.h"
#include "format/base/memory.h"
#include "format/delta/path.h"
#include "format/delta/seal.h"
#include "format/text/json_scan.h"

#include <inttypes.h>
#include <stdio.h>

manifest_path state_manifest_path(int64_t id)
{
    manifest_path path;
    (void)snprintf(path.text, sizeof path.text, STATE_FOLDER "manifest-%" PRId64 ".json", id);
    return path;
}

status state_manifest_add(state_manifest *manifest, state_segment segment, error *err)
{
    CHECK_ALLOC(ARRAY_RESERVE(manifest->segments, manifest->capacity, manifest->count + 1));
    manifest->segments[manifest->count++] = segment;
    return OK;
}

static status parse_segment(json_scanner *s, state_manifest *manifest, error *err)
{
    state_segment segment = {0};
    view key;
    for (json_enter_object(s); json_next_key(s, &key);) {
        if (view_equal(key, VIEW("path")))
            segment.path = json_copy_string(s, &manifest->mem, NULL);
        else if (view_equal(key, VIEW("checksum")))
            segment.checksum = json_copy_string(s, &manifest->mem, NULL);
        else if (view_equal(key, VIEW("rows")))
            segment.rows = json_read_integer(s);
        else if (view_equal(key, VIEW("size")))
            segment.size_bytes = json_read_integer(s);
        else
            json_skip(s);
    }
    const view path = view_of(segment.path);
    if (!view_starts_with(path, VIEW(STATE_FOLDER)) || delta_path_climbs(path) ||
        segment.rows < 0 || segment.rows > INT64_MAX >> 16 || segment.size_bytes <= 0)
        json_fail(s, "expected a segment under " STATE_FOLDER);
    return state_manifest_add(manifest, segment, err);
}

static status parse_manifest(view text, state_manifest *manifest, error *err)
{
    json_scanner s = {0};
    int64_t format = 0;
    view segments = {0};
    status rc = OK;
    CHECK(json_seal_check(text, err));
    if (json_find_integer(text, VIEW("format"), &format) && format != 1)
        return FAIL(err, ERR_UNSUPPORTED, "it is of format %" PRId64 "; upgrade tblctl", format);
    json_find_member(text, VIEW("segments"), &segments);
    json_start(&s, segments);
    for (json_enter_array(&s); json_next_element(&s);)
        TRY(parse_segment(&s, manifest, err));
    rc = json_finish(&s, err);
done:
    json_release(&s);
    return rc;
}

status state_manifest_read(store *st, int64_t id, state_manifest *out, error *err)
{
    const manifest_path path = state_manifest_path(id);
    buffer text = {0};
    status rc = OK;
    TRY(store_read_all(st, path.text, 64 * MIB, &text, err));
    rc = parse_manifest(buffer_view(&text), out, err);
    if (rc != OK)
        error_add_context(err, "%s/%s", store_name(st), path.text);
done:
    if (rc == ERR_NOT_FOUND)
        error_add_remedy(err, "tblctl keeps the table's load state there, so put " STATE_FOLDER
                              " back from a copy");
    buffer_release(&text);
    return rc;
}

void state_manifest_print(const state_manifest *manifest, buffer *out)
{
    json_writer w = {out};
    json_begin_object(&w);
    json_put_integer(&w, "format", 1);
    json_seal_reserve(&w);
    json_write_key(&w, "segments");
    json_begin_array(&w);
    for (size_t i = 0; i < manifest->count; i++) {
        const state_segment *segment = &manifest->segments[i];
        json_begin_object(&w);
        json_put_text(&w, "path", segment->path);
        json_put_integer(&w, "rows", segment->rows);
        json_put_integer(&w, "size", segment->size_bytes);
        json_put_text(&w, "checksum", segment->checksum);
        json_end_object(&w);
    }
    json_end_array(&w);
    json_end_object(&w);
    json_end_line(&w);
    json_seal_close(out);
}

void state_manifest_release(state_manifest *manifest)
{
    mem_free(manifest->segments);
    arena_release(&manifest->mem);
    *manifest = (state_manifest){0};
}

/* The list of a set's segments: _tblctl/manifest-ID.json. */
#ifndef ENGINE_LOG_STATE_MANIFEST_H
#define ENGINE_LOG_STATE_MANIFEST_H

#include "engine/log/state.h"
#include "format/base/buffer.h"

typedef struct {
    const char *path, *checksum;
    int64_t rows, size_bytes;
} state_segment;

/* Zeroed, it is empty. */
typedef struct {
    arena mem;
    state_segment *segments; /* oldest first */
    size_t count, capacity;
} state_manifest;

typedef struct {
    char text[48];
} manifest_path;
manifest_path state_manifest_path(int64_t id);

/* ERR_NOT_FOUND if there is none of that ID. Release *out whatever the outcome. */
MUST_CHECK status state_manifest_read(struct store *st, int64_t id, state_manifest *out,
                                      error *err);
MUST_CHECK status state_manifest_add(state_manifest *manifest, state_segment segment, error *err);
void state_manifest_print(const state_manifest *manifest, buffer *out);
void state_manifest_release(state_manifest *manifest);

/* A set's name starts with this among the counters. */
#define STATE_SET_PREFIX "set."
/* Whether a txn action holds the ID of a manifest. */
bool state_txn_is_set(const delta_txn *txn);
/* Reads all of a segment, checking its checksums. */
MUST_CHECK status state_segment_verify(struct store *st, const state_segment *segment, error *err);

#endif

/* The files of _delta_log, by name. */
#ifndef ENGINE_LOG_LISTING_H
#define ENGINE_LOG_LISTING_H

#include "engine/store/store.h"

#define LOG_FOLDER "_delta_log"
#define SIDECAR_FOLDER LOG_FOLDER "/_sidecars"
#define LAST_CHECKPOINT_PATH LOG_FOLDER "/_last_checkpoint"
#define LOG_FILE_BYTES_MAX (2 * GIB)

typedef enum {
    LOG_COMMIT,
    LOG_CHECKPOINT, /* or one part of one */
    LOG_COMPACTED,
    LOG_CHECKSUM,
} log_file_kind;

typedef struct {
    const char *path;
    log_file_kind kind;
    int64_t version;
    int64_t last_version; /* of a compacted range; otherwise the same as `version` */
    int64_t part_count;   /* of a checkpoint */
    uint64_t size_bytes;  /* may be STORE_SIZE_UNKNOWN */
    int64_t modified_us;  /* 0 where the listing gave none */
} log_file;

/* Sorted by version, kind, number of parts and path. Zeroed, it is empty. */
typedef struct {
    arena mem;
    log_file *files;
    size_t count, capacity;
} log_listing;

typedef struct {
    char text[64];
} log_path;
/* "_delta_log/00000000000000000007" and the suffix. */
log_path log_path_of(int64_t version, const char *suffix);

/* Lists the files from version `first` on, in place of what *listing held. */
MUST_CHECK status log_list(store *st, int64_t first, log_listing *listing, error *err);
void log_listing_release(log_listing *listing);
/* The version that _last_checkpoint names, or 0. It is only a hint. */
MUST_CHECK status log_read_hint(store *st, int64_t *version, error *err);

/* The latest version that a commit or a complete checkpoint stands for, or -1. */
int64_t log_latest_version(const log_listing *listing);
/* NULL if there is none. */
const log_file *log_find_commit(const log_listing *listing, int64_t version);
/* The first part of the newest complete checkpoint that is at or below `version` and, if `before`
 * is not NULL, comes before that one. NULL if there is none. */
const log_file *log_find_checkpoint(const log_listing *listing, int64_t version,
                                    const log_file *before);
/* The index of the first file of this version or a later one. */
size_t log_lower_bound(const log_listing *listing, int64_t version);

#endif

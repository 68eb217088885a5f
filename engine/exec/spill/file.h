/* A temporary file of batches. It is made at the first write and has no name. Thread-safe. */
#ifndef ENGINE_EXEC_SPILL_FILE_H
#define ENGINE_EXEC_SPILL_FILE_H

#include "engine/exec/spill.h"

typedef struct spill_file spill_file;

typedef struct {
    uint64_t offset, size_bytes;
    size_t rows, column_count;
} spill_extent;

/* The stores that share a file share its limit too. */
MUST_CHECK status spill_file_new(runtime *rt, size_t memory_limit_bytes, spill_file **out,
                                 error *err);
void spill_file_free(spill_file *file);

/* Whether this much more may stay in memory instead. If so, it is reserved until given back. */
MUST_CHECK bool spill_file_take_memory(spill_file *file, size_t size_bytes);
void spill_file_return_memory(spill_file *file, size_t size_bytes);

MUST_CHECK status spill_file_write(spill_file *file, const batch *rows, spill_extent *out,
                                   error *err);
MUST_CHECK status spill_file_read(spill_file *file, const spill_extent *extent, const bool *wanted,
                                  batch *out, error *err);
void spill_file_discard(spill_file *file, const spill_extent *extent);

/* A store on a file that outlives it. */
MUST_CHECK status batch_store_on_file(spill_file *file, batch_store **out, error *err);

#endif

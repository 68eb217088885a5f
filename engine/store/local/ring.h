/* Batches of reads and syncs on io_uring. Rings are set up on first need and then reused. */
#ifndef ENGINE_STORE_LOCAL_RING_H
#define ENGINE_STORE_LOCAL_RING_H

#include "format/base/byte_stream.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    RING_BATCH_MAX = 64
};

typedef struct ring ring;

/* Thread-safe. */
typedef struct {
    pthread_mutex_t lock;
    ring *idle;
    atomic_bool unavailable;
} ring_pool;

void ring_pool_init(ring_pool *pool, bool enabled);
void ring_pool_release(ring_pool *pool);

/* Reads up to RING_BATCH_MAX ranges at once and advances each past what arrived. Whatever is left,
 * after a short read, an error or with no ring to be had, is for the caller to read with pread.
 * Nothing is in flight when it returns. */
void ring_pool_read(ring_pool *pool, int file, byte_range *ranges, size_t count);

enum {
    RING_NOT_RUN = 1
};

/* Syncs up to RING_BATCH_MAX files at once. Each result is 0, a negated errno, or RING_NOT_RUN. */
void ring_pool_sync(ring_pool *pool, const int *files, size_t count, int *results);

#endif

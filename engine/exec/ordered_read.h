/* Reads a source in parallel, for a receiver that needs the rows in order. Workers that are ahead
 * hold a bounded amount and then wait. */
#ifndef ENGINE_EXEC_ORDERED_READ_H
#define ENGINE_EXEC_ORDERED_READ_H

#include "engine/exec/row_source.h"

/* What a worker has made of some rows, until its turn comes. */
typedef struct {
    buffer bytes;
    batch *batches;
    size_t batch_count, batch_capacity;
    size_t batch_bytes;
    uint64_t rows;
} parcel;

/* Adds a share of `rows` to the parcel's batches. */
MUST_CHECK status parcel_keep(parcel *p, const batch *rows, error *err);
void parcel_release(parcel *p);

typedef struct {
    void *context;
    /* Called on many threads at once. NULL keeps the batches as they are. */
    status (*prepare)(void *context, const batch *rows, parcel *into, error *err);
    /* Called one at a time, in the order of the rows. Returning STOP ends the read with OK. */
    status (*deliver)(void *context, const parcel *p, error *err);
} ordered_sink;

/* `stage` is as for row_source_read. */
MUST_CHECK status ordered_read(runtime *rt, row_source *source, const ordered_sink *sink,
                               const char *stage, error *err);

#endif

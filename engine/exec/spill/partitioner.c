/* Each partition has one batch being filled, under its own lock, so memory does not grow with the
 * number of threads. */
#include "engine/exec/spill/file.h"

#include "format/base/memory.h"

#include <pthread.h>

typedef struct {
    pthread_mutex_t lock;
    batch filling;
    batch_store *store;
} partition;

struct partitioner {
    runtime *rt;
    spill_file *file;
    unsigned level;
    size_t batch_bytes, reserved_bytes;
    size_t count;
    partition partitions[];
};

size_t partition_count_for(uint64_t total_bytes, size_t partition_bytes)
{
    return MIN(total_bytes / MAX(partition_bytes, 1) + 1, PARTITIONS_MAX);
}

status partitioner_new(runtime *rt, size_t partition_count, unsigned level,
                       size_t memory_limit_bytes, partitioner **out, error *err)
{
    partitioner *p = mem_zalloc(1, sizeof *p + partition_count * sizeof(partition));
    CHECK_ALLOC(p);
    p->rt = rt;
    p->level = level;
    p->count = partition_count;
    p->batch_bytes = MIN(MAX(runtime_budget_bytes(rt) / 8 / partition_count, 16 * KIB), MIB);
    p->reserved_bytes = p->batch_bytes * partition_count;
    runtime_reserve(rt, p->reserved_bytes);
    status rc = spill_file_new(rt, memory_limit_bytes, &p->file, err);
    for (size_t i = 0; i < partition_count; i++) {
        pthread_mutex_init(&p->partitions[i].lock, NULL);
        if (rc == OK)
            rc = batch_store_on_file(p->file, &p->partitions[i].store, err);
    }
    if (rc == OK)
        *out = p;
    else
        partitioner_free(p);
    return rc;
}

void partitioner_free(partitioner *p)
{
    if (!p)
        return;
    for (size_t i = 0; i < p->count; i++) {
        pthread_mutex_destroy(&p->partitions[i].lock);
        batch_release(&p->partitions[i].filling);
        batch_store_free(p->partitions[i].store);
    }
    runtime_unreserve(p->rt, p->reserved_bytes);
    spill_file_free(p->file);
    mem_free(p);
}

static inline size_t partition_of(const partitioner *p, uint64_t hash)
{
    /* Another odd multiplier at each level brings other bits to the top. */
    const uint64_t mixed = hash * (1 + 2 * (uint64_t)p->level * UINT64_C(0x9E3779B97F4A7C15));
    return (size_t)((mixed >> 32) * p->count >> 32);
}

static status add_to_partition(partitioner *p, partition *to, const batch *rows,
                               const uint32_t *picked, size_t count, error *err)
{
    batch full = {0};
    pthread_mutex_lock(&to->lock);
    status rc = batch_append_rows(&to->filling, rows, picked, count, err);
    if (rc != OK || to->filling.rows >= BATCH_ROWS ||
        batch_size_bytes(&to->filling) >= p->batch_bytes) {
        full = to->filling;
        to->filling = (batch){0};
    }
    pthread_mutex_unlock(&to->lock);
    if (rc == OK && full.rows)
        rc = batch_store_add(to->store, &full, NULL, err);
    batch_release(&full);
    return rc;
}

status partitioner_add(partitioner *p, unsigned worker, const batch *rows, const uint64_t *hashes,
                       error *err)
{
    uint32_t *grouped = mem_alloc(rows->rows, sizeof *grouped);
    CHECK_ALLOC(grouped);
    uint32_t starts[PARTITIONS_MAX + 1] = {0};
    for (size_t row = 0; row < rows->rows; row++)
        starts[partition_of(p, hashes[row])]++;
    for (size_t i = 1; i <= p->count; i++)
        starts[i] += starts[i - 1];
    for (size_t row = rows->rows; row-- > 0;)
        grouped[--starts[partition_of(p, hashes[row])]] = (uint32_t)row;

    /* Workers start at different partitions, so as not to queue behind one another. */
    const size_t first = worker * p->count / runtime_threads(p->rt);
    status rc = OK;
    for (size_t step = 0; rc == OK && step < p->count; step++) {
        const size_t i = (first + step) % p->count;
        if (starts[i + 1] > starts[i])
            rc = add_to_partition(p, &p->partitions[i], rows, grouped + starts[i],
                                  starts[i + 1] - starts[i], err);
    }
    mem_free(grouped);
    return rc;
}

status partitioner_finish(partitioner *p, error *err)
{
    for (size_t i = 0; i < p->count; i++) {
        partition *last = &p->partitions[i];
        if (last->filling.rows)
            CHECK(batch_store_add(last->store, &last->filling, NULL, err));
        batch_release(&last->filling);
    }
    runtime_unreserve(p->rt, p->reserved_bytes);
    p->reserved_bytes = 0;
    return OK;
}

batch_store *partitioner_store(partitioner *p, size_t partition_index)
{
    return p->partitions[partition_index].store;
}

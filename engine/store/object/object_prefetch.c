/* Ranges fetched ahead of their reads. Hints wait in order and start as memory allows. An entry
 * goes once as many bytes have been read from it as it holds, or when its room is wanted and the
 * readers have moved well past it. Losing one costs a request, never a result. */
#include "engine/store/object/internal.h"
#include "format/base/memory.h"

enum {
    ENTRIES_MAX = 2048,
    HELD_BYTES_MAX = 128 * MIB,
    /* Workers read out of order, so an entry is kept for this many later reads by each. */
    GRACE_READS_PER_THREAD = 8,
};

struct prefetched {
    prefetched *next;
    byte_range range;
    http_call *call; /* NULL until it has started */
    size_t used_bytes;
    unsigned readers;
    unsigned later_reads; /* of entries behind it, since it was last read */
    char path[];
};

static void remove_entry(object_store *objects, prefetched **link)
{
    prefetched *entry = *link;
    *link = entry->next;
    objects->prefetches.count--;
    if (entry->call) {
        http_discard(objects->http, entry->call);
        objects->prefetches.held_bytes -= entry->range.size;
        runtime_unreserve(objects->base.rt, entry->range.size);
    }
    mem_free(entry->range.into);
    mem_free(entry);
}

/* With nothing in flight behind them, entries that were read in part would block the queue. */
static bool evict_one(object_store *objects)
{
    const unsigned grace = GRACE_READS_PER_THREAD * runtime_threads(objects->base.rt);
    prefetched **partly_read = NULL;
    bool has_unread = false;
    for (prefetched **link = &objects->prefetches.oldest; *link; link = &(*link)->next) {
        const prefetched *entry = *link;
        if (!entry->readers && entry->later_reads > grace) {
            remove_entry(objects, link);
            return true;
        }
        has_unread |= entry->call && (entry->readers || !entry->used_bytes);
        if (!partly_read && !entry->readers && entry->used_bytes)
            partly_read = link;
    }
    if (!partly_read || has_unread)
        return false;
    remove_entry(objects, partly_read);
    return true;
}

static bool try_start(object_store *objects, prefetched *entry)
{
    runtime *rt = objects->base.rt;
    const size_t size = entry->range.size;
    const size_t limit = MIN(HELD_BYTES_MAX, runtime_budget_bytes(rt) / 4);
    if (objects->prefetches.held_bytes + size > limit || !runtime_try_reserve(rt, size))
        return false;
    entry->range.into = mem_alloc(size, 1);
    entry->call = entry->range.into ? object_range_new(objects, entry->path, entry->range) : NULL;
    if (!entry->call) {
        mem_free(entry->range.into);
        entry->range.into = NULL;
        runtime_unreserve(rt, size);
        return false;
    }
    objects->prefetches.held_bytes += size;
    http_start(objects->http, entry->call);
    return true;
}

static void start_waiting(object_store *objects)
{
    for (prefetched *entry = objects->prefetches.oldest; entry;) {
        if (entry->call || try_start(objects, entry))
            entry = entry->next;
        else
            entry = evict_one(objects) ? objects->prefetches.oldest : NULL;
    }
}

static bool holds(const prefetched *entry, const char *path, uint64_t offset)
{
    return offset - entry->range.offset < entry->range.size && strcmp(entry->path, path) == 0;
}

static bool add_entry(object_store *objects, const char *path, uint64_t offset, size_t size)
{
    prefetch_cache *cache = &objects->prefetches;
    if (cache->count == ENTRIES_MAX && !evict_one(objects))
        return false;
    prefetched **end = &cache->oldest;
    for (; *end; end = &(*end)->next)
        if (holds(*end, path, offset) && holds(*end, path, offset + size - 1))
            return true;
    const size_t path_bytes = strlen(path) + 1;
    *end = mem_zalloc(1, sizeof **end + path_bytes);
    if (!*end)
        return false;
    (*end)->range = (byte_range){offset, size};
    memcpy((*end)->path, path, path_bytes);
    cache->count++;
    return true;
}

void object_prefetch(store *st, const char *path, uint64_t offset, uint64_t size_bytes)
{
    object_store *objects = (object_store *)st;
    object_await_uploads(objects, path);
    pthread_mutex_lock(&objects->prefetches.lock);
    for (uint64_t taken = 0; taken < size_bytes; taken += OBJECT_REQUEST_BYTES)
        if (!add_entry(objects, path, offset + taken,
                       MIN(size_bytes - taken, OBJECT_REQUEST_BYTES)))
            break;
    start_waiting(objects);
    pthread_mutex_unlock(&objects->prefetches.lock);
}

prefetched *prefetch_claim(object_store *objects, const char *path, byte_range range, size_t *size)
{
    prefetch_cache *cache = &objects->prefetches;
    pthread_mutex_lock(&cache->lock);
    *size = range.size;
    prefetched **link = &cache->oldest;
    for (; *link && !holds(*link, path, range.offset); link = &(*link)->next) {
        const uint64_t distance = (*link)->range.offset - range.offset;
        if ((*link)->call && distance < *size && strcmp((*link)->path, path) == 0)
            *size = distance;
    }
    prefetched *found = *link;
    for (prefetched *entry = cache->oldest; found && entry != found; entry = entry->next)
        entry->later_reads++;
    if (found && (found->call || try_start(objects, found))) {
        *size = MIN(range.size, found->range.offset + found->range.size - range.offset);
        found->readers++;
        found->later_reads = 0;
    } else if (found) {
        remove_entry(objects, link);
        found = NULL;
        start_waiting(objects);
    }
    pthread_mutex_unlock(&cache->lock);
    return found;
}

status prefetch_copy(object_input *input, prefetched *entry, byte_range range, error *err)
{
    /* A hint may run past the end of the file. */
    byte_range expected = entry->range;
    expected.size = MIN(expected.size, input->stream.size_bytes - expected.offset);
    CHECK(object_range_wait(input, entry->call, expected, err));
    memcpy(range.into, (char *)expected.into + (range.offset - expected.offset), range.size);
    return OK;
}

void prefetch_release(object_store *objects, prefetched *entry, size_t used_bytes)
{
    prefetch_cache *cache = &objects->prefetches;
    pthread_mutex_lock(&cache->lock);
    entry->used_bytes += used_bytes;
    if (--entry->readers == 0 && entry->used_bytes >= entry->range.size) {
        prefetched **link = &cache->oldest;
        while (*link != entry)
            link = &(*link)->next;
        remove_entry(objects, link);
    }
    start_waiting(objects);
    pthread_mutex_unlock(&cache->lock);
}

void prefetch_discard_all(object_store *objects)
{
    while (objects->prefetches.oldest)
        remove_entry(objects, &objects->prefetches.oldest);
}

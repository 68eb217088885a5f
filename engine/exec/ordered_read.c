/* Invariants:
 * 1. Only the worker that holds unit `turn` delivers.
 * 2. Every unit that is taken either passes the turn on or is recorded as ended, so no wait is for
 *    ever. That is why units are not the pool's tasks, which a cancellation would skip.
 * 3. The outcome is that of the lowest unit that ended the read. */
#include "engine/exec/ordered_read.h"

#include "format/base/memory.h"

#include <pthread.h>

#define HELD_BYTES_MIN MIB
#define HELD_BYTES_MAX (32 * MIB)

typedef struct {
    runtime *rt;
    row_source *source;
    const ordered_sink *sink;
    const char *stage;
    size_t held_bytes_max;
    atomic_size_t next_unit, turn, ended_unit;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    status outcome;
    error *err;
} ordered_reading;

typedef struct {
    ordered_reading *reading;
    size_t unit;
    parcel held;
} ordered_worker;

status parcel_keep(parcel *p, const batch *rows, error *err)
{
    CHECK_ALLOC(ARRAY_RESERVE(p->batches, p->batch_capacity, p->batch_count + 1));
    CHECK(batch_share(rows, &p->batches[p->batch_count], err));
    p->batch_count++;
    p->batch_bytes += batch_size_bytes(rows);
    return OK;
}

static void parcel_empty(parcel *p)
{
    while (p->batch_count)
        batch_release(&p->batches[--p->batch_count]);
    p->batch_bytes = 0;
    p->bytes.size = 0;
    p->rows = 0;
}

void parcel_release(parcel *p)
{
    parcel_empty(p);
    buffer_release(&p->bytes);
    mem_free(p->batches);
    *p = (parcel){0};
}

static status deliver_in_turn(ordered_worker *worker, error *err)
{
    ordered_reading *reading = worker->reading;
    pthread_mutex_lock(&reading->lock);
    while (reading->turn != worker->unit && reading->ended_unit > worker->unit)
        pthread_cond_wait(&reading->changed, &reading->lock);
    pthread_mutex_unlock(&reading->lock);
    if (reading->turn != worker->unit)
        return STOP;
    const ordered_sink *sink = reading->sink;
    const status rc = worker->held.rows ? sink->deliver(sink->context, &worker->held, err) : OK;
    parcel_empty(&worker->held);
    return rc;
}

static status take_rows(void *context, const batch *rows, const batch_place *place, error *err)
{
    (void)place;
    ordered_worker *worker = context;
    const ordered_reading *reading = worker->reading;
    const ordered_sink *sink = reading->sink;
    parcel *held = &worker->held;
    if (reading->ended_unit < worker->unit)
        return STOP;
    CHECK(runtime_check_cancel(reading->rt, err));
    CHECK(sink->prepare ? sink->prepare(sink->context, rows, held, err)
                        : parcel_keep(held, rows, err));
    CHECK(buffer_status(&held->bytes, err));
    held->rows += rows->rows;
    const bool is_full = held->bytes.size + held->batch_bytes >= reading->held_bytes_max;
    return is_full || reading->turn == worker->unit ? deliver_in_turn(worker, err) : OK;
}

static status read_whole_unit(ordered_worker *worker, unsigned worker_number, error *err)
{
    ordered_reading *reading = worker->reading;
    row_source *source = reading->source;
    const row_sink sink = {.context = worker, .on_rows = take_rows};
    CHECK(runtime_check_cancel(reading->rt, err));
    CHECK(source->read_unit(source, worker->unit, worker_number, NULL, &sink, err));
    CHECK(deliver_in_turn(worker, err));
    if (reading->stage)
        runtime_progress(reading->rt, reading->stage, worker->unit + 1, source->unit_count);
    return OK;
}

static void end_unit(ordered_reading *reading, size_t unit, status rc, const error *err)
{
    pthread_mutex_lock(&reading->lock);
    if (rc == OK) {
        reading->turn = unit + 1;
    } else if (unit < reading->ended_unit) {
        reading->ended_unit = unit;
        reading->outcome = rc == STOP ? OK : rc;
        if (rc != STOP)
            *reading->err = *err;
    }
    pthread_cond_broadcast(&reading->changed);
    pthread_mutex_unlock(&reading->lock);
}

static status take_units(void *context, size_t index, unsigned worker_number, error *err)
{
    (void)index;
    (void)err;
    ordered_reading *reading = context;
    ordered_worker worker = {.reading = reading};
    while (reading->ended_unit == SIZE_MAX) {
        worker.unit = atomic_fetch_add(&reading->next_unit, 1);
        if (worker.unit >= reading->source->unit_count)
            break;
        error unit_err;
        end_unit(reading, worker.unit, read_whole_unit(&worker, worker_number, &unit_err),
                 &unit_err);
    }
    parcel_release(&worker.held);
    return OK;
}

status ordered_read(runtime *rt, row_source *source, const ordered_sink *sink, const char *stage,
                    error *err)
{
    const size_t workers = MIN(runtime_threads(rt), source->unit_count);
    const size_t share_bytes = runtime_budget_bytes(rt) / 4 / MAX(workers, 1);
    ordered_reading reading = {
        .rt = rt,
        .source = source,
        .sink = sink,
        .stage = stage,
        .held_bytes_max = MAX(HELD_BYTES_MIN, MIN(share_bytes, HELD_BYTES_MAX)),
        .ended_unit = SIZE_MAX,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .err = err,
    };
    error pool_err;
    const status rc = runtime_parallel_for(rt, workers, take_units, &reading, &pool_err);
    pthread_cond_destroy(&reading.changed);
    pthread_mutex_destroy(&reading.lock);
    if (rc == OK)
        return reading.outcome;
    *err = pool_err;
    return rc;
}

#include "tests/sim/scenario.h"

#include <inttypes.h>

typedef struct {
    scenario *s;
    disk *before;
    model rows;
    operation op;
    uint64_t seed;
} step;

static attempt run_on(disk *storage, const operation *op, uint64_t seed, fault planned, process *p)
{
    machine host = {.storage = storage};
    process_start(p, &host, seed, planned);
    const attempt made = {*op, operation_run(op, p)};
    process_end(p);
    return made;
}

/* With no fault, an operation succeeds unless the model refuses it. */
static status run_cleanly(disk *storage, const operation *op, uint64_t seed, model *rows,
                          process *p, error *err)
{
    model expected = *rows;
    const tbl_status wanted = operation_apply(op, &expected) ? TBL_OK : TBL_DATA;
    const attempt made = run_on(storage, op, seed, (fault){FAULT_NONE, 0}, p);
    if (made.ended.error.status != wanted)
        return FAIL(err, ERR_CORRUPT, "with no fault, it ended with status %d: %s",
                    made.ended.error.status, made.ended.error.message);
    /* What was acknowledged must outlast a power cut. */
    if (made.ended.is_committed)
        disk_cut_power(storage, NULL);
    CHECK(audit_table(storage, &made, 1, rows, err));
    return memcmp(rows->values, expected.values, sizeof rows->values) == 0
               ? OK
               : FAIL(err, ERR_CORRUPT, "it succeeded without committing its changes");
}

/* Whatever became of the first run, the file is in the table once after the second. */
static status ingest_again(const step *current, disk *storage, model *rows, error *err)
{
    process p;
    attempt again = run_on(storage, &current->op, current->seed + 1, (fault){FAULT_NONE, 0}, &p);
    again.ended.is_unknown = false;
    again.ended.is_committed = true;
    *rows = current->rows;
    return audit_table(storage, &again, 1, rows, err);
}

static status try_fault(const step *current, disk *storage, fault planned, error *err)
{
    chance luck = {current->seed ^ planned.at};
    model rows = current->rows;
    process p;
    const attempt made = run_on(storage, &current->op, current->seed, planned, &p);
    if (made.ended.error.status != TBL_OK && !made.ended.is_unknown &&
        disk_equal(storage, current->before))
        return audit_leaks(storage, err);
    /* After an unknown outcome without a power cut, the next writer builds on what may not be
     * synced. */
    if (planned.kind == FAULT_POWER_CUT || made.ended.is_committed)
        disk_cut_power(storage, chance_below(&luck, 3) ? &luck : NULL);
    CHECK(audit_table(storage, &made, 1, &rows, err));
    if (current->op.kind == DO_INGEST)
        CHECK(ingest_again(current, storage, &rows, err));
    const operation next =
        operation_make(current->op.style, DO_MERGE, current->op.id + 1, &luck, storage);
    const status rc = run_cleanly(storage, &next, ~current->seed, &rows, &p, err);
    if (rc != OK)
        error_add_context(err, "the next write");
    return rc;
}

static status sweep_step(const step *current, const process *clean, error *err)
{
    for (fault_kind kind = FAULT_NONE + 1; kind < FAULT_KIND_COUNT; kind++) {
        const uint64_t stride = kind == FAULT_NO_MEMORY ? current->s->allocation_stride : 1;
        const uint64_t last = kind == FAULT_NO_MEMORY ? clean->allocations : clean->calls;
        for (uint64_t at = 1 + current->seed % stride; at <= last; at += stride) {
            disk *storage = disk_copy(current->before);
            const status rc = try_fault(current, storage, (fault){kind, at}, err);
            disk_free(storage);
            current->s->faults++;
            if (rc != OK)
                error_add_context(err, "%s at %" PRIu64 " of %" PRIu64, fault_names[kind], at,
                                  last);
            CHECK(rc);
        }
    }
    return OK;
}

status scenario_sweep(scenario *s, error *err)
{
    static const operation_kind script[] = {DO_SNAPSHOT,   DO_MERGE,  DO_UPDATE,
                                            DO_APPEND,     DO_INGEST, DO_OPTIMIZE,
                                            DO_CHECKPOINT, DO_DELETE, DO_VACUUM};
    chance luck = {s->seed};
    step current = {.s = s, .before = disk_new()};
    status rc = OK;
    current.before->skipped = s->skipped;
    for (unsigned i = 0; rc == OK && i < COUNT_OF(script); i++) {
        /* Old enough for vacuum and log cleanup to have work. */
        current.before->now_us += script[i] == DO_DELETE ? 10 * DAY_US : 0;
        current.op =
            operation_make(s->seed % STYLE_COUNT, script[i], 2 * i + 2, &luck, current.before);
        current.seed = chance_next(&luck);
        disk *after = disk_copy(current.before);
        model rows_after = current.rows;
        process clean;
        rc = run_cleanly(after, &current.op, current.seed, &rows_after, &clean, err);
        if (rc == OK && s->allocation_stride)
            rc = sweep_step(&current, &clean, err);
        if (rc != OK)
            error_add_context(err, "step %u, %s", i, operation_names[current.op.kind]);
        disk_free(current.before);
        current.before = after;
        current.rows = rows_after;
    }
    disk_free(current.before);
    return rc;
}

/* Each racer is a thread, but only the one whose turn it is runs, and chance picks the turns. */
#include "tests/sim/scenario.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>

enum {
    RACERS = 4,
    TURNS_EACH = 3,
    ATTEMPTS = RACERS * TURNS_EACH,
};

typedef struct race race;

typedef struct {
    race *contest;
    pthread_t thread;
    sem_t turn;
    bool is_done;
} racer;

struct race {
    machine host;
    chance luck;
    unsigned calls_per_turn, running;
    racer racers[RACERS];
    attempt attempts[ATTEMPTS];
    fault faults[ATTEMPTS];
    uint64_t seeds[ATTEMPTS];
    uint64_t faults_struck;
};

static void pass_turn(race *contest)
{
    const unsigned start = chance_below(&contest->luck, RACERS);
    for (unsigned i = 0; i < RACERS; i++) {
        contest->running = (start + i) % RACERS;
        if (!contest->racers[contest->running].is_done) {
            sem_post(&contest->racers[contest->running].turn);
            return;
        }
    }
}

static void maybe_yield(void *context)
{
    race *contest = context;
    racer *self = &contest->racers[contest->running];
    if (chance_below(&contest->luck, contest->calls_per_turn))
        return;
    pass_turn(contest);
    sem_wait(&self->turn);
}

static void *run_racer(void *argument)
{
    racer *self = argument;
    race *contest = self->contest;
    sem_wait(&self->turn);
    for (size_t i = (size_t)(self - contest->racers); i < ATTEMPTS; i += RACERS) {
        process p;
        process_start(&p, &contest->host, contest->seeds[i], contest->faults[i]);
        contest->attempts[i].ended = operation_run(&contest->attempts[i].op, &p);
        contest->faults_struck +=
            p.planned.kind &&
            p.planned.at <= (p.planned.kind == FAULT_NO_MEMORY ? p.allocations : p.calls);
        process_end(&p);
    }
    self->is_done = true;
    pass_turn(contest);
    return NULL;
}

static void plan_round(race *contest, table_style style, unsigned first_id, bool table_exists)
{
    chance *luck = &contest->luck;
    const bool has_faults = chance_below(luck, 2);
    contest->calls_per_turn = 1 + chance_below(luck, 12);
    for (unsigned i = 0; i < ATTEMPTS; i++) {
        const operation_kind kind =
            table_exists && chance_below(luck, 4) ? chance_below(luck, DO_KIND_COUNT) : DO_MERGE;
        const fault_kind trouble = has_faults && chance_below(luck, 3) == 0
                                       ? chance_below(luck, FAULT_KIND_COUNT)
                                       : FAULT_NONE;
        contest->attempts[i] =
            (attempt){.op = operation_make(style, kind, first_id + i, luck, contest->host.storage)};
        contest->faults[i] =
            (fault){trouble, 1 + chance_below(luck, trouble == FAULT_NO_MEMORY ? 1500 : 90)};
        contest->seeds[i] = chance_next(luck);
    }
}

static void run_round(race *contest)
{
    for (unsigned i = 0; i < RACERS; i++) {
        racer *next = &contest->racers[i];
        *next = (racer){.contest = contest};
        if (sem_init(&next->turn, 0, 0) != 0 ||
            pthread_create(&next->thread, NULL, run_racer, next) != 0)
            abort();
    }
    pass_turn(contest);
    for (unsigned i = 0; i < RACERS; i++)
        pthread_join(contest->racers[i].thread, NULL);
    if (contest->host.has_lost_power)
        disk_cut_power(contest->host.storage, &contest->luck);
    contest->host.has_lost_power = false;
}

/* Racing is no excuse: only an append may be refused, for a key that is taken. */
static status check_all_succeeded(const race *contest, bool table_exists, error *err)
{
    for (unsigned i = 0; i < ATTEMPTS; i++) {
        const attempt *made = &contest->attempts[i];
        const tbl_status rc = made->ended.error.status;
        const bool is_excused = contest->faults[i].kind != FAULT_NONE || made->ended.has_died ||
                                (rc == TBL_DATA && made->op.kind == DO_APPEND) ||
                                (rc == TBL_NOT_FOUND && !table_exists);
        if (rc != TBL_OK && !is_excused)
            return FAIL(err, ERR_CORRUPT, "%s %u met no fault, but failed: %s",
                        operation_names[made->op.kind], made->op.id, made->ended.error.message);
    }
    return OK;
}

status scenario_race(scenario *s, error *err)
{
    race contest = {.host = {.storage = disk_new(), .yield = maybe_yield}, .luck = {s->seed}};
    model rows = {0};
    bool table_exists = false;
    status rc = OK;
    contest.host.context = &contest;
    for (unsigned round = 0; rc == OK && round < 3; round++) {
        contest.host.storage->now_us += 8 * DAY_US;
        plan_round(&contest, s->seed % STYLE_COUNT, 1 + round * ATTEMPTS, table_exists);
        run_round(&contest);
        rc = check_all_succeeded(&contest, table_exists, err);
        if (rc == OK)
            rc = audit_table(contest.host.storage, contest.attempts, ATTEMPTS, &rows, err);
        if (rc != OK)
            error_add_context(err, "round %u", round);
        for (unsigned i = 0; i < ATTEMPTS; i++)
            table_exists |= contest.attempts[i].ended.is_committed;
    }
    s->faults += contest.faults_struck;
    disk_free(contest.host.storage);
    return rc;
}

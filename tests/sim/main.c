/* usage: simulate sweep FIRST_SEED COUNT [ALLOCATION_STRIDE]
 *        simulate race FIRST_SEED COUNT
 *        simulate soak SECONDS
 *        simulate sabotage
 *
 * A failure prints the command that replays it. */
#include "engine/log/transaction.h"
#include "tests/sim/scenario.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

typedef status (*scenario_function)(scenario *s, error *err);

static bool ignores_read_sets;

/* The linker sends the engine's calls here, so that sabotage can remove a conflict check. */
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
void __real_transaction_read_whole_table(transaction *txn);
void __wrap_transaction_read_whole_table(transaction *txn);

void __wrap_transaction_read_whole_table(transaction *txn)
{
    if (!ignores_read_sets)
        __real_transaction_read_whole_table(txn);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static bool passes(scenario_function run, scenario *s)
{
    error err;
    if (run(s, &err) == OK)
        return true;
    printf("FAIL: simulate %s %" PRIu64 " 1 %u\n%s\n", run == scenario_race ? "race" : "sweep",
           s->seed, s->allocation_stride, err.message);
    return false;
}

static int finish(const scenario *s, uint64_t passed, bool has_failed)
{
    printf("%" PRIu64 " faults injected\nsimulation: %" PRIu64 " passed, %d failed\n", s->faults,
           passed, has_failed);
    return has_failed;
}

static int run_seeds(scenario_function run, uint64_t first, uint64_t count, unsigned stride)
{
    scenario s = {.allocation_stride = stride};
    for (s.seed = first; s.seed < first + count; s.seed++)
        if (!passes(run, &s))
            return finish(&s, s.seed - first, true);
    return finish(&s, count, false);
}

static int soak(uint64_t seconds)
{
    const time_t start = time(NULL);
    scenario s = {.seed = (uint64_t)start * 1000, .allocation_stride = 1};
    uint64_t passed = 0;
    printf("seeds from %" PRIu64 "\n", s.seed);
    for (; (uint64_t)(time(NULL) - start) < seconds; s.seed++, passed++)
        if (!passes(passed % 101 == 100 ? scenario_sweep : scenario_race, &s))
            return finish(&s, passed, true);
    return finish(&s, passed, false);
}

static bool is_noticed(const char *sabotage, scenario_function run, scenario s)
{
    error err;
    for (s.seed = 0; s.seed < 40; s.seed++) {
        if (run(&s, &err) != OK) {
            printf("noticed %s: %.*s\n", sabotage, (int)MIN(strcspn(err.message, "\n"), 90),
                   err.message);
            return true;
        }
    }
    printf("FAIL: %s went unnoticed\n", sabotage);
    return false;
}

static int sabotage(void)
{
    static const char *const syncs[] = {NULL, "no fsync of data files", "no fsync of their folders",
                                        "no fsync of a commit", "no fsync of the log's folder"};
    unsigned noticed = 0;
    for (skipped_sync skipped = SKIP_DATA_FILE_SYNC; skipped < COUNT_OF(syncs); skipped++)
        noticed += is_noticed(syncs[skipped], scenario_sweep, (scenario){.skipped = skipped});
    ignores_read_sets = true;
    noticed += is_noticed("no check of what a write read", scenario_race, (scenario){0});
    printf("sabotage: %u passed, %zu failed\n", noticed, COUNT_OF(syncs) - noticed);
    return noticed != COUNT_OF(syncs);
}

int main(int argc, char **argv)
{
    uint64_t numbers[3] = {0, 1, 1};
    const char *mode = argc > 1 ? argv[1] : "";
    for (int i = 2; i < argc && i < 5; i++)
        numbers[i - 2] = strtoull(argv[i], NULL, 10);
    process_take_over_allocator();
    if (strcmp(mode, "sweep") == 0 || strcmp(mode, "race") == 0)
        return run_seeds(mode[0] == 's' ? scenario_sweep : scenario_race, numbers[0], numbers[1],
                         (unsigned)numbers[2]);
    if (strcmp(mode, "soak") == 0)
        return soak(numbers[0]);
    if (strcmp(mode, "sabotage") == 0)
        return sabotage();
    (void)fputs("usage: simulate sweep|race FIRST_SEED COUNT | soak SECONDS | sabotage\n", stderr);
    return 2;
}

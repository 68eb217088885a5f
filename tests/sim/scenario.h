/* The two kinds of simulation. Each is decided wholly by its arguments, and fails with the step and
 * the fault at which an audit did. */
#ifndef TESTS_SIM_SCENARIO_H
#define TESTS_SIM_SCENARIO_H

#include "tests/sim/audit.h"

typedef struct {
    uint64_t seed; /* also picks the table's style */
    skipped_sync skipped;
    /* A sweep tries every call, and one allocation in this many. With 0 it tries no fault at all.
     */
    unsigned allocation_stride;
    uint64_t faults; /* counts those that were injected */
} scenario;

/* Builds a table operation by operation. Each is first run once for every fault that it can meet.
 */
MUST_CHECK status scenario_sweep(scenario *s, error *err);
/* Several writers and maintenance take turns at every storage call, some of them with a fault. */
MUST_CHECK status scenario_race(scenario *s, error *err);

#define DAY_US (INT64_C(86400) * 1000000)

#endif

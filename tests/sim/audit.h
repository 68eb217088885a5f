/* Reads the table back after a run, with no faults, and holds it against the model. */
#ifndef TESTS_SIM_AUDIT_H
#define TESTS_SIM_AUDIT_H

#include "tests/sim/workload.h"

typedef struct {
    operation op;
    outcome ended;
} attempt;

/* `rows` is the model before the attempts, and becomes the one after. It checks that:
 * - an acknowledged commit is in the log once, an unknown one at most once, and a failed one never;
 * - the rows are what those commits give in the log's order, with no key twice;
 * - verify finds nothing, and no memory or file handle is left.
 * It is ERR_CORRUPT, saying why, if not. */
MUST_CHECK status audit_table(disk *storage, const attempt *attempts, size_t count, model *rows,
                              error *err);
MUST_CHECK status audit_leaks(const disk *storage, error *err);

#endif

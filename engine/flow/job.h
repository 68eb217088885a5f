/* Transformation jobs: a query whose result is kept in a table. spec/jobs.md describes them. */
#ifndef ENGINE_FLOW_JOB_H
#define ENGINE_FLOW_JOB_H

#include "engine/flow/notify.h"
#include "engine/ops/report.h"
#include "engine/runtime/runtime.h"
#include "tbl.h"

/* Runs the job in a JSON file once. `warehouse` may be NULL. It adds the job's targets to `notices`
 * and starts them; the caller sends the outcome. */
MUST_CHECK status job_run(runtime *rt, const char *warehouse, const char *file,
                          const tbl_run_options *options, notifier *notices, report *outcome,
                          error *err);

#endif

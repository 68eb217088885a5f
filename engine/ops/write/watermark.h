/* --incremental: the highest value of a column loaded so far, and the rows that are behind it. */
#ifndef ENGINE_OPS_WRITE_WATERMARK_H
#define ENGINE_OPS_WRITE_WATERMARK_H

#include "engine/ops/write/job.h"

typedef struct watermark watermark;

/* Sets job->watermark, which lives in the job's arena. */
MUST_CHECK status watermark_begin(write_job *job, error *err);
/* Has a database leave out the rows behind the mark. For source_hints, with the job as context. */
MUST_CHECK status watermark_find_bound(void *context, const schema *source, query_bound *out,
                                       error *err);
/* Records the new mark. */
MUST_CHECK status watermark_finish(write_job *job, error *err);

size_t watermark_shaped_column(const watermark *mark);
/* The table's rows that the load may bring again. False when there can be none. */
MUST_CHECK status watermark_overlap(write_job *job, bool *overlaps, const expression **out,
                                    error *err);

/* Both take shaped rows, and are thread-safe. */
MUST_CHECK status watermark_filter(write_job *job, const batch *shaped, bool counts, screen *judged,
                                   error *err);
MUST_CHECK status watermark_raise(write_job *job, const batch *shaped, const screen *judged,
                                  error *err);

#endif

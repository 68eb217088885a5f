/* What a commit says about itself. Any JSON is allowed there, so all of this is optional. */
#ifndef FORMAT_DELTA_COMMIT_INFO_H
#define FORMAT_DELTA_COMMIT_INFO_H

#include "format/delta/action.h"

#define NOT_RECORDED INT64_MIN
/* The member of commitInfo that holds our counts of rows. */
#define COMMIT_COUNTS_KEY "tblctl.rows"

typedef struct {
    const char *operation, *user, *message, *engine, *txn_id; /* or NULL */
    view parameters, metrics;                                 /* JSON objects, or empty */
    /* Each may be NOT_RECORDED. Other engines' metrics are translated where their meaning is sure.
     */
    int64_t timestamp_ms, in_commit_timestamp_ms;
    int64_t inserted, updated, deleted;
    bool is_blind_append;
} commit_info;

/* `json` is an action_set's commit_info, and may be empty. Fails only for lack of memory. */
MUST_CHECK status commit_info_parse(view json, arena *mem, commit_info *out, error *err);

#endif

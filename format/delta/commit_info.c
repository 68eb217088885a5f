#include "format/delta/commit_info.h"

#include "format/column/value_text.h"
#include "format/text/json_scan.h"

/* Spark writes its metrics as strings, and delta-rs as numbers. */
static int64_t number_of(view json)
{
    int64_t number = 0;
    if (json.size > 2 && json.data[0] == '"')
        json = view_slice(json, 1, json.size - 2);
    return parse_int64(json, &number) == PARSE_OK ? number : NOT_RECORDED;
}

/* The first of the comma-separated `names` that the object has. */
static int64_t first_number(view object, const char *names)
{
    view rest = view_of(names), name, member;
    while (view_split_next(&rest, ',', &name))
        if (json_find_member(object, name, &member))
            return number_of(member);
    return NOT_RECORDED;
}

static void translate_metrics(commit_info *info)
{
    static const char *const inserting[] = {"WRITE",
                                            "STREAMING UPDATE",
                                            "COPY INTO",
                                            "CREATE TABLE AS SELECT",
                                            "CREATE OR REPLACE TABLE AS SELECT",
                                            "REPLACE TABLE AS SELECT"};
    const view metrics = info->metrics;
    info->inserted = first_number(metrics, "numTargetRowsInserted,num_target_rows_inserted");
    info->updated = first_number(
        metrics, "numTargetRowsUpdated,num_target_rows_updated,numUpdatedRows,num_updated_rows");
    info->deleted = first_number(
        metrics, "numTargetRowsDeleted,num_target_rows_deleted,numDeletedRows,num_deleted_rows");
    for (size_t i = 0; info->operation && i < COUNT_OF(inserting); i++)
        if (strcmp(info->operation, inserting[i]) == 0 && info->inserted == NOT_RECORDED)
            info->inserted = first_number(metrics, "numOutputRows,num_added_rows");
}

static const char **text_field(commit_info *info, view key)
{
    if (view_equal(key, VIEW("operation")))
        return &info->operation;
    if (view_equal(key, VIEW("userName")))
        return &info->user;
    if (view_equal(key, VIEW("userMetadata")))
        return &info->message;
    if (view_equal(key, VIEW("engineInfo")))
        return &info->engine;
    return view_equal(key, VIEW("txnId")) ? &info->txn_id : NULL;
}

static void keep_object(json_scanner *s, view json, arena *mem, view *out)
{
    if (!view_starts_with(json, VIEW("{")))
        return;
    const char *copy = arena_copy(mem, json);
    if (copy)
        *out = (view){copy, json.size};
    else
        json_fail_memory(s);
}

status commit_info_parse(view json, arena *mem, commit_info *out, error *err)
{
    commit_info info = {.timestamp_ms = NOT_RECORDED, .in_commit_timestamp_ms = NOT_RECORDED};
    json_scanner s = {0};
    view key, counts = {0};
    json_start(&s, json);
    for (json_enter_object(&s); json_next_key(&s, &key);) {
        const char **text = text_field(&info, key);
        if (text && json_peek(&s) == JSON_STRING) {
            *text = json_copy_string(&s, mem, NULL);
            continue;
        }
        const view member = json_skip(&s);
        if (view_equal(key, VIEW("timestamp")))
            info.timestamp_ms = number_of(member);
        else if (view_equal(key, VIEW("inCommitTimestamp")))
            info.in_commit_timestamp_ms = number_of(member);
        else if (view_equal(key, VIEW("isBlindAppend")))
            info.is_blind_append = view_equal(member, VIEW("true"));
        else if (view_equal(key, VIEW("operationParameters")))
            keep_object(&s, member, mem, &info.parameters);
        else if (view_equal(key, VIEW("operationMetrics")))
            keep_object(&s, member, mem, &info.metrics);
        else if (view_equal(key, VIEW(COMMIT_COUNTS_KEY)))
            counts = member;
    }
    const status rc = json_status(&s, err);
    json_release(&s);
    if (rc == ERR_NO_MEMORY)
        return rc;
    if (counts.size) {
        info.inserted = first_number(counts, "inserted");
        info.updated = first_number(counts, "updated");
        info.deleted = first_number(counts, "deleted");
    } else {
        translate_metrics(&info);
    }
    *out = info;
    return OK;
}

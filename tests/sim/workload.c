#include "tests/sim/workload.h"

#include <stdio.h>

const char *const operation_names[DO_KIND_COUNT] = {"merge",    "snapshot",   "append",
                                                    "ingest",   "update",     "delete",
                                                    "optimize", "checkpoint", "vacuum"};

enum {
    UPDATE_STEP = 1000000
};

typedef struct {
    char text[64];
} label;

static bool has_key(uint32_t keys, unsigned key)
{
    return keys >> key & 1;
}

static label source_path(const operation *op)
{
    label path;
    (void)snprintf(path.text, sizeof path.text, "/landing%u/rows.%s", op->id,
                   op->id % 3 ? "csv" : "jsonl");
    return path;
}

static label source_folder(const operation *op)
{
    label folder = source_path(op);
    *strrchr(folder.text, '/') = '\0';
    return folder;
}

static void put_source(const operation *op, disk *storage)
{
    const bool is_csv = op->id % 3;
    char text[2048] = "op,id,part,v,n\n";
    size_t size = is_csv ? strlen(text) : 0;
    for (unsigned key = 0; key < KEY_COUNT; key++)
        if (has_key(op->keys, key))
            size += (size_t)snprintf(
                text + size, sizeof text - size,
                is_csv ? "%s,%u,p%u,%u,%u\n"
                       : "{\"op\":\"%s\",\"id\":%u,\"part\":\"p%u\",\"v\":%u,\"n\":%u}\n",
                has_key(op->deletes, key) ? "D" : "U", key, (key + op->id / 4) % 2, op->id, op->id);
    disk_put(storage, source_folder(op).text, (view){NULL, 0});
    disk_put(storage, source_path(op).text, (view){text, size});
}

operation operation_make(table_style style, operation_kind kind, unsigned id, chance *luck,
                         disk *storage)
{
    /* SCD2 refuses these, and under a sequence they would need a model of their own. */
    if ((style == STYLE_SCD2 && (kind == DO_APPEND || kind == DO_UPDATE)) ||
        (style == STYLE_SEQUENCED && kind != DO_INGEST && kind <= DO_DELETE))
        kind = DO_MERGE;
    const uint32_t one_key = 1U << chance_below(luck, KEY_COUNT), all = (1U << KEY_COUNT) - 1;
    operation op = {style, kind, id, one_key | ((uint32_t)chance_next(luck) & all), 0};
    if (kind == DO_APPEND || (kind == DO_MERGE && chance_below(luck, 3) == 0))
        op.keys = one_key;
    if (kind == DO_MERGE)
        op.deletes = op.keys & ~one_key & (uint32_t)chance_next(luck) & (uint32_t)chance_next(luck);
    if (kind <= DO_INGEST)
        put_source(&op, storage);
    return op;
}

bool operation_changes_rows(const operation *op)
{
    return op->kind <= DO_DELETE;
}

static bool apply_to_key(const operation *op, unsigned key, model *rows)
{
    int64_t *v = &rows->values[key];
    if (!has_key(op->keys, key)) {
        *v = op->kind == DO_SNAPSHOT ? 0 : *v;
    } else if (op->kind == DO_UPDATE) {
        *v += *v ? UPDATE_STEP : 0;
    } else if (op->kind == DO_APPEND && *v) {
        return false;
    } else if (op->style != STYLE_SEQUENCED || op->id > rows->sequences[key]) {
        *v = op->kind == DO_DELETE || has_key(op->deletes, key) ? 0 : op->id;
        rows->sequences[key] = op->id;
    }
    return true;
}

bool operation_apply(const operation *op, model *rows)
{
    model changed = *rows;
    for (unsigned key = 0; operation_changes_rows(op) && key < KEY_COUNT; key++)
        if (!apply_to_key(op, key, &changed))
            return false;
    *rows = changed;
    return true;
}

static tbl_status load(const operation *op, process *p, tbl_write_options *options,
                       tbl_result **result, tbl_error *failure)
{
    const char *const properties[] = {
        "delta.checkpointInterval=3", "delta.logRetentionDuration=interval 9 days",
        op->style == STYLE_DELETION_VECTORS ? "delta.enableDeletionVectors=true" : NULL, NULL};
    const label path = source_path(op);
    tbl_source *source = NULL;
    options->key = "id";
    options->except = "op,n";
    options->property = properties;
    options->partition_by = op->style == STYLE_PARTITIONED ? "part" : NULL;
    options->scd2 = op->style == STYLE_SCD2;
    options->sequence = op->style == STYLE_SEQUENCED ? "n" : NULL;
    options->snapshot = op->kind == DO_SNAPSHOT;
    options->max_delete = op->kind == DO_SNAPSHOT ? "100%" : NULL;
    options->delete_when = op->deletes ? "op = 'D'" : NULL;
    if (op->kind == DO_INGEST)
        return tbl_ingest(p->context, TABLE, source_folder(op).text,
                          &(tbl_ingest_options){sizeof(tbl_ingest_options), .settle = "0"}, NULL,
                          options, result, failure);
    tbl_status rc =
        tbl_source_new(p->context, (const char *const[]){path.text, NULL}, NULL, &source, failure);
    if (rc == TBL_OK)
        rc = (op->kind == DO_APPEND ? tbl_append : tbl_merge)(p->context, TABLE, source, options,
                                                              result, failure);
    tbl_source_free(source);
    return rc;
}

static tbl_status call_library(const operation *op, process *p, tbl_result **result,
                               tbl_error *failure)
{
    label message, where, set;
    (void)snprintf(message.text, sizeof message.text, "op%u", op->id);
    (void)snprintf(where.text, sizeof where.text, "%u DIV CAST(pow(2, id) AS BIGINT) %% 2 = 1",
                   op->keys);
    (void)snprintf(set.text, sizeof set.text, "v = v + %d", UPDATE_STEP);
    const char *const assignments[] = {set.text, NULL};
    tbl_write_options options = {sizeof options, .message = message.text};
    switch (op->kind) {
    case DO_UPDATE:
        options.set = assignments;
        options.where = where.text;
        return tbl_update(p->context, TABLE, &options, result, failure);
    case DO_DELETE:
        options.where = where.text;
        return tbl_delete(p->context, TABLE, &options, result, failure);
    case DO_OPTIMIZE:
        return tbl_optimize(p->context, TABLE, NULL, result, failure);
    case DO_CHECKPOINT:
        return tbl_checkpoint(p->context, TABLE, NULL, result, failure);
    case DO_VACUUM:
        return tbl_vacuum(p->context, TABLE, NULL, result, failure);
    default:
        return load(op, p, &options, result, failure);
    }
}

outcome operation_run(const operation *op, process *p)
{
    outcome ended = {0};
    tbl_result *result = NULL;
    int64_t committed = 0;
    ended.error.status = call_library(op, p, &result, &ended.error);
    ended.has_died = p->is_dead;
    /* An ingest may fail after some of its commits. */
    ended.is_unknown = p->is_dead || ended.error.status == TBL_COMMIT_UNKNOWN ||
                       (op->kind == DO_INGEST && ended.error.status != TBL_OK);
    ended.is_committed =
        !ended.is_unknown && result && tbl_result_get(result, "committed", &committed) && committed;
    tbl_result_free(result);
    return ended;
}

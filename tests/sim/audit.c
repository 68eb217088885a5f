#include "tests/sim/audit.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
    char text[16384];
    size_t size;
} printout;

static int collect(void *target, const void *bytes, size_t size)
{
    printout *out = target;
    if (size >= sizeof out->text - out->size)
        abort();
    memcpy(out->text + out->size, bytes, size);
    out->size += size;
    out->text[out->size] = '\0';
    return 0;
}

typedef tbl_status (*table_reader)(tbl_context *, const char *, const tbl_read_options *,
                                   tbl_rows **, tbl_error *);

static status print(const process *p, table_reader read, const tbl_read_options *options,
                    printout *out, error *err)
{
    tbl_rows *rows = NULL;
    tbl_error failure;
    out->text[out->size = 0] = '\0';
    tbl_status rc = read(p->context, TABLE, options, &rows, &failure);
    if (rc == TBL_OK)
        rc = tbl_rows_print(rows, NULL, collect, out, &failure);
    tbl_rows_free(rows);
    return rc == TBL_OK ? OK
                        : FAIL(err, rc == TBL_NOT_FOUND ? ERR_NOT_FOUND : ERR_CORRUPT,
                               "reading: %s", failure.message);
}

/* The history is newest first, so the oldest commit is the one furthest down. */
static status replay(const char *history, const attempt *attempts, size_t count, model *rows,
                     error *err)
{
    const char *places[64] = {0};
    for (size_t i = 0; i < count; i++) {
        const outcome *ended = &attempts[i].ended;
        char message[32];
        (void)snprintf(message, sizeof message, ",op%u\n", attempts[i].op.id);
        places[i] = strstr(history, message);
        if (places[i] && strstr(places[i] + 1, message))
            return FAIL(err, ERR_CORRUPT, "operation %u was committed twice", attempts[i].op.id);
        if (operation_changes_rows(&attempts[i].op) && !ended->is_unknown &&
            ended->is_committed != (places[i] != NULL))
            return FAIL(err, ERR_CORRUPT, "operation %u %s: %s", attempts[i].op.id,
                        places[i] ? "failed, but is in the log"
                                  : "was acknowledged, but is not in the log",
                        ended->error.message);
    }
    for (;;) {
        size_t oldest = count;
        for (size_t i = 0; i < count; i++)
            if (places[i] && (oldest == count || places[i] > places[oldest]))
                oldest = i;
        if (oldest == count)
            return OK;
        places[oldest] = NULL;
        if (!operation_apply(&attempts[oldest].op, rows))
            return FAIL(err, ERR_CORRUPT, "operation %u was committed, but doubles a key",
                        attempts[oldest].op.id);
    }
}

static status compare_rows(const process *p, table_style style, const model *rows, error *err)
{
    printout actual, expected = {"id,v\n", 5};
    for (unsigned key = 0; key < KEY_COUNT; key++)
        if (rows->values[key])
            expected.size += (size_t)snprintf(expected.text + expected.size, 64, "%u,%" PRId64 "\n",
                                              key, rows->values[key]);
    const tbl_read_options options = {sizeof options, .current = style == STYLE_SCD2,
                                      .columns = "id,v", .order_by = "id"};
    CHECK(print(p, tbl_scan, &options, &actual, err));
    return strcmp(actual.text, expected.text) == 0
               ? OK
               : FAIL(err, ERR_CORRUPT, "the rows are\n%sbut should be\n%s", actual.text,
                      expected.text);
}

static status verify(const process *p, error *err)
{
    tbl_result *result = NULL;
    tbl_error failure;
    if (tbl_verify(p->context, TABLE, NULL, &result, &failure) != TBL_OK)
        return FAIL(err, ERR_CORRUPT, "verifying: %s", failure.message);
    const status rc =
        tbl_result_passed(result) ? OK : FAIL(err, ERR_CORRUPT, "%s", tbl_result_summary(result));
    tbl_result_free(result);
    return rc;
}

static status check_table(const process *p, const attempt *attempts, size_t count, model *rows,
                          error *err)
{
    printout history;
    const status rc = print(p, tbl_history, NULL, &history, err);
    if (rc != OK && (rc != ERR_NOT_FOUND || memcmp(rows, &(model){0}, sizeof *rows) != 0))
        return rc;
    CHECK(replay(history.text, attempts, count, rows, err));
    if (rc == ERR_NOT_FOUND)
        return OK;
    CHECK(compare_rows(p, attempts[0].op.style, rows, err));
    return verify(p, err);
}

status audit_leaks(const disk *storage, error *err)
{
    if (process_blocks_allocated() || storage->open_count)
        return FAIL(err, ERR_CORRUPT, "%zu blocks and %zu file handles leaked",
                    process_blocks_allocated(), storage->open_count);
    return OK;
}

status audit_table(disk *storage, const attempt *attempts, size_t count, model *rows, error *err)
{
    machine host = {.storage = storage};
    process auditor;
    CHECK(audit_leaks(storage, err));
    process_start(&auditor, &host, 0, (fault){FAULT_NONE, 0});
    const status rc = check_table(&auditor, attempts, count, rows, err);
    process_end(&auditor);
    return rc == OK ? audit_leaks(storage, err) : rc;
}

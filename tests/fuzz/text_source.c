#include "engine/source/source.h"
#include "tbl.h"
#include "tests/fuzz/harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char input_path[4096];

static void remove_input(void)
{
    unlink(input_path);
}

static const char *write_input(view input)
{
    static int descriptor = -1;
    if (descriptor < 0) {
        const char *folder = getenv("TMPDIR");
        (void)snprintf(input_path, sizeof input_path, "%s/fuzz-XXXXXX", folder ? folder : "/tmp");
        descriptor = mkstemp(input_path);
        INSIST(descriptor >= 0 && atexit(remove_input) == 0);
    }
    INSIST(pwrite(descriptor, input.data, input.size, 0) == (ssize_t)input.size);
    INSIST(ftruncate(descriptor, (off_t)input.size) == 0);
    return input_path;
}

static status check_rows(void *context, const batch *rows, const batch_place *place, error *err)
{
    (void)context, (void)place, (void)err;
    fuzz_check_batch(rows);
    return OK;
}

static status check_rejects(void *context, const batch *as_text, const vector *reasons,
                            const batch_place *place, error *err)
{
    INSIST(reasons->length == as_text->rows);
    fuzz_check_vector(reasons);
    return check_rows(context, as_text, place, err);
}

void fuzz_read_source(view input, const char *format)
{
    /* Inputs of odd size go to a table that has these columns, which the seeds have too. */
    static const field known[] = {
        {"id", {TYPE_INT32}},   {"real", {TYPE_FLOAT}},       {"price", {TYPE_DECIMAL, 9, 2}},
        {"day", {TYPE_DATE}},   {"moment", {TYPE_TIMESTAMP}}, {"flag", {TYPE_BOOLEAN}},
        {"blob", {TYPE_BINARY}}};
    const source_hints hints = {.types = {known, input.size % 2 ? COUNT_OF(known) : 0}};
    const tbl_source_options options = {sizeof options, format};
    const char *path = write_input(input);
    const row_sink sink = {.on_rows = check_rows, .on_rejects = check_rejects};
    row_source *source = NULL;
    error err;
    status rc =
        source_open(fuzz_runtime(), &(source_spec){&path, 1, &options}, &hints, &source, &err);
    if (rc == OK)
        rc = row_source_read_in_order(fuzz_runtime(), source, NULL, &sink, &err);
    INSIST(rc != ERR_NO_MEMORY);
    row_source_free(source);
}

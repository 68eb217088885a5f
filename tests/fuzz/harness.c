#include "tests/fuzz/harness.h"

#include "engine/source/source.h"
#include "format/base/memory.h"
#include "format/base/utf8.h"
#include "tbl.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_one((view){(const char *)data, size});
    return 0;
}

_Noreturn void fuzz_fail(const char *file, int line, const char *condition)
{
    (void)fprintf(stderr, "%s:%d: %s does not hold\n", file, line, condition);
    abort();
}

runtime *fuzz_runtime(void)
{
    static runtime *rt;
    error err;
    if (!rt)
        INSIST(runtime_new(&(runtime_options){.threads = 1}, &rt, &err) == OK);
    return rt;
}

static void *allocate_modestly(void *block, size_t size_bytes)
{
    return size_bytes > MIB ? NULL : realloc(block, size_bytes);
}

void fuzz_cap_allocations(void)
{
    mem_set_hooks(&(mem_hooks){allocate_modestly, free});
}

void fuzz_check_vector(const vector *v)
{
    for (size_t row = 0; row < v->length; row++) {
        if (v->offsets)
            INSIST(v->offsets[row] <= v->offsets[row + 1]);
        if (v->dictionary && !vector_is_null(v, row))
            INSIST(((const uint32_t *)v->values)[row] < v->dictionary->length);
        if (v->kind == TYPE_STRING && !v->dictionary)
            INSIST(utf8_valid_prefix(vector_bytes(v, row)) == vector_bytes(v, row).size);
    }
    if (v->dictionary)
        fuzz_check_vector(v->dictionary);
    for (size_t i = 0; i < v->child_count; i++) {
        INSIST(v->children[i]->length == (v->offsets ? v->offsets[v->length] : v->length));
        fuzz_check_vector(v->children[i]);
    }
}

void fuzz_check_batch(const batch *rows)
{
    for (size_t i = 0; i < rows->column_count; i++) {
        INSIST(rows->columns[i] && rows->columns[i]->length == rows->rows);
        fuzz_check_vector(rows->columns[i]);
    }
}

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

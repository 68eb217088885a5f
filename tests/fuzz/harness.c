#include "tests/fuzz/harness.h"

#include "format/base/memory.h"
#include "format/base/utf8.h"

#include <stdio.h>
#include <stdlib.h>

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

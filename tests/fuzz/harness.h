/* What the fuzz targets share. Besides crashing or leaking, a target fails by breaking an INSIST.
 */
#ifndef TESTS_FUZZ_HARNESS_H
#define TESTS_FUZZ_HARNESS_H

#include "engine/runtime/runtime.h"
#include "format/column/batch.h"

/* libFuzzer's entry point, which hands each input to the target's fuzz_one. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
void fuzz_one(view input);

_Noreturn void fuzz_fail(const char *file, int line, const char *condition);
#define INSIST(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))

/* With one thread; the same on every call. */
runtime *fuzz_runtime(void);
/* Where a short input may rightly ask for a lot, makes it run out of memory instead of time. */
void fuzz_cap_allocations(void);
/* Insists on what vector.h promises: lengths, offsets, indexes and UTF-8. */
void fuzz_check_vector(const vector *v);
void fuzz_check_batch(const batch *rows);
/* Opens the input as a source file of this format, and reads all its rows and rejects. */
void fuzz_read_source(view input, const char *format);

#endif

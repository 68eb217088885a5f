/* Unit tests register themselves with CUnit: TEST(suite, name) { ... }. */
#ifndef TESTS_UNIT_UNIT_H
#define TESTS_UNIT_UNIT_H

#include "format/base/error.h"
#include "format/base/view.h"

#include <CUnit/CUnit.h>

void unit_register(const char *suite, const char *name, void (*test)(void));
/* Prints the error of a call that should have succeeded. */
bool unit_succeeded(status rc, const error *err);
/* Ends the running test as failed. */
_Noreturn void unit_abort(const char *file, unsigned line, const char *expression);

#define TEST(suite, name)                                                                          \
    static void suite##_##name##_test(void);                                                       \
    __attribute__((constructor)) static void suite##_##name##_register(void)                       \
    {                                                                                              \
        unit_register(#suite, #name, suite##_##name##_test);                                       \
    }                                                                                              \
    static void suite##_##name##_test(void)

#define REQUIRE(condition)                                                                         \
    do {                                                                                           \
        if (!(condition))                                                                          \
            unit_abort(__FILE__, __LINE__, #condition);                                            \
        CU_PASS(condition);                                                                        \
    } while (0)
/* These two need an `error err` in scope. */
#define REQUIRE_OK(call) REQUIRE(unit_succeeded((call), &err))
#define REQUIRE_FAILS(call, code, words) REQUIRE((call) == (code) && strstr(err.message, (words)))

#endif

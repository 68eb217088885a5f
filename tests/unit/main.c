/* Runs the unit tests: all of them, or the suites named on the command line. */
#include "tests/unit/unit.h"

#include <CUnit/Basic.h>
#include <stdio.h>
#include <stdlib.h>

void unit_register(const char *suite, const char *name, void (*test)(void))
{
    if (!CU_registry_initialized() && CU_initialize_registry() != CUE_SUCCESS)
        abort();
    CU_pSuite found = CU_get_suite(suite);
    if (!CU_add_test(found ? found : CU_add_suite(suite, NULL, NULL), name, test))
        abort();
}

bool unit_succeeded(status rc, const error *err)
{
    if (rc != OK)
        printf("\nunexpected error %d: %s\n", (int)rc, err->message);
    return rc == OK;
}

_Noreturn void unit_abort(const char *file, unsigned line, const char *expression)
{
    CU_assertImplementation(CU_FALSE, line, expression, file, "", CU_TRUE);
    abort();
}

int main(int argc, char **argv)
{
    unsigned failures = 0;
    CU_basic_set_mode(CU_BRM_NORMAL);
    for (int i = 1; i < argc; i++) {
        CU_pSuite suite = CU_get_suite(argv[i]);
        if (!suite)
            printf("there is no suite %s\n", argv[i]);
        failures += !suite || CU_basic_run_suite(suite) != CUE_SUCCESS;
        failures += CU_get_number_of_failures();
    }
    if (argc == 1) {
        failures += CU_basic_run_tests() != CUE_SUCCESS;
        failures += CU_get_number_of_failures();
    }
    CU_cleanup_registry();
    return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}

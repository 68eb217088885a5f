/* Delimited text, from detecting its encoding, dialect and types to its rows. */
#include "tests/fuzz/harness.h"

void fuzz_one(view input)
{
    fuzz_read_source(input, "csv");
}

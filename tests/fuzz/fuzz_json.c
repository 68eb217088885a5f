/* The JSON scanner by itself, and JSON Lines and arrays as sources. */
#include "format/text/json_scan.h"
#include "tests/fuzz/harness.h"

void fuzz_one(view input)
{
    json_scanner scanner = {0};
    error err;
    json_start(&scanner, input);
    const bool is_array = json_peek(&scanner) == JSON_ARRAY;
    const view skipped = json_skip(&scanner);
    INSIST(json_finish(&scanner, &err) != OK || view_equal(skipped, view_trim(input)));
    json_release(&scanner);
    fuzz_read_source(input, is_array ? "json" : "jsonl");
}

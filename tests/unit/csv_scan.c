#include "format/text/csv_scan.h"
#include "format/base/cpu.h"
#include "tests/unit/unit.h"

enum {
    COLUMNS = 3
};

static uint32_t next_random(uint32_t *state)
{
    *state = *state * 1664525 + 1013904223;
    return *state >> 16;
}

/* Mostly sound rows, with now and then any of the bytes that mean something. */
static void make_text(uint32_t seed, buffer *text)
{
    static const char *const fields[] = {"",     "1",      "word",          "NULL",  "NULLs",
                                         "\\N",  "\"\"",   "\"a,b\"",       "\"x\"", "\"a\"\"b\"",
                                         " pad", "5\" in", "\"two\nlines\""};
    static const char noise[] = ",\"\\\r\n ";
    for (size_t i = 1; i <= 900 * COLUMNS; i++) {
        buffer_append_text(text, fields[next_random(&seed) % COUNT_OF(fields)]);
        if (next_random(&seed) % 50 == 0)
            buffer_append_byte(text, noise[next_random(&seed) % (sizeof noise - 1)]);
        buffer_append_text(text, i % COLUMNS ? "," : next_random(&seed) % 2 ? "\n" : "\r\n");
    }
}

static void transcribe(view text, bool takes_the_long_way, buffer *out)
{
    error err;
    const csv_dialect dialect = {',', '"', .column_count = COLUMNS, .width = COLUMNS};
    csv_scanner scanner = {0};
    /* Text that may hold bad bytes is never taken for plain rows. */
    const text_stretch stretch = {text, text.size, true, takes_the_long_way, 1};
    REQUIRE_OK(csv_start(&scanner, &dialect, stretch, &err));
    while (!csv_at_end(&scanner)) {
        csv_block block;
        REQUIRE_OK(csv_next_block(&scanner, 100, &block, &err));
        for (size_t i = 0; i < block.rows * COLUMNS; i++)
            buffer_printf(out, "%llu %d [%.*s]\n", (unsigned long long)block.lines[i / COLUMNS],
                          block.cells[i].is_quoted, VIEW_ARGS(cell_view(&block.cells[i])));
        if (block.faulty)
            buffer_printf(out, "%llu fault %d\n", (unsigned long long)block.faulty->line,
                          block.faulty->fault);
    }
    csv_release(&scanner);
}

TEST(csv_scan, fast_paths_agree_with_the_scalar_long_way)
{
    for (uint32_t seed = 1; seed <= 20; seed++) {
        buffer text = {0}, fast = {0}, reference = {0};
        make_text(seed, &text);
        cpu_allow_simd(false);
        transcribe(buffer_view(&text), true, &reference);
        cpu_allow_simd(true);
        transcribe(buffer_view(&text), false, &fast);
        REQUIRE(reference.size > text.size);
        REQUIRE(view_equal(buffer_view(&fast), buffer_view(&reference)));
        buffer_release(&text);
        buffer_release(&fast);
        buffer_release(&reference);
    }
}

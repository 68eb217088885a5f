/* Rows as an aligned table for people. Measure some rows, settle the layout, and then print any
 * number, on any number of threads. Control characters are always escaped. */
#ifndef FORMAT_TEXT_ROW_TABLE_H
#define FORMAT_TEXT_ROW_TABLE_H

#include "format/column/batch.h"

enum {
    ROW_TABLE_BAR_PARTS = 3
};

typedef struct {
    /* To fit this, text is shortened and then the last columns are left out. 0: neither. */
    size_t width;
    bool color;
    /* Up to ROW_TABLE_BAR_PARTS integer columns, which are also drawn as a bar of +, ~ and -.
     * Such a table is a log: columns that do not fit go on a line under their row. */
    column_list bar;
} row_table_style;

typedef struct {
    const schema *columns;
    row_table_style style;
    size_t *widths;
    size_t shown_count;
    size_t bar_width;
    double longest_bar;
} row_table;

/* Borrows its arguments, and lives in `mem`. */
MUST_CHECK status row_table_init(row_table *table, const schema *columns,
                                 const row_table_style *style, arena *mem, error *err);
MUST_CHECK status row_table_measure(row_table *table, const batch *rows, error *err);
void row_table_settle(row_table *table);

/* These append; check buffer_status afterwards. */
void row_table_header(const row_table *table, buffer *out);
void row_table_rows(const row_table *table, const batch *rows, buffer *out);
/* `row_count` is a phrase such as "3 rows". */
void row_table_footer(const row_table *table, const char *row_count, buffer *out);

#endif

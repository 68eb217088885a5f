#include "format/text/row_table.h"

#include "format/column/value_text.h"
#include "format/text/terminal_text.h"

#include <math.h>

enum {
    GAP = 2,
    TEXT_WIDTH_MIN = 10,
    TEXT_WIDTH_EASY = 24,
    BAR_WIDTH_MIN = 6,
    BAR_WIDTH_MAX = 20,
};

#define BOLD "\033[1m"
#define FAINT "\033[2m"
#define PLAIN "\033[0m"

typedef struct {
    const row_table *table;
    buffer *out;
    buffer raw, text;
    size_t pending_spaces; /* written only when something follows them */
} line_writer;

static bool finish_lines(line_writer *w)
{
    const bool failed = w->raw.failed || w->text.failed;
    if (w->out)
        w->out->failed |= failed;
    buffer_release(&w->raw);
    buffer_release(&w->text);
    return !failed;
}

static view safe_text(line_writer *w, view raw)
{
    w->text.size = 0;
    terminal_text_append(&w->text, raw);
    return buffer_view(&w->text);
}

static bool is_null(const vector *v, size_t row)
{
    return v->kind == TYPE_NULL || vector_is_null(v, row);
}

static view cell_text(line_writer *w, const batch *rows, size_t column, size_t row)
{
    if (is_null(rows->columns[column], row))
        return VIEW("NULL");
    w->raw.size = 0;
    vector_print(rows->columns[column], &w->table->columns->fields[column].type, row, &w->raw);
    return safe_text(w, buffer_view(&w->raw));
}

/* A number or a time that is cut short would be a different one. */
static bool may_shorten(const row_table *table, size_t column)
{
    const type_kind kind = table->columns->fields[column].type.kind;
    return table->style.width && (kind_is_bytes(kind) || kind_is_nested(kind));
}

/* Fills `parts` and returns their sum. */
static double bar_parts(const row_table *table, const batch *rows, size_t row, double *parts)
{
    double total = 0;
    for (size_t i = 0; i < table->style.bar.count; i++) {
        const int64_t count = vector_integer(rows->columns[table->style.bar.indexes[i]], row);
        parts[i] = (double)MAX(count, 0);
        total += parts[i];
    }
    return total;
}

status row_table_init(row_table *table, const schema *columns, const row_table_style *style,
                      arena *mem, error *err)
{
    *table = (row_table){columns, *style, ARENA_NEW(mem, size_t, columns->count), columns->count};
    CHECK_ALLOC(table->widths);
    bool can_draw = style->bar.count <= ROW_TABLE_BAR_PARTS;
    for (size_t i = 0; i < style->bar.count; i++)
        can_draw &= kind_is_integer(columns->fields[style->bar.indexes[i]].type.kind);
    if (!can_draw)
        return FAIL(err, ERR_USAGE, "a bar is made of up to three columns of whole numbers");
    line_writer w = {table};
    for (size_t i = 0; i < columns->count; i++)
        table->widths[i] = terminal_text_width(safe_text(&w, view_of(columns->fields[i].name)));
    CHECK_ALLOC(finish_lines(&w));
    return OK;
}

status row_table_measure(row_table *table, const batch *rows, error *err)
{
    line_writer w = {table};
    for (size_t row = 0; row < rows->rows; row++) {
        for (size_t i = 0; i < table->columns->count; i++) {
            const size_t width = terminal_text_width(cell_text(&w, rows, i, row));
            table->widths[i] = MAX(table->widths[i], width);
        }
        double parts[ROW_TABLE_BAR_PARTS];
        table->longest_bar = fmax(table->longest_bar, bar_parts(table, rows, row, parts));
    }
    CHECK_ALLOC(finish_lines(&w));
    return OK;
}

static size_t width_within(const row_table *table, size_t column, size_t text_width)
{
    const size_t width = table->widths[column];
    return may_shorten(table, column) ? MIN(width, text_width) : width;
}

static size_t line_width(const row_table *table, size_t text_width)
{
    size_t total = table->bar_width ? table->bar_width + GAP : 0;
    for (size_t i = 0; i < table->shown_count; i++)
        total += width_within(table, i, text_width) + (i ? GAP : 0);
    return total;
}

void row_table_settle(row_table *table)
{
    const size_t room = table->style.width;
    table->bar_width = table->longest_bar > 0 ? BAR_WIDTH_MAX : 0;
    if (!room)
        return;
    while (table->bar_width > BAR_WIDTH_MIN && line_width(table, TEXT_WIDTH_EASY) > room)
        table->bar_width--;
    table->shown_count = MIN(table->shown_count, room);
    while (table->shown_count > 1 && line_width(table, TEXT_WIDTH_MIN) > room)
        table->shown_count--;
    size_t text_width = TEXT_WIDTH_MIN;
    while (text_width < room && line_width(table, text_width + 1) <= room)
        text_width++;
    for (size_t i = 0; i < table->shown_count; i++)
        table->widths[i] = width_within(table, i, text_width);
}

static void set_color(const line_writer *w, const char *color)
{
    if (color && w->table->style.color)
        buffer_append_text(w->out, color);
}

static void write_piece(line_writer *w, view text, size_t repeats, const char *color)
{
    if (!text.size || !repeats)
        return;
    if (buffer_reserve(w->out, w->pending_spaces)) {
        memset(w->out->data + w->out->size, ' ', w->pending_spaces);
        w->out->size += w->pending_spaces;
    }
    w->pending_spaces = 0;
    set_color(w, color);
    while (repeats--)
        buffer_append_view(w->out, text);
    set_color(w, color ? PLAIN : NULL);
}

static void write_cell(line_writer *w, size_t column, view text, const char *color)
{
    const size_t room = w->table->widths[column];
    size_t width = terminal_text_width(text);
    const bool is_cut = width > room && room && may_shorten(w->table, column);
    if (is_cut) {
        text = terminal_text_prefix(text, room - 1);
        width = terminal_text_width(text) + 1;
    }
    const size_t padding = room > width ? room - width : 0;
    const bool to_right = kind_is_numeric(w->table->columns->fields[column].type.kind);
    w->pending_spaces += to_right ? padding : 0;
    write_piece(w, text, 1, color);
    write_piece(w, VIEW("…"), is_cut, FAINT);
    w->pending_spaces += (to_right ? 0 : padding) + GAP;
}

static void end_line(line_writer *w)
{
    w->pending_spaces = 0;
    buffer_append_byte(w->out, '\n');
}

/* As in git's bars, any change at all gets a mark. */
static void write_bar(line_writer *w, const batch *rows, size_t row)
{
    static const char MARKS[] = "+~-";
    static const char *const COLORS[] = {"\033[32m", "\033[33m", "\033[31m"};
    const row_table *table = w->table;
    double parts[ROW_TABLE_BAR_PARTS];
    const double longest = fmax(table->longest_bar, bar_parts(table, rows, row, parts));
    const double spare = (double)(table->bar_width - ROW_TABLE_BAR_PARTS);
    for (size_t i = 0; i < table->style.bar.count; i++) {
        if (parts[i] <= 0)
            continue;
        const size_t marks = 1 + (size_t)(parts[i] / longest * spare);
        write_piece(w, (view){&MARKS[i], 1}, (size_t)fmin((double)marks, parts[i]), COLORS[i]);
    }
}

static void write_overflow(line_writer *w, const batch *rows, size_t row)
{
    const row_table *table = w->table;
    const size_t start = w->out->size;
    w->pending_spaces = table->widths[0];
    for (size_t i = table->shown_count; i < table->columns->count; i++) {
        if (is_null(rows->columns[i], row))
            continue;
        w->pending_spaces += GAP;
        write_piece(w, safe_text(w, view_of(table->columns->fields[i].name)), 1, FAINT);
        write_piece(w, VIEW(": "), 1, FAINT);
        write_piece(w, cell_text(w, rows, i, row), 1, NULL);
    }
    w->pending_spaces = 0;
    if (w->out->size > start)
        end_line(w);
}

void row_table_header(const row_table *table, buffer *out)
{
    line_writer w = {table, out};
    for (size_t i = 0; i < table->shown_count; i++)
        write_cell(&w, i, safe_text(&w, view_of(table->columns->fields[i].name)), BOLD);
    end_line(&w);
    for (size_t i = 0; i < table->shown_count; i++) {
        write_piece(&w, VIEW("─"), table->widths[i], FAINT);
        w.pending_spaces += GAP;
    }
    end_line(&w);
    finish_lines(&w);
}

void row_table_rows(const row_table *table, const batch *rows, buffer *out)
{
    line_writer w = {table, out};
    for (size_t row = 0; row < rows->rows; row++) {
        for (size_t i = 0; i < table->shown_count; i++)
            write_cell(&w, i, cell_text(&w, rows, i, row),
                       is_null(rows->columns[i], row) ? FAINT : NULL);
        if (table->bar_width)
            write_bar(&w, rows, row);
        end_line(&w);
        if (table->style.bar.count)
            write_overflow(&w, rows, row);
    }
    finish_lines(&w);
}

void row_table_footer(const row_table *table, const char *row_count, buffer *out)
{
    const line_writer w = {table, out};
    set_color(&w, FAINT);
    buffer_printf(out, "(%s", row_count);
    if (table->shown_count < table->columns->count && !table->style.bar.count)
        buffer_printf(out, "; %zu of %zu columns fit: --wide shows all", table->shown_count,
                      table->columns->count);
    buffer_append_byte(out, ')');
    set_color(&w, PLAIN);
    buffer_append_byte(out, '\n');
}

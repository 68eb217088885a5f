/* Fields of delimited text, on their way to becoming columns. */
#ifndef FORMAT_TEXT_CELL_H
#define FORMAT_TEXT_CELL_H

#include "format/base/view.h"

/* Borrowed, without its quotes and escapes. BUFFER_PADDING bytes may be read at `data`. */
typedef struct {
    const char *data;
    uint32_t size;
    bool is_quoted;
} text_cell;

/* One column of a block of rows that are stored row by row. */
typedef struct {
    const text_cell *first;
    size_t stride;
    size_t count;
} cell_column;

static inline view cell_view(const text_cell *cell)
{
    return (view){cell->data, cell->size};
}

static inline bool cell_is_null(const text_cell *cell)
{
    return cell->size == 0 && !cell->is_quoted;
}

static inline const text_cell *cell_at(cell_column column, size_t row)
{
    return column.first + row * column.stride;
}

/* The commonest number: one to eight digits, without a sign or a leading zero. */
static inline bool cell_short_integer(const text_cell *cell, int64_t *out)
{
    if (cell->size - 1 >= 8)
        return false;
    uint64_t digits;
    memcpy(&digits, cell->data, sizeof digits);
    digits ^= UINT64_C(0x3030303030303030);
    const bool has_leading_zero = ((digits & 0xFF) == 0) & (cell->size > 1);
    digits <<= 8 * (8 - cell->size);
    /* A byte above 9 has its top bit set, before or after 0x76 is added. */
    const uint64_t others =
        (digits | (digits + UINT64_C(0x7676767676767676))) & UINT64_C(0x8080808080808080);
    /* Neighbours are joined into numbers of two, four and eight digits. */
    digits = (digits * 10 + (digits >> 8)) & UINT64_C(0x00FF00FF00FF00FF);
    digits = (digits * 100 + (digits >> 16)) & UINT64_C(0x0000FFFF0000FFFF);
    *out = (int64_t)((digits * 10000 + (digits >> 32)) & UINT32_MAX);
    return (others | has_leading_zero) == 0;
}

typedef struct {
    uint64_t digits;              /* without the point */
    uint32_t whole_digits, scale; /* the 0 of 0.5 is not counted */
    bool is_negative;
} short_fraction;

/* Up to 15 digits, which a double holds, with an optional minus and point and no leading zero. */
static inline bool cell_short_fraction(const text_cell *cell, short_fraction *out)
{
    out->is_negative = cell->size > 0 && cell->data[0] == '-';
    const char *text = cell->data + out->is_negative;
    const uint32_t size = cell->size - out->is_negative;
    if (size - 1 >= 15)
        return false;
    uint32_t point = size;
    out->digits = 0;
    for (uint32_t i = 0; i < size; i++) {
        const unsigned digit = (unsigned char)text[i] - (unsigned)'0';
        if (digit <= 9)
            out->digits = out->digits * 10 + digit;
        else if (text[i] == '.' && point == size)
            point = i;
        else
            return false;
    }
    out->whole_digits = point - (text[0] == '0');
    out->scale = point == size ? 0 : size - point - 1;
    return point > 0 && point != size - 1 && (text[0] != '0' || point == 1);
}

/* "true" or "false", in lower case. */
static inline bool cell_plain_boolean(const text_cell *cell, bool *out)
{
    *out = (cell->size == 4) & (memcmp(cell->data, "true", 4) == 0);
    return *out | ((cell->size == 5) & (memcmp(cell->data, "false", 5) == 0));
}

#endif

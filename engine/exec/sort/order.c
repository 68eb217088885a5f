/* Sorting in memory: a stable radix sort on 64 bits of a key at a time, which goes on to the next
 * 64 bits, or the next key, only among rows that tie. */
#include "engine/exec/sort/order.h"

#include "format/base/memory.h"
#include "format/column/bounds.h"

#include <math.h>

#define SIGN_BIT (UINT64_C(1) << 63)

enum {
    RADIX_ROWS_MIN = 48,
    /* Strings that share more words than this are compared instead. */
    STRING_WORDS_MAX = 8,
};

typedef struct {
    uint64_t word;
    uint32_t row;
} entry;

typedef struct {
    const batch *rows;
    entry *scratch;
} sorter;

static bool is_null(const vector *v, size_t row)
{
    return v->kind == TYPE_NULL || vector_is_null(v, row);
}

int sort_compare_rows(sort_keys by, const batch *a, size_t a_row, const batch *b, size_t b_row)
{
    for (size_t i = 0; i < by.count; i++) {
        const sort_key *key = &by.keys[i];
        const vector *left = a->columns[key->column], *right = b->columns[key->column];
        const bool left_is_null = is_null(left, a_row), right_is_null = is_null(right, b_row);
        if (left_is_null != right_is_null)
            return left_is_null == key->nulls_last ? 1 : -1;
        const int order = left_is_null ? 0 : vector_compare(left, a_row, right, b_row);
        if (order)
            return (order < 0) == key->descending ? 1 : -1;
    }
    return 0;
}

static uint64_t real_word(double real)
{
    uint64_t bits;
    real += 0.0; /* -0 + 0 is 0 */
    memcpy(&bits, &real, sizeof bits);
    if (isnan(real))
        return UINT64_MAX;
    return bits & SIGN_BIT ? ~bits : bits | SIGN_BIT;
}

/* A decimal takes three words: itself clamped to 64 bits, which is nearly always all there is to
 * say, then its two halves. */
static uint64_t decimal_word(int128 unscaled, size_t index)
{
    if (index == 0)
        return (uint64_t)MIN(MAX(unscaled, INT64_MIN), INT64_MAX) ^ SIGN_BIT;
    return index == 1 ? (uint64_t)(unscaled >> 64) ^ SIGN_BIT : (uint64_t)unscaled;
}

/* Word `index` of a value that is neither NULL nor nested, so that words order as values do. */
static inline uint64_t key_word(const vector *v, size_t row, size_t index)
{
    if (kind_is_bytes(v->kind)) {
        const view bytes = vector_bytes(v, row);
        const size_t start = index * sizeof(uint64_t);
        return start < bytes.size ? bytes_order_prefix(view_slice(bytes, start, bytes.size - start))
                                  : 0;
    }
    if (v->kind == TYPE_DECIMAL)
        return decimal_word(((const int128 *)v->values)[row], index);
    if (v->kind == TYPE_FLOAT)
        return real_word(((const float *)v->values)[row]);
    if (v->kind == TYPE_DOUBLE)
        return real_word(((const double *)v->values)[row]);
    return (uint64_t)vector_integer(v, row) ^ SIGN_BIT;
}

uint64_t sort_row_prefix(sort_keys by, const batch *rows, size_t row)
{
    const vector *v = rows->columns[by.keys[0].column];
    if (kind_is_nested(v->kind))
        return 0;
    if (is_null(v, row))
        return by.keys[0].nulls_last ? UINT64_MAX : 0;
    return by.keys[0].descending ? ~key_word(v, row, 0) : key_word(v, row, 0);
}

/* A stable merge sort. */
static void sort_by_comparing(const sorter *s, sort_keys by, entry *entries, size_t count)
{
    if (count < 2)
        return;
    const size_t half = count / 2;
    sort_by_comparing(s, by, entries, half);
    sort_by_comparing(s, by, entries + half, count - half);
    entry *front = s->scratch;
    memcpy(front, entries, half * sizeof *entries);
    for (size_t left = 0, right = half, to = 0; left < half; to++) {
        const bool right_is_first =
            right < count &&
            sort_compare_rows(by, s->rows, entries[right].row, s->rows, front[left].row) < 0;
        entries[to] = right_is_first ? entries[right++] : front[left++];
    }
}

static void sort_by_words(const sorter *s, entry *entries, size_t count)
{
    uint64_t varying = 0;
    bool is_sorted = true;
    for (size_t i = 1; i < count; i++) {
        varying |= entries[i].word ^ entries[0].word;
        is_sorted &= entries[i - 1].word <= entries[i].word;
    }
    entry *from = entries, *to = s->scratch;
    for (unsigned shift = 0; !is_sorted && shift < 64; shift += 8) {
        if ((varying >> shift & 0xFF) == 0)
            continue;
        uint32_t starts[257] = {0};
        for (size_t i = 0; i < count; i++)
            starts[(from[i].word >> shift & 0xFF) + 1]++;
        for (size_t digit = 1; digit < 256; digit++)
            starts[digit] += starts[digit - 1];
        for (size_t i = 0; i < count; i++)
            to[starts[from[i].word >> shift & 0xFF]++] = from[i];
        entry *filled = to;
        to = from;
        from = filled;
    }
    if (from != entries)
        memcpy(entries, from, count * sizeof *entries);
}

/* Whether values that tie up to word `index` are equal. */
static bool is_last_word(const vector *v, const entry *tied, size_t count, size_t index)
{
    if (v->kind == TYPE_DECIMAL)
        return index == 2 || (index == 0 && tied[0].word != 0 && tied[0].word != UINT64_MAX);
    if (!kind_is_bytes(v->kind))
        return true;
    const size_t size = vector_bytes(v, tied[0].row).size;
    for (size_t i = 1; i < count; i++)
        if (vector_bytes(v, tied[i].row).size != size)
            return false;
    return size <= (index + 1) * sizeof(uint64_t);
}

static sort_keys after_first(sort_keys by)
{
    return (sort_keys){by.keys + 1, by.count - 1};
}

static void sort_entries(const sorter *s, sort_keys by, entry *entries, size_t count);

/* For rows whose first key is not NULL, and ties before word `index`. */
static void sort_from_word(const sorter *s, sort_keys by, size_t index, entry *entries,
                           size_t count)
{
    const vector *v = s->rows->columns[by.keys[0].column];
    if (count < RADIX_ROWS_MIN || kind_is_nested(v->kind) || index == STRING_WORDS_MAX) {
        sort_by_comparing(s, by, entries, count);
        return;
    }
    const uint64_t flip = by.keys[0].descending ? UINT64_MAX : 0;
    for (size_t i = 0; i < count; i++)
        entries[i].word = key_word(v, entries[i].row, index) ^ flip;
    sort_by_words(s, entries, count);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && entries[end].word == entries[first].word)
            end++;
        if (end - first == 1)
            continue;
        if (is_last_word(v, entries + first, end - first, index))
            sort_entries(s, after_first(by), entries + first, end - first);
        else
            sort_from_word(s, by, index + 1, entries + first, end - first);
    }
}

static void sort_entries(const sorter *s, sort_keys by, entry *entries, size_t count)
{
    if (by.count == 0 || count < 2)
        return;
    const vector *v = s->rows->columns[by.keys[0].column];
    size_t present = count, nulls = 0;
    if (v->validity || v->kind == TYPE_NULL) {
        present = 0;
        for (size_t i = 0; i < count; i++) {
            if (is_null(v, entries[i].row))
                s->scratch[nulls++] = entries[i];
            else
                entries[present++] = entries[i];
        }
    }
    entry *values = by.keys[0].nulls_last ? entries : entries + nulls;
    entry *null_entries = by.keys[0].nulls_last ? entries + present : entries;
    if (nulls) {
        memmove(values, entries, present * sizeof *entries);
        memcpy(null_entries, s->scratch, nulls * sizeof *entries);
    }
    sort_entries(s, after_first(by), null_entries, nulls);
    sort_from_word(s, by, 0, values, present);
}

status sort_batch_order(const batch *rows, const sort_key *keys, size_t key_count, uint32_t *order,
                        error *err)
{
    entry *entries = mem_alloc(rows->rows, 2 * sizeof *entries);
    CHECK_ALLOC(entries);
    for (size_t row = 0; row < rows->rows; row++)
        entries[row] = (entry){0, (uint32_t)row};
    const sorter s = {rows, entries + rows->rows};
    sort_entries(&s, (sort_keys){keys, key_count}, entries, rows->rows);
    for (size_t row = 0; row < rows->rows; row++)
        order[row] = entries[row].row;
    mem_free(entries);
    return OK;
}

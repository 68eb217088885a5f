#include "format/column/bounds.h"

#include "format/base/cpu.h"
#include "format/column/present_rows.h"

#include <math.h>

#define ALWAYS_INLINE __attribute__((always_inline)) static inline

enum {
    /* Independent minima and maxima, which the compiler keeps in vector registers. */
    LANES = 8,
    /* Up to this size, the entries of a dictionary that are used are marked and compared once. */
    MARKED_ENTRIES_MAX = 4096,
};

static size_t count_nulls(const vector *v, size_t first, size_t end)
{
    if (v->kind == TYPE_NULL)
        return end - first;
    if (!v->validity)
        return 0;
    size_t present = 0;
    for (size_t row = first; row < end; row += PRESENT_ROWS_STEP)
        present += (size_t)__builtin_popcountll(present_rows_from(v->validity, row, end));
    return end - first - present;
}

/* Defines `name`, which widens *min and *max over the values of some rows. A NaN is passed over. */
#define DEFINE_EXTREMES(name, type, wide_type)                                                     \
    ALWAYS_INLINE void name(const vector *v, const uint8_t *validity, size_t next, size_t end,     \
                            wide_type min[1], wide_type max[1])                                    \
    {                                                                                              \
        const type *values = v->values;                                                            \
        type lows[LANES], highs[LANES];                                                            \
        for (size_t i = 0; i < LANES; i++) {                                                       \
            lows[i] = (type)*min;                                                                  \
            highs[i] = (type)*max;                                                                 \
        }                                                                                          \
        for (; !validity && next + LANES <= end; next += LANES) {                                  \
            for (size_t i = 0; i < LANES; i++) {                                                   \
                lows[i] = MIN(values[next + i], lows[i]);                                          \
                highs[i] = MAX(values[next + i], highs[i]);                                        \
            }                                                                                      \
        }                                                                                          \
        wide_type low = *min, high = *max;                                                         \
        for (size_t i = 0; i < LANES; i++) {                                                       \
            low = MIN(lows[i], low);                                                               \
            high = MAX(highs[i], high);                                                            \
        }                                                                                          \
        FOR_PRESENT_ROWS (validity, next, end) {                                                   \
            low = MIN(values[row], low);                                                           \
            high = MAX(values[row], high);                                                         \
        }                                                                                          \
        *min = low;                                                                                \
        *max = high;                                                                               \
    }

DEFINE_EXTREMES(extremes_8, int8_t, int64_t)
DEFINE_EXTREMES(extremes_16, int16_t, int64_t)
DEFINE_EXTREMES(extremes_32, int32_t, int64_t)
DEFINE_EXTREMES(extremes_64, int64_t, int64_t)
DEFINE_EXTREMES(extremes_float, float, double)
DEFINE_EXTREMES(extremes_double, double, double)

static void extremes_decimal(const vector *v, const uint8_t *validity, size_t first, size_t end,
                             column_bounds *bounds)
{
    const int128 *values = v->values;
    int128 low = bounds->min.decimal, high = low;
    FOR_PRESENT_ROWS (validity, first, end) {
        low = MIN(values[row], low);
        high = MAX(values[row], high);
    }
    bounds->min.decimal = low;
    bounds->max.decimal = high;
}

/* Both bounds start as one of the values. */
ALWAYS_INLINE void widen_fixed(const vector *v, size_t first, size_t end, column_bounds *b)
{
    const uint8_t *validity = b->null_count ? v->validity : NULL;
    if (v->kind == TYPE_FLOAT)
        extremes_float(v, validity, first, end, &b->min.real, &b->max.real);
    else if (v->kind == TYPE_DOUBLE)
        extremes_double(v, validity, first, end, &b->min.real, &b->max.real);
    else if (v->kind == TYPE_DECIMAL)
        extremes_decimal(v, validity, first, end, b);
    else if (kind_width(v->kind) == 8)
        extremes_64(v, validity, first, end, &b->min.integer, &b->max.integer);
    else if (kind_width(v->kind) == 4)
        extremes_32(v, validity, first, end, &b->min.integer, &b->max.integer);
    else if (kind_width(v->kind) == 2)
        extremes_16(v, validity, first, end, &b->min.integer, &b->max.integer);
    else
        extremes_8(v, validity, first, end, &b->min.integer, &b->max.integer);
}

#if CPU_X86
TARGET_AVX2 static void widen_fixed_avx2(const vector *v, size_t first, size_t end,
                                         column_bounds *bounds)
{
    widen_fixed(v, first, end, bounds);
}
#endif

typedef struct {
    view min, max;
    uint64_t min_prefix, max_prefix;
} bytes_extremes;

static inline void widen_bytes(bytes_extremes *seen, view bytes)
{
    const uint64_t prefix = bytes_order_prefix(bytes);
    if (prefix <= seen->min_prefix && view_compare(bytes, seen->min) < 0) {
        seen->min = bytes;
        seen->min_prefix = prefix;
    }
    if (prefix >= seen->max_prefix && view_compare(bytes, seen->max) > 0) {
        seen->max = bytes;
        seen->max_prefix = prefix;
    }
}

static void widen_strings(const vector *v, size_t first, size_t end, column_bounds *bounds)
{
    const uint64_t prefix = bytes_order_prefix(bounds->min.bytes);
    bytes_extremes seen = {bounds->min.bytes, bounds->min.bytes, prefix, prefix};
    if (v->dictionary && v->dictionary->length <= MIN(MARKED_ENTRIES_MAX, 4 * (end - first))) {
        bool is_used[MARKED_ENTRIES_MAX];
        memset(is_used, 0, v->dictionary->length);
        const uint32_t *indexes = v->values;
        FOR_PRESENT_ROWS (v->validity, first, end)
            is_used[indexes[row]] = true;
        for (size_t entry = 0; entry < v->dictionary->length; entry++)
            if (is_used[entry])
                widen_bytes(&seen, vector_bytes(v->dictionary, entry));
    } else {
        FOR_PRESENT_ROWS (v->validity, first, end)
            widen_bytes(&seen, vector_bytes(v, row));
    }
    bounds->min.bytes = seen.min;
    bounds->max.bytes = seen.max;
}

static bool is_nan_at(const vector *v, size_t row)
{
    if (v->kind == TYPE_FLOAT)
        return isnan(((const float *)v->values)[row]);
    return v->kind == TYPE_DOUBLE && isnan(((const double *)v->values)[row]);
}

column_bounds vector_bounds(const vector *v, size_t first, size_t count)
{
    const size_t end = first + count;
    column_bounds bounds = BOUNDS_OF_NO_ROWS;
    bounds.row_count = count;
    bounds.null_count = count_nulls(v, first, end);
    if (kind_is_nested(v->kind) || bounds.null_count == count)
        return bounds;

    size_t start = first;
    while (start < end && (vector_is_null(v, start) || is_nan_at(v, start)))
        start++;
    if (start == end)
        return bounds;
    bounds.min = bounds.max = vector_value(v, start);
    bounds.has_min = bounds.has_max = true;
    if (kind_is_bytes(v->kind))
        widen_strings(v, start, end, &bounds);
#if CPU_X86
    else if (cpu_use_avx2())
        widen_fixed_avx2(v, start, end, &bounds);
#endif
    else
        widen_fixed(v, start, end, &bounds);
    for (size_t row = first; kind_is_float(v->kind) && row < end; row++)
        bounds.has_max &= !is_nan_at(v, row);
    return bounds;
}

static bool has_no_values(const column_bounds *bounds)
{
    return bounds->has_null_count && bounds->has_row_count &&
           bounds->null_count == bounds->row_count;
}

void bounds_merge(type_kind kind, column_bounds *total, const column_bounds *part)
{
    if (!has_no_values(part)) {
        const bool is_first = has_no_values(total);
        total->has_min = part->has_min && (is_first || total->has_min);
        total->has_max = part->has_max && (is_first || total->has_max);
        if (total->has_min && (is_first || value_compare(kind, &part->min, &total->min) < 0))
            total->min = part->min;
        if (total->has_max && (is_first || value_compare(kind, &part->max, &total->max) > 0))
            total->max = part->max;
    }
    total->has_null_count &= part->has_null_count;
    total->has_row_count &= part->has_row_count;
    total->null_count += part->null_count;
    total->row_count += part->row_count;
}

status bounds_keep(type_kind kind, column_bounds *bounds, arena *mem, error *err)
{
    if (kind_is_bytes(kind) && bounds->has_min) {
        bounds->min.bytes.data = arena_copy(mem, bounds->min.bytes);
        CHECK_ALLOC(bounds->min.bytes.data);
    }
    if (kind_is_bytes(kind) && bounds->has_max) {
        bounds->max.bytes.data = arena_copy(mem, bounds->max.bytes);
        CHECK_ALLOC(bounds->max.bytes.data);
    }
    return OK;
}

#include "format/column/hash.h"

#include "format/base/memory.h"

#include <math.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define FIRST_HASH UINT64_C(0x9E3779B97F4A7C15)
#define NULL_BITS UINT64_C(0xC2B2AE3D27D4EB4F)

/* One-to-one in `bits`, so that two values of one integer column never collide. */
static inline uint64_t combine(uint64_t hash, uint64_t bits)
{
    hash += bits;
    hash = (hash ^ hash >> 32) * UINT64_C(0xD6E8FEB86659FD93);
    hash = (hash ^ hash >> 32) * UINT64_C(0xD6E8FEB86659FD93);
    return hash ^ hash >> 32;
}

static inline uint64_t real_bits(double real)
{
    uint64_t bits;
    real = isnan(real) ? NAN : real + 0.0; /* -0 + 0 is 0 */
    memcpy(&bits, &real, sizeof bits);
    return bits;
}

static inline uint64_t decimal_bits(int128 unscaled)
{
    const uint64_t beyond_64_bits =
        (uint64_t)(unscaled >> 64) - (uint64_t)((int64_t)unscaled >> 63);
    return (uint64_t)unscaled + (beyond_64_bits ? combine(FIRST_HASH, beyond_64_bits) : 0);
}

static inline uint64_t bytes_bits(view bytes)
{
    return XXH3_64bits(bytes.data, bytes.size);
}

static uint64_t row_bits(const vector *v, size_t row)
{
    uint64_t hash = FIRST_HASH;
    if (v->kind == TYPE_NULL || vector_is_null(v, row))
        return NULL_BITS;
    switch (v->kind) {
    case TYPE_STRUCT:
        for (size_t i = 0; i < v->child_count; i++)
            hash = combine(hash, row_bits(v->children[i], row));
        return hash;
    case TYPE_LIST:
        for (size_t i = v->offsets[row]; i < v->offsets[row + 1]; i++)
            hash = combine(hash, row_bits(v->children[0], i));
        return hash;
    case TYPE_MAP:
        for (size_t i = v->offsets[row]; i < v->offsets[row + 1]; i++)
            hash += combine(combine(FIRST_HASH, row_bits(v->children[0], i)),
                            row_bits(v->children[1], i));
        return hash;
    case TYPE_STRING:
    case TYPE_BINARY:
        return bytes_bits(vector_bytes(v, row));
    case TYPE_FLOAT:
        return real_bits(((const float *)v->values)[row]);
    case TYPE_DOUBLE:
        return real_bits(((const double *)v->values)[row]);
    case TYPE_DECIMAL:
        return decimal_bits(((const int128 *)v->values)[row]);
    default:
        return (uint64_t)vector_integer(v, row);
    }
}

/* Combines `bits`, an expression of `row`, into each row's hash. */
#define COMBINE_ROWS(bits)                                                                         \
    for (size_t row = 0; row < count; row++)                                                       \
    hashes[row] = combine(hashes[row], !validity || bit_get(validity, row) ? (bits) : NULL_BITS)

static void combine_strings(const vector *v, size_t count, uint64_t *restrict hashes)
{
    const uint8_t *validity = v->validity;
    const vector *dictionary = v->dictionary;
    uint64_t *entries = dictionary && dictionary->length < count
                            ? mem_alloc(dictionary->length, sizeof *entries)
                            : NULL;
    if (!entries) {
        COMBINE_ROWS(bytes_bits(vector_bytes(v, row)));
        return;
    }
    for (size_t i = 0; i < dictionary->length; i++)
        entries[i] = bytes_bits(vector_bytes(dictionary, i));
    const uint32_t *indexes = v->values;
    COMBINE_ROWS(entries[indexes[row]]);
    mem_free(entries);
}

static void combine_column(const vector *v, size_t count, uint64_t *restrict hashes)
{
    const uint8_t *validity = v->validity;
    const void *values = v->values;
    if (kind_is_bytes(v->kind))
        combine_strings(v, count, hashes);
    else if (v->kind == TYPE_DOUBLE)
        COMBINE_ROWS(real_bits(((const double *)values)[row]));
    else if (v->kind == TYPE_DECIMAL)
        COMBINE_ROWS(decimal_bits(((const int128 *)values)[row]));
    else if (kind_width(v->kind) == 8)
        COMBINE_ROWS(((const uint64_t *)values)[row]);
    else if (v->kind == TYPE_INT32 || v->kind == TYPE_DATE)
        COMBINE_ROWS((uint64_t)((const int32_t *)values)[row]);
    else
        COMBINE_ROWS(row_bits(v, row));
}

void hash_vectors(vector *const *columns, size_t column_count, size_t row_count, uint64_t *hashes)
{
    for (size_t row = 0; row < row_count; row++)
        hashes[row] = FIRST_HASH;
    for (size_t i = 0; i < column_count; i++)
        combine_column(columns[i], row_count, hashes);
}

void hash_keys(const batch *rows, column_list key, uint64_t *hashes)
{
    hash_vectors(NULL, 0, rows->rows, hashes);
    for (size_t i = 0; i < key.count; i++)
        combine_column(rows->columns[key.indexes[i]], rows->rows, hashes);
}

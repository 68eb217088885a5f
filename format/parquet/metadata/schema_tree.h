/* A Parquet schema seen as Delta types, with the levels that tie each type to its leaves. */
#ifndef FORMAT_PARQUET_METADATA_SCHEMA_TREE_H
#define FORMAT_PARQUET_METADATA_SCHEMA_TREE_H

#include "format/column/type.h"
#include "format/parquet/metadata/schema_element.h"

/* How a stored value becomes a value of the Delta type. */
typedef enum {
    CONVERT_COPY, /* the same fixed-width bytes */
    CONVERT_BYTES,
    CONVERT_NARROW,   /* INT32 to 8 or 16 bits */
    CONVERT_UNSIGNED, /* 32 or 64 bits to twice as many */
    CONVERT_DECIMAL_INTEGER,
    CONVERT_DECIMAL_BYTES,
    CONVERT_TIMESTAMP_UNIT,
    CONVERT_INT96,
    CONVERT_FLOAT16,
    CONVERT_UUID,
    CONVERT_TIME,
    CONVERT_NULL,
    CONVERT_IMPOSSIBLE,
} leaf_conversion;

/* Where a field lies in the levels of any leaf below it. An entry starts one of the field's slots
 * when its repetition level is at most `repetition` and its definition level at least `slot`. The
 * slot is NULL unless the definition level reaches `definition`. */
typedef struct {
    uint8_t definition, repetition, slot;
} field_levels;

typedef struct {
    /* Dotted, for messages, and as a Thrift list of strings, for footers. */
    const char *path;
    view encoded_path;
    physical_type physical;
    /* Of a decoded physical value: 1 for a boolean, 0 for a BYTE_ARRAY. */
    size_t width;
    logical_type logical;
    data_type type;
    leaf_conversion conversion;
    field_levels levels;
    /* Whether it is a column by itself. */
    bool is_flat;
    /* See julian.h. */
    bool is_julian;
} schema_leaf;

typedef struct schema_node schema_node;
struct schema_node {
    const field *field;
    field_levels levels;
    size_t first_leaf, leaf_count;
    /* One for each child of the field's type. */
    const schema_node *children;
};

typedef struct {
    schema columns;
    const schema_node *nodes; /* one for each column */
    schema_leaf *leaves;
    size_t leaf_count;
} schema_tree;

/* Validates the elements, root first. `mem` owns the result, which does not point into them. */
MUST_CHECK status schema_tree_build(const schema_element *elements, size_t count, arena *mem,
                                    schema_tree *out, error *err);
/* Fills in what a primitive element says of a leaf: all but its paths, levels and flatness. */
MUST_CHECK status schema_leaf_set_type(schema_leaf *leaf, const schema_element *element,
                                       error *err);

#endif

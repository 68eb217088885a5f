/* parquet.thrift's SchemaElement. Enumerations are numbered as they are there. */
#ifndef FORMAT_PARQUET_METADATA_SCHEMA_ELEMENT_H
#define FORMAT_PARQUET_METADATA_SCHEMA_ELEMENT_H

#include "format/parquet/metadata/thrift.h"

typedef enum {
    PHYSICAL_GROUP = -1,
    PHYSICAL_BOOLEAN,
    PHYSICAL_INT32,
    PHYSICAL_INT64,
    PHYSICAL_INT96,
    PHYSICAL_FLOAT,
    PHYSICAL_DOUBLE,
    PHYSICAL_BYTE_ARRAY,
    PHYSICAL_FIXED,
} physical_type;

typedef enum {
    REPETITION_REQUIRED,
    REPETITION_OPTIONAL,
    REPETITION_REPEATED,
} repetition_type;

typedef enum {
    LOGICAL_NONE,
    LOGICAL_STRING,
    LOGICAL_MAP,
    LOGICAL_LIST,
    LOGICAL_ENUM,
    LOGICAL_DECIMAL,
    LOGICAL_DATE,
    LOGICAL_TIME,
    LOGICAL_TIMESTAMP,
    LOGICAL_INTERVAL,
    LOGICAL_INTEGER,
    LOGICAL_NULL,
    LOGICAL_JSON,
    LOGICAL_BSON,
    LOGICAL_UUID,
    LOGICAL_FLOAT16,
    LOGICAL_VARIANT,
} logical_kind;

typedef enum {
    UNIT_MILLIS = 1,
    UNIT_MICROS,
    UNIT_NANOS,
} time_unit;

/* A LogicalType, or what a ConvertedType says in those terms. */
typedef struct {
    logical_kind kind;
    int32_t bits;
    bool is_unsigned;
    time_unit unit;
    bool is_local;
    int32_t precision, scale;
} logical_type;

typedef struct {
    view name;
    physical_type physical;
    int32_t fixed_bytes;
    repetition_type repetition;
    int32_t child_count;
    bool has_field_id;
    int32_t field_id;
    logical_type logical;
} schema_element;

/* The name points into the input. Nothing is validated here. */
void schema_element_read(cursor *in, schema_element *out);
void schema_element_write(const schema_element *element, bool is_root, buffer *out);

#endif

/* The Delta type of each physical type and annotation. */
#include "format/parquet/metadata/schema_tree.h"

static void set_type(schema_leaf *leaf, type_kind kind, leaf_conversion conversion)
{
    leaf->type = type_of(kind);
    leaf->conversion = conversion;
}

static void set_impossible(schema_leaf *leaf)
{
    set_type(leaf, TYPE_BINARY, CONVERT_IMPOSSIBLE);
}

static bool is_integer(const schema_leaf *leaf)
{
    return leaf->physical == PHYSICAL_INT32 || leaf->physical == PHYSICAL_INT64;
}

static bool is_bytes(const schema_leaf *leaf)
{
    return leaf->physical == PHYSICAL_BYTE_ARRAY || leaf->physical == PHYSICAL_FIXED;
}

static void annotate_integer(schema_leaf *leaf)
{
    const logical_type *logical = &leaf->logical;
    const int32_t signed_bits =
        logical->bits == 8 || logical->bits == 16 ? logical->bits * (1 + logical->is_unsigned) : 64;
    if (leaf->physical == PHYSICAL_INT64) {
        if (logical->is_unsigned) {
            leaf->type = type_decimal(20, 0);
            leaf->conversion = CONVERT_UNSIGNED;
        }
    } else if (signed_bits <= 16) {
        set_type(leaf, signed_bits == 8 ? TYPE_INT8 : TYPE_INT16, CONVERT_NARROW);
    } else if (logical->is_unsigned && signed_bits == 64) {
        set_type(leaf, TYPE_INT64, CONVERT_UNSIGNED);
    }
}

static void annotate_decimal(schema_leaf *leaf)
{
    const int32_t precision = leaf->logical.precision, scale = leaf->logical.scale;
    if (precision < 1 || precision > DECIMAL_PRECISION_MAX || scale < 0 || scale > precision ||
        !(is_integer(leaf) || is_bytes(leaf))) {
        set_impossible(leaf);
        return;
    }
    leaf->type = type_decimal((unsigned)precision, (unsigned)scale);
    leaf->conversion = is_integer(leaf) ? CONVERT_DECIMAL_INTEGER : CONVERT_DECIMAL_BYTES;
}

static void annotate_time(schema_leaf *leaf)
{
    const logical_type *logical = &leaf->logical;
    const bool has_unit = logical->unit >= UNIT_MILLIS && logical->unit <= UNIT_NANOS;
    if (has_unit && logical->kind == LOGICAL_TIME && is_integer(leaf))
        set_type(leaf, TYPE_STRING, CONVERT_TIME);
    else if (has_unit && leaf->physical == PHYSICAL_INT64)
        set_type(leaf, logical->is_local ? TYPE_TIMESTAMP_NTZ : TYPE_TIMESTAMP,
                 logical->unit == UNIT_MICROS ? CONVERT_COPY : CONVERT_TIMESTAMP_UNIT);
    else if (leaf->physical != PHYSICAL_INT96)
        set_impossible(leaf);
}

/* An annotation that does not suit the physical type is ignored, unless that would misread it. */
static void annotate(schema_leaf *leaf)
{
    const size_t fixed_bytes = leaf->physical == PHYSICAL_FIXED ? leaf->width : 0;
    switch (leaf->logical.kind) {
    case LOGICAL_STRING:
    case LOGICAL_ENUM:
    case LOGICAL_JSON:
        if (is_bytes(leaf))
            set_type(leaf, TYPE_STRING, CONVERT_BYTES);
        break;
    case LOGICAL_INTEGER:
        if (is_integer(leaf))
            annotate_integer(leaf);
        break;
    case LOGICAL_DECIMAL:
        annotate_decimal(leaf);
        break;
    case LOGICAL_DATE:
        if (leaf->physical == PHYSICAL_INT32)
            set_type(leaf, TYPE_DATE, CONVERT_COPY);
        break;
    case LOGICAL_TIME:
    case LOGICAL_TIMESTAMP:
        annotate_time(leaf);
        break;
    case LOGICAL_UUID:
        if (fixed_bytes == 16)
            set_type(leaf, TYPE_STRING, CONVERT_UUID);
        break;
    case LOGICAL_FLOAT16:
        if (fixed_bytes == 2)
            set_type(leaf, TYPE_FLOAT, CONVERT_FLOAT16);
        break;
    case LOGICAL_NULL:
        set_type(leaf, TYPE_NULL, CONVERT_NULL);
        break;
    case LOGICAL_INTERVAL:
        set_impossible(leaf);
        break;
    default:
        break;
    }
}

status schema_leaf_set_type(schema_leaf *leaf, const schema_element *element, error *err)
{
    static const struct {
        size_t width;
        type_kind kind;
        leaf_conversion conversion;
    } plain[] = {
        [PHYSICAL_BOOLEAN] = {1, TYPE_BOOLEAN, CONVERT_COPY},
        [PHYSICAL_INT32] = {4, TYPE_INT32, CONVERT_COPY},
        [PHYSICAL_INT64] = {8, TYPE_INT64, CONVERT_COPY},
        [PHYSICAL_INT96] = {12, TYPE_TIMESTAMP, CONVERT_INT96},
        [PHYSICAL_FLOAT] = {4, TYPE_FLOAT, CONVERT_COPY},
        [PHYSICAL_DOUBLE] = {8, TYPE_DOUBLE, CONVERT_COPY},
        [PHYSICAL_BYTE_ARRAY] = {0, TYPE_BINARY, CONVERT_BYTES},
        [PHYSICAL_FIXED] = {0, TYPE_BINARY, CONVERT_BYTES},
    };
    const physical_type physical = element->physical;
    if (physical < PHYSICAL_BOOLEAN || physical > PHYSICAL_FIXED)
        return FAIL(err, ERR_CORRUPT, "field %s has the unknown physical type %d",
                    view_quote(element->name).text, (int)physical);
    if (physical == PHYSICAL_FIXED && element->fixed_bytes <= 0)
        return FAIL(err, ERR_CORRUPT, "field %s has a fixed length of %d",
                    view_quote(element->name).text, element->fixed_bytes);
    leaf->physical = physical;
    leaf->width = physical == PHYSICAL_FIXED ? (size_t)element->fixed_bytes : plain[physical].width;
    leaf->logical = element->logical;
    set_type(leaf, plain[physical].kind, plain[physical].conversion);
    annotate(leaf);
    return OK;
}

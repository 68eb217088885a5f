#include "format/parquet/metadata/schema_element.h"

enum {
    NO_CONVERTED_TYPE = -1
};

/* Indexed by ConvertedType. MAP_KEY_VALUE, the third, has been misused for MAP. */
static const logical_type converted_types[] = {
    {LOGICAL_STRING},
    {LOGICAL_MAP},
    {LOGICAL_MAP},
    {LOGICAL_LIST},
    {LOGICAL_ENUM},
    {LOGICAL_DECIMAL},
    {LOGICAL_DATE},
    {LOGICAL_TIME, .unit = UNIT_MILLIS},
    {LOGICAL_TIME, .unit = UNIT_MICROS},
    {LOGICAL_TIMESTAMP, .unit = UNIT_MILLIS},
    {LOGICAL_TIMESTAMP, .unit = UNIT_MICROS},
    {LOGICAL_INTEGER, .bits = 8, .is_unsigned = true},
    {LOGICAL_INTEGER, .bits = 16, .is_unsigned = true},
    {LOGICAL_INTEGER, .bits = 32, .is_unsigned = true},
    {LOGICAL_INTEGER, .bits = 64, .is_unsigned = true},
    {LOGICAL_INTEGER, .bits = 8},
    {LOGICAL_INTEGER, .bits = 16},
    {LOGICAL_INTEGER, .bits = 32},
    {LOGICAL_INTEGER, .bits = 64},
    {LOGICAL_JSON},
    {LOGICAL_BSON},
    {LOGICAL_INTERVAL},
};

static void read_parameters(cursor *in, logical_type *out)
{
    const bool is_time = out->kind == LOGICAL_TIME || out->kind == LOGICAL_TIMESTAMP;
    for (thrift_field f = {0}; thrift_next_field(in, &f);) {
        if (out->kind == LOGICAL_DECIMAL && f.id == 1)
            out->scale = thrift_read_i32(in, f.type);
        else if (out->kind == LOGICAL_DECIMAL && f.id == 2)
            out->precision = thrift_read_i32(in, f.type);
        else if (is_time && f.id == 1)
            out->is_local = !thrift_read_bool(in, f.type);
        else if (is_time && f.id == 2)
            out->unit = (time_unit)thrift_read_union_tag(in, f.type);
        else if (out->kind == LOGICAL_INTEGER && f.id == 1)
            out->bits = thrift_read_i32(in, f.type);
        else if (out->kind == LOGICAL_INTEGER && f.id == 2)
            out->is_unsigned = !thrift_read_bool(in, f.type);
        else
            thrift_skip(in, f.type);
    }
}

/* An annotation that we do not know leaves the ConvertedType, or else the physical type. */
static void read_logical_type(cursor *in, logical_type *out)
{
    for (thrift_field f = {0}; thrift_next_field(in, &f);) {
        const bool is_known = f.id > LOGICAL_NONE && f.id <= LOGICAL_VARIANT;
        *out = (logical_type){is_known ? (logical_kind)f.id : LOGICAL_NONE};
        if (thrift_is_struct(in, f.type))
            read_parameters(in, out);
    }
}

void schema_element_read(cursor *in, schema_element *out)
{
    *out = (schema_element){.name = VIEW(""), .physical = PHYSICAL_GROUP};
    int32_t converted = NO_CONVERTED_TYPE, scale = 0, precision = 0;
    for (thrift_field f = {0}; thrift_next_field(in, &f);) {
        switch (f.id) {
        case 1:
            out->physical = (physical_type)thrift_read_i32(in, f.type);
            break;
        case 2:
            out->fixed_bytes = thrift_read_i32(in, f.type);
            break;
        case 3:
            out->repetition = (repetition_type)thrift_read_i32(in, f.type);
            break;
        case 4:
            out->name = thrift_read_binary(in, f.type);
            break;
        case 5:
            out->child_count = thrift_read_i32(in, f.type);
            break;
        case 6:
            converted = thrift_read_i32(in, f.type);
            break;
        case 7:
            scale = thrift_read_i32(in, f.type);
            break;
        case 8:
            precision = thrift_read_i32(in, f.type);
            break;
        case 9:
            out->has_field_id = true;
            out->field_id = thrift_read_i32(in, f.type);
            break;
        case 10:
            if (thrift_is_struct(in, f.type))
                read_logical_type(in, &out->logical);
            break;
        default:
            thrift_skip(in, f.type);
        }
    }
    if (out->child_count > 0)
        out->physical = PHYSICAL_GROUP;
    if (!out->logical.kind && converted >= 0 && (size_t)converted < COUNT_OF(converted_types)) {
        out->logical = converted_types[converted];
        out->logical.scale = scale;
        out->logical.precision = precision;
    }
}

static int32_t converted_type_of(const logical_type *logical)
{
    for (size_t i = 0; i < COUNT_OF(converted_types); i++) {
        const logical_type *known = &converted_types[i];
        if (known->kind == logical->kind && known->unit == logical->unit &&
            known->bits == logical->bits && known->is_unsigned == logical->is_unsigned)
            return (int32_t)i;
    }
    return NO_CONVERTED_TYPE;
}

static void write_logical_type(const logical_type *logical, thrift_struct *element)
{
    thrift_struct choice = thrift_put_struct(element, 10);
    thrift_struct parameters = thrift_put_struct(&choice, (int)logical->kind);
    if (logical->kind == LOGICAL_DECIMAL) {
        thrift_put_i32(&parameters, 1, logical->scale);
        thrift_put_i32(&parameters, 2, logical->precision);
    } else if (logical->kind == LOGICAL_TIMESTAMP) {
        thrift_put_bool(&parameters, 1, !logical->is_local);
        thrift_put_union_tag(&parameters, 2, (int)logical->unit);
    } else if (logical->kind == LOGICAL_INTEGER) {
        thrift_put_byte(&parameters, 1, logical->bits);
        thrift_put_bool(&parameters, 2, !logical->is_unsigned);
    }
    thrift_end(&parameters);
    thrift_end(&choice);
}

void schema_element_write(const schema_element *element, bool is_root, buffer *out)
{
    thrift_struct s = {out};
    if (element->physical != PHYSICAL_GROUP)
        thrift_put_i32(&s, 1, element->physical);
    if (element->physical == PHYSICAL_FIXED)
        thrift_put_i32(&s, 2, element->fixed_bytes);
    if (!is_root)
        thrift_put_i32(&s, 3, (int32_t)element->repetition);
    thrift_put_binary(&s, 4, element->name);
    if (element->physical == PHYSICAL_GROUP)
        thrift_put_i32(&s, 5, element->child_count);
    const int32_t converted = converted_type_of(&element->logical);
    if (converted != NO_CONVERTED_TYPE)
        thrift_put_i32(&s, 6, converted);
    if (element->logical.kind == LOGICAL_DECIMAL) {
        thrift_put_i32(&s, 7, element->logical.scale);
        thrift_put_i32(&s, 8, element->logical.precision);
    }
    if (element->has_field_id)
        thrift_put_i32(&s, 9, element->field_id);
    if (element->logical.kind)
        write_logical_type(&element->logical, &s);
    thrift_end(&s);
}

#include "format/column/arrow.h"

#include "format/base/memory.h"

#include <stdio.h>

/* Every node owns its own memory, because a consumer may move a child out of its parent. */
typedef struct {
    char format[16];
    char *name;
    struct ArrowSchema *children;
    struct ArrowSchema **child_pointers;
} schema_holder;

typedef struct {
    vector *source;
    uint8_t *packed_booleans;
    const void *buffers[3];
    struct ArrowArray *children;
    struct ArrowArray **child_pointers;
} array_holder;

static const char *const FORMATS[] = {
    [TYPE_NULL] = "n",
    [TYPE_BOOLEAN] = "b",
    [TYPE_INT8] = "c",
    [TYPE_INT16] = "s",
    [TYPE_INT32] = "i",
    [TYPE_INT64] = "l",
    [TYPE_FLOAT] = "f",
    [TYPE_DOUBLE] = "g",
    [TYPE_DECIMAL] = "d",
    [TYPE_DATE] = "tdD",
    [TYPE_TIMESTAMP] = "tsu:UTC",
    [TYPE_TIMESTAMP_NTZ] = "tsu:",
    [TYPE_STRING] = "u",
    [TYPE_BINARY] = "z",
    [TYPE_STRUCT] = "+s",
    [TYPE_LIST] = "+l",
    [TYPE_MAP] = "+m",
};

static void release_schema(struct ArrowSchema *node)
{
    schema_holder *holder = node->private_data;
    for (int64_t i = 0; i < node->n_children; i++)
        if (node->children[i]->release)
            node->children[i]->release(node->children[i]);
    mem_free(holder->name);
    mem_free(holder->children);
    mem_free(holder->child_pointers);
    mem_free(holder);
    node->release = NULL;
}

/* Once out->release is set, the caller releases *out, also after a failure. */
static status export_field(const field *f, struct ArrowSchema *out, error *err)
{
    const data_type *type = &f->type;
    schema_holder *holder = mem_zalloc(1, sizeof *holder);
    CHECK_ALLOC(holder);
    *out = (struct ArrowSchema){.format = FORMATS[type->kind],
                                .flags = f->not_null ? 0 : ARROW_FLAG_NULLABLE,
                                .release = release_schema,
                                .private_data = holder};
    if (type->kind == TYPE_DECIMAL) {
        (void)snprintf(holder->format, sizeof holder->format, "d:%u,%u", type->precision,
                       type->scale);
        out->format = holder->format;
    }
    const size_t count = type->kind == TYPE_MAP ? 1 : type->children.count;
    out->name = holder->name = mem_strdup(f->name ? f->name : "");
    holder->children = mem_zalloc(count, sizeof(struct ArrowSchema));
    out->children = holder->child_pointers = mem_zalloc(count, sizeof(struct ArrowSchema *));
    CHECK_ALLOC(holder->name && holder->children && holder->child_pointers);
    for (size_t i = 0; i < count; i++)
        out->children[out->n_children++] = &holder->children[i];

    if (type->kind == TYPE_MAP) {
        const field *parts = type->children.fields;
        const field pair[] = {{"key", parts[0].type, true},
                              {"value", parts[1].type, parts[1].not_null}};
        const field entries = {"entries", {TYPE_STRUCT, .children = {pair, 2}}, true};
        return export_field(&entries, out->children[0], err);
    }
    for (size_t i = 0; i < count; i++)
        CHECK(export_field(&type->children.fields[i], out->children[i], err));
    return OK;
}

status arrow_export_schema(const schema *columns, struct ArrowSchema *out, error *err)
{
    const field root = {"", {TYPE_STRUCT, .children = *columns}, true};
    *out = (struct ArrowSchema){0};
    const status rc = export_field(&root, out, err);
    if (rc != OK && out->release)
        out->release(out);
    return rc;
}

static void release_array(struct ArrowArray *node)
{
    array_holder *holder = node->private_data;
    for (int64_t i = 0; i < node->n_children; i++)
        if (node->children[i]->release)
            node->children[i]->release(node->children[i]);
    vector_release(holder->source);
    mem_free(holder->packed_booleans);
    mem_free(holder->children);
    mem_free(holder->child_pointers);
    mem_free(holder);
    node->release = NULL;
}

/* A node with one buffer, no NULLs, and children still to be filled. */
static status start_array(size_t length, size_t child_count, struct ArrowArray *out, error *err)
{
    array_holder *holder = mem_zalloc(1, sizeof *holder);
    CHECK_ALLOC(holder);
    *out = (struct ArrowArray){.length = (int64_t)length,
                               .n_buffers = 1,
                               .buffers = holder->buffers,
                               .release = release_array,
                               .private_data = holder};
    holder->children = mem_zalloc(child_count, sizeof(struct ArrowArray));
    out->children = holder->child_pointers = mem_zalloc(child_count, sizeof(struct ArrowArray *));
    CHECK_ALLOC(holder->children && holder->child_pointers);
    for (size_t i = 0; i < child_count; i++)
        out->children[out->n_children++] = &holder->children[i];
    return OK;
}

static status export_vector(vector *v, struct ArrowArray *out, error *err);

static status export_struct(vector *const *fields, size_t count, size_t length,
                            struct ArrowArray *out, error *err)
{
    CHECK(start_array(length, count, out, err));
    for (size_t i = 0; i < count; i++)
        CHECK(export_vector(fields[i], out->children[i], err));
    return OK;
}

static status export_vector(vector *v, struct ArrowArray *out, error *err)
{
    if (v->kind == TYPE_MAP) {
        CHECK(start_array(v->length, 1, out, err));
        CHECK(export_struct(v->children, 2, v->children[0]->length, out->children[0], err));
    } else {
        CHECK(export_struct(v->children, v->child_count, v->length, out, err));
    }
    if (v->kind == TYPE_NULL) {
        out->n_buffers = 0;
        out->null_count = out->length;
        return OK;
    }
    array_holder *holder = out->private_data;
    CHECK(vector_flatten(v, &holder->source, err));
    v = holder->source;
    out->null_count = (int64_t)vector_null_count(v);
    holder->buffers[0] = v->validity;
    if (v->offsets)
        holder->buffers[out->n_buffers++] = v->offsets;
    if (v->kind == TYPE_BOOLEAN) {
        holder->packed_booleans = mem_zalloc(v->length / 8 + BUFFER_PADDING, 1);
        CHECK_ALLOC(holder->packed_booleans);
        for (size_t row = 0; row < v->length; row++)
            holder->packed_booleans[row / 8] |= (uint8_t)(vector_integer(v, row) << row % 8);
        holder->buffers[out->n_buffers++] = holder->packed_booleans;
    } else if (!kind_is_nested(v->kind)) {
        holder->buffers[out->n_buffers++] = v->values;
    }
    return OK;
}

status arrow_export_batch(const batch *rows, struct ArrowArray *out, error *err)
{
    *out = (struct ArrowArray){0};
    const status rc = export_struct(rows->columns, rows->column_count, rows->rows, out, err);
    if (rc != OK && out->release)
        out->release(out);
    return rc;
}

#include "format/parquet/write/shred.h"

#include "format/base/memory.h"
#include "format/parquet/limits.h"

/* The entries that a field passes down to its children. */
typedef struct {
    size_t count;
    /* The row of the vector at hand, or NO_ROW under a NULL or an empty list. */
    uint32_t *rows;
    uint8_t *definitions, *repetitions;
} entry_list;

static status entry_list_init(entry_list *list, size_t count, error *err)
{
    uint32_t *block = mem_alloc(count, sizeof(uint32_t) + 2);
    CHECK_ALLOC(block);
    uint8_t *levels = (uint8_t *)(block + count);
    *list = (entry_list){count, block, levels, levels + count};
    return OK;
}

static status apply_nulls(const schema_node *node, const vector *v, const entry_list *above,
                          entry_list *out, error *err)
{
    CHECK(entry_list_init(out, above->count, err));
    memcpy(out->repetitions, above->repetitions, above->count);
    for (size_t i = 0; i < above->count; i++) {
        const uint32_t row = above->rows[i];
        const bool is_present = row != NO_ROW && v->kind != TYPE_NULL && !vector_is_null(v, row);
        if (row != NO_ROW && !is_present && node->field->not_null)
            return FAIL(err, ERR_DATA, "%s is NOT NULL but a row has NULL there",
                        view_quote(view_of(node->field->name)).text);
        out->rows[i] = is_present ? row : NO_ROW;
        out->definitions[i] = is_present ? node->levels.definition : above->definitions[i];
    }
    return OK;
}

static size_t element_count(const vector *v, uint32_t row)
{
    return row == NO_ROW ? 0 : v->offsets[row + 1] - v->offsets[row];
}

static status expand_elements(const schema_node *node, const vector *v, const entry_list *lists,
                              entry_list *out, error *err)
{
    size_t count = 0;
    for (size_t i = 0; i < lists->count; i++) {
        const size_t length = element_count(v, lists->rows[i]);
        if (length > PARQUET_ELEMENTS_MAX)
            return FAIL(err, ERR_UNSUPPORTED, "a list or a map is over the limit of %zu elements",
                        PARQUET_ELEMENTS_MAX);
        count += MAX(length, 1);
    }
    CHECK(entry_list_init(out, count, err));
    for (size_t i = 0, at = 0; i < lists->count; i++) {
        const size_t length = element_count(v, lists->rows[i]);
        out->rows[at] = NO_ROW;
        out->definitions[at] = lists->definitions[i];
        for (size_t k = 0; k < length; k++) {
            out->rows[at + k] = v->offsets[lists->rows[i]] + (uint32_t)k;
            out->definitions[at + k] = node->levels.definition + 1;
            out->repetitions[at + k] = node->levels.repetition + 1;
        }
        out->repetitions[at] = lists->repetitions[i];
        at += MAX(length, 1);
    }
    return OK;
}

/* Leaves only the rows of values in `list`. */
static status add_to_leaf(leaf_encoder *leaf, const vector *v, entry_list *list, error *err)
{
    size_t value_count = 0;
    for (size_t i = 0; i < list->count; i++) {
        const uint32_t row = list->rows[i];
        list->rows[value_count] = row;
        value_count += row != NO_ROW;
    }
    const leaf_entries entries = {
        list->definitions, list->repetitions, list->count, {v, list->rows, 0, value_count}};
    return leaf_encoder_add_nested(leaf, &entries, err);
}

static status shred_node(const schema_node *node, const vector *v, const entry_list *above,
                         leaf_encoder *leaves, error *err)
{
    entry_list own = {0}, elements = {0};
    const bool is_repeated = v->kind == TYPE_LIST || v->kind == TYPE_MAP;
    status rc = OK;
    TRY(apply_nulls(node, v, above, &own, err));
    if (!kind_is_nested(v->kind))
        TRY(add_to_leaf(&leaves[node->first_leaf], v, &own, err));
    if (is_repeated)
        TRY(expand_elements(node, v, &own, &elements, err));
    for (size_t i = 0; i < v->child_count; i++)
        TRY(shred_node(&node->children[i], v->children[i], is_repeated ? &elements : &own, leaves,
                       err));
done:
    mem_free(own.rows);
    mem_free(elements.rows);
    return rc;
}

static bool has_type(const vector *v, const data_type *type)
{
    if (!v || v->kind != type->kind || v->child_count != type->children.count ||
        (v->kind == TYPE_DECIMAL && v->scale != type->scale))
        return false;
    for (size_t i = 0; i < v->child_count; i++)
        if (!has_type(v->children[i], &type->children.fields[i].type))
            return false;
    return true;
}

static status shred_rows(const schema_node *column, const vector *v, size_t rows,
                         leaf_encoder *leaves, error *err)
{
    if (!has_type(v, &column->field->type) || v->length < rows)
        return FAIL(err, ERR_USAGE, "the rows to write do not hold it as %s",
                    type_name(&column->field->type).text);
    if (!kind_is_nested(v->kind))
        return leaf_encoder_add_flat(&leaves[column->first_leaf], v, rows, err);
    entry_list top;
    CHECK(entry_list_init(&top, rows, err));
    for (size_t i = 0; i < rows; i++) {
        top.rows[i] = (uint32_t)i;
        top.definitions[i] = top.repetitions[i] = 0;
    }
    const status rc = shred_node(column, v, &top, leaves, err);
    mem_free(top.rows);
    return rc;
}

status shred_column(const schema_node *column, const vector *v, size_t rows, leaf_encoder *leaves,
                    error *err)
{
    const status rc = shred_rows(column, v, rows, leaves, err);
    if (rc != OK)
        error_add_context(err, "column %s", view_quote(view_of(column->field->name)).text);
    return rc;
}

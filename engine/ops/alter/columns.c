#include "engine/ops/alter/columns.h"

#include "engine/ops/mask.h"
#include "engine/ops/table_settings.h"
#include "engine/ops/write/options.h"
#include "engine/sql/ddl.h"
#include "format/base/utf8.h"
#include "format/delta/schema_json.h"

/* A field in a copy of the design's schema, which may be changed. */
typedef struct {
    size_t column; /* the top-level one that it is, or is in */
    schema *parent;
    field *siblings;
    size_t index;
} found_field;

static status find_field(alteration *a, view path, found_field *out, error *err)
{
    schema *parent = &a->design.columns;
    CHECK(schema_copy(parent, &a->mem, parent, err));
    for (out->column = NO_COLUMN;; parent = &out->siblings[out->index].type.children) {
        view name = path;
        if (schema_find(parent, path) == NO_COLUMN)
            view_split_next(&path, '.', &name);
        else
            path.data = NULL;
        CHECK(schema_require(parent, name, ERR_USAGE, &out->index, err));
        out->parent = parent;
        out->siblings = (field *)parent->fields;
        out->column = out->column == NO_COLUMN ? out->index : out->column;
        if (!path.data)
            return OK;
        const data_type *type = &out->siblings[out->index].type;
        if (type->kind != TYPE_STRUCT || type->is_variant)
            return FAIL(err, ERR_USAGE, "column %s is not a struct", view_quote(name).text);
    }
}

static status check_unread_by(alteration *a, const char *sql, const char *reader, size_t column,
                              error *err)
{
    const schema *columns = &a->design.columns;
    const expression *compiled;
    bool *used = ARENA_NEW(&a->mem, bool, columns->count);
    CHECK_ALLOC(used && reader);
    CHECK(expression_compile_for(a->rt, columns, sql, NULL, &a->mem, &compiled, err));
    expression_mark_columns(compiled, used);
    if (used[column])
        return FAIL(err, ERR_USAGE, "%s reads column %s; drop it first", reader,
                    view_quote(view_of(columns->fields[column].name)).text);
    return OK;
}

/* Stored expressions name their columns, and would be left pointing at nothing. */
static status check_can_lose_name(alteration *a, size_t column, error *err)
{
    const table_design *design = &a->design;
    if (!a->is_mapped)
        return FAIL(
            err, ERR_USAGE,
            "this needs column mapping, which shuts some engines out, so it is not turned on "
            "unasked; add --property delta.columnMapping.mode=name");
    for (size_t i = 0; i < design->properties.count; i++) {
        const text_pair *property = &design->properties.pairs[i];
        if (view_starts_with(view_of(property->key), VIEW(CONSTRAINT_PREFIX)) &&
            property->value.data)
            CHECK(check_unread_by(a, property->value.data,
                                  arena_printf(&a->mem, "the constraint %s",
                                               property->key + strlen(CONSTRAINT_PREFIX)),
                                  column, err));
    }
    for (size_t i = 0; i < design->columns.count; i++) {
        const field *f = &design->columns.fields[i];
        const char *sql;
        view invariant;
        CHECK(field_metadata_text(f, "delta.generationExpression", &a->mem, &sql, err));
        if (sql)
            CHECK(check_unread_by(a, sql, arena_printf(&a->mem, "the generated column %s", f->name),
                                  column, err));
        if (i == column && field_metadata_find(f, "delta.invariants", &invariant))
            return FAIL(err, ERR_UNSUPPORTED, "column %s has an invariant, which names it",
                        view_quote(view_of(f->name)).text);
    }
    return OK;
}

status alter_add_columns(alteration *a, const char *definitions, error *err)
{
    schema added;
    CHECK(ddl_parse_columns(definitions, &a->mem, &added, err));
    for (size_t i = 0; i < added.count; i++) {
        const field *f = &added.fields[i];
        view fallback;
        if (schema_find(&a->design.columns, view_of(f->name)) != NO_COLUMN)
            return FAIL(err, ERR_USAGE, "there is already a column %s",
                        view_quote(view_of(f->name)).text);
        if (a->has_rows && (f->not_null || field_is_computed(f) ||
                            field_metadata_find(f, "CURRENT_DEFAULT", &fallback)))
            return FAIL(
                err, ERR_DATA,
                "the rows that are there would have NULL in column %s; add it as a plain column, "
                "then fill it with update",
                view_quote(view_of(f->name)).text);
        CHECK(schema_add(&a->design.columns, *f, &a->mem, &a->design.columns, err));
    }
    return OK;
}

/* Gives `old_name` a new one in the settings that list it. With a NULL `new_name` it is being
 * dropped, which only an untracked or masked column may be. */
static status follow_in_settings(alteration *a, view old_name, const char *new_name, error *err)
{
    for (const char *const *property = table_settings_column_properties; *property; property++) {
        buffer list = {0};
        bool is_listed = false;
        for (view rest = view_of(text_map_get(a->design.properties, *property)), name;
             column_list_next_name(&rest, &name);) {
            const bool is_it = utf8_equal_fold(name, old_name);
            const field kept = {.name = is_it ? new_name : arena_copy(&a->mem, name)};
            is_listed |= is_it;
            list.failed |= !is_it && !kept.name;
            buffer_append_text(&list, kept.name && list.size ? "," : "");
            column_list_print(&(schema){&kept, 1}, (column_list){&(size_t){0}, kept.name != NULL},
                              &list);
        }
        status rc = buffer_status(&list, err);
        if (rc == OK && is_listed && !new_name && strcmp(*property, PROPERTY_UNTRACKED) != 0 &&
            !view_starts_with(view_of(*property), VIEW(MASK_PROPERTY_PREFIX)))
            rc = FAIL(err, ERR_USAGE, "the table's %s needs column %s", *property,
                      view_quote(old_name).text);
        else if (rc == OK && is_listed)
            rc = text_map_set(&a->design.properties, *property,
                              list.size ? buffer_text(&list) : NULL, &a->mem, err);
        buffer_release(&list);
        CHECK(rc);
    }
    return OK;
}

status alter_rename_column(alteration *a, const char *old_and_new, error *err)
{
    view old_name, new_name;
    found_field found;
    if (!option_split_pair(view_of(old_and_new), &old_name, &new_name) || new_name.size == 0)
        return FAIL(err, ERR_USAGE, "%s is not of the form OLD=NEW",
                    view_quote(view_of(old_and_new)).text);
    CHECK(find_field(a, old_name, &found, err));
    CHECK(check_can_lose_name(a, found.column, err));
    field *renamed = &found.siblings[found.index];
    CHECK_ALLOC(renamed->name = arena_copy(&a->mem, new_name));
    return found.parent == &a->design.columns ? follow_in_settings(a, old_name, renamed->name, err)
                                              : OK;
}

static status drop_column(alteration *a, view name, error *err)
{
    const column_list old_partitions = a->design.partition_columns;
    found_field found;
    CHECK(find_field(a, name, &found, err));
    CHECK(check_can_lose_name(a, found.column, err));
    if (found.parent->count == 1 || column_list_has(old_partitions, found.column))
        return FAIL(err, ERR_USAGE, "%s is %s, so it cannot be dropped", view_quote(name).text,
                    found.parent->count == 1 ? "the only column there" : "a partition column");
    found.parent->count--;
    memmove(&found.siblings[found.index], &found.siblings[found.index + 1],
            (found.parent->count - found.index) * sizeof(field));
    if (found.parent != &a->design.columns)
        return OK;
    size_t *partitions = ARENA_NEW(&a->mem, size_t, old_partitions.count);
    CHECK_ALLOC(a->design.partition_columns.indexes = partitions);
    for (size_t i = 0; i < old_partitions.count; i++)
        partitions[i] = old_partitions.indexes[i] - (old_partitions.indexes[i] > found.column);
    return follow_in_settings(a, name, NULL, err);
}

status alter_drop_columns(alteration *a, const char *names, error *err)
{
    for (view rest = view_of(names), name; column_list_next_name(&rest, &name);)
        CHECK(drop_column(a, name, err));
    return OK;
}

status alter_set_not_null(alteration *a, const char *names, bool not_null, error *err)
{
    column_list listed;
    CHECK(column_list_parse(&a->design.columns, names, &a->mem, &listed, err));
    CHECK(schema_copy(&a->design.columns, &a->mem, &a->design.columns, err));
    for (size_t i = 0; i < listed.count; i++)
        ((field *)a->design.columns.fields)[listed.indexes[i]].not_null = not_null;
    return OK;
}

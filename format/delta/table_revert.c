#include "format/delta/schema_json.h"
#include "format/delta/table.h"

#define ICT_SWITCH_PROPERTY "delta.enableInCommitTimestamps"

/* These describe the log and the IDs given out so far, which a restore does not undo. */
static const char *const KEPT_PROPERTIES[] = {
    "delta.columnMapping.maxColumnId",
    ICT_SWITCH_PROPERTY,
    ICT_VERSION_PROPERTY,
    ICT_TIME_PROPERTY,
    "delta.rowTracking.materializedRowIdColumnName",
    "delta.rowTracking.materializedRowCommitVersionColumnName",
};

bool delta_property_is_bookkeeping(const char *key)
{
    for (size_t i = 0; i < COUNT_OF(KEPT_PROPERTIES); i++)
        if (view_equal_fold(view_of(key), view_of(KEPT_PROPERTIES[i])))
            return strcmp(KEPT_PROPERTIES[i], ICT_SWITCH_PROPERTY) != 0;
    return false;
}

static status keep_identity_marks(const delta_table *current, const delta_table *earlier,
                                  arena *mem, const char **schema_json, error *err)
{
    static const char key[] = "delta.identity.highWaterMark";
    field *fields = ARENA_NEW(mem, field, earlier->columns.count);
    bool is_changed = false;
    CHECK_ALLOC(fields);
    for (size_t i = 0; i < earlier->columns.count; i++) {
        fields[i] = earlier->columns.fields[i];
        for (size_t j = 0; fields[i].metadata_json && j < current->columns.count; j++) {
            const field *now = &current->columns.fields[j];
            view mark;
            if (strcmp(field_physical_name(now), field_physical_name(&fields[i])) == 0 &&
                field_metadata_find(now, key, &mark)) {
                CHECK(field_metadata_set(&fields[i], key, mark, mem, err));
                is_changed = true;
            }
        }
    }
    if (!is_changed)
        return OK;
    return schema_json_copy(&(schema){fields, earlier->columns.count}, mem, schema_json, err);
}

status delta_table_revert(const delta_table *current, const delta_table *earlier, arena *mem,
                          delta_table *out, error *err)
{
    delta_metadata metadata = earlier->metadata;
    delta_protocol protocol;
    metadata.id = current->metadata.id;
    for (size_t i = 0; i < COUNT_OF(KEPT_PROPERTIES); i++)
        CHECK(text_map_set(&metadata.properties, KEPT_PROPERTIES[i],
                           delta_table_property(current, KEPT_PROPERTIES[i]), mem, err));
    CHECK(keep_identity_marks(current, earlier, mem, &metadata.schema_json, err));
    CHECK(protocol_check_write(&earlier->protocol, err));
    CHECK(protocol_extend(&current->protocol, earlier->features, mem, &protocol, err));
    return delta_table_load(&protocol, &metadata, mem, out, err);
}

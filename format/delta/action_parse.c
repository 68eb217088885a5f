#include "format/delta/action_json.h"
#include "format/text/json_scan.h"

typedef struct {
    json_scanner json;
    action_set *set;
    view key;
    buffer items; /* of the map or list being read */
} action_parser;

#define KEY_IS(p, name) view_equal((p)->key, VIEW(name))

/* Moves to the next member that is not null. */
static bool next_field(action_parser *p)
{
    while (json_next_key(&p->json, &p->key))
        if (!json_read_null(&p->json))
            return true;
    return false;
}

static void *keep(action_parser *p, const void *data, size_t size)
{
    void *copy = size && !p->items.failed ? arena_alloc(&p->set->mem, 1, size) : NULL;
    if (copy)
        memcpy(copy, data, size);
    else if (size || p->items.failed)
        json_fail_memory(&p->json);
    return copy;
}

static const char *keep_text(action_parser *p, view text)
{
    const char *copy = arena_copy(&p->set->mem, text);
    if (!copy)
        json_fail_memory(&p->json);
    return copy;
}

static const char *read_text(action_parser *p)
{
    return json_copy_string(&p->json, &p->set->mem, NULL);
}

static view read_json(action_parser *p)
{
    const view text = json_skip(&p->json);
    return (view){keep_text(p, text), text.size};
}

static view read_view(action_parser *p)
{
    /* Some writers leave the quotes off numbers and booleans. */
    const view text =
        json_peek(&p->json) == JSON_STRING ? json_read_string(&p->json) : json_skip(&p->json);
    return (view){keep_text(p, text), text.size};
}

static text_map read_map(action_parser *p)
{
    p->items.size = 0;
    for (json_enter_object(&p->json); json_next_key(&p->json, &p->key);) {
        text_pair pair = {.key = keep_text(p, p->key)};
        if (!json_read_null(&p->json))
            pair.value = read_view(p);
        buffer_append(&p->items, &pair, sizeof pair);
    }
    return (text_map){keep(p, p->items.data, p->items.size), p->items.size / sizeof(text_pair)};
}

static text_list read_list(action_parser *p)
{
    p->items.size = 0;
    for (json_enter_array(&p->json); json_next_element(&p->json);) {
        const char *text = read_text(p);
        buffer_append(&p->items, (const void *)&text, sizeof text);
    }
    return (text_list){(const char **)keep(p, p->items.data, p->items.size),
                       p->items.size / sizeof(char *)};
}

static int64_t read_optional_integer(action_parser *p, bool *is_present)
{
    *is_present = true;
    return json_read_integer(&p->json);
}

static const dv_descriptor *read_deletion_vector(action_parser *p)
{
    dv_descriptor dv = {.size_bytes = -1, .cardinality = -1};
    for (json_enter_object(&p->json); next_field(p);) {
        if (KEY_IS(p, "storageType")) {
            const view type = json_read_string(&p->json);
            dv.storage_type = type.size == 1 ? type.data[0] : '\0';
        } else if (KEY_IS(p, "pathOrInlineDv"))
            dv.path_or_inline = read_text(p);
        else if (KEY_IS(p, "offset"))
            dv.offset = read_optional_integer(p, &dv.has_offset);
        else if (KEY_IS(p, "sizeInBytes"))
            dv.size_bytes = json_read_integer(&p->json);
        else if (KEY_IS(p, "cardinality"))
            dv.cardinality = json_read_integer(&p->json);
        else
            json_skip(&p->json);
    }
    if (!dv.storage_type || !dv.path_or_inline || dv.size_bytes < 0 || dv.cardinality < 0)
        json_fail(&p->json, "a deletion vector is not fully described");
    return keep(p, &dv, sizeof dv);
}

static status read_file(action_parser *p, file_list *list, error *err)
{
    delta_file file = {.data_change = list != &p->set->changes};
    bool has_size = false, has_partition = false;
    for (json_enter_object(&p->json); next_field(p);) {
        if (KEY_IS(p, "path"))
            file.path = read_text(p);
        else if (KEY_IS(p, "partitionValues")) {
            file.partition_values = read_map(p);
            has_partition = true;
        } else if (KEY_IS(p, "size") || KEY_IS(p, "sizeInBytes"))
            file.size_bytes = read_optional_integer(p, &has_size);
        else if (KEY_IS(p, "modificationTime") || KEY_IS(p, "deletionTimestamp"))
            file.time_ms = json_read_integer(&p->json);
        else if (KEY_IS(p, "dataChange"))
            file.data_change = json_read_boolean(&p->json);
        else if (KEY_IS(p, "stats"))
            file.stats = read_view(p);
        else if (KEY_IS(p, "tags"))
            file.tags = read_map(p);
        else if (KEY_IS(p, "deletionVector"))
            file.deletion_vector = read_deletion_vector(p);
        else if (KEY_IS(p, "baseRowId"))
            file.base_row_id = read_optional_integer(p, &file.has_base_row_id);
        else if (KEY_IS(p, "defaultRowCommitVersion"))
            file.default_row_commit_version =
                read_optional_integer(p, &file.has_default_row_commit_version);
        else if (KEY_IS(p, "clusteringProvider"))
            file.clustering_provider = read_text(p);
        else
            json_skip(&p->json);
    }
    const bool is_remove = list == &p->set->removes;
    file.lacks_details = is_remove && !(has_size && has_partition);
    if (!file.path || !file.path[0] || file.size_bytes < 0 || (!has_size && !is_remove))
        json_fail(&p->json, "a file action lacks its path or size");
    return file_list_append(list, &file, err);
}

static void read_protocol(action_parser *p)
{
    delta_protocol protocol = {0};
    for (json_enter_object(&p->json); next_field(p);) {
        if (KEY_IS(p, "minReaderVersion"))
            protocol.reader_version = json_read_integer(&p->json);
        else if (KEY_IS(p, "minWriterVersion"))
            protocol.writer_version = json_read_integer(&p->json);
        else if (KEY_IS(p, "readerFeatures"))
            protocol.reader_features = read_list(p);
        else if (KEY_IS(p, "writerFeatures"))
            protocol.writer_features = read_list(p);
        else
            json_skip(&p->json);
    }
    if (protocol.reader_version < 1 || protocol.writer_version < 1)
        json_fail(&p->json, "a protocol action lacks its versions");
    p->set->protocol = keep(p, &protocol, sizeof protocol);
}

static void read_format(action_parser *p, delta_metadata *metadata)
{
    for (json_enter_object(&p->json); next_field(p);) {
        if (KEY_IS(p, "provider"))
            metadata->provider = read_text(p);
        else if (KEY_IS(p, "options"))
            metadata->format_options = read_map(p);
        else
            json_skip(&p->json);
    }
}

static void read_metadata(action_parser *p)
{
    delta_metadata metadata = {.id = "", .provider = "parquet"};
    for (json_enter_object(&p->json); next_field(p);) {
        if (KEY_IS(p, "id"))
            metadata.id = read_text(p);
        else if (KEY_IS(p, "name"))
            metadata.name = read_text(p);
        else if (KEY_IS(p, "description"))
            metadata.description = read_text(p);
        else if (KEY_IS(p, "format"))
            read_format(p, &metadata);
        else if (KEY_IS(p, "schemaString"))
            metadata.schema_json = read_text(p);
        else if (KEY_IS(p, "partitionColumns"))
            metadata.partition_columns = read_list(p);
        else if (KEY_IS(p, "configuration"))
            metadata.properties = read_map(p);
        else if (KEY_IS(p, "createdTime"))
            metadata.created_ms = read_optional_integer(p, &metadata.has_created_ms);
        else
            json_skip(&p->json);
    }
    p->set->metadata = keep(p, &metadata, sizeof metadata);
}

static status read_txn(action_parser *p, error *err)
{
    delta_txn txn = {0};
    bool has_version = false;
    for (json_enter_object(&p->json); next_field(p);) {
        if (KEY_IS(p, "appId"))
            txn.app_id = read_text(p);
        else if (KEY_IS(p, "version"))
            txn.version = read_optional_integer(p, &has_version);
        else if (KEY_IS(p, "lastUpdated"))
            txn.updated_ms = read_optional_integer(p, &txn.has_updated_ms);
        else
            json_skip(&p->json);
    }
    if (!txn.app_id || !has_version)
        json_fail(&p->json, "a txn action lacks its appId or version");
    return action_set_add_txn(p->set, &txn, err);
}

static status read_domain(action_parser *p, error *err)
{
    delta_domain domain = {.configuration = ""};
    for (json_enter_object(&p->json); next_field(p);) {
        if (KEY_IS(p, "domain"))
            domain.name = read_text(p);
        else if (KEY_IS(p, "configuration"))
            domain.configuration = read_view(p).data;
        else if (KEY_IS(p, "removed"))
            domain.removed = json_read_boolean(&p->json);
        else
            json_skip(&p->json);
    }
    if (!domain.name)
        json_fail(&p->json, "a domainMetadata action lacks its domain");
    return action_set_add_domain(p->set, &domain, err);
}

static status read_action(action_parser *p, action_choice choice, error *err)
{
    action_set *set = p->set;
    if (choice == ACTIONS_ALL) {
        if (KEY_IS(p, "add"))
            return read_file(p, &set->adds, err);
        if (KEY_IS(p, "remove"))
            return read_file(p, &set->removes, err);
        if (KEY_IS(p, "cdc"))
            return read_file(p, &set->changes, err);
    }
    if (KEY_IS(p, "sidecar"))
        return read_file(p, &set->sidecars, err);
    if (KEY_IS(p, "txn"))
        return read_txn(p, err);
    if (KEY_IS(p, "domainMetadata"))
        return read_domain(p, err);
    if (KEY_IS(p, "protocol"))
        read_protocol(p);
    else if (KEY_IS(p, "metaData"))
        read_metadata(p);
    else if (KEY_IS(p, "commitInfo"))
        set->commit_info = read_json(p);
    else if (KEY_IS(p, "checkpointMetadata"))
        set->has_checkpoint_version =
            json_find_integer(json_skip(&p->json), VIEW("version"), &set->checkpoint_version);
    else
        json_skip(&p->json);
    return OK;
}

status actions_parse(view text, action_choice choice, action_set *set, error *err)
{
    action_parser p = {.set = set};
    status rc = OK;
    json_start(&p.json, text);
    if (json_at_end(&p.json))
        TRY(FAIL(err, ERR_CORRUPT, "it is empty"));
    while (!json_at_end(&p.json))
        for (json_enter_object(&p.json); next_field(&p);)
            TRY(read_action(&p, choice, err));
    rc = json_status(&p.json, err);
done:
    json_release(&p.json);
    buffer_release(&p.items);
    return rc;
}

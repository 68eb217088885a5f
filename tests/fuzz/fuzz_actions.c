/* A commit file, and all that is parsed from its actions: schema, statistics and partition values.
 */
#include "format/delta/action_json.h"
#include "format/delta/commit_info.h"
#include "format/delta/deletion_vector.h"
#include "format/delta/path.h"
#include "format/delta/statistics.h"
#include "tests/fuzz/harness.h"

static void interpret_file(const delta_table *table, const delta_file *file, arena *mem)
{
    error err;
    buffer text = {0};
    uint64_t live = 0, physical = 0;
    delta_path_decode(view_of(file->path), &text);
    if (file_live_rows(file, &live) && file_physical_rows(file, &physical))
        INSIST(live <= physical);
    statistics_print_loosened(file->stats, physical, &text);
    if (file->deletion_vector && file->deletion_vector->storage_type != 'i')
        INSIST(dv_print_path(file->deletion_vector, &text, &err) != ERR_NO_MEMORY);
    column_bounds *bounds = table ? ARENA_NEW(mem, column_bounds, table->columns.count) : NULL;
    if (bounds)
        INSIST(file_bounds(table, file, NULL, mem, bounds, &err) != ERR_NO_MEMORY);
    buffer_release(&text);
}

static void interpret(action_set *set)
{
    error err;
    commit_info info;
    delta_table table;
    int64_t duration_ms;
    INSIST(commit_info_parse(set->commit_info, &set->mem, &info, &err) == OK);
    const bool has_table =
        set->protocol && set->metadata &&
        delta_table_load(set->protocol, set->metadata, &set->mem, &table, &err) == OK;
    for (size_t i = 0; set->metadata && i < set->metadata->properties.count; i++)
        delta_interval_parse(set->metadata->properties.pairs[i].value, &duration_ms);
    for (size_t i = 0; i < set->adds.count; i++)
        interpret_file(has_table ? &table : NULL, &set->adds.items[i], &set->mem);
}

/* What we print, as a restore does with others' actions, has to parse again. */
static void print_and_parse(const action_set *set)
{
    error err;
    buffer printed = {0};
    action_set again = {0};
    actions_print(set, &printed);
    if (printed.size) {
        INSIST(actions_parse(buffer_view(&printed), ACTIONS_ALL, &again, &err) == OK);
        INSIST(again.adds.count == set->adds.count && again.removes.count == set->removes.count);
    }
    action_set_release(&again);
    buffer_release(&printed);
}

void fuzz_one(view input)
{
    error err;
    action_set set = {0}, without_files = {0};
    const status partial = actions_parse(input, ACTIONS_WITHOUT_FILES, &without_files, &err);
    if (actions_parse(input, ACTIONS_ALL, &set, &err) == OK) {
        INSIST(partial == OK);
        interpret(&set);
        print_and_parse(&set);
    }
    action_set_release(&set);
    action_set_release(&without_files);
}

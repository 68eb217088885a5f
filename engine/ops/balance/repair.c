/* The command that would make the table match the source. */
#include "engine/ops/balance/outcome.h"

#include "engine/store/location.h"

typedef struct {
    const balance_outcome *outcome;
    buffer line, names;
} command_line;

/* As one word of a POSIX shell. */
static void add_word(command_line *command, const char *word)
{
    static const char PLAIN[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-+./:,=@%";
    buffer *line = &command->line;
    buffer_append_byte(line, ' ');
    if (word[0] && word[strspn(word, PLAIN)] == '\0') {
        buffer_append_text(line, word);
        return;
    }
    buffer_append_byte(line, '\'');
    for (; *word; word++) {
        if (*word == '\'')
            buffer_append_text(line, "'\\''");
        else
            buffer_append_byte(line, *word);
    }
    buffer_append_byte(line, '\'');
}

static void add_option(command_line *command, const char *flag, const char *text)
{
    if (text) {
        add_word(command, flag);
        add_word(command, text);
    }
}

static void add_repeated(command_line *command, const char *flag, const char *const *texts)
{
    for (; texts && *texts; texts++)
        add_option(command, flag, *texts);
}

/* `first` is NULL, or names that come before the list's. */
static void add_columns(command_line *command, const char *flag, const char *first,
                        const schema *columns, column_list list)
{
    command->names.size = 0;
    if (first)
        buffer_printf(&command->names, "%s%s", first, list.count ? ", " : "");
    column_list_print(columns, list, &command->names);
    if (command->names.size)
        add_option(command, flag, buffer_text(&command->names));
}

static void add_source_options(command_line *command, const tbl_source_options *given)
{
    const char *const options[][2] = {
        {"--source-format", given->format},
        {"--delimiter", given->delimiter},
        {"--encoding", given->encoding},
        {"--header", given->header},
        {"--skip", given->skip},
        {"--null", given->null_text},
        {"--decimal", given->decimal},
        {"--date-format", given->date_format},
        {"--sheet", given->sheet},
        {"--query", given->query},
    };
    for (size_t i = 0; i < COUNT_OF(options); i++)
        add_option(command, options[i][0], options[i][1]);
}

static void add_shaping(command_line *command)
{
    const tbl_balance_options *options = command->outcome->options;
    const balance_plan *plan = &command->outcome->plan;
    add_option(command, "--timezone", options->timezone);
    if (options->clean_names)
        add_word(command, "--clean-names");
    add_repeated(command, "--rename", options->rename);
    add_repeated(command, "--derive", options->derive);
    add_columns(command, "--except", options->except, &plan->sides[SIDE_SOURCE],
                plan->only_in_source);
    if (options->filter && options->where) {
        command->names.size = 0;
        buffer_printf(&command->names, "(%s) AND (%s)", options->filter, options->where);
        add_option(command, "--filter", buffer_text(&command->names));
    } else {
        add_option(command, "--filter", options->filter ? options->filter : options->where);
    }
}

/* Whether the table has a column that neither the source nor the table itself would fill. */
static bool lacks_columns(const balance_outcome *outcome)
{
    const schema *table = &outcome->plan.sides[SIDE_TABLE];
    for (size_t i = 0; i < table->count; i++)
        if (outcome->plan.columns[i].in_source == NO_COLUMN &&
            !field_is_computed(&table->fields[i]) && !scd2_is_layout_column(&outcome->settings, i))
            return true;
    return false;
}

/* A merge refuses any key but the one that the table remembers. */
static bool uses_other_key(const balance_outcome *outcome)
{
    const column_list remembered = outcome->settings.key, used = outcome->plan.key;
    for (size_t i = 0; i < remembered.count; i++)
        if (remembered.count != used.count || !column_list_has(used, remembered.indexes[i]))
            return true;
    return false;
}

static void add_merge_options(command_line *command)
{
    const balance_plan *plan = &command->outcome->plan;
    const balance_findings *found = &command->outcome->found;
    add_columns(command, "--key", NULL, &plan->layout, plan->key);
    if (lacks_columns(command->outcome))
        add_columns(command, "--columns", NULL, &plan->layout, plan->compared);
    if (found->duplicate_keys_in[SIDE_TABLE])
        add_word(command, "--repair");
    if (found->counts[DIFFERENCE_EXTRA] == 0)
        return;
    add_word(command, "--snapshot");
    add_option(command, "--scope", command->outcome->options->where);
}

/* A source that is empty, or breaks the key, is what needs the repair. */
static bool can_repair(const balance_outcome *outcome)
{
    const balance_findings *found = &outcome->found;
    const tbl_balance_options *options = outcome->options;
    const bool rows_differ = found->counts[DIFFERENCE_MISSING] || found->counts[DIFFERENCE_EXTRA] ||
                             found->counts[DIFFERENCE_CHANGED] ||
                             found->counts[DIFFERENCE_DUPLICATE];
    const bool is_about_the_past =
        outcome->source_is_past || options->version.is_set || options->timestamp || options->as_was;
    const bool would_lose_columns = outcome->plan.key.count == 0 && lacks_columns(outcome);
    return rows_differ && !is_about_the_past && !would_lose_columns && !uses_other_key(outcome) &&
           outcome->source && !outcome->source->ready && found->rows[SIDE_SOURCE] &&
           !found->duplicate_keys_in[SIDE_SOURCE] && !found->counts[DIFFERENCE_NULL_KEY];
}

status outcome_suggest_repair(balance_outcome *outcome, error *err)
{
    if (!can_repair(outcome))
        return OK;
    const source_spec *source = outcome->source;
    const bool has_key = outcome->plan.key.count;
    command_line command = {.outcome = outcome};
    status rc = OK;
    buffer_append_text(&command.line, has_key ? "tblctl merge" : "tblctl overwrite");
    add_word(&command, outcome->table_name);
    for (size_t i = 0; i < source->count; i++) {
        const char *location = location_redact(&outcome->mem, source->locations[i]);
        TRY_ALLOC(location);
        add_word(&command, location);
    }
    if (has_key)
        add_merge_options(&command);
    else
        add_option(&command, "--where", outcome->options->where);
    if (source->options)
        add_source_options(&command, source->options);
    add_shaping(&command);
    TRY(buffer_status(&command.names, err));
    TRY(buffer_status(&command.line, err));
    outcome->repair = arena_copy(&outcome->mem, buffer_view(&command.line));
    TRY_ALLOC(outcome->repair);
done:
    buffer_release(&command.line);
    buffer_release(&command.names);
    return rc;
}

const char *balance_public_location(arena *mem, const char *location)
{
    if (database_is_location(location))
        return database_public_location(mem, location);
    return location_redact(mem, location);
}

#include "engine/log/history.h"
#include "engine/ops/verify/checks.h"
#include "engine/store/store.h"
#include "format/column/value_text.h"
#include "format/parquet/file.h"

#define LOG_FOLDER "_delta_log"

enum {
    VERSION_DIGITS = 20
};

typedef struct {
    verification *v;
    store_listing listing;
} log_files;

static status check_commit(verification *v, int64_t version, error *err)
{
    action_set actions = {0};
    status rc = OK;
    TRY(history_read_commits(v->rt, v->st, version, 1, &actions, err));
    v->commits++;
    for (size_t i = 0; v->snap && i < actions.changes.count; i++)
        TRY(verify_file_if_kept(v, &actions.changes.items[i], err));
done:
    action_set_release(&actions);
    return rc;
}

static status check_checkpoint(verification *v, const store_entry *entry, error *err)
{
    byte_input *input = NULL;
    parquet_file *parquet = NULL;
    status rc = OK;
    TRY(store_open_input(v->st, entry->path, entry->size_bytes, &input, err));
    TRY(parquet_file_open(input, NULL, &parquet, err));
    TRY(parquet_file_verify(parquet, err));
done:
    parquet_file_free(parquet);
    byte_input_close(input);
    return rc;
}

static status check_log_file(void *context, size_t index, unsigned worker, error *err)
{
    (void)worker;
    const log_files *files = context;
    const store_entry *entry = &files->listing.entries[index];
    const view name = view_of(entry->path + strlen(LOG_FOLDER "/"));
    int64_t version;
    status rc = OK;
    if (entry->is_folder || name.size <= VERSION_DIGITS ||
        parse_int64(view_slice(name, 0, VERSION_DIGITS), &version) != PARSE_OK)
        return OK;
    const view ending = view_slice(name, VERSION_DIGITS, name.size - VERSION_DIGITS);
    if (view_equal(ending, VIEW(".json")))
        rc = check_commit(files->v, version, err);
    else if (view_starts_with(ending, VIEW(".checkpoint.")) &&
             view_ends_with(ending, VIEW(".parquet")))
        rc = check_checkpoint(files->v, entry, err);
    /* Log cleanup may have taken it since the listing. */
    return rc == ERR_NOT_FOUND ? OK : verification_note(files->v, rc, err);
}

status verify_log(verification *v, error *err)
{
    log_files files = {v, {0}};
    arena mem = {0};
    status rc = OK;
    TRY(store_list(v->st, &(store_list_options){.folder = LOG_FOLDER}, &mem, &files.listing, err));
    TRY(runtime_parallel_for(v->rt, files.listing.count, check_log_file, &files, err));
done:
    arena_release(&mem);
    return rc;
}

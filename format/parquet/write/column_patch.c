#include "format/parquet/write/column_patch.h"

#include "format/base/memory.h"

enum {
    SPARSE_RUN_ROWS = 16
};

column_patch column_patch_of(const parquet_edit *edit, size_t column)
{
    return (column_patch){edit->deleted_rows, edit->deleted_count,
                          edit->columns ? edit->columns[column] : (parquet_column_edit){0}};
}

static uint32_t next_deleted_row(const column_patch *patch)
{
    return patch->next_deleted < patch->deleted_count ? patch->deleted_rows[patch->next_deleted]
                                                      : NO_ROW;
}

static uint32_t next_changed_row(const column_patch *patch)
{
    return patch->next_changed < patch->changes.count ? patch->changes.rows[patch->next_changed]
                                                      : NO_ROW;
}

uint32_t column_patch_next_row(const column_patch *patch)
{
    return MIN(next_deleted_row(patch), next_changed_row(patch));
}

void column_patch_skip(column_patch *patch, size_t end_row)
{
    while (next_deleted_row(patch) < end_row)
        patch->next_deleted++;
    while (next_changed_row(patch) < end_row)
        patch->next_changed++;
}

/* The old values, followed by `count` new ones. */
static status join_values(const vector *old, const parquet_column_edit *changes, size_t first,
                          size_t count, vector **out, error *err)
{
    CHECK(vector_new_like(old, old->length + count, out, err));
    CHECK(vector_append_range(*out, old, 0, old->length, err));
    return changes->value_rows
               ? vector_append_rows(*out, changes->values, changes->value_rows + first, count, err)
               : vector_append_range(*out, changes->values, first, count, err);
}

/* Lists, for each row that stays, its place among the joined values. Returns how many stay. */
static size_t list_sources(const column_patch *from, const column_patch *to, size_t first_row,
                           size_t rows, uint32_t *sources)
{
    for (size_t i = 0; i < rows; i++)
        sources[i] = (uint32_t)i;
    for (size_t i = from->next_changed; i < to->next_changed; i++)
        sources[from->changes.rows[i] - first_row] = (uint32_t)(rows + i - from->next_changed);
    if (from->next_deleted == to->next_deleted)
        return rows;
    for (size_t i = from->next_deleted; i < to->next_deleted; i++)
        sources[from->deleted_rows[i] - first_row] = NO_ROW;
    size_t kept = 0;
    for (size_t i = 0; i < rows; i++) {
        const uint32_t source = sources[kept] = sources[i];
        kept += source != NO_ROW;
    }
    return kept;
}

/* For sparse patches: copies the runs of rows between them whole. */
static status copy_runs(column_patch *patch, const vector *old, size_t first_row, vector *into,
                        error *err)
{
    const parquet_column_edit *changes = &patch->changes;
    const size_t end_row = first_row + old->length;
    size_t row = first_row;
    for (size_t next; (next = column_patch_next_row(patch)) < end_row; row = next + 1) {
        CHECK(vector_append_range(into, old, row - first_row, next - row, err));
        const size_t nth = patch->next_changed;
        if (next_deleted_row(patch) != next)
            CHECK(vector_append_range(into, changes->values,
                                      changes->value_rows ? changes->value_rows[nth] : nth, 1,
                                      err));
        column_patch_skip(patch, next + 1);
    }
    return vector_append_range(into, old, row - first_row, end_row - row, err);
}

static status apply_sparse(column_patch patch, const vector *old, size_t first_row, vector **out,
                           error *err)
{
    const size_t text_bytes =
        kind_is_bytes(old->kind) && old->offsets ? old->offsets[old->length] : 0;
    vector *patched = NULL;
    status rc = OK;
    TRY(vector_new_like(old, old->length, &patched, err));
    TRY(vector_reserve(patched, old->length, text_bytes + text_bytes / 8, err));
    TRY(copy_runs(&patch, old, first_row, patched, err));
    *out = vector_retain(patched);
done:
    vector_release(patched);
    return rc;
}

status column_patch_apply(column_patch *patch, vector *old, size_t first_row, vector **out,
                          error *err)
{
    if (column_patch_next_row(patch) >= first_row + old->length) {
        *out = vector_retain(old);
        return OK;
    }
    const column_patch before = *patch;
    column_patch_skip(patch, first_row + old->length);
    const size_t changed_count = patch->next_changed - before.next_changed;
    const size_t deleted_count = patch->next_deleted - before.next_deleted;
    const vector *values = patch->changes.values;
    if (changed_count && (values->kind != old->kind || values->child_count != old->child_count))
        return FAIL(err, ERR_USAGE, "the new values of a splice have another type than the old");
    const bool keeps_dictionary = old->dictionary && !changed_count;
    if (!keeps_dictionary && (changed_count + deleted_count) * SPARSE_RUN_ROWS <= old->length)
        return apply_sparse(before, old, first_row, out, err);
    vector *joined = NULL;
    uint32_t *sources = mem_alloc(old->length, sizeof *sources);
    CHECK_ALLOC(sources);
    const size_t kept = list_sources(&before, patch, first_row, old->length, sources);
    status rc = OK;
    if (changed_count)
        TRY(join_values(old, &patch->changes, before.next_changed, changed_count, &joined, err));
    TRY(vector_take(joined ? joined : old, sources, kept, out, err));
done:
    vector_release(joined);
    mem_free(sources);
    return rc;
}

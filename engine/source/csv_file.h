/* What is known of an opened file of delimited text. */
#ifndef ENGINE_SOURCE_CSV_FILE_H
#define ENGINE_SOURCE_CSV_FILE_H

#include "engine/source/text_chunks.h"
#include "format/text/csv_frame.h"
#include "format/text/json_convert.h"

/* How the backslashes of a tab-separated file would read as escapes. */
typedef struct {
    uint64_t nulls, doubled, letters, impossible, drive_paths;
    uint64_t before_quotes; /* counted in any file */
} backslash_tally;

typedef struct {
    csv_layout layout;
    csv_ending ending;
    uint64_t data_start, data_end;
    /* It was made from a worksheet or a drawn table, so the options' dialect does not apply. */
    bool is_converted;

    text_chunks chunks;
    csv_tally tally;
    backslash_tally backslashes;
    text_manner manner;
    /* For each column of the layout. */
    const field **wanted;
    text_profile *profiles;
    /* For each field of the file: unnamed columns without values are left out. */
    size_t *positions;
    text_reading *readings;
    json_plan *nested_plans; /* for the fields of nested types, which hold JSON */
} csv_file;

/* csv_survey.c: the first pass, with the layout as it is. */
MUST_CHECK status csv_file_survey(opened_source *source, source_file *file, error *err);
/* csv_rows.c: the second. */
MUST_CHECK status csv_file_read(opened_source *source, source_file *file,
                                const unit_request *request, error *err);

#endif

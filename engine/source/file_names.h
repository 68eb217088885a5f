/* Which of the files under a folder count, by their paths from it. */
#ifndef ENGINE_SOURCE_FILE_NAMES_H
#define ENGINE_SOURCE_FILE_NAMES_H

#include <stdbool.h>

bool source_path_is_hidden(const char *path);
bool source_path_may_hold_data(const char *path);

typedef enum {
    MATCHES_NOTHING,
    MATCHES_FOLDER, /* that the file lies under */
    MATCHES_FILE,
} glob_match;

/* Segment by segment; ** stands for any number of folders. */
glob_match source_match_glob(const char *pattern, const char *path);

#endif

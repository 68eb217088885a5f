/* The columns that a source's rows are headed for. */
#ifndef FORMAT_TEXT_WANTED_COLUMNS_H
#define FORMAT_TEXT_WANTED_COLUMNS_H

#include "format/column/type.h"

typedef struct {
    schema types;
    bool are_some; /* not all, so their order says nothing */
    /* Names also match once the characters that Spark objects to have become underscores. */
    bool cleans_names;
    bool may_widen;
} wanted_columns;

/* NULL when there is none of that name. */
const field *wanted_columns_find(const wanted_columns *wanted, view name);

#endif

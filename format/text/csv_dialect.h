/* How one delimited file is written. */
#ifndef FORMAT_TEXT_CSV_DIALECT_H
#define FORMAT_TEXT_CSV_DIALECT_H

#include "format/base/view.h"

typedef enum {
    CSV_ESCAPE_NONE,   /* RFC 4180: a backslash is text */
    CSV_ESCAPE_QUOTES, /* \" and \\ inside quotes, as Spark writes */
    CSV_ESCAPE_DUMP,   /* \t, \n, \\ and the like anywhere, as MySQL and PostgreSQL dumps have */
} csv_escape;

typedef enum {
    CSV_PADDING_NONE,
    CSV_PADDING_LEADING, /* "a, b" */
    CSV_PADDING_BOTH,    /* "a   , b   " */
} csv_padding;

typedef struct {
    char delimiter;
    char quote; /* 0: fields are never quoted */
    csv_escape escape;
    csv_padding padding;
    /* What an unquoted NULL looks like, besides an empty field. NULL data: \N and NULL. */
    view null_text;
    /* Quotes then say nothing about a field. */
    bool quotes_everything;
    /* No quote is idle, as in an export, so those around a number or a date make it a string. */
    bool quotes_mark_strings;

    /* A row has column_count to `width` fields, and those past column_count are empty. */
    size_t column_count, width;
    /* Rows leave out their trailing empty fields, as a worksheet's do. */
    bool is_ragged;
    /* A row counts as one line even when it holds line breaks. */
    bool counts_records;
    /* Rows of empty fields are data, not spacing. */
    bool keeps_blank_rows;
    /* The header's text, for passing over its repeats; empty for none. */
    view header;
} csv_dialect;

#endif

/* Writes the Arrow IPC file format, uncompressed. Call begin, add for each batch, then end, and put
 * what each appends to `out` into the file. Check buffer_status after each. */
#ifndef FORMAT_COLUMN_ARROW_FILE_H
#define FORMAT_COLUMN_ARROW_FILE_H

#include "format/column/batch.h"

/* Start from `{columns}`. */
typedef struct {
    const schema *columns;
    uint64_t size_bytes;
    buffer blocks, metadata, nodes, ranges, body;
} arrow_file;

void arrow_file_begin(arrow_file *file, buffer *out);
MUST_CHECK status arrow_file_add(arrow_file *file, const batch *rows, buffer *out, error *err);
void arrow_file_end(arrow_file *file, buffer *out);
void arrow_file_release(arrow_file *file);

#endif

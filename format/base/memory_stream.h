/* Byte streams over memory. */
#ifndef FORMAT_BASE_MEMORY_STREAM_H
#define FORMAT_BASE_MEMORY_STREAM_H

#include "format/base/buffer.h"
#include "format/base/byte_stream.h"

typedef struct {
    byte_input input;
    view bytes;
} memory_input;

typedef struct {
    byte_output output;
    buffer *bytes;
} memory_output;

/* Both borrow their arguments, need no closing, and return the interface inside `stream`. */
byte_input *memory_input_init(memory_input *stream, const char *name, view bytes);
byte_output *memory_output_init(memory_output *stream, const char *name, buffer *bytes);

#endif

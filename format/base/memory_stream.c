#include "format/base/memory_stream.h"

static status read_ranges(byte_input *input, const byte_range *ranges, size_t count, error *err)
{
    const view bytes = ((memory_input *)input)->bytes;
    for (size_t i = 0; i < count; i++) {
        if (ranges[i].offset > bytes.size || ranges[i].size > bytes.size - ranges[i].offset)
            return FAIL(err, ERR_CORRUPT, "%s is cut off at %zu bytes", input->name, bytes.size);
        if (ranges[i].size)
            memcpy(ranges[i].into, bytes.data + ranges[i].offset, ranges[i].size);
    }
    return OK;
}

static status append(byte_output *output, view bytes, error *err)
{
    buffer *into = ((memory_output *)output)->bytes;
    buffer_append_view(into, bytes);
    output->size_bytes += bytes.size;
    return buffer_status(into, err);
}

byte_input *memory_input_init(memory_input *stream, const char *name, view bytes)
{
    *stream = (memory_input){{.name = name, .size_bytes = bytes.size, .read = read_ranges}, bytes};
    return &stream->input;
}

byte_output *memory_output_init(memory_output *stream, const char *name, buffer *bytes)
{
    *stream = (memory_output){{.name = name, .write = append}, bytes};
    return &stream->output;
}

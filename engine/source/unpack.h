/* Rewriters (see source_file_rewrite) that turn a file's bytes into plain UTF-8 text. */
#ifndef ENGINE_SOURCE_UNPACK_H
#define ENGINE_SOURCE_UNPACK_H

#include "format/base/byte_stream.h"

/* These take no context, and read every member or frame. A cut-off stream is ERR_CORRUPT. */
MUST_CHECK status unpack_gzip(void *context, byte_input *from, byte_output *to, error *err);
MUST_CHECK status unpack_zstd(void *context, byte_input *from, byte_output *to, error *err);
MUST_CHECK status unpack_copy(void *context, byte_input *from, byte_output *to, error *err);
/* The context is the encoding's name, as iconv knows it. */
MUST_CHECK status unpack_encoding(void *context, byte_input *from, byte_output *to, error *err);

#endif

/* Rows on their way out: printed, or exported to one file. Both keep the rows' order, work in
 * parallel and hold a bounded amount. */
#ifndef ENGINE_OPS_OUTPUT_H
#define ENGINE_OPS_OUTPUT_H

#include "engine/exec/row_source.h"
#include "engine/ops/report.h"
#include "format/base/byte_stream.h"
#include "tbl.h"

MUST_CHECK status rows_print(runtime *rt, row_source *rows, const tbl_output_options *options,
                             byte_output *output, error *err);

/* The file appears whole or not at all. An existing one is ERR_EXISTS, unless options->force.
 * `outcome` may be NULL. */
MUST_CHECK status rows_export(runtime *rt, row_source *rows, const char *location,
                              const tbl_output_options *options, report *outcome, error *err);

#endif

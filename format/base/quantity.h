/* Durations and sizes as users write them. A mistake is ERR_USAGE and names `flag`, such as
 * "--retain". NULL text leaves *out alone, so set it to the default first. */
#ifndef FORMAT_BASE_QUANTITY_H
#define FORMAT_BASE_QUANTITY_H

#include "format/base/error.h"

/* 500ms, 30s, 2m, 1.5h, 7d or 2w; a bare number is seconds. */
MUST_CHECK status quantity_parse_duration(const char *flag, const char *text, int64_t *out_us,
                                          error *err);
/* 64K, 512M, 1.5G or 1T, in powers of 1024 and with an optional B or iB; a bare number is bytes. */
MUST_CHECK status quantity_parse_size(const char *flag, const char *text, int64_t *out_bytes,
                                      error *err);

#endif

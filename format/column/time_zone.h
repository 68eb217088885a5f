/* A time zone's rules. Zones are immutable, thread-safe and owned by an arena, and everywhere a
 * NULL zone is UTC. Load one by name with engine/runtime/time_zone_file.h. */
#ifndef FORMAT_COLUMN_TIME_ZONE_H
#define FORMAT_COLUMN_TIME_ZONE_H

#include "format/base/arena.h"

typedef struct time_zone time_zone;

/* From the bytes of a TZif file (RFC 8536). */
MUST_CHECK status time_zone_parse(view tzif, arena *mem, const time_zone **out, error *err);
MUST_CHECK status time_zone_fixed(int32_t offset_seconds, arena *mem, const time_zone **out,
                                  error *err);

/* Seconds east of UTC at an instant. */
int32_t time_zone_offset(const time_zone *zone, int64_t utc_us);

/* These give false when the result does not fit. */
MUST_CHECK bool time_zone_to_local(const time_zone *zone, int64_t utc_us, int64_t *local_us);
/* As in Spark, a wall-clock time that came twice means the first, and one that the clocks skipped
 * moves forward by the length of the gap. */
MUST_CHECK bool time_zone_to_utc(const time_zone *zone, int64_t local_us, int64_t *utc_us);

#endif

/* Time zones from the system's tzdata: TZDIR, or /usr/share/zoneinfo. */
#ifndef ENGINE_RUNTIME_TIME_ZONE_FILE_H
#define ENGINE_RUNTIME_TIME_ZONE_FILE_H

#include "format/column/time_zone.h"

/* Takes a name such as Europe/Paris, or an offset such as +05:30. NULL, "", "UTC" and "Z" give the
 * NULL zone. An unknown name is ERR_USAGE. */
MUST_CHECK status time_zone_load(const char *name, arena *mem, const time_zone **out, error *err);

#endif

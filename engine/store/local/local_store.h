/* The store over a folder of a file system. */
#ifndef ENGINE_STORE_LOCAL_LOCAL_STORE_H
#define ENGINE_STORE_LOCAL_LOCAL_STORE_H

#include "engine/store/local/file_system.h"
#include "engine/store/store.h"

/* `fs` is borrowed and outlives the store; NULL means the real one. */
MUST_CHECK status local_store_open(runtime *rt, const char *location, file_system *fs, store **out,
                                   error *err);

#endif

/* Libraries that only some commands need (HTTP, crypto, XML, ZIP, ODBC) are loaded on first use, so
 * that the others do not pay for them at start-up. */
#ifndef ENGINE_RUNTIME_SHARED_LIBRARY_H
#define ENGINE_RUNTIME_SHARED_LIBRARY_H

#include "format/base/error.h"

typedef struct {
    const char *name;
    void *pointer_address; /* of the function pointer to fill */
} shared_symbol;

/* One static instance for each library. */
typedef struct {
    const char *const *file_names; /* sonames to try, ended by NULL */
    const char *package;           /* what to install when none is found */
    const shared_symbol *symbols;
    size_t symbol_count;
    bool loaded;
} shared_library;

/* Fills the symbols, once. Thread-safe. The library stays loaded. */
MUST_CHECK status shared_library_load(shared_library *library, error *err);

#endif

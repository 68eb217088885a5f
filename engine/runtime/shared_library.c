#include "engine/runtime/shared_library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

static status load(shared_library *library, error *err)
{
    void *handle = NULL;
    for (const char *const *name = library->file_names; *name && !handle; name++)
        handle = dlopen(*name, RTLD_LAZY | RTLD_LOCAL);
    if (!handle)
        return FAIL(err, ERR_UNSUPPORTED, "this needs %s, which cannot be loaded; install %s",
                    library->file_names[0], library->package);
    for (size_t i = 0; i < library->symbol_count; i++) {
        void *address = dlsym(handle, library->symbols[i].name);
        if (!address)
            return FAIL(err, ERR_UNSUPPORTED, "%s has no %s; install a newer %s",
                        library->file_names[0], library->symbols[i].name, library->package);
        memcpy(library->symbols[i].pointer_address, &address, sizeof address);
    }
    library->loaded = true;
    return OK;
}

status shared_library_load(shared_library *library, error *err)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    const status rc = library->loaded ? OK : load(library, err);
    pthread_mutex_unlock(&lock);
    return rc;
}

/* libcurl's functions, loaded on first use. */
#ifndef ENGINE_STORE_HTTP_LIBCURL_H
#define ENGINE_STORE_HTTP_LIBCURL_H

#include "format/base/error.h"

#include <curl/curl.h>

#define LIBCURL_FUNCTIONS(EACH)                                                                    \
    EACH(global_init)                                                                              \
    EACH(easy_init)                                                                                \
    EACH(easy_cleanup)                                                                             \
    EACH(easy_setopt)                                                                              \
    EACH(easy_getinfo)                                                                             \
    EACH(easy_strerror)                                                                            \
    EACH(slist_append)                                                                             \
    EACH(slist_free_all)                                                                           \
    EACH(multi_init)                                                                               \
    EACH(multi_cleanup)                                                                            \
    EACH(multi_setopt)                                                                             \
    EACH(multi_add_handle)                                                                         \
    EACH(multi_remove_handle)                                                                      \
    EACH(multi_perform)                                                                            \
    EACH(multi_poll)                                                                               \
    EACH(multi_wakeup)                                                                             \
    EACH(multi_info_read)
#define LIBCURL_POINTER(name) __typeof__(curl_##name) *(name);

typedef struct {
    LIBCURL_FUNCTIONS(LIBCURL_POINTER)
} libcurl_functions;

/* Filled by libcurl_load, which is thread-safe. */
extern libcurl_functions libcurl;
MUST_CHECK status libcurl_load(error *err);

#endif

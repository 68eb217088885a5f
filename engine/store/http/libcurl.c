#include "engine/store/http/libcurl.h"

#include "engine/runtime/shared_library.h"
#include "format/base/numbers.h"

#include <pthread.h>

#define SYMBOL(name) {"curl_" #name, &libcurl.name},

libcurl_functions libcurl;
static CURLcode start_up_result;

static void start_up(void)
{
    start_up_result = libcurl.global_init(CURL_GLOBAL_DEFAULT);
}

status libcurl_load(error *err)
{
    static const char *const names[] = {"libcurl.so.4", "libcurl-gnutls.so.4", NULL};
    static const shared_symbol symbols[] = {LIBCURL_FUNCTIONS(SYMBOL)};
    static shared_library library = {names, "libcurl4", symbols, COUNT_OF(symbols)};
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    CHECK(shared_library_load(&library, err));
    pthread_once(&once, start_up);
    if (start_up_result != CURLE_OK)
        return FAIL(err, ERR_IO, "libcurl cannot start: %s",
                    libcurl.easy_strerror(start_up_result));
    return OK;
}

/* One attempt at a call: a libcurl easy handle. Used only on the client's thread. */
#ifndef ENGINE_STORE_HTTP_TRANSFER_H
#define ENGINE_STORE_HTTP_TRANSFER_H

#include "engine/store/http/http.h"
#include "engine/store/http/libcurl.h"

typedef struct {
    CURLM *multi;
    const char *ca_bundle;
    unsigned timeout_seconds;
} transfer_settings;

typedef enum {
    TRANSFER_REPLIED,
    TRANSFER_UNREACHABLE, /* no connection was made */
    TRANSFER_BROKE,       /* worth another attempt */
    TRANSFER_FAILED,      /* for good */
} transfer_outcome;

/* Signs the request and adds it to the multi handle, with the call as its private pointer. */
MUST_CHECK status transfer_begin(const transfer_settings *settings, http_call *call, error *err);
/* Frees the transfer, and fills the call's results. */
transfer_outcome transfer_end(const transfer_settings *settings, http_call *call, CURLcode result);

#endif

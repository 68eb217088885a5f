/* The XML errors that AWS and Azure answer with. */
#ifndef ENGINE_STORE_CLOUD_SERVICE_ERROR_H
#define ENGINE_STORE_CLOUD_SERVICE_ERROR_H

#include "engine/store/http/http.h"

/* Printable ASCII, and "" where the reply has none. The rest of an error's body is never shown,
 * because it can repeat the request's token. */
typedef struct {
    char code[64];
    char message[200];
} service_error;

service_error service_error_of(const http_call *call);
bool service_error_is(const http_call *call, const char *code);
/* Sets the error to "HTTP 403 AccessDenied: MESSAGE" and returns ERR_IO. */
MUST_CHECK status service_error_describe(const http_call *call, error *err);

#endif

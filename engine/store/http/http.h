/* An HTTP client for cloud services. One background thread runs every transfer on libcurl's multi
 * interface, so calls overlap however few workers there are. It reuses connections, verifies TLS,
 * times out stalls, retries with back-off, and never follows a redirect. The client is thread-safe.
 *
 * TBL_HTTP_TIMEOUT is the seconds without progress that end an attempt, and TBL_HTTP_ATTEMPTS the
 * number of attempts. */
#ifndef ENGINE_STORE_HTTP_HTTP_H
#define ENGINE_STORE_HTTP_HTTP_H

#include "engine/runtime/runtime.h"
#include "format/base/arena.h"
#include "format/base/buffer.h"

enum {
    HTTP_FIELDS_MAX = 24
};

typedef struct {
    const char *name, *value;
} http_field;

typedef struct {
    http_field items[HTTP_FIELDS_MAX];
    size_t count;
    bool failed; /* sticky, as a buffer's is; the call then fails */
} http_fields;

/* Borrows both. A NULL text, as a failed allocation gives, makes the call fail for lack of memory.
 */
void http_fields_add(http_fields *fields, const char *name, const char *text);
/* "" when absent. Case is ignored. */
const char *http_fields_get(const http_fields *fields, const char *name);
/* Sorts by name. */
void http_fields_sort(http_fields *fields);
/* Appends "a=1&b=2", percent-encoded: a query string or a form's body. */
void http_fields_encode(const http_fields *fields, buffer *out);

typedef struct {
    const char *method;
    const char *origin;  /* "https://host:port" */
    const char *path;    /* percent-encoded, from its first '/' */
    http_fields query;   /* not encoded */
    http_fields headers; /* names in lower case */
    view body;
} http_request;

/* Fills the origin, path and query from a URL. ERR_USAGE, without showing it, unless it is http(s).
 */
MUST_CHECK status http_request_set_url(http_request *request, arena *mem, const char *url,
                                       error *err);
/* Adds the fields of an encoded query string. */
void http_request_add_query(http_request *request, arena *mem, const char *query);
/* The origin without its scheme. */
const char *http_request_host(const http_request *request);

typedef struct http_call http_call;

/* One request with its retries. The hooks run on the client's thread. */
struct http_call {
    /* Set before http_start. Everything but `request` may stay zero. */
    arena mem; /* freed with the call */
    http_request request;
    /* Completes a copy of the request before each attempt, in memory that lasts for the attempt. */
    status (*sign)(void *service, http_request *attempt, arena *mem, error *err);
    /* Judges a whole reply. NULL means http_status_is_transient. */
    bool (*should_retry)(void *service, http_call *call);
    void *service;
    /* Takes over the ended call, in place of http_wait. */
    void (*on_done)(http_call *call);
    void *owner;
    void *into;       /* where a successful reply's body goes, instead of `body` */
    size_t max_bytes; /* of that body; 0 means 64 MiB */
    unsigned attempts_max;
    unsigned timeout_seconds;
    bool outlives_cancel; /* for commits and cleaning up */
    bool bypasses_proxy;  /* for a machine's own metadata service */

    /* Valid once it has ended. */
    status rc; /* OK whenever there is a reply, whatever its status */
    error failure;
    int status_code;
    buffer body;
    size_t body_bytes;
    unsigned attempts;
    /* Those that may have taken effect although no reply said so. */
    unsigned attempts_in_doubt;

    /* The client's. */
    buffer reply_headers;
    struct http_transfer *transfer;
    http_call *next;
    int64_t not_before_us;
    bool is_awaited, is_abandoned, has_ended;
};

typedef struct http_client http_client;

/* `ca_bundle` names a file of trusted certificates; NULL means SSL_CERT_FILE or the system's. */
MUST_CHECK status http_client_new(runtime *rt, const char *ca_bundle, http_client **out,
                                  error *err);
/* Every call must have ended. */
void http_client_free(http_client *client);

/* NULL when out of memory. */
MUST_CHECK http_call *http_call_new(const char *method);
/* For a call that has ended or was never started. */
void http_call_free(http_call *call);

/* The call and what it points to belong to the client until it ends. */
void http_start(http_client *client, http_call *call);
/* Moves the call to the front of the queue and waits. Several threads may wait for one call. */
MUST_CHECK status http_wait(http_client *client, http_call *call, error *err);
MUST_CHECK status http_run(http_client *client, http_call *call, error *err);
/* Ends a started call at once if it has not ended, and frees it. Accepts NULL. */
void http_discard(http_client *client, http_call *call);

/* A header of the reply, valid as long as the call; "" when absent. Case is ignored. */
const char *http_reply_header(const http_call *call, const char *name);
static inline bool http_succeeded(const http_call *call)
{
    return call->status_code >= 200 && call->status_code < 300;
}
/* Timeouts, throttling and most of 5xx. */
bool http_status_is_transient(int status_code);

/* "Sun, 06 Nov 1994 08:49:37 GMT". */
const char *http_format_date(arena *mem, int64_t time_us);
MUST_CHECK bool http_parse_date(const char *text, int64_t *time_us);

#endif

/* The client's thread.
 * 1. A started call is in exactly one place: `waiting`, `active`, or the thread's hands.
 * 2. Only the thread touches libcurl, `active`, and the results of a call that has not ended.
 * 3. No hook runs under the lock, so a hook may start calls.
 * 4. After end_call the thread never touches the call again. */
#include "engine/runtime/thread_pool.h"
#include "engine/store/http/transfer.h"
#include "format/base/memory.h"
#include "format/column/calendar.h"
#include "format/column/value_text.h"

#include <pthread.h>
#include <stdlib.h>

enum {
    CONNECTIONS_MAX = 32,
    DEFAULT_ATTEMPTS = 10,
    /* A server that has never answered is more likely mistyped than busy. */
    FIRST_CONTACT_ATTEMPTS = 3,
    DEFAULT_TIMEOUT_SECONDS = 30,
    SETTING_MAX = 100000,
    FIRST_BACK_OFF_US = 50 * 1000,
    LONGEST_BACK_OFF_US = 15 * 1000 * 1000,
    CANCEL_POLL_MS = 100,
    IDLE_POLL_MS = 60 * 1000,
};

struct http_client {
    runtime *rt;
    transfer_settings settings;
    char *ca_bundle;
    unsigned attempts_max;
    pthread_t thread;
    http_call *active[CONNECTIONS_MAX];
    size_t active_count;
    bool has_had_reply;

    pthread_mutex_t lock; /* guards what follows, and the flags of every call */
    pthread_cond_t call_ended;
    http_call *waiting; /* oldest first */
    bool is_stopping;
};

static void end_call(http_client *client, http_call *call)
{
    if (call->rc == ERR_IO && call->attempts > 1)
        error_add_remedy(&call->failure, "gave up after %u attempts", call->attempts);
    if (call->on_done) {
        call->on_done(call);
        return;
    }
    pthread_mutex_lock(&client->lock);
    call->has_ended = true;
    pthread_cond_broadcast(&client->call_ended);
    pthread_mutex_unlock(&client->lock);
}

static void enqueue(http_client *client, http_call *call)
{
    pthread_mutex_lock(&client->lock);
    http_call **end = &client->waiting;
    while (*end)
        end = &(*end)->next;
    call->next = NULL;
    *end = call;
    pthread_mutex_unlock(&client->lock);
}

static http_call *unlink_call(http_call **link)
{
    http_call *call = *link;
    *link = call->next;
    return call;
}

static void remove_active(http_client *client, const http_call *call)
{
    size_t i = 0;
    while (client->active[i] != call)
        i++;
    client->active[i] = client->active[--client->active_count];
}

static bool is_unwanted(const http_call *call, bool cancelled)
{
    return call->is_abandoned || (cancelled && !call->outlives_cancel);
}

static http_call *take_unwanted(http_client *client, bool cancelled)
{
    http_call *found = NULL;
    pthread_mutex_lock(&client->lock);
    for (http_call **link = &client->waiting; *link; link = &(*link)->next) {
        if (is_unwanted(*link, cancelled)) {
            found = unlink_call(link);
            break;
        }
    }
    for (size_t i = 0; !found && i < client->active_count; i++)
        if (is_unwanted(client->active[i], cancelled))
            found = client->active[i];
    pthread_mutex_unlock(&client->lock);
    return found;
}

static bool is_cancelled(const http_client *client)
{
    error ignored;
    return runtime_check_cancel(client->rt, &ignored) != OK;
}

static void end_unwanted(http_client *client)
{
    const bool cancelled = is_cancelled(client);
    for (http_call *call; (call = take_unwanted(client, cancelled));) {
        if (call->transfer) {
            remove_active(client, call);
            transfer_end(&client->settings, call, CURLE_ABORTED_BY_CALLBACK);
        }
        call->rc = FAIL(&call->failure, ERR_CANCELLED, "cancelled");
        end_call(client, call);
    }
}

/* The oldest call that a thread is waiting for, or else the oldest. */
static http_call *take_ready(http_client *client)
{
    const int64_t now_us = runtime_elapsed_us(client->rt);
    http_call **best = NULL;
    pthread_mutex_lock(&client->lock);
    for (http_call **link = &client->waiting; *link; link = &(*link)->next) {
        const bool is_better = !best || ((*link)->is_awaited && !(*best)->is_awaited);
        if (is_better && (*link)->not_before_us <= now_us)
            best = link;
    }
    http_call *call = best ? unlink_call(best) : NULL;
    pthread_mutex_unlock(&client->lock);
    return call;
}

static void begin_ready(http_client *client)
{
    for (http_call *call; client->active_count < CONNECTIONS_MAX && (call = take_ready(client));) {
        call->rc = transfer_begin(&client->settings, call, &call->failure);
        if (call->rc == OK)
            client->active[client->active_count++] = call;
        else
            end_call(client, call);
    }
}

static bool deserves_retry(http_client *client, http_call *call, transfer_outcome outcome)
{
    unsigned limit = call->attempts_max ? call->attempts_max : client->attempts_max;
    if ((outcome == TRANSFER_UNREACHABLE && !client->has_had_reply) || is_cancelled(client))
        limit = MIN(limit, FIRST_CONTACT_ATTEMPTS);
    bool transient = outcome != TRANSFER_FAILED;
    if (outcome == TRANSFER_REPLIED) {
        client->has_had_reply = true;
        transient = call->should_retry ? call->should_retry(call->service, call)
                                       : http_status_is_transient(call->status_code);
    }
    return transient && call->attempts < limit;
}

static int64_t back_off_us(const http_client *client, const http_call *call)
{
    const int64_t ceiling_us =
        MIN((int64_t)FIRST_BACK_OFF_US << MIN(call->attempts - 1, 20), LONGEST_BACK_OFF_US);
    const int64_t jitter_us = (int64_t)(runtime_random(client->rt) % (uint64_t)(ceiling_us / 2));
    int64_t asked_seconds = 0;
    if (parse_int64(view_of(http_reply_header(call, "retry-after")), &asked_seconds) != PARSE_OK)
        asked_seconds = 0;
    asked_seconds = MAX(0, MIN(asked_seconds, LONGEST_BACK_OFF_US / MICROS_PER_SECOND));
    return MAX(ceiling_us / 2, asked_seconds * MICROS_PER_SECOND) + jitter_us;
}

/* Returns whether any attempt ended. */
static bool collect_finished(http_client *client)
{
    bool any = false;
    int left = 0;
    for (const CURLMsg *news; (news = libcurl.multi_info_read(client->settings.multi, &left));) {
        char *address = NULL;
        libcurl.easy_getinfo(news->easy_handle, CURLINFO_PRIVATE, &address);
        http_call *call = (http_call *)(void *)address;
        remove_active(client, call);
        if (deserves_retry(client, call,
                           transfer_end(&client->settings, call, news->data.result))) {
            call->not_before_us = runtime_elapsed_us(client->rt) + back_off_us(client, call);
            enqueue(client, call);
        } else {
            end_call(client, call);
        }
        any = true;
    }
    return any;
}

/* How long the thread may sleep, or -1 when it should exit. */
static int poll_timeout_ms(http_client *client)
{
    const int64_t now_us = runtime_elapsed_us(client->rt);
    pthread_mutex_lock(&client->lock);
    int64_t timeout_ms = client->active_count || client->waiting ? CANCEL_POLL_MS : IDLE_POLL_MS;
    if (client->active_count < CONNECTIONS_MAX)
        for (const http_call *call = client->waiting; call; call = call->next)
            timeout_ms = MIN(timeout_ms, MAX(0, (call->not_before_us - now_us + 999) / 1000));
    if (client->is_stopping)
        timeout_ms = -1;
    pthread_mutex_unlock(&client->lock);
    return (int)timeout_ms;
}

static void *run_transfers(void *context)
{
    http_client *client = context;
    for (;;) {
        end_unwanted(client);
        begin_ready(client);
        int running = 0;
        libcurl.multi_perform(client->settings.multi, &running);
        if (collect_finished(client))
            continue;
        const int timeout_ms = poll_timeout_ms(client);
        if (timeout_ms < 0)
            return NULL;
        libcurl.multi_poll(client->settings.multi, NULL, 0, timeout_ms, NULL);
    }
}

static status read_setting(const char *name, unsigned fallback, unsigned *out, error *err)
{
    const view text = view_of(getenv(name));
    int64_t number = fallback;
    if (text.size && (parse_int64(text, &number) != PARSE_OK || number < 1 || number > SETTING_MAX))
        return FAIL(err, ERR_USAGE, "%s is %s; set it to a whole number from 1 to %d", name,
                    view_quote(text).text, SETTING_MAX);
    *out = (unsigned)number;
    return OK;
}

/* Signals belong to the program's own threads. That includes SIGPIPE from a closed connection. */
static status start_thread(http_client *client, error *err)
{
    return thread_start(&client->thread, run_transfers, client)
               ? OK
               : FAIL(err, ERR_IO, "cannot start a thread; raise the limit on processes or memory");
}

static void release_client(http_client *client)
{
    if (client->settings.multi)
        libcurl.multi_cleanup(client->settings.multi);
    pthread_cond_destroy(&client->call_ended);
    pthread_mutex_destroy(&client->lock);
    mem_free(client->ca_bundle);
    mem_free(client);
}

status http_client_new(runtime *rt, const char *ca_bundle, http_client **out, error *err)
{
    CHECK(libcurl_load(err));
    http_client *client = mem_zalloc(1, sizeof *client);
    CHECK_ALLOC(client);
    client->rt = rt;
    pthread_mutex_init(&client->lock, NULL);
    pthread_cond_init(&client->call_ended, NULL);
    transfer_settings *settings = &client->settings;
    status rc = OK;

    TRY(read_setting("TBL_HTTP_ATTEMPTS", DEFAULT_ATTEMPTS, &client->attempts_max, err));
    TRY(read_setting("TBL_HTTP_TIMEOUT", DEFAULT_TIMEOUT_SECONDS, &settings->timeout_seconds, err));
    ca_bundle = ca_bundle ? ca_bundle : getenv("SSL_CERT_FILE");
    if (ca_bundle && *ca_bundle) {
        settings->ca_bundle = client->ca_bundle = mem_strdup(ca_bundle);
        TRY_ALLOC(client->ca_bundle);
    }
    settings->multi = libcurl.multi_init();
    TRY_ALLOC(settings->multi);
    libcurl.multi_setopt(settings->multi, CURLMOPT_MAXCONNECTS, (long)CONNECTIONS_MAX);
    TRY(start_thread(client, err));
    *out = client;
done:
    if (rc != OK)
        release_client(client);
    return rc;
}

void http_client_free(http_client *client)
{
    if (!client)
        return;
    pthread_mutex_lock(&client->lock);
    client->is_stopping = true;
    pthread_mutex_unlock(&client->lock);
    libcurl.multi_wakeup(client->settings.multi);
    pthread_join(client->thread, NULL);
    release_client(client);
}

void http_start(http_client *client, http_call *call)
{
    enqueue(client, call);
    libcurl.multi_wakeup(client->settings.multi);
}

static void wait_until_ended(http_client *client, http_call *call, bool abandon)
{
    pthread_mutex_lock(&client->lock);
    call->is_awaited = true;
    if (abandon && !call->has_ended) {
        call->is_abandoned = true;
        libcurl.multi_wakeup(client->settings.multi);
    }
    while (!call->has_ended)
        pthread_cond_wait(&client->call_ended, &client->lock);
    pthread_mutex_unlock(&client->lock);
}

status http_wait(http_client *client, http_call *call, error *err)
{
    wait_until_ended(client, call, false);
    if (call->rc != OK)
        *err = call->failure;
    return call->rc;
}

status http_run(http_client *client, http_call *call, error *err)
{
    http_start(client, call);
    return http_wait(client, call, err);
}

void http_discard(http_client *client, http_call *call)
{
    if (call)
        wait_until_ended(client, call, true);
    http_call_free(call);
}

/* Marks and counters. */
#include "engine/log/state_manifest.h"

#include "format/column/value_text.h"

#include <inttypes.h>
#include <stdio.h>

/* A txn action cannot be removed, so this stands for a counter that is not set. */
#define CLEARED INT64_MIN
/* 9999-01-01, so that delta.setTransactionRetentionDuration never drops the action. */
#define FAR_FUTURE_MS INT64_C(253370764800000)

/* A name is that of a plain counter or of a set. */
static const char *const COUNTER_PREFIXES[] = {STATE_PROPERTY_PREFIX,
                                               STATE_PROPERTY_PREFIX STATE_SET_PREFIX};

typedef struct {
    char text[1024];
} state_key;

static bool make_key(const char *prefix, const char *name, state_key *key)
{
    return (size_t)snprintf(key->text, sizeof key->text, "%s%s", prefix, name) < sizeof key->text;
}

static status require_key(const char *prefix, const char *name, state_key *key, error *err)
{
    if (make_key(prefix, name, key))
        return OK;
    return FAIL(err, ERR_USAGE, "the name %s is too long", view_quote(view_of(name)).text);
}

static status set_action(transaction *txn, const char *app_id, int64_t number, error *err)
{
    return transaction_set_txn(txn, &(delta_txn){app_id, number, true, FAR_FUTURE_MS}, err);
}

bool state_read_mark(const snapshot *snap, const char *name, int64_t *mark)
{
    state_key key;
    const delta_txn *txn =
        snap && make_key(STATE_APP_PREFIX, name, &key) ? snapshot_txn(snap, key.text) : NULL;
    if (txn)
        *mark = txn->version;
    return txn;
}

status state_set_mark(transaction *txn, const char *name, int64_t mark, error *err)
{
    state_key key;
    CHECK(require_key(STATE_APP_PREFIX, name, &key, err));
    return set_action(txn, key.text, mark, err);
}

static bool is_counter(const char *key)
{
    return view_starts_with(view_of(key), VIEW(STATE_PROPERTY_PREFIX));
}

static int64_t by_action(const snapshot *snap, const char *key)
{
    const delta_txn *txn = snapshot_txn(snap, key);
    return txn ? txn->version : CLEARED;
}

static int64_t by_property(const snapshot *snap, const char *key)
{
    return delta_table_integer(&snap->table, key, CLEARED);
}

static status check_counter(const snapshot *snap, const char *key, error *err)
{
    if (by_action(snap, key) == by_property(snap, key))
        return OK;
    return FAIL(err, ERR_CORRUPT,
                "the load state %s does not match the table's rows, as happens after another "
                "engine's RESTORE or REPLACE; to make it match, run: tblctl restore TABLE "
                "--version %" PRId64,
                view_quote(view_of(key)).text, snap->version);
}

status state_read_counter(const snapshot *snap, const char *name, bool *is_set, int64_t *number,
                          error *err)
{
    state_key key;
    *is_set = false;
    if (!snap)
        return OK;
    for (size_t i = 0; i < COUNT_OF(COUNTER_PREFIXES) && !*is_set; i++) {
        CHECK(require_key(COUNTER_PREFIXES[i], name, &key, err));
        CHECK(check_counter(snap, key.text, err));
        *is_set = by_action(snap, key.text) != CLEARED;
        if (*is_set)
            *number = by_action(snap, key.text);
    }
    return OK;
}

static status set_counter(transaction *txn, const char *key, int64_t number, error *err)
{
    char digits[VALUE_TEXT_MAX];
    digits[format_int64(number, digits)] = '\0';
    CHECK(set_action(txn, key, number, err));
    return transaction_set_property(txn, key, number == CLEARED ? NULL : digits, err);
}

status state_set_counter(transaction *txn, const char *name, int64_t number, error *err)
{
    state_key key;
    CHECK(require_key(STATE_PROPERTY_PREFIX, name, &key, err));
    return set_counter(txn, key.text, MAX(number, CLEARED + 1), err);
}

status state_clear(transaction *txn, const char *name, error *err)
{
    const snapshot *snap = transaction_snapshot(txn);
    for (size_t i = 0; i < COUNT_OF(COUNTER_PREFIXES); i++) {
        state_key key;
        CHECK(require_key(COUNTER_PREFIXES[i], name, &key, err));
        if (delta_table_property(transaction_table(txn), key.text) ||
            (snap && by_action(snap, key.text) != CLEARED))
            CHECK(set_counter(txn, key.text, CLEARED, err));
    }
    return OK;
}

bool state_txn_is_set(const delta_txn *txn)
{
    return txn->version != CLEARED &&
           view_starts_with(view_of(txn->app_id), VIEW(STATE_PROPERTY_PREFIX STATE_SET_PREFIX));
}

static status verify_set(const snapshot *snap, const delta_txn *txn, error *err)
{
    state_manifest manifest = {0};
    if (!state_txn_is_set(txn))
        return OK;
    status rc = state_manifest_read(snap->store, txn->version, &manifest, err);
    for (size_t i = 0; rc == OK && i < manifest.count; i++)
        rc = state_segment_verify(snap->store, &manifest.segments[i], err);
    state_manifest_release(&manifest);
    return rc;
}

static status restore_counter(transaction *txn, const snapshot *target, const char *key, error *err)
{
    const snapshot *snap = transaction_snapshot(txn);
    const delta_txn wanted = {key, by_property(target, key)};
    if (!is_counter(key) ||
        (by_action(snap, key) == wanted.version && by_property(snap, key) == wanted.version))
        return OK;
    CHECK(verify_set(snap, &wanted, err));
    return set_counter(txn, key, wanted.version, err);
}

status state_restore(transaction *txn, const snapshot *target, error *err)
{
    const snapshot *snap = transaction_snapshot(txn);
    const text_map properties = target->table.metadata.properties;
    for (size_t i = 0; i < snap->txn_count; i++)
        CHECK(restore_counter(txn, target, snap->txns[i].app_id, err));
    for (size_t i = 0; i < properties.count; i++)
        if (!snapshot_txn(snap, properties.pairs[i].key))
            CHECK(restore_counter(txn, target, properties.pairs[i].key, err));
    return OK;
}

status state_verify(const snapshot *snap, error *err)
{
    const text_map properties = snap->table.metadata.properties;
    for (size_t i = 0; i < properties.count; i++)
        if (is_counter(properties.pairs[i].key))
            CHECK(check_counter(snap, properties.pairs[i].key, err));
    for (size_t i = 0; i < snap->txn_count; i++) {
        if (is_counter(snap->txns[i].app_id))
            CHECK(check_counter(snap, snap->txns[i].app_id, err));
        CHECK(verify_set(snap, &snap->txns[i], err));
    }
    return OK;
}

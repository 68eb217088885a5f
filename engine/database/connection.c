#include "engine/database/odbc.h"
#include "format/base/memory.h"

enum {
    LOGIN_TIMEOUT_SECONDS = 30,
    FIRST_RETRY_US = 10 * 1000,
    LONGEST_RETRY_US = 2 * 1000 * 1000,
};

static const struct {
    /* What can only be said when connecting, and so takes a second connection. */
    const char *attributes;
    const char *settings[4];
} SESSIONS[] = {
    [DIALECT_STANDARD] = {0},
    [DIALECT_POSTGRESQL] = {"LFConversion=0;UseDeclareFetch=0;",
                            {"SET client_encoding = 'UTF8'; SET TimeZone = 'UTC'; "
                             "SET DateStyle = 'ISO'; SET extra_float_digits = 3; "
                             "SET bytea_output = 'hex'; SET cursor_tuple_fraction = 1"}},
    /* Below REPEATABLE READ, copying a query's result locks none of its rows. */
    [DIALECT_MYSQL] = {"CHARSET=utf8mb4;",
                       {"SET time_zone = '+00:00', sql_mode = CONCAT(@@sql_mode, "
                        "',STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION')",
                        "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED"}},
    /* Otherwise the driver holds whole results, and turns off syncing. */
    [DIALECT_SQLITE] = {"StepAPI=1;SyncPragma=FULL;", {0}},
};

static status open_connection(database *db, const char *more, error *err)
{
    const char *text = arena_printf(&db->mem, "%s%s", db->address.text, more);
    CHECK_ALLOC(text);
    CHECK_ALLOC(SQL_SUCCEEDED(odbc.AllocHandle(SQL_HANDLE_DBC, db->environment, &db->handle)));
    odbc.SetConnectAttr(db->handle, SQL_ATTR_LOGIN_TIMEOUT, odbc_number(LOGIN_TIMEOUT_SECONDS), 0);
    CHECK(odbc_check_connection(db,
                                odbc.DriverConnect(db->handle, NULL, (SQLCHAR *)text, SQL_NTS, NULL,
                                                   0, NULL, SQL_DRIVER_NOPROMPT),
                                err));
    db->is_connected = true;
    return OK;
}

static void close_connection(database *db)
{
    if (db->is_connected)
        odbc.Disconnect(db->handle);
    if (db->handle)
        odbc.FreeHandle(SQL_HANDLE_DBC, db->handle);
    db->is_connected = false;
    db->handle = NULL;
}

static status find_dialect(database *db, error *err)
{
    char name[128] = "", quote[8] = "";
    CHECK(odbc_check_connection(
        db, odbc.GetInfo(db->handle, SQL_DBMS_NAME, name, sizeof name, NULL), err));
    CHECK(odbc_check_connection(
        db, odbc.GetInfo(db->handle, SQL_IDENTIFIER_QUOTE_CHAR, quote, sizeof quote, NULL), err));
    db->is_mariadb = strcasestr(name, "mariadb") != NULL;
    db->dialect = strcasestr(name, "postgresql")                ? DIALECT_POSTGRESQL
                  : db->is_mariadb || strcasestr(name, "mysql") ? DIALECT_MYSQL
                  : strcasestr(name, "sqlite")                  ? DIALECT_SQLITE
                                                                : DIALECT_STANDARD;
    db->quote = *quote == '`' ? '`' : '"';
    return OK;
}

static status start_session(database *db, const char *location, error *err)
{
    CHECK(database_address_parse(location, &db->mem, &db->address, err));
    CHECK(odbc_load(err));
    CHECK_ALLOC(SQL_SUCCEEDED(odbc.AllocHandle(SQL_HANDLE_ENV, NULL, &db->environment)));
    odbc.SetEnvAttr(db->environment, SQL_ATTR_ODBC_VERSION, odbc_number(SQL_OV_ODBC3), 0);
    CHECK(open_connection(db, "", err));
    CHECK(find_dialect(db, err));
    if (SESSIONS[db->dialect].attributes) {
        close_connection(db);
        CHECK(open_connection(db, SESSIONS[db->dialect].attributes, err));
    }
    for (const char *const *setting = SESSIONS[db->dialect].settings; *setting; setting++)
        CHECK(database_execute(db, *setting, err));
    return OK;
}

status database_connect(runtime *rt, const char *location, database **out, error *err)
{
    database *db = mem_zalloc(1, sizeof *db);
    CHECK_ALLOC(db);
    db->rt = rt;
    const status rc = start_session(db, location, err);
    if (rc == OK)
        *out = db;
    else
        database_close(db);
    return rc;
}

void database_close(database *db)
{
    if (!db)
        return;
    close_connection(db);
    if (db->environment)
        odbc.FreeHandle(SQL_HANDLE_ENV, db->environment);
    arena_release(&db->mem);
    mem_free(db);
}

const char *database_name(const database *db)
{
    return db->address.public_location;
}

database_dialect database_dialect_of(const database *db)
{
    return db->dialect;
}

bool database_met_duplicate(const database *db)
{
    return db->met_duplicate;
}

void database_quote(const database *db, view name, buffer *sql)
{
    buffer_append_byte(sql, db->quote);
    for (size_t i = 0; i < name.size; i++) {
        if (name.data[i] == db->quote)
            buffer_append_byte(sql, db->quote);
        buffer_append_byte(sql, name.data[i]);
    }
    buffer_append_byte(sql, db->quote);
}

status database_execute(database *db, const char *sql, error *err)
{
    return database_run(db, sql, NULL, 0, NULL, err);
}

/* A transaction of SQLite's that reads before it writes can deadlock with another writer, and the
 * driver would only wait. So it takes the lock first, which ODBC has no call for. */
static status begin(database *db, bool writes, error *err)
{
    db->met_duplicate = false;
    if (db->dialect == DIALECT_SQLITE)
        return database_execute(db, writes ? "BEGIN IMMEDIATE" : "BEGIN", err);
    return odbc_check_connection(
        db,
        odbc.SetConnectAttr(db->handle, SQL_ATTR_AUTOCOMMIT, odbc_number(SQL_AUTOCOMMIT_OFF), 0),
        err);
}

static status end(database *db, bool commits, error *err)
{
    if (db->dialect == DIALECT_SQLITE)
        return database_execute(db, commits ? "COMMIT" : "ROLLBACK", err);
    CHECK(odbc_check_connection(
        db, odbc.EndTran(SQL_HANDLE_DBC, db->handle, commits ? SQL_COMMIT : SQL_ROLLBACK), err));
    /* This commits too, so it must not follow a rollback that failed. */
    odbc.SetConnectAttr(db->handle, SQL_ATTR_AUTOCOMMIT, odbc_number(SQL_AUTOCOMMIT_ON), 0);
    return OK;
}

static status commit(database *db, error *err)
{
    const status rc = end(db, true, err);
    if (rc != ERR_IO)
        return rc;
    error_add_context(err, "the database may or may not have committed");
    return err->code = ERR_COMMIT_UNKNOWN;
}

static void roll_back(database *db)
{
    const bool was_lost = db->is_lost, met_duplicate = db->met_duplicate;
    error ignored;
    end(db, false, &ignored);
    db->is_lost |= was_lost;
    db->met_duplicate = met_duplicate;
}

static status try_transaction(database *db, database_work work, void *context, error *err)
{
    CHECK(begin(db, true, err));
    status rc = work(context, err);
    if (rc == OK)
        rc = commit(db, err);
    if (rc != OK)
        roll_back(db);
    return rc == STOP ? OK : rc;
}

status database_read_only(database *db, database_work work, void *context, error *err)
{
    CHECK(begin(db, false, err));
    const status rc = work(context, err);
    roll_back(db);
    return rc;
}

status database_transact(database *db, int64_t retry_for_us, database_work work, void *context,
                         error *err)
{
    const int64_t start_us = runtime_elapsed_us(db->rt);
    for (unsigned attempt = 0;; attempt++) {
        const status rc = try_transaction(db, work, context, err);
        if (rc != ERR_CONFLICT)
            return rc;
        if (runtime_elapsed_us(db->rt) - start_us >= retry_for_us) {
            error_add_remedy(err, "run it again, or allow more time with --retry-for");
            return rc;
        }
        CHECK(runtime_back_off(db->rt, attempt, FIRST_RETRY_US, LONGEST_RETRY_US, err));
    }
}

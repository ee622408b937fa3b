#include "db/database.h"

#include "base/escape.h"
#include "base/log.h"
#include "base/progress.h"
#include "db/shell_functions.h"
#include "db/spelling_functions.h"
#include "db/wal_space.h"
#include "sql.h"

#include <assert.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>

enum { SLICE_ROWS = 10000 };

bool database_fail(struct database *database, int error, const char *format, ...)
{
    if (database->error == SQLITE_OK) {
        database->error = error;
        va_list arguments;
        va_start(arguments, format);
        (void)vsnprintf(database->message, sizeof database->message, format, arguments);
        va_end(arguments);
    }
    return false;
}

bool database_require_memory(struct database *database, bool enough)
{
    return enough || database_fail(database, SQLITE_NOMEM, "out of memory");
}

bool database_report(const struct database *database)
{
    if (database->error != SQLITE_OK) {
        log_line("%s", database->message);
    }
    return database->error == SQLITE_OK;
}

bool database_finish(struct database *database)
{
    database_close(database);
    return database_report(database);
}

void database_take_failure(struct database *database, const struct database *other)
{
    if (other->error != SQLITE_OK) {
        database_fail(database, other->error, "%s", other->message);
    }
}

void database_forget(struct database *database)
{
    database->error = SQLITE_OK;
}

static bool check(struct database *database, int result)
{
    int error = result & 0xFF;
    return result == SQLITE_OK ||
           database_fail(database, error, "%s: %s%s", database->path, sqlite3_errmsg(database->handle),
                         error == SQLITE_CORRUPT || error == SQLITE_NOTADB ? "; restore it from a backup" : "");
}

/* SQLite's own handler sleeps up to 100 ms between tries, and the locks here are held for microseconds. */
static int wait_for_lock(void *context, int tries)
{
    struct database *database = context;
    instant now = clock_steady();
    if (tries == 0) {
        database->busy_since = now;
    }
    if (now >= (database->busy_until ? database->busy_until : database->busy_since + 5 * SECOND)) {
        return 0;
    }
    clock_sleep(number_min(50 + (now - database->busy_since) / 16, 5 * MILLISECOND));
    return 1;
}

static const char *find_query(const char *queries, const char *name)
{
    char heading[80];
    int size = snprintf(heading, sizeof heading, "-- name: %s\n", name);
    const char *found = queries ? strstr(queries, heading) : NULL;
    return found ? found + size : NULL;
}

static sqlite3_stmt *prepare(struct database *database, const char *name)
{
    for (size_t i = 0; i < database->statement_count; i++) {
        if (database->statements[i].name == name && database->statements[i].queries == database->queries) {
            return database->statements[i].statement;
        }
    }
    const char *sql = find_query(database->queries, name);
    sql = sql ? sql : find_query(sql_database_queries, name);
    assert(sql && database->statement_count < COUNT_OF(database->statements));
    sqlite3_stmt *statement = NULL;
    if (check(database, sqlite3_prepare_v3(database->handle, sql, -1, SQLITE_PREPARE_PERSISTENT, &statement, NULL))) {
        database->statements[database->statement_count++] =
            (struct database_statement){database->queries, name, statement};
    }
    return statement;
}

sqlite3_stmt *database_prepare(struct database *database, const char *sql)
{
    sqlite3_stmt *statement = NULL;
    if (database->error == SQLITE_OK) {
        check(database, sqlite3_prepare_v2(database->handle, sql, -1, &statement, NULL));
    }
    return statement;
}

static int bind_value(sqlite3_stmt *statement, int index, const struct sql_value *value)
{
    struct text text = value->text;
    switch (value->type) {
    case SQL_IS_NUMBER:
        return sqlite3_bind_int64(statement, index, value->number);
    case SQL_IS_REAL:
        return sqlite3_bind_double(statement, index, value->real);
    case SQL_IS_TEXT:
        return sqlite3_bind_text64(statement, index, text.data, text.size, SQLITE_STATIC, SQLITE_UTF8);
    case SQL_IS_BLOB:
        return sqlite3_bind_blob64(statement, index, text.data ? text.data : "", text.size, SQLITE_STATIC);
    case SQL_IS_NULL:
        break;
    }
    return sqlite3_bind_null(statement, index);
}

bool database_bind_one(struct database *database, sqlite3_stmt *statement, int place, struct sql_value value)
{
    return statement && check(database, bind_value(statement, place, &value));
}

bool database_bind(struct database *database, sqlite3_stmt *statement, const struct sql_value *values, size_t count)
{
    assert(!statement || (size_t)sqlite3_bind_parameter_count(statement) == count);
    bool bound = statement != NULL;
    for (size_t i = 0; bound && i < count; i++) {
        bound = check(database, bind_value(statement, (int)i + 1, &values[i]));
    }
    return bound;
}

sqlite3_stmt *database_query(struct database *database, const char *name, const struct sql_value *values, size_t count)
{
    sqlite3_stmt *statement = database->error == SQLITE_OK ? prepare(database, name) : NULL;
    return database_bind(database, statement, values, count) ? statement : NULL;
}

bool database_next(struct database *database, sqlite3_stmt *rows)
{
    if (!rows) {
        return false;
    }
    int result = database->error == SQLITE_OK ? sqlite3_step(rows) : SQLITE_DONE;
    if (result == SQLITE_ROW) {
        return true;
    }
    check(database, result == SQLITE_DONE ? SQLITE_OK : result);
    sqlite3_reset(rows);
    return false;
}

int64_t database_run(struct database *database, const char *name, const struct sql_value *values, size_t count)
{
    sqlite3_stmt *rows = database_query(database, name, values, count);
    while (database_next(database, rows)) {
    }
    return database->error == SQLITE_OK ? sqlite3_changes64(database->handle) : 0;
}

void database_run_in_slices(struct database *database, const char *ids, const char *name,
                            const struct sql_value *values, size_t count)
{
    struct sql_value bound[8];
    assert(count >= 2 && count <= COUNT_OF(bound));
    memcpy(bound, values, count * sizeof *values);
    int64_t next = 0;
    int64_t first = INT64_MAX;
    int64_t last = INT64_MAX;
    while (next < last) {
        sqlite3_stmt *row = database_query(database, ids, SQL_WITH(SQL_NUMBER(next)));
        bool more = database_next(database, row) && sqlite3_column_type(row, 0) != SQLITE_NULL;
        if (more) {
            last = number_min(last, sqlite3_column_int64(row, 1));
            bound[0] = SQL_NUMBER(sqlite3_column_int64(row, 0));
            first = number_min(first, bound[0].number);
            progress_step("reading the ledger", bound[0].number - first, last - first);
            bound[1] = SQL_NUMBER(next = number_min(number_add(bound[0].number, SLICE_ROWS), last));
        }
        sqlite3_reset(row);
        if (!more) {
            break;
        }
        database_run(database, name, bound, count);
    }
}

bool database_give_way(struct database *database)
{
    return !wal_space_reader_must_end(database->handle, &database->wal_size) ||
           database_fail(database, SQLITE_INTERRUPT,
                         "reading %s was given up, because a write-ahead log grows meanwhile and the disk is nearly "
                         "full; make room on it, and try again",
                         database->path);
}

int64_t database_number(struct database *database, const char *name, const struct sql_value *values, size_t count)
{
    sqlite3_stmt *rows = database_query(database, name, values, count);
    if (!database_next(database, rows)) {
        return 0;
    }
    int64_t number = sqlite3_column_int64(rows, 0);
    sqlite3_reset(rows);
    return number;
}

bool database_script(struct database *database, const char *sql)
{
    return database->error == SQLITE_OK && check(database, sqlite3_exec(database->handle, sql, NULL, NULL, NULL));
}

bool database_script_from(struct database *database, const char *name, const struct sql_value *values, size_t count)
{
    struct buffer script = {0};
    for (sqlite3_stmt *row = database_query(database, name, values, count); database_next(database, row);) {
        buffer_add(&script, column_text(row, "script"));
    }
    const char *sql = buffer_string(&script);
    bool done = database_require_memory(database, !script.failed) && database_script(database, sql);
    buffer_free(&script);
    return done;
}

bool database_script_format(struct database *database, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *sql = sqlite3_vmprintf(format, arguments);
    va_end(arguments);
    bool done = database_require_memory(database, sql) && database_script(database, sql);
    sqlite3_free(sql);
    return done;
}

bool database_begin(struct database *database, bool writes)
{
    database_forget(database);
    database_run(database, writes ? "begin_writing" : "begin", SQL_ALONE);
    return database->error == SQLITE_OK;
}

bool database_commit(struct database *database)
{
    database_run(database, "commit", SQL_ALONE);
    if (database->error == SQLITE_OK) {
        return true;
    }
    for (size_t i = 0; i < database->statement_count; i++) {
        sqlite3_reset(database->statements[i].statement);
    }
    /* This fails only where SQLite has rolled back by itself. */
    if (database->handle) {
        (void)sqlite3_exec(database->handle, "ROLLBACK", NULL, NULL, NULL);
    }
    return false;
}

void database_write_briefly(struct database *database)
{
    database_script(database, "PRAGMA synchronous = NORMAL");
}

bool database_sync(struct database *database)
{
    sqlite3_file *log = NULL;
    if (database->error == SQLITE_OK) {
        sqlite3_file_control(database->handle, "main", SQLITE_FCNTL_JOURNAL_POINTER, &log);
    }
    if (log && log->pMethods && log->pMethods->xSync(log, SQLITE_SYNC_NORMAL) != SQLITE_OK) {
        database_fail(database, SQLITE_IOERR, "%s: its write-ahead log cannot be synced", database->path);
    }
    return database->error == SQLITE_OK;
}

static void add_uri(struct buffer *out, const char *path, const char *parameter)
{
    /* This leaves no quote in the path, and none of a URI's own characters. */
    buffer_add_string(out, "file:");
    escape_url(out, text_of(path));
    buffer_format(out, "?%s", parameter);
}

bool database_connect(struct database *database, int flags)
{
    struct buffer uri = {0};
    if (database->is_immutable) {
        add_uri(&uri, database->path, "immutable=1");
    }
    const char *name = database->is_immutable ? buffer_string(&uri) : database->path;
    flags |= SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_URI;
    bool open = database_require_memory(database, !uri.failed) &&
                check(database, sqlite3_open_v2(name, &database->handle, flags, NULL));
    buffer_free(&uri);
    if (!open) {
        return false;
    }
    sqlite3_busy_handler(database->handle, wait_for_lock, database);
    checkpoint_watch(database->handle, &database->checkpoints);
    return check(database, shell_functions_add(database->handle)) &&
           check(database, spelling_functions_add(database->handle));
}

void database_close(struct database *database)
{
    for (size_t i = 0; i < database->statement_count; i++) {
        sqlite3_finalize(database->statements[i].statement);
    }
    database->statement_count = 0;
    sqlite3_close(database->handle);
    database->handle = NULL;
}

bool database_check_format(struct database *database, const struct database_schema *schema)
{
    int64_t format = database_number(database, "format", SQL_ALONE);
    if (format > schema->format) {
        database->format = (int)format;
        return database_fail(database, SQLITE_NOTADB,
                             "%s has format %lld, newer than this Tollgate knows (%d); upgrade Tollgate",
                             database->path, (long long)format, schema->format);
    }
    /* .dump leaves both numbers out, so after a reload only the format has been set by hand. */
    int64_t application = database_number(database, "application_id", SQL_ALONE);
    if (format < 1 || (application != 0 && application != schema->application_id)) {
        return database_fail(database, SQLITE_NOTADB,
                             "%s is not Tollgate's %s (its user_version is %lld); restore it from a backup, or move "
                             "it away and run `tollgate init`",
                             database->path, schema->file, (long long)format);
    }
    database->format = (int)format;
    return database->error == SQLITE_OK;
}

void database_mark_format(struct database *database, const struct database_schema *schema)
{
    database_script_format(database, "PRAGMA application_id = %d; PRAGMA user_version = %d", schema->application_id,
                           schema->format);
}

bool database_check_file(struct database *database)
{
    struct stat file;
    if (stat(database->path, &file) != 0 || file.st_dev != database->device || file.st_ino != database->inode) {
        return database_fail(database, SQLITE_CANTOPEN,
                             "%s was replaced or removed while in use, so its write-ahead log may be another file's; "
                             "stop Tollgate, delete the -wal and -shm files and start it again (the sqlite3 shell's "
                             ".restore needs no restart)",
                             database->path);
    }
    return true;
}

void database_add_attach(struct buffer *sql, const char *path, const char *alias)
{
    buffer_add_string(sql, "ATTACH '");
    add_uri(sql, path, "mode=ro");
    buffer_format(sql, "' AS %s", alias);
}

bool database_attach_file(struct database *database, const char *path, const char *alias)
{
    struct buffer sql = {0};
    database_add_attach(&sql, path, alias);
    bool attached = database_require_memory(database, !sql.failed) && database_script(database, buffer_string(&sql));
    buffer_free(&sql);
    return attached;
}

struct text database_text(sqlite3_stmt *row, int column)
{
    if (sqlite3_column_type(row, column) == SQLITE_NULL) {
        return (struct text){0};
    }
    const char *data = sqlite3_column_blob(row, column);
    return (struct text){data ? data : "", data ? (size_t)sqlite3_column_bytes(row, column) : 0};
}

int64_t database_limit(sqlite3_stmt *row, int column)
{
    return sqlite3_column_type(row, column) == SQLITE_NULL ? NO_LIMIT : sqlite3_column_int64(row, column);
}

int64_t database_nanos(sqlite3_stmt *row, int column)
{
    if (sqlite3_column_type(row, column) == SQLITE_NULL) {
        return NO_LIMIT;
    }
    return llround(fmax(-1e9, fmin(sqlite3_column_double(row, column), 1e9)) * (double)NANOS_PER_USD);
}

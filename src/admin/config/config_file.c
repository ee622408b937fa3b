#include "admin/config/config_file.h"

#include "admin/config/config_tables.h"
#include "base/encoding.h"
#include "base/progress.h"
#include "db/sql_text.h"
#include "sql.h"

#include <inttypes.h>
#include <stdio.h>

enum { STEPS_A_TICK = 1000, LONGEST_ROW = 1 << 20, PAGE_BYTES = 4096 };

struct file_run {
    struct database *file;
    const char *text;
    int64_t ticks_left;
    bool needs_effect; /* the current statement is no DELETE, BEGIN or COMMIT */
};

static void copy_definition(struct database *file, struct database *policy, const struct config_table *table)
{
    sqlite3_stmt *row = database_query(policy, "definition", SQL_WITH(SQL_TEXT(text_of(table->name))));
    while (database_next(policy, row)) {
        database_script(file, column_string(row, "sql"));
    }
    /* A file that sets such a column then gets an error, and is not ignored. */
    for (const char *const *name = table->omitted; name && *name && file->error == SQLITE_OK; name++) {
        if (sqlite3_table_column_metadata(file->handle, NULL, table->name, *name, NULL, NULL, NULL, NULL, NULL) ==
            SQLITE_OK) {
            database_script_format(file, "ALTER TABLE %s RENAME %s TO omitted_%s", table->name, *name, *name);
        }
    }
}

void config_file_open(struct database *file, struct database *policy)
{
    *file = (struct database){.queries = sql_config_queries, .path = ":memory:"};
    database_connect(file, SQLITE_OPEN_READWRITE);
    (void)snprintf(file->path, sizeof file->path, "the file"); /* for messages */
    secrets_prepare(file);
    for (size_t i = 0; i < CONFIG_TABLES; i++) {
        copy_definition(file, policy, &config_tables[i]);
    }
    database_take_failure(file, policy);
    database_script(file, sql_default_rules);
    database_script_from(file, "make_stock_rules", SQL_ALONE);
    database_script(file, "UPDATE stock_rules SET omitted_id = NULL; DELETE FROM rules;"
                          "INSERT INTO settings DEFAULT VALUES");
}

static bool may_write(int action, const char *name)
{
    for (size_t i = 0; i < CONFIG_TABLES; i++) {
        if (strcmp(name, config_tables[i].name) == 0) {
            return action == SQLITE_UPDATE || !config_tables[i].has_one_row;
        }
    }
    return false;
}

static int authorize(void *context, int action, const char *name, const char *column, const char *database,
                     const char *trigger)
{
    (void)column, (void)database, (void)trigger;
    struct file_run *run = context;
    run->needs_effect &= action != SQLITE_DELETE && action != SQLITE_TRANSACTION;
    switch (action) {
    case SQLITE_INSERT:
    case SQLITE_UPDATE:
    case SQLITE_DELETE:
        return may_write(action, name) ? SQLITE_OK : SQLITE_DENY;
    case SQLITE_TRANSACTION:
        return strcmp(name, "ROLLBACK") != 0 ? SQLITE_OK : SQLITE_DENY;
    case SQLITE_SELECT:
    case SQLITE_READ:
    case SQLITE_FUNCTION:
        return SQLITE_OK;
    default:
        return SQLITE_DENY;
    }
}

static int tick(void *context)
{
    return --((struct file_run *)context)->ticks_left < 0;
}

static bool refuse_at(const struct file_run *run, const char *place, const char *field, const char *reason,
                      struct refusal *refusal)
{
    int64_t line = 1;
    for (const char *at = run->text; at < place; at++) {
        line += *at == '\n';
    }
    return refuse(refusal, REFUSAL_INVALID_REQUEST, field, "line %" PRId64 ": %s", line, reason);
}

static bool refuse_statement(const struct file_run *run, const char *start, int error, struct refusal *refusal)
{
    if (error == SQLITE_NOMEM) {
        return database_require_memory(run->file, false);
    }
    int offset = sqlite3_error_offset(run->file->handle);
    const char *place = offset >= 0 ? start + offset : sql_text_first_token(text_of(start)).data;
    struct text message = text_of(sqlite3_errmsg(run->file->handle));
    text_skip(&message, "CHECK constraint failed: ");
    if (error == SQLITE_INTERRUPT || error == SQLITE_FULL || error == SQLITE_TOOBIG) {
        return refuse_at(run, place, "file", "this takes far more time or memory than listing rows does", refusal);
    }
    if (error == SQLITE_AUTH) {
        return refuse_at(run, place, "scope", "this statement does not set the configuration", refusal);
    }
    bool is_unknown = text_starts(message, "no such") || text_contains(message, TEXT("has no column"));
    return refuse_at(run, place, is_unknown ? "scope" : "file", message.data, refusal);
}

/* Runs the statement at `*next`, and moves on. */
static bool run_statement(struct file_run *run, const char **next, struct refusal *refusal)
{
    sqlite3 *handle = run->file->handle;
    const char *start = *next;
    int64_t earlier = sqlite3_total_changes64(handle);
    sqlite3_stmt *statement = NULL;
    run->needs_effect = true;
    int result = sqlite3_prepare_v2(handle, start, -1, &statement, next);
    if (result == SQLITE_OK && !statement) {
        return true;
    }
    while (result == SQLITE_OK || result == SQLITE_ROW) {
        result = sqlite3_step(statement);
    }
    bool done = result == SQLITE_DONE || refuse_statement(run, start, result, refusal);
    sqlite3_finalize(statement);
    return done && (!run->needs_effect || sqlite3_total_changes64(handle) > earlier ||
                    refuse_at(run, sql_text_first_token(text_of(start)).data, "whole",
                              "this changes no row that the file has made", refusal));
}

static bool run_text(struct database *file, struct text text, struct refusal *refusal)
{
    struct file_run run = {file, text.data, .ticks_left = 10000 + (int64_t)text.size / 10};
    if (!database_script_format(file, "PRAGMA max_page_count = %d", (int)(1000 + 32 * text.size / PAGE_BYTES))) {
        return false;
    }
    sqlite3_limit(file->handle, SQLITE_LIMIT_LENGTH, LONGEST_ROW);
    sqlite3_progress_handler(file->handle, STEPS_A_TICK, tick, &run);
    sqlite3_set_authorizer(file->handle, authorize, &run);
    bool done = true;
    for (const char *next = text.data; done && *next;) {
        progress_step("reading the file", next - text.data, (int64_t)text.size);
        done = run_statement(&run, &next, refusal);
    }
    sqlite3_set_authorizer(file->handle, NULL, NULL);
    sqlite3_progress_handler(file->handle, 0, NULL, NULL);
    return done && (sqlite3_get_autocommit(file->handle) ||
                    refuse(refusal, REFUSAL_INVALID_REQUEST, "file",
                           "the file has BEGIN and no COMMIT, so it may have been cut short"));
}

bool config_file_run(struct database *file, struct text bytes, struct refusal *refusal)
{
    struct buffer decoded = {0};
    bool is_text = encoding_to_utf8(bytes, &decoded);
    struct text text = text_of(buffer_string(&decoded));
    bool done = database_require_memory(file, !decoded.failed) &&
                (is_text ? run_text(file, text, refusal)
                         : refuse_at(&(struct file_run){.text = text.data}, text.data + text.size, "file",
                                     "this is neither UTF-8, nor UTF-16 with a byte order mark", refusal));
    buffer_free(&decoded);
    return done;
}

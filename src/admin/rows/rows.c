#include "admin/rows/rows.h"

#include "db/database_file.h"
#include "db/schemas.h"
#include "sql.h"

#include <assert.h>

/* Runs a statement for the row that `key` names. False with a 404 if there is none, also after a failure. */
static bool take_row(struct row_key key, struct database *database, sqlite3_stmt *prepared, struct result_table *row,
                     struct refusal *refusal)
{
    const struct table *table = key.table;
    row_statement_add_row(table, NULL, row);
    while (database_next(database, prepared)) {
        row_statement_add_row(table, prepared, row);
    }
    database_require_memory(database, !row->arena.failed);
    if (database->error == SQLITE_OK && result_table_rows(row) > 0) {
        return true;
    }
    /* A token's id is not repeated, since somebody may have put the token itself there. */
    if (strcmp(table->key, "name") != 0) {
        return refuse(refusal, REFUSAL_NOT_FOUND, table->key, "no %s has that %s", table->noun, table->key);
    }
    return refuse(refusal, REFUSAL_NOT_FOUND, table->key, "%s has no row for '%.*s'", table->name, TEXT_ARGS(key.name));
}

bool rows_fetch(struct database *database, struct row_key key, struct result_table *row, struct refusal *refusal)
{
    struct row_statement select = {.table = key.table};
    row_statement_begin_select(&select, key);
    sqlite3_stmt *prepared = row_statement_prepare(&select, database, NULL);
    bool found = take_row(key, database, prepared, row, refusal);
    sqlite3_finalize(prepared);
    return found;
}

bool rows_get(const char *directory, struct row_key key, struct result_table *row, struct refusal *refusal)
{
    struct database database;
    bool found =
        row_statement_open_database(&database, directory, key.table) && rows_fetch(&database, key, row, refusal);
    return operation_close(&database, refusal) && found;
}

/* A field may repeat a part of the key, as when a row is sent back whole, but not change it. */
static bool check_unchanged(const struct fields *fields, const char *column, struct text value, struct refusal *refusal)
{
    return !column || !fields_find(fields, column) || text_equal(fields_text(fields, column), value) ||
           fields_refuse(text_of(column), "cannot be changed: its spend would be left behind", refusal);
}

static bool check_fields(struct row_change *change, struct refusal *refusal)
{
    const struct table *table = change->key.table;
    struct fields *fields = &change->fields;
    if (!fields_fit_table(fields, table, change->sets_fixed, refusal)) {
        return false;
    }
    for (size_t i = 0; change->verb == ROW_CREATE && i < table->column_count; i++) {
        if (table->columns[i].is_required && !fields_find(fields, table->columns[i].name)) {
            return fields_refuse(text_of(table->columns[i].name), "is missing", refusal);
        }
    }
    for (size_t i = 0; change->verb == ROW_UPDATE && i < fields->count; i++) {
        if (!tables_can_change(table, tables_find_column(table, fields->items[i].name))) {
            return fields_refuse(fields->items[i].name, "cannot be changed", refusal);
        }
    }
    return (change->verb == ROW_CREATE || check_unchanged(fields, table->key, change->key.name, refusal)) &&
           check_unchanged(fields, table->owner, change->key.owner, refusal);
}

/* Adds the column's name, and then `after`. */
static void add_field(struct row_statement *statement, const struct named_value *field, const char *after)
{
    buffer_format(&statement->sql, "%s[%s]", statement->value_count > 0 ? ", " : "",
                  tables_find_column(statement->table, field->name)->name);
    /* The column makes a number of the text. */
    row_statement_bind(statement, after, field->kind == FIELD_NULL ? SQL_NULL : SQL_TEXT(field->value));
}

static void write_insert(struct row_statement *statement, const struct row_change *change)
{
    const struct table *table = statement->table;
    buffer_format(&statement->sql, "INSERT INTO %s(", table->name);
    if (change->extra_column) {
        row_statement_bind(statement, change->extra_column, change->extra_value);
    }
    if (table->owner && !fields_find(&change->fields, table->owner)) {
        add_field(statement, &(struct named_value){text_of(table->owner), FIELD_TEXT, change->key.owner}, "");
    }
    for (size_t i = 0; i < change->fields.count; i++) {
        add_field(statement, &change->fields.items[i], "");
    }
    if (statement->value_count == 0) { /* the schema's constraints then say what an empty row lacks */
        row_statement_bind(statement, table->key, SQL_NULL);
    }
    for (size_t i = 0; i < statement->value_count; i++) {
        buffer_add_string(&statement->sql, i == 0 ? ") VALUES (?" : ", ?");
    }
    buffer_add_string(&statement->sql, ")");
}

static void compile(struct database *policy, struct row_change *change)
{
    struct row_statement statement = {.table = change->key.table};
    if (change->verb == ROW_CREATE) {
        write_insert(&statement, change);
    } else {
        buffer_format(&statement.sql, change->verb == ROW_UPDATE ? "UPDATE %s SET " : "DELETE FROM %s",
                      statement.table->name);
        for (size_t i = 0; i < change->fields.count; i++) {
            add_field(&statement, &change->fields.items[i], " = ?");
        }
        row_statement_add_where(&statement, change->key);
    }
    buffer_add_string(&statement.sql, " RETURNING ");
    row_statement_add_columns(&statement);
    change->compiled = row_statement_prepare(&statement, policy, change->compiled);
}

/* A constraint's message starts with the column that it is about, or at least names that before any other. */
static const char *blamed_column(const struct table *table, const char *message)
{
    for (const char *word = message; *word; word++) {
        size_t size = strspn(word, "abcdefghijklmnopqrstuvwxyz_");
        const struct column *column = tables_find_column(table, (struct text){word, size});
        if (column) {
            return column->name;
        }
        word += size > 0 ? size - 1 : 0;
    }
    return tables_is_listed(table->fixed, text_of(table->key)) ? NULL : table->key;
}

/* A row that the schema rejects is a mistake in the input, and no fault. */
static bool check_constraints(struct database *policy, const struct row_change *change, struct refusal *refusal)
{
    const struct table *table = change->key.table;
    const char *message = operation_take_constraint(policy);
    if (!message) {
        return true;
    }
    if (text_starts(text_of(message), "UNIQUE constraint failed")) {
        return refuse(refusal, REFUSAL_CONFLICT, table->key, "this %s exists already", table->noun);
    }
    if (change->verb == ROW_DELETE) {
        return refuse(refusal, REFUSAL_CONFLICT, NULL, "%s", message);
    }
    return refuse(refusal, REFUSAL_INVALID_REQUEST, blamed_column(table, message), "%s", message);
}

/* The shell fails at once if it meets the write lock. So statements are compiled before the lock is taken, and the
 * disk is synced after it is released. */
bool rows_open(struct database *policy, const char *directory, const char *queries)
{
    database_open(policy, directory, &policy_schema, queries, DATABASE_WRITE);
    database_write_briefly(policy);
    return policy->error == SQLITE_OK;
}

static bool is_in_transaction(const struct database *policy)
{
    return policy->handle && !sqlite3_get_autocommit(policy->handle);
}

bool rows_apply(struct database *policy, struct row_change *change, struct refusal *refusal)
{
    if (!check_fields(change, refusal)) {
        return false;
    }
    compile(policy, change);
    const char *query = change->verb == ROW_DELETE ? change->key.table->before_delete : NULL;
    sqlite3_stmt *first = query ? database_query(policy, query, SQL_WITH(SQL_TEXT(change->key.name))) : NULL;
    if (policy->error == SQLITE_OK && !is_in_transaction(policy)) {
        database_begin(policy, true);
    }
    database_next(policy, first);
    result_table_free(&change->row);
    bool found = take_row(change->key, policy, change->compiled, &change->row, refusal);
    const struct table *table = change->key.table;
    return check_constraints(policy, change, refusal) && found &&
           (change->verb != ROW_CREATE || !table->check_new_key ||
            table->check_new_key(policy, fields_text(&change->fields, table->key), table->key, refusal));
}

bool rows_close(struct database *policy, struct row_change *change, bool applied, struct refusal *refusal)
{
    sqlite3_finalize(change->compiled);
    if (is_in_transaction(policy)) {
        database_script(policy, applied ? "COMMIT" : "ROLLBACK");
        database_sync(policy); /* also after a conflict, since the row that it met may not have reached the disk yet */
    }
    return operation_close(policy, refusal) && applied;
}

static void record(const struct actor *actor, const struct row_change *change)
{
    static const char *const verbs[] = {[ROW_CREATE] = "create", [ROW_UPDATE] = "update", [ROW_DELETE] = "delete"};
    const struct table *table = change->key.table;
    struct buffer details = {0};
    if (change->verb == ROW_DELETE) {
        result_table_write_object(&change->row, 0, &(struct json_writer){.out = &details});
    } else {
        fields_write(&change->fields, &details);
    }
    changes_record(actor, details.failed ? (struct text){0} : buffer_text(&details), "%s %s %s%s%.*s",
                   verbs[change->verb], table->noun, result_table_text(&change->row, 0, table->key).data,
                   table->owner ? " of " : "", TEXT_ARGS(table->owner ? change->key.owner : TEXT("")));
    buffer_free(&details);
}

bool rows_change(const struct actor *actor, struct row_change *change, struct refusal *refusal)
{
    const struct table *table = change->key.table;
    assert(table->verbs & change->verb && (change->verb == ROW_CREATE || change->key.name.data));
    if (change->verb == ROW_GET || (change->verb == ROW_UPDATE && change->fields.count == 0)) {
        return rows_get(actor->directory, change->key, &change->row, refusal);
    }
    struct database policy;
    bool done = rows_open(&policy, actor->directory, sql_row_queries);
    if (change->verb == ROW_CREATE && table->create) {
        done = done && table->create(&policy, change, refusal);
    } else if (change->verb == ROW_UPDATE && table->update) {
        done = done && table->update(&policy, change, refusal);
    } else {
        done = done && rows_apply(&policy, change, refusal);
    }
    const char *why = done && table->why_out_of_reach ? table->why_out_of_reach(&change->row) : NULL;
    done = rows_close(&policy, change, why ? refuse(refusal, REFUSAL_FORBIDDEN, NULL, "%s", why) : done, refusal);
    if (done && !change->is_repeat) {
        record(actor, change);
    }
    return done;
}

#include "admin/rows/row_statement.h"

#include "db/database_file.h"
#include "db/schemas.h"

#include <assert.h>

void row_statement_bind(struct row_statement *statement, const char *sql, struct sql_value value)
{
    assert(statement->value_count < COUNT_OF(statement->values));
    buffer_add_string(&statement->sql, sql);
    statement->values[statement->value_count++] = value;
}

void row_statement_add_columns(struct row_statement *statement)
{
    for (size_t i = 0; i < statement->table->column_count; i++) {
        buffer_format(&statement->sql, "%s[%s]", i > 0 ? ", " : "", statement->table->columns[i].name);
    }
}

void row_statement_add_where(struct row_statement *statement, struct row_key key)
{
    const struct table *table = statement->table;
    buffer_add_string(&statement->sql, " WHERE true");
    if (table->owner) {
        buffer_format(&statement->sql, " AND %s", table->owner);
        row_statement_bind(statement, " = ?", SQL_TEXT(key.owner));
    }
    if (key.name.data) {
        buffer_format(&statement->sql, " AND %s", table->key);
        row_statement_bind(statement, " = ?", SQL_TEXT(key.name));
    }
}

sqlite3_stmt *row_statement_prepare(struct row_statement *statement, struct database *database, sqlite3_stmt *compiled)
{
    database_require_memory(database, !statement->sql.failed);
    sqlite3_stmt *prepared = compiled ? compiled : database_prepare(database, buffer_string(&statement->sql));
    database_bind(database, prepared, statement->values, statement->value_count);
    buffer_free(&statement->sql);
    return prepared;
}

void row_statement_add_row(const struct table *table, sqlite3_stmt *row, struct result_table *rows)
{
    for (size_t i = 0; i < table->column_count; i++) {
        if (row) {
            result_table_add_stored(rows, row, (int)i);
        } else {
            result_table_add_columns(rows, table->columns[i].name);
        }
    }
}

bool row_statement_open_database(struct database *database, const char *directory, const struct table *table)
{
    return database_open(database, directory, table->is_in_state ? &state_schema : &policy_schema, NULL, DATABASE_READ);
}

void row_statement_begin_select(struct row_statement *select, struct row_key key)
{
    buffer_add_string(&select->sql, "SELECT ");
    row_statement_add_columns(select);
    buffer_format(&select->sql, ", %s AS row_key FROM %s", select->table->key, select->table->name);
    row_statement_add_where(select, key);
}

/* admin/rows/row_statement.h: writes the SQL for a table of the catalog. */
#pragma once

#include "admin/result_table.h"
#include "admin/rows/tables.h"

/* Which row is meant; or without `name`, which rows. */
struct row_key {
    const struct table *table;
    struct text owner; /* for a table that has one */
    struct text name;  /* the value of the table's key */
};

/* A statement on one table. Only the schema's own names go into its text, and all values are bound.
 * Set `table` and leave the rest zero. */
struct row_statement {
    const struct table *table;
    struct buffer sql;
    struct sql_value values[RESULT_TABLE_MOST_COLUMNS + 8];
    size_t value_count;
};

/* Adds `sql`, which has one "?" for the value. */
void row_statement_bind(struct row_statement *statement, const char *sql, struct sql_value value);

/* Adds the names of the table's columns, with commas. */
void row_statement_add_columns(struct row_statement *statement);

/* Adds a WHERE for as much of the key as there is. Further conditions start with AND. */
void row_statement_add_where(struct row_statement *statement, struct row_key key);

/* Frees its text, and returns it compiled and bound, for the caller to finalize. NULL after a failure. `compiled` is
 * the result of an earlier call with the same text, or NULL. */
sqlite3_stmt *row_statement_prepare(struct row_statement *statement, struct database *database, sqlite3_stmt *compiled);

/* Adds the row that the statement stands at to `rows`. With NULL, adds the names of the columns. */
void row_statement_add_row(const struct table *table, sqlite3_stmt *row, struct result_table *rows);

/* Opens the file that has the table, for reading. */
bool row_statement_open_database(struct database *database, const char *directory, const struct table *table);

/* After the columns comes the key, which need not be one of them. */
void row_statement_begin_select(struct row_statement *select, struct row_key key);

/* cli/table.h: rows that are gathered once and written for people, as JSON or as CSV. A zeroed table is ready to use.
 * Running out of memory is remembered, and fails the buffer that the table is written to. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/database.h"

#define TABLE_MOST_COLUMNS 12

enum cell_kind { CELL_TEXT, CELL_NUMBER, CELL_USD, CELL_FLAG };

struct cell {
    enum cell_kind kind;
    struct text text; /* absent for a null */
};

struct table {
    struct arena arena;
    size_t columns;
    struct cell *cells; /* row by row, after the columns' names */
    size_t count;
};

/* Adds columns, whose names are separated by spaces. They all come before the first cell. */
void table_add_columns(struct table *table, const char *names);

/* Each adds the next cell. An absent text, NO_LIMIT and NEVER are nulls. */
void table_add_text(struct table *table, struct text text);
void table_add_number(struct table *table, int64_t number);
void table_add_usd(struct table *table, int64_t nanos);
void table_add_time(struct table *table, instant at);
void table_add_flag(struct table *table, bool flag);

/* Adds what `words` holds as a text, and frees that. */
void table_take_text(struct table *table, struct buffer *words);

/* Adds a query's columns and all its rows. An integer is nano-dollars in a column whose name ends in "_usd", and a flag
 * in "admin" and "enforced". */
void table_add_query(struct table *table, struct database *database, sqlite3_stmt *rows);

size_t table_rows(const struct table *table);

/* Row 0 is the first below the names. */
struct text table_cell(const struct table *table, size_t row, size_t column);

/* Aligned by display width, under a heading. Columns that hold only nulls are left out. */
void table_write(const struct table *table, struct buffer *out);

/* An array with an object for each row. Dollars are exact decimals. */
void table_write_json(const struct table *table, struct buffer *out);

/* The first row alone, as the members of an object without its braces. */
void table_write_members(const struct table *table, struct buffer *out);

/* Texts are shown as on a terminal, and an apostrophe goes before whatever a spreadsheet would take for a formula. */
void table_write_csv(const struct table *table, struct buffer *out);

/* Prints the first row as a JSON object, and frees the table. False as for terminal_print. */
bool table_print_object(struct table *table);

void table_free(struct table *table);

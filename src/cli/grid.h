/* cli/grid.h: rows that are gathered once and written for people, as JSON or as CSV. A zeroed grid is ready to use.
 * Running out of memory is remembered, and fails the buffer that the grid is written to. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/database.h"

#define GRID_MOST_COLUMNS 12

enum cell_kind { CELL_TEXT, CELL_NUMBER, CELL_USD, CELL_FLAG };

struct cell {
    enum cell_kind kind;
    struct text text; /* absent for a null */
};

struct grid {
    struct arena arena;
    size_t columns;
    struct cell *cells; /* row by row, after the columns' names */
    size_t count;
};

/* Adds columns, whose names are separated by spaces. They all come before the first cell. */
void grid_add_columns(struct grid *grid, const char *names);

/* Each adds the next cell. An absent text, NO_LIMIT and NEVER are nulls. */
void grid_add_text(struct grid *grid, struct text text);
void grid_add_number(struct grid *grid, int64_t number);
void grid_add_usd(struct grid *grid, int64_t nanos);
void grid_add_time(struct grid *grid, instant at);
void grid_add_flag(struct grid *grid, bool flag);

/* Adds what `words` holds as a text, and frees that. */
void grid_take_text(struct grid *grid, struct buffer *words);

/* Adds a query's columns and all its rows. An integer is nano-dollars in a column whose name ends in "_usd", and a flag
 * in "admin" and "enforced". */
void grid_add_query(struct grid *grid, struct database *database, sqlite3_stmt *rows);

size_t grid_rows(const struct grid *grid);

/* Row 0 is the first below the names. */
struct text grid_cell(const struct grid *grid, size_t row, size_t column);

/* Aligned by display width, under a heading. Columns that hold only nulls are left out. */
void grid_write(const struct grid *grid, struct buffer *out);

/* An array with an object for each row. Dollars are exact decimals. */
void grid_write_json(const struct grid *grid, struct buffer *out);

/* The first row alone, as the members of an object without its braces. */
void grid_write_members(const struct grid *grid, struct buffer *out);

/* Texts are shown as on a terminal, and an apostrophe goes before whatever a spreadsheet would take for a formula. */
void grid_write_csv(const struct grid *grid, struct buffer *out);

/* Prints it for people or as JSON. False as for terminal_print. */
bool grid_print(const struct grid *grid, bool json);

/* Prints the first row as a JSON object, and frees the grid. False as for terminal_print. */
bool grid_print_object(struct grid *grid);

void grid_free(struct grid *grid);

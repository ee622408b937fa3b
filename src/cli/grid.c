#include "cli/grid.h"

#include "cli/terminal.h"

#include <assert.h>

/* How one column is laid out for people. */
struct layout {
    size_t width;  /* 0 if it is left out */
    size_t places; /* the most that any of its dollars has after the point */
    bool numeric;
};

static void add_cell(struct grid *grid, enum cell_kind kind, struct text text)
{
    struct cell cell = {kind, arena_copy(&grid->arena, text)};
    struct cell *cells = arena_extend(&grid->arena, grid->cells, grid->count, sizeof cell);
    if (!grid->arena.failed) {
        grid->cells = cells;
        cells[grid->count++] = cell;
    }
}

static void take_cell(struct grid *grid, enum cell_kind kind, struct buffer *words)
{
    grid->arena.failed |= words->failed;
    add_cell(grid, kind, buffer_text(words));
    buffer_free(words);
}

void grid_add_columns(struct grid *grid, const char *names)
{
    for (struct text rest = text_of(names); rest.size > 0; grid->columns++) {
        add_cell(grid, CELL_TEXT, text_split(&rest, ' '));
    }
    assert(grid->columns <= GRID_MOST_COLUMNS);
}

void grid_add_text(struct grid *grid, struct text text)
{
    add_cell(grid, CELL_TEXT, text);
}

void grid_take_text(struct grid *grid, struct buffer *words)
{
    take_cell(grid, CELL_TEXT, words);
}

static void add_amount(struct grid *grid, enum cell_kind kind, int64_t amount)
{
    if (amount == NO_LIMIT) {
        add_cell(grid, kind, (struct text){0});
        return;
    }
    struct buffer digits = {0};
    (kind == CELL_USD ? buffer_add_usd : buffer_add_number)(&digits, amount);
    take_cell(grid, kind, &digits);
}

void grid_add_number(struct grid *grid, int64_t number)
{
    add_amount(grid, CELL_NUMBER, number);
}

void grid_add_usd(struct grid *grid, int64_t nanos)
{
    add_amount(grid, CELL_USD, nanos);
}

void grid_add_time(struct grid *grid, instant at)
{
    add_cell(grid, CELL_TEXT, text_of(at == NEVER ? NULL : clock_format(at).string));
}

void grid_add_flag(struct grid *grid, bool flag)
{
    add_cell(grid, CELL_FLAG, text_of(flag ? "true" : "false"));
}

static void add_column_value(struct grid *grid, sqlite3_stmt *row, int column)
{
    const char *name = grid->cells[column].text.data;
    if (sqlite3_column_type(row, column) != SQLITE_INTEGER) {
        grid_add_text(grid, database_text(row, column));
    } else if (strcmp(name, "admin") == 0 || strcmp(name, "enforced") == 0) {
        grid_add_flag(grid, sqlite3_column_int(row, column) != 0);
    } else {
        add_amount(grid, sqlite3_strglob("*_usd", name) == 0 ? CELL_USD : CELL_NUMBER,
                   sqlite3_column_int64(row, column));
    }
}

void grid_add_query(struct grid *grid, struct database *database, sqlite3_stmt *rows)
{
    int columns = sqlite3_column_count(rows);
    for (int column = 0; column < columns; column++) {
        const char *name = sqlite3_column_name(rows, column);
        grid->arena.failed |= name == NULL;
        grid_add_columns(grid, name);
    }
    while (database_next(database, rows)) {
        for (int column = 0; column < columns && !grid->arena.failed; column++) {
            add_column_value(grid, rows, column);
        }
    }
}

size_t grid_rows(const struct grid *grid)
{
    return grid->arena.failed || grid->columns == 0 ? 0 : grid->count / grid->columns - 1;
}

struct text grid_cell(const struct grid *grid, size_t row, size_t column)
{
    assert(row < grid_rows(grid) && column < grid->columns);
    return grid->cells[(row + 1) * grid->columns + column].text;
}

/* How many cells can be written. */
static size_t begin_writing(const struct grid *grid, struct buffer *out)
{
    out->failed |= grid->arena.failed;
    return out->failed || grid->columns == 0 ? 0 : grid->count;
}

static size_t decimal_places(const struct cell *cell)
{
    return cell->kind == CELL_USD && cell->text.data ? strlen(strchr(cell->text.data, '.') + 1) : 0;
}

/* Replaces what `shown` holds, and returns its width. Dollars get zeros, so that their points line up. */
static size_t show(const struct cell *cell, const struct layout *layout, struct buffer *shown)
{
    shown->size = 0;
    if (cell->kind == CELL_FLAG) {
        return terminal_add(shown, text_of(text_is(cell->text, "true") ? "yes" : "no"));
    }
    size_t zeros = decimal_places(cell) > 0 ? layout->places - decimal_places(cell) : 0;
    size_t width = terminal_add(shown, cell->text);
    buffer_add(shown, (struct text){"000000000", zeros});
    return width + zeros;
}

static struct layout lay_out(const struct grid *grid, size_t column, struct buffer *scratch)
{
    struct layout layout = {0};
    bool filled = grid_rows(grid) == 0;
    for (size_t i = grid->columns + column; i < grid->count; i += grid->columns) {
        const struct cell *cell = &grid->cells[i];
        filled |= cell->text.data != NULL;
        layout.numeric |= cell->kind == CELL_NUMBER || cell->kind == CELL_USD;
        layout.places = decimal_places(cell) > layout.places ? decimal_places(cell) : layout.places;
    }
    for (size_t i = column; filled && i < grid->count; i += grid->columns) {
        size_t width = show(&grid->cells[i], &layout, scratch);
        layout.width = width > layout.width ? width : layout.width;
    }
    return layout;
}

void grid_write(const struct grid *grid, struct buffer *out)
{
    size_t count = begin_writing(grid, out);
    struct buffer shown = {0};
    struct layout layouts[GRID_MOST_COLUMNS] = {0};
    for (size_t column = 0; count > 0 && column < grid->columns; column++) {
        layouts[column] = lay_out(grid, column, &shown);
    }
    size_t owed = 0; /* spaces, which are written only if something follows them */
    for (size_t i = 0; i < count; i++) {
        const struct layout *layout = &layouts[i % grid->columns];
        if (layout->width > 0) {
            size_t padding = layout->width - show(&grid->cells[i], layout, &shown);
            owed += layout->numeric ? padding : 0;
            if (shown.size > 0) {
                buffer_format(out, "%*s%s", (int)owed, "", buffer_string(&shown));
                owed = 0;
            }
            owed += (layout->numeric ? 0 : padding) + 2;
        }
        if ((i + 1) % grid->columns == 0) {
            buffer_add_string(out, "\n");
            owed = 0;
        }
    }
    out->failed |= shown.failed;
    buffer_free(&shown);
}

static void write_members(const struct grid *grid, size_t row, struct buffer *out)
{
    for (size_t column = 0; column < grid->columns; column++) {
        const struct cell *cell = &grid->cells[(row + 1) * grid->columns + column];
        buffer_format(out, "%s\"%s\":", column > 0 ? "," : "", grid->cells[column].text.data);
        (cell->kind == CELL_TEXT || !cell->text.data ? buffer_add_json : buffer_add)(out, cell->text);
    }
}

void grid_write_members(const struct grid *grid, struct buffer *out)
{
    if (begin_writing(grid, out) > 0) {
        assert(grid_rows(grid) > 0);
        write_members(grid, 0, out);
    }
}

void grid_write_json(const struct grid *grid, struct buffer *out)
{
    begin_writing(grid, out);
    buffer_add_string(out, "[");
    for (size_t row = 0; row < grid_rows(grid); row++) {
        buffer_add_string(out, row > 0 ? ",\n{" : "{");
        write_members(grid, row, out);
        buffer_add_string(out, "}");
    }
    buffer_add_string(out, "]");
}

/* Where lists are separated by semicolons, a spreadsheet starts a new cell after each, quoted or not. */
static void write_csv_text(struct text text, struct buffer *out)
{
    struct buffer shown = {0};
    terminal_add(&shown, text);
    const char *string = buffer_string(&shown);
    const char *quote = strpbrk(string, "\",;") ? "\"" : "";
    buffer_add_string(out, quote);
    for (const char *next = string; *next; next++) {
        if ((next == string || next[-1] == ';') && strspn(next + strspn(next, " \""), "=+-@") > 0) {
            buffer_add_string(out, "'");
        }
        buffer_add(out, *next == '"' ? TEXT("\"\"") : (struct text){next, 1});
    }
    buffer_add_string(out, quote);
    out->failed |= shown.failed;
    buffer_free(&shown);
}

void grid_write_csv(const struct grid *grid, struct buffer *out)
{
    size_t count = begin_writing(grid, out);
    for (size_t i = 0; i < count; i++) {
        if (grid->cells[i].kind == CELL_TEXT) {
            write_csv_text(grid->cells[i].text, out);
        } else {
            buffer_add(out, grid->cells[i].text);
        }
        buffer_add_string(out, (i + 1) % grid->columns == 0 ? "\n" : ",");
    }
}

bool grid_print(const struct grid *grid, bool json)
{
    struct buffer out = {0};
    (json ? grid_write_json : grid_write)(grid, &out);
    buffer_add_string(&out, json ? "\n" : "");
    return terminal_print(&out);
}

bool grid_print_object(struct grid *grid)
{
    struct buffer out = {0};
    buffer_add_string(&out, "{");
    grid_write_members(grid, &out);
    buffer_add_string(&out, "}\n");
    grid_free(grid);
    return terminal_print(&out);
}

void grid_free(struct grid *grid)
{
    arena_free(&grid->arena);
    *grid = (struct grid){0};
}

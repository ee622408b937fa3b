#include "cli/table.h"

#include "cli/terminal.h"

#include <assert.h>

/* How one column is laid out for people. */
struct layout {
    size_t width;  /* 0 if it is left out */
    size_t places; /* the most that any of its dollars has after the point */
    bool numeric;
};

static void add_cell(struct table *table, enum cell_kind kind, struct text text)
{
    struct cell cell = {kind, arena_copy(&table->arena, text)};
    struct cell *cells = arena_extend(&table->arena, table->cells, table->count, sizeof cell);
    if (!table->arena.failed) {
        table->cells = cells;
        cells[table->count++] = cell;
    }
}

static void take_cell(struct table *table, enum cell_kind kind, struct buffer *words)
{
    table->arena.failed |= words->failed;
    add_cell(table, kind, buffer_text(words));
    buffer_free(words);
}

void table_add_columns(struct table *table, const char *names)
{
    for (struct text rest = text_of(names); rest.size > 0; table->columns++) {
        add_cell(table, CELL_TEXT, text_split(&rest, ' '));
    }
    assert(table->columns <= TABLE_MOST_COLUMNS);
}

void table_add_text(struct table *table, struct text text)
{
    add_cell(table, CELL_TEXT, text);
}

void table_take_text(struct table *table, struct buffer *words)
{
    take_cell(table, CELL_TEXT, words);
}

static void add_amount(struct table *table, enum cell_kind kind, int64_t amount)
{
    if (amount == NO_LIMIT) {
        add_cell(table, kind, (struct text){0});
        return;
    }
    struct buffer digits = {0};
    (kind == CELL_USD ? buffer_add_usd : buffer_add_number)(&digits, amount);
    take_cell(table, kind, &digits);
}

void table_add_number(struct table *table, int64_t number)
{
    add_amount(table, CELL_NUMBER, number);
}

void table_add_usd(struct table *table, int64_t nanos)
{
    add_amount(table, CELL_USD, nanos);
}

void table_add_time(struct table *table, instant at)
{
    add_cell(table, CELL_TEXT, text_of(at == NEVER ? NULL : clock_format(at).string));
}

void table_add_flag(struct table *table, bool flag)
{
    add_cell(table, CELL_FLAG, text_of(flag ? "true" : "false"));
}

static void add_column_value(struct table *table, sqlite3_stmt *row, int column)
{
    const char *name = table->cells[column].text.data;
    if (sqlite3_column_type(row, column) != SQLITE_INTEGER) {
        table_add_text(table, database_text(row, column));
    } else if (strcmp(name, "admin") == 0 || strcmp(name, "enforced") == 0) {
        table_add_flag(table, sqlite3_column_int(row, column) != 0);
    } else {
        add_amount(table, sqlite3_strglob("*_usd", name) == 0 ? CELL_USD : CELL_NUMBER,
                   sqlite3_column_int64(row, column));
    }
}

void table_add_query(struct table *table, struct database *database, sqlite3_stmt *rows)
{
    int columns = sqlite3_column_count(rows);
    for (int column = 0; column < columns; column++) {
        const char *name = sqlite3_column_name(rows, column);
        table->arena.failed |= name == NULL;
        table_add_columns(table, name);
    }
    while (database_next(database, rows)) {
        for (int column = 0; column < columns && !table->arena.failed; column++) {
            add_column_value(table, rows, column);
        }
    }
}

size_t table_rows(const struct table *table)
{
    return table->arena.failed || table->columns == 0 ? 0 : table->count / table->columns - 1;
}

struct text table_cell(const struct table *table, size_t row, size_t column)
{
    assert(row < table_rows(table) && column < table->columns);
    return table->cells[(row + 1) * table->columns + column].text;
}

/* How many cells can be written. */
static size_t begin_writing(const struct table *table, struct buffer *out)
{
    out->failed |= table->arena.failed;
    return out->failed || table->columns == 0 ? 0 : table->count;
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

static struct layout lay_out(const struct table *table, size_t column, struct buffer *scratch)
{
    struct layout layout = {0};
    bool filled = table_rows(table) == 0;
    for (size_t i = table->columns + column; i < table->count; i += table->columns) {
        const struct cell *cell = &table->cells[i];
        filled |= cell->text.data != NULL;
        layout.numeric |= cell->kind == CELL_NUMBER || cell->kind == CELL_USD;
        layout.places = decimal_places(cell) > layout.places ? decimal_places(cell) : layout.places;
    }
    for (size_t i = column; filled && i < table->count; i += table->columns) {
        size_t width = show(&table->cells[i], &layout, scratch);
        layout.width = width > layout.width ? width : layout.width;
    }
    return layout;
}

void table_write(const struct table *table, struct buffer *out)
{
    size_t count = begin_writing(table, out);
    struct buffer shown = {0};
    struct layout layouts[TABLE_MOST_COLUMNS] = {0};
    for (size_t column = 0; count > 0 && column < table->columns; column++) {
        layouts[column] = lay_out(table, column, &shown);
    }
    size_t owed = 0; /* spaces, which are written only if something follows them */
    for (size_t i = 0; i < count; i++) {
        const struct layout *layout = &layouts[i % table->columns];
        if (layout->width > 0) {
            size_t padding = layout->width - show(&table->cells[i], layout, &shown);
            owed += layout->numeric ? padding : 0;
            if (shown.size > 0) {
                buffer_format(out, "%*s%s", (int)owed, "", buffer_string(&shown));
                owed = 0;
            }
            owed += (layout->numeric ? 0 : padding) + 2;
        }
        if ((i + 1) % table->columns == 0) {
            buffer_add_string(out, "\n");
            owed = 0;
        }
    }
    out->failed |= shown.failed;
    buffer_free(&shown);
}

static void write_members(const struct table *table, size_t row, struct buffer *out)
{
    for (size_t column = 0; column < table->columns; column++) {
        const struct cell *cell = &table->cells[(row + 1) * table->columns + column];
        buffer_format(out, "%s\"%s\":", column > 0 ? "," : "", table->cells[column].text.data);
        (cell->kind == CELL_TEXT || !cell->text.data ? buffer_add_json : buffer_add)(out, cell->text);
    }
}

void table_write_members(const struct table *table, struct buffer *out)
{
    if (begin_writing(table, out) > 0) {
        assert(table_rows(table) > 0);
        write_members(table, 0, out);
    }
}

void table_write_json(const struct table *table, struct buffer *out)
{
    begin_writing(table, out);
    buffer_add_string(out, "[");
    for (size_t row = 0; row < table_rows(table); row++) {
        buffer_add_string(out, row > 0 ? ",\n{" : "{");
        write_members(table, row, out);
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

void table_write_csv(const struct table *table, struct buffer *out)
{
    size_t count = begin_writing(table, out);
    for (size_t i = 0; i < count; i++) {
        if (table->cells[i].kind == CELL_TEXT) {
            write_csv_text(table->cells[i].text, out);
        } else {
            buffer_add(out, table->cells[i].text);
        }
        buffer_add_string(out, (i + 1) % table->columns == 0 ? "\n" : ",");
    }
}

bool table_print_object(struct table *table)
{
    struct buffer out = {0};
    buffer_add_string(&out, "{");
    table_write_members(table, &out);
    buffer_add_string(&out, "}\n");
    table_free(table);
    return terminal_print(&out);
}

void table_free(struct table *table)
{
    arena_free(&table->arena);
    *table = (struct table){0};
}

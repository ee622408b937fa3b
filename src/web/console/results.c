#include "web/console/results.h"

#include "admin/rows/row_list.h"
#include "policy/candidates.h"
#include "web/console/figure.h"
#include "web/console/spenders.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

#define TIMES "at seen_at until resets expires_at created_at last_used_at shut_out_until"
#define FLAGS "disabled prepaid refunded unpriced"
#define CODES "id row token token_id status priority" /* numbers that count nothing */
#define SENTENCES "message"

static int64_t amount_of(struct text digits, bool is_money)
{
    long double amount = digits.data ? strtold(digits.data, NULL) * (is_money ? NANOS_PER_USD : 1) : INFINITY;
    return fabsl(amount) < 0x1p62L ? llroundl(amount) : NO_LIMIT;
}

int64_t results_amount(const struct result_table *rows, size_t row, const char *column, bool is_money)
{
    return amount_of(result_table_text(rows, row, column), is_money);
}

static bool is_money(const struct cell *cell, struct text column)
{
    bool ends_in_usd = column.size >= 3 && text_is(text_from(column, column.size - 3), "usd");
    return cell->kind == CELL_USD || (cell->kind == CELL_NUMBER && ends_in_usd);
}

bool results_is_money(const struct result_table *rows, size_t row, const char *column)
{
    const struct cell *cell = result_table_cell(rows, row, text_of(column));
    return cell && is_money(cell, text_of(column));
}

instant results_time(struct text written)
{
    static const char *const spellings[] = {"%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M",
                                            "%Y-%m-%d %H:%M", "%Y-%m-%d"};
    for (size_t i = 0; i < COUNT_OF(spellings) && written.data; i++) {
        struct tm date = {0};
        const char *rest = strptime(written.data, spellings[i], &date);
        if (rest) {
            struct tm zone = {0};
            rest += strspn(rest, ".0123456789");
            (void)strptime(rest, " %z", &zone);
            return (timegm(&date) - zone.tm_gmtoff) * SECOND;
        }
    }
    return NEVER;
}

/* False if the column names nothing that has a page. */
static bool add_link(const struct results *results, size_t row, struct text column, struct text name)
{
    struct page *page = results->table.page;
    const struct table *source = results->source;
    struct text owner = results->owner.data ? results->owner : result_table_text(results->rows, row, "user");
    const char *url =
        source && text_is(column, source->key) ? page_row_url(page, (struct row_key){source, owner, name}) : NULL;
    if (url) {
        html_add_link(page->out, url, name);
    } else if (text_is(column, "user") && !text_is(name, SPENDERS_ANONYMOUS)) {
        page_add_account(page, (struct account_names){.user = name});
    } else if (text_is(column, "end_user") && owner.data) {
        html_add_link(page->out, page_account_url(page, (struct account_names){.user = owner, .end_user = name}), name);
    } else if (text_is(column, "team")) {
        page_add_team(page, name);
    } else {
        return false;
    }
    return true;
}

static void add_value(const struct results *results, size_t row, struct text column, const struct cell *cell)
{
    struct page *page = results->table.page;
    struct text value = cell->text;
    int64_t number;
    if (!value.data || (page->is_admin && add_link(results, row, column, value))) {
        return;
    }
    if (cell->kind == CELL_FLAG || tables_is_listed(FLAGS, column)) {
        html_add(page->out, "%s", text_is(value, "1") || text_is(value, "true") ? "yes" : "");
    } else if (tables_is_listed(TIMES, column) && results_time(value) != NEVER) {
        html_add(page->out, "%s", figure_time(results_time(value)).string);
    } else if (is_money(cell, column) && amount_of(value, true) != NO_LIMIT) {
        html_add(page->out, "%s", figure_usd(amount_of(value, true)).string);
    } else if (cell->kind == CELL_NUMBER && !tables_is_listed(CODES, column) && text_to_number(value, &number)) {
        html_add(page->out, "%s", figure_count(number).string);
    } else if (tables_is_listed(SENTENCES, column)) {
        html_add(page->out, "<bdi>");
        page_add_sentence(page, value.data);
        html_add(page->out, "</bdi>");
    } else {
        html_add_name(page->out, value);
    }
    struct text unknown = page->is_admin && tables_is_listed("models only_models", column)
                              ? candidates_find_unserved(page->call->caller.snapshot, value)
                              : (struct text){0};
    if (unknown.data) {
        html_add(page->out, " <mark class='warn'>no model is called <bdi>%.*s</bdi></mark>", TEXT_ARGS(unknown));
    }
}

static void add_other_values(const struct results *results, size_t row)
{
    struct page *page = results->table.page;
    const struct result_table *rows = results->rows;
    for (size_t i = 0; i < rows->columns; i++) {
        struct text column = rows->cells[i].text;
        const struct cell *cell = result_table_cell(rows, row, column);
        if (cell->text.data && !tables_is_listed(results->columns, column)) {
            html_add(page->out, "<small class='other'>%s: ", page_label(page, column));
            add_value(results, row, column, cell);
            html_add(page->out, "</small> ");
        }
    }
}

void results_add_details(struct page *page, const struct table *table, const struct result_table *row)
{
    struct results results = {{page, "row", "Details", .shows_all = true, .columns = {"Name", "Value"}}, .rows = row};
    for (size_t i = 0; result_table_rows(row) > 0 && i < row->columns; i++) {
        struct text name = row->cells[i].text;
        struct cell cell = *result_table_cell(row, 0, name);
        const struct column *column = tables_find_column(table, name);
        bool is_flag = (column && column->type == COLUMN_FLAG) || tables_is_listed(FLAGS, name);
        if (cell.text.data) {
            table_row(&results.table);
            html_add(page->out, "%s", page_label(page, name));
            table_cell(&results.table, is_flag && text_is(cell.text, "0") ? "no" : "");
            cell.kind = is_flag ? CELL_FLAG : cell.kind;
            add_value(&results, 0, name, &cell);
        }
    }
    table_end(&results.table, 0, NULL);
}

/* Whether it is worth its room: a column of nothing but nulls and cleared flags is left out. */
static bool has_values(const struct results *results, struct text column, bool *is_number)
{
    for (size_t row = 0; row < result_table_rows(results->rows); row++) {
        const struct cell *cell = result_table_cell(results->rows, row, column);
        bool is_flag = tables_is_listed(FLAGS, column);
        if (!cell || (cell->text.data && !(is_flag && text_is(cell->text, "0")))) {
            *is_number = cell && !is_flag && !tables_is_listed(CODES, column) &&
                         (cell->kind == CELL_NUMBER || cell->kind == CELL_USD);
            return true;
        }
    }
    return false;
}

static size_t choose_columns(struct results *results, struct text *chosen)
{
    struct page *page = results->table.page;
    const struct result_table *rows = results->rows;
    struct text rest = text_of(results->columns);
    size_t count = 0;
    for (size_t i = 0; result_table_rows(rows) > 0 && (results->columns ? rest.size > 0 : i < rows->columns); i++) {
        struct text column = results->columns ? text_split(&rest, ' ') : rows->cells[i].text;
        bool is_number = false;
        if ((has_values(results, column, &is_number) || i == 0) && count < TABLE_MOST_COLUMNS) {
            results->table.columns[count] = arena_format(&page->call->arena, "%s%s", is_number && count > 0 ? ">" : "",
                                                         text_is(column, "action") ? "" : page_label(page, column));
            chosen[count++] = column;
        }
    }
    return count;
}

void results_add(struct results *results, int64_t all, const char *more)
{
    struct html_table *table = &results->table;
    struct text columns[TABLE_MOST_COLUMNS];
    size_t count = choose_columns(results, columns);
    table->page->out->failed |= results->rows->arena.failed;
    for (size_t row = 0; row < result_table_rows(results->rows) && row < ROWS_MOST_ON_PAGE; row++) {
        table_row(table);
        for (size_t i = 0; i < count; i++) {
            const struct cell *cell = result_table_cell(results->rows, row, columns[i]);
            if (i > 0) {
                table_cell(table, "");
            }
            if (cell) {
                add_value(results, row, columns[i], cell);
            } else if (text_is(columns[i], "more")) {
                add_other_values(results, row);
            } else {
                results->add_cell(table->page, results->rows, row, columns[i]);
            }
        }
    }
    table_end(table, all, more);
}

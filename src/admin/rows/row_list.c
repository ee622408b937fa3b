#include "admin/rows/row_list.h"

#include "admin/operation.h"
#include "admin/rows/time_blocks.h"
#include "store/ledger/call_summaries.h"

static bool check_query(const struct table *table, const struct row_query *query, struct refusal *refusal)
{
    int64_t number;
    if (query->after.data && strcmp(table->key, "name") != 0 && !text_to_number(query->after, &number)) {
        return fields_refuse(TEXT("after"), "takes the `next` of the page before", refusal);
    }
    if (!fields_check_names(&query->filters, table->filters, NULL, refusal)) {
        return false;
    }
    for (size_t i = 0; i < query->filters.count; i++) {
        struct named_value *filter = &query->filters.items[i];
        enum column_type type = tables_find_column(table, filter->name)->type;
        bool is_exact = filter->kind == FIELD_TEXT && type == COLUMN_TEXT; /* the shell can store any bytes */
        if (!is_exact && !fields_convert(filter, type, refusal)) {
            return false;
        }
    }
    return true;
}

struct page_reader {
    struct row_key key;
    const struct row_query *query;
    struct database database;
    sqlite3_stmt *rows;
    int64_t room;
    struct text last_key;
    struct row_page *page;
};

static bool descends(const struct table *table, const struct row_query *query)
{
    return table->is_in_state || (query->order != ROWS_BY_KEY && strcmp(table->key, "id") == 0);
}

/* Adds the filters that an index serves, or else the others. Returns how many. */
static int64_t add_filters(struct row_statement *select, const struct row_query *query, bool indexed)
{
    int64_t count = 0;
    for (size_t i = 0; i < query->filters.count; i++) {
        const struct named_value *filter = &query->filters.items[i];
        bool is_null = filter->kind == FIELD_NULL;
        if (indexed == (!is_null && tables_is_listed(select->table->indexed, filter->name))) {
            buffer_format(&select->sql, " AND [%s]", tables_find_column(select->table, filter->name)->name);
            row_statement_bind(select, is_null ? " IS ?" : " = ?", is_null ? SQL_NULL : SQL_TEXT(filter->value));
            count++;
        }
    }
    return count;
}

/* Adds the conditions that SQLite meets without reading other rows. */
static void add_range(struct row_statement *select, const struct row_query *query)
{
    add_filters(select, query, true);
    if (query->after.data && !select->table->is_in_state) {
        buffer_format(&select->sql, " AND %s", select->table->key);
        row_statement_bind(select, descends(select->table, query) ? " < ?" : " > ?", SQL_TEXT(query->after));
    }
}

/* A whole request id is looked up, and not searched for. Absent if the search is anything else. */
static struct text sought_request(const struct table *table, const struct row_query *query)
{
    struct text digits = query->search;
    bool is_id =
        tables_is_listed(table->searched, TEXT("request_id")) && text_skip(&digits, "req_") && digits.size == 24;
    for (size_t i = 0; is_id && i < digits.size; i++) {
        is_id = text_is_among(digits.data[i], "0123456789abcdef");
    }
    return is_id ? query->search : (struct text){0};
}

/* Adds the conditions that are tried row by row. Returns how many values of a row they look at. */
static int64_t add_comparisons(struct row_statement *select, const struct row_query *query)
{
    const struct table *table = select->table;
    int64_t count = add_filters(select, query, false);
    if (sought_request(table, query).data) {
        row_statement_bind(select, " AND request_id = ?", SQL_TEXT(query->search));
        count++;
    } else if (query->search.size > 0) {
        row_statement_bind(select, " AND has_words(?", SQL_TEXT(query->search));
        for (struct text rest = text_of(table->searched); rest.size > 0; count++) {
            struct text column = text_split(&rest, ' ');
            buffer_format(&select->sql, ", [%.*s]", TEXT_ARGS(column));
        }
        buffer_add_string(&select->sql, ")");
    }
    if (table->is_in_state && query->since != 0) {
        row_statement_bind(select, " AND at >= datetime(?, 'unixepoch')", SQL_NUMBER(query->since / SECOND));
    }
    if (table->is_in_state && query->until != 0) {
        row_statement_bind(select, " AND at < datetime(?, 'unixepoch')", SQL_NUMBER(query->until / SECOND));
    }
    return count;
}

static void add_order(struct row_statement *select, const struct row_query *query)
{
    const struct table *table = select->table;
    bool sorts = query->order == ROWS_LIVE_FIRST && table->is_live;
    buffer_format(&select->sql, " ORDER BY %s%s%s%s", sorts ? table->is_live : "", sorts ? " DESC, " : "", table->key,
                  descends(table, query) ? " DESC" : "");
    if (sorts) {
        row_statement_bind(select, " LIMIT ?", SQL_NUMBER(query->limit + 1));
    }
}

/* Runs the query, until a row is found that the page has no room for. */
static void read_rows(struct page_reader *reader)
{
    struct row_page *page = reader->page;
    while (!page->next.data && database_next(&reader->database, reader->rows)) {
        if (reader->room-- == 0) {
            page->next = reader->last_key;
        } else {
            row_statement_add_row(reader->key.table, reader->rows, &page->rows);
            reader->last_key = arena_copy(&page->rows.arena, column_text(reader->rows, "row_key"));
        }
        database_require_memory(&reader->database, !page->rows.arena.failed);
    }
}

/* The key of the last row that the page may try. Absent if fewer rows are left. */
static struct text find_last_key(struct page_reader *reader, int64_t most_rows)
{
    struct row_statement select = {.table = reader->key.table};
    buffer_format(&select.sql, "SELECT %s FROM %s", select.table->key, select.table->name);
    row_statement_add_where(&select, reader->key);
    add_range(&select, reader->query);
    add_order(&select, reader->query);
    row_statement_bind(&select, " LIMIT 1 OFFSET ?", SQL_NUMBER(most_rows));
    sqlite3_stmt *row = row_statement_prepare(&select, &reader->database, NULL);
    struct text key = {0};
    if (database_next(&reader->database, row)) {
        key = arena_copy(&reader->page->rows.arena, database_text(row, 0));
    }
    sqlite3_finalize(row);
    return key;
}

static void read_policy(struct page_reader *reader, struct row_statement *select, int64_t most_rows)
{
    const struct row_query *query = reader->query;
    bool is_bounded = most_rows != NO_LIMIT && query->order != ROWS_LIVE_FIRST;
    struct text last = is_bounded ? find_last_key(reader, most_rows) : (struct text){0};
    if (last.data) {
        buffer_format(&select->sql, " AND %s", select->table->key);
        row_statement_bind(select, descends(select->table, query) ? " >= ?" : " <= ?", SQL_TEXT(last));
    }
    add_order(select, query);
    reader->rows = row_statement_prepare(select, &reader->database, NULL);
    read_rows(reader);
    if (last.data && !reader->page->next.data) {
        reader->page->next = last;
        reader->page->is_cut = true;
    }
}

static struct time_blocks begin_blocks(struct page_reader *reader)
{
    const struct table *table = reader->key.table;
    const struct row_query *query = reader->query;
    /* The view's times are rounded, and so are the bounds that they are compared with. */
    struct time_blocks blocks = {&reader->database, table->name, query->since - 2 * SECOND,
                                 query->until != 0 ? query->until : NEVER, .first_id = INT64_MAX};
    if (query->after.data) {
        text_to_number(query->after, &blocks.first_id);
    }
    for (size_t i = 0; strcmp(table->name, "ledger") == 0 && i < query->filters.count; i++) {
        const char *column = tables_find_column(table, query->filters.items[i].name)->name;
        call_summaries_want(&blocks.wanted, column, fields_text(&query->filters, column));
    }
    call_summaries_want(&blocks.wanted, "request_id", sought_request(table, query));
    return blocks;
}

static void read_state(struct page_reader *reader, struct row_statement *select, int64_t most_rows)
{
    struct row_page *page = reader->page;
    row_statement_bind(select, " AND id BETWEEN ?", SQL_NULL);
    row_statement_bind(select, " AND ?", SQL_NULL);
    int last_value = (int)select->value_count;
    add_order(select, reader->query);
    reader->rows = row_statement_prepare(select, &reader->database, NULL);
    struct time_blocks blocks = begin_blocks(reader);
    for (int64_t tried = 0; !page->next.data && time_blocks_next(&blocks); tried += TIME_BLOCKS_IDS) {
        if (tried >= most_rows) {
            page->next = text_of(arena_format(&page->rows.arena, "%lld", (long long)blocks.last_id + 1));
            page->is_cut = true;
            break;
        }
        database_bind_one(&reader->database, reader->rows, last_value - 1, SQL_NUMBER(blocks.first_id));
        database_bind_one(&reader->database, reader->rows, last_value, SQL_NUMBER(blocks.last_id));
        read_rows(reader);
    }
    time_blocks_end(&blocks);
}

bool rows_list(const char *directory, struct row_key key, const struct row_query *query, struct row_page *page,
               struct refusal *refusal)
{
    struct row_statement select = {.table = key.table};
    if (!check_query(select.table, query, refusal)) {
        return false;
    }
    struct page_reader reader = {key, query, .room = query->limit, .page = page};
    row_statement_open_database(&reader.database, directory, select.table);
    row_statement_begin_select(&select, key);
    add_range(&select, query);
    int64_t compared = add_comparisons(&select, query);
    int64_t most_rows = compared > 0 ? ROWS_MOST_COMPARED / compared : NO_LIMIT;
    row_statement_add_row(select.table, NULL, &page->rows);
    if (select.table->is_in_state) {
        read_state(&reader, &select, most_rows);
    } else {
        read_policy(&reader, &select, most_rows);
    }
    sqlite3_finalize(reader.rows);
    return operation_close(&reader.database, refusal) &&
           (!page->rows.arena.failed || operation_fail_for_memory(refusal));
}

#include "admin/usage/usage_report.h"

#include "admin/files.h"
#include "admin/rows/time_blocks.h"
#include "admin/usage/usage_tally.h"
#include "base/progress.h"
#include "sql.h"
#include "store/ledger/call_summaries.h"

#include <inttypes.h>

enum {
    SUMS_AT_ONCE = 1000, /* of one day */
    /* Pruning moves the oldest calls to pruned_days, and takes many seconds over this many. */
    CALLS_NEAR_PRUNING = 65536,
};

static const struct {
    const char *name, *value;
} groupings[USAGE_GROUPINGS] = {
    {"day", "date(day * 86400, 'unixepoch')"},
    {"team", "nullif(team, '')"},
    {"user", "user"},
    {"end_user", "nullif(end_user, '')"},
    {"model", "model"},
    {"upstream", "nullif(upstream, '')"},
    {"token", "nullif(token, 0)"},
    {"tag", "nullif(tag, '')"},
    {"session", "nullif(session, '')"},
};

/* The queries that read a table of daily sums. */
struct daily_table {
    const char *end_of_slice, *read;
};

static const struct daily_table user_days = {"end_of_user_days", "read_user_days"};
static const struct daily_table pruned_days = {"end_of_pruned_days", "read_pruned_days"};

struct day_range {
    int64_t first, last; /* both are included */
};

struct usage_gathering {
    struct database *database;
    const struct usage_query *query;
    struct usage_tally tally;
};

const char *usage_grouping_name(enum usage_grouping grouping)
{
    return groupings[grouping].name;
}

static int64_t latest_day(struct database *database, int64_t up_to)
{
    int64_t day = database_number(database, "latest_summed_day", SQL_WITH(SQL_NUMBER(up_to)));
    return database->error == SQLITE_OK ? day : INT64_MIN;
}

/* The last user of a slice that starts with `first`; absent for the last slice. A slice never ends inside a user's
 * rows, because pruning moves sums from its end users to the user itself. */
static struct text find_end_of_slice(struct usage_gathering *gathering, const struct daily_table *table,
                                     struct day_range days, struct text first, struct arena *names)
{
    struct database *database = gathering->database;
    struct text last = {0};
    for (int64_t day = days.last; (day = latest_day(database, day)) >= days.first; day--) {
        sqlite3_stmt *row =
            database_query(database, table->end_of_slice,
                           SQL_WITH(SQL_NUMBER(day), SQL_TEXT(first), SQL_TEXT(last), SQL_NUMBER(SUMS_AT_ONCE)));
        while (database_next(database, row)) {
            last = arena_copy(names, column_text(row, "user"));
        }
    }
    return last;
}

/* It takes all days of some users before the next users, so that the tally has each user's rows together. */
static void add_days(struct usage_gathering *gathering, const struct daily_table *table, struct day_range days)
{
    struct database *database = gathering->database;
    const struct usage_query *query = gathering->query;
    struct arena names = {0};
    for (struct text first = query->user.data ? query->user : TEXT(""); first.data;) {
        struct text last = query->user.data ? first : find_end_of_slice(gathering, table, days, first, &names);
        for (int64_t day = days.last; (day = latest_day(database, day)) >= days.first; day--) {
            usage_tally_add(&gathering->tally,
                            database_query(database, table->read,
                                           SQL_WITH(SQL_TEXT(query->team), SQL_NUMBER(day), SQL_TEXT(first),
                                                    SQL_TEXT(last), SQL_TEXT(query->end_user))));
        }
        /* With its NUL, it is the next possible name. */
        first = (struct text){query->user.data ? NULL : last.data, last.size + 1};
    }
    database_require_memory(database, !names.failed);
    arena_free(&names);
}

static struct time_blocks begin_blocks(const struct usage_gathering *gathering, struct day_range days)
{
    const struct usage_query *query = gathering->query;
    /* A local day is less than a day away from that of UTC. */
    struct time_blocks blocks = {gathering->database, "ledger", (days.first - 1) * DAY, (days.last + 2) * DAY,
                                 .first_id = INT64_MAX};
    call_summaries_want(&blocks.wanted, "user", text_is(query->user, "ip:*") ? (struct text){0} : query->user);
    call_summaries_want(&blocks.wanted, "end_user", query->end_user);
    call_summaries_want(&blocks.wanted, "team", query->team.size > 0 ? query->team : (struct text){0});
    return blocks;
}

/* The daily sums have no tokens, tags or sessions. Those are in the ledger, and the first two in pruned_days for calls
 * that have left it. */
static void add_calls(struct usage_gathering *gathering, struct day_range days)
{
    struct database *database = gathering->database;
    const struct usage_query *query = gathering->query;
    struct time_blocks blocks = begin_blocks(gathering, days);
    /* The oldest calls are read in one transaction with the days that they move to, so that none is counted twice. */
    database_script(database, "BEGIN");
    while (time_blocks_next(&blocks)) {
        usage_tally_add(&gathering->tally, database_query(database, "read_calls",
                                                          SQL_WITH(SQL_TEXT(query->team), SQL_NUMBER(blocks.first_id),
                                                                   SQL_NUMBER(blocks.last_id), SQL_NUMBER(days.first),
                                                                   SQL_NUMBER(days.last), SQL_TEXT(query->user),
                                                                   SQL_TEXT(query->end_user))));
        if (blocks.first_id > database_number(database, "oldest_call", SQL_ALONE) + CALLS_NEAR_PRUNING) {
            database_script(database, "COMMIT; BEGIN");
        }
    }
    time_blocks_end(&blocks);
    int64_t first_changing = database_number(database, "first_day_of_ledger", SQL_ALONE) - 1;
    int64_t first_with_tokens = database_number(database, "first_day_with_tokens", SQL_ALONE);
    add_days(gathering, &pruned_days, (struct day_range){number_max(days.first, first_changing), days.last});
    database_script(database, "COMMIT");
    add_days(gathering, &pruned_days, (struct day_range){days.first, number_min(days.last, first_changing - 1)});
    add_days(gathering, &user_days, (struct day_range){days.first, number_min(days.last, first_with_tokens - 1)});
}

static void add_range(struct usage_gathering *gathering, struct day_range days)
{
    const bool *by = gathering->query->by;
    if (by[USAGE_BY_TOKEN] || by[USAGE_BY_TAG] || by[USAGE_BY_SESSION]) {
        add_calls(gathering, days);
    } else {
        add_days(gathering, &user_days, days);
    }
}

/* Goes back from the last day that has calls, by as many days at a time as the work so far suggests will fit. Returns
 * the first day that the sums are whole from. */
static int64_t add_days_that_fit(struct usage_gathering *gathering)
{
    const struct usage_query *query = gathering->query;
    int64_t first = query->last_day + 1;
    int64_t summed = 0;
    for (int64_t count = 1, last; (last = latest_day(gathering->database, first - 1)) >= query->first_day;) {
        if (count < 1) {
            return first;
        }
        first = number_max(last - count + 1, query->first_day);
        add_range(gathering, (struct day_range){first, last});
        summed += count;
        int64_t work = number_max(gathering->tally.work, 1);
        count = number_min(summed, (query->most_work - work) * summed / work);
    }
    return query->first_day;
}

static void select_rows(const struct usage_gathering *gathering, struct usage_report *report)
{
    const struct usage_query *query = gathering->query;
    struct buffer sql = {0};
    buffer_add_string(&sql, "SELECT ");
    for (enum usage_grouping i = 0; i < USAGE_GROUPINGS; i++) {
        if (gathering->tally.by[i]) {
            buffer_format(&sql, "%s AS %s, ", groupings[i].value, groupings[i].name);
            report->grouping_count++;
        }
    }
    buffer_add_string(&sql, "requests, input AS input_tokens, cached AS cached_tokens, output AS output_tokens,"
                            " cost AS cost_usd, cache_write AS cache_write_tokens, unpriced AS unpriced_requests"
                            " FROM sums ORDER BY sums.day, cost DESC, input + output DESC, sums.team, sums.user,"
                            " sums.end_user, sums.model, sums.upstream, sums.token, sums.tag, sums.session");
    /* With a LIMIT, SQLite sorts in a B-tree, which is slow once that outgrows its cache. */
    if (query->limit > 0 || query->skipped > 0) {
        buffer_format(&sql, " LIMIT %" PRId64 " OFFSET %" PRId64, query->limit > 0 ? query->limit : -1, query->skipped);
    }
    database_require_memory(gathering->database, !sql.failed);
    report->cursor.rows = database_prepare(gathering->database, buffer_string(&sql));
    report->cursor.owns_rows = true;
    buffer_free(&sql);
}

static void gather(const struct usage_query *query, struct usage_report *report)
{
    struct usage_gathering gathering = {.database = &report->cursor.database, query};
    usage_tally_begin(&gathering.tally, gathering.database, query);
    if (query->most_work > 0) {
        report->first_day = add_days_that_fit(&gathering);
    } else {
        report->first_day = query->first_day;
        add_range(&gathering, (struct day_range){query->first_day, query->last_day});
    }
    usage_tally_end(&gathering.tally);
    progress_step("sorting the report", 0, 0);
    report->total = gathering.tally.total;
    report->row_count = database_number(gathering.database, "count_sums", SQL_ALONE);
    select_rows(&gathering, report);
}

bool usage_report_open(const char *directory, const struct usage_query *query, struct usage_report *report,
                       struct refusal *refusal)
{
    *report = (struct usage_report){0};
    if (query->first_day > query->last_day) {
        return refuse(refusal, REFUSAL_INVALID_REQUEST, "since", "the first day is after the last");
    }
    struct database *database = &report->cursor.database;
    files_open(database, directory, sql_usage_queries);
    if (query->user.data && !database_number(database, "knows_user", SQL_WITH(SQL_TEXT(query->user)))) {
        return refuse(refusal, REFUSAL_NOT_FOUND, "user",
                      "there is no user '%.*s'; callers without a token are together 'ip:*'", TEXT_ARGS(query->user));
    }
    gather(query, report);
    /* A team that has been deleted still has its calls. */
    bool is_empty = report->row_count == 0 && report->first_day == query->first_day;
    if (is_empty && query->team.size > 0 && !database_number(database, "has_team", SQL_WITH(SQL_TEXT(query->team)))) {
        return refuse(refusal, REFUSAL_NOT_FOUND, "team", "there is no team '%.*s'", TEXT_ARGS(query->team));
    }
    return database->error == SQLITE_OK || operation_fail(refusal);
}

void usage_report_add_total(const struct usage_report *report, struct result_table *table)
{
    const struct usage_sums *total = &report->total;
    for (size_t i = 0; i < report->grouping_count; i++) {
        result_table_add_text(table, i == 0 ? TEXT("(total)") : (struct text){0});
    }
    result_table_add_number(table, total->requests);
    result_table_add_number(table, total->input);
    result_table_add_number(table, total->cached);
    result_table_add_number(table, total->output);
    result_table_add_usd(table, total->nanos);
    result_table_add_number(table, total->cache_write);
    result_table_add_number(table, total->unpriced);
}

void usage_report_describe_unpriced(int64_t calls, struct buffer *words)
{
    buffer_format(words, "%" PRId64 " %s had no price, so the real cost is higher than the dollars shown.", calls,
                  calls == 1 ? "call" : "calls");
}

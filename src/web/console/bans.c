#include "web/console/bans.h"

#include "admin/rows/row_list.h"
#include "db/database_file.h"
#include "web/console/download.h"
#include "web/console/figure.h"
#include "web/console/form.h"
#include "web/console/pages.h"
#include "web/console/table.h"

#include <inttypes.h>

static bool is_enforced(const struct caller_row *caller)
{
    return caller->account.status.ban_left > 0;
}

bool bans_read(struct page *page, size_t most, struct ban_rows *bans)
{
    struct call *call = page->call;
    struct bans_query query = {.now = clock_now(), .most = most, .latest_first = true};
    if (!bans_list(call->service, &query, &call->arena, &bans->list, &call->refusal)) {
        return false;
    }
    bans->in_force = bans->list.all;
    bans->callers = arena_alloc(&call->arena, bans->list.count + 1, sizeof *bans->callers);
    for (size_t i = 0; bans->callers && i < bans->list.count; i++) {
        bans->callers[i].names = account_id_names(&bans->list.bans[i].id);
    }
    bool done = bans->callers && callers_look_up(call->service, bans->callers, bans->list.count, &call->arena);
    for (size_t i = 0; done && i < bans->list.count; i++) {
        bans->in_force -= !is_enforced(&bans->callers[i]);
    }
    return done || operation_fail(&call->refusal);
}

static void add_reason(struct page *page, struct database *ledger, const struct caller_row *caller, int64_t score)
{
    if (caller->account.status.banned_by_hand || score == 0) {
        html_add(page->out, "Banned by an operator");
        return;
    }
    html_add(page->out, "Score %" PRId64, score);
    sqlite3_stmt *row = database_query(
        ledger, "last_strike",
        SQL_WITH(SQL_TEXT(caller->names.user), SQL_TEXT(caller->names.end_user), SQL_TEXT(caller->names.address)));
    while (database_next(ledger, row)) {
        html_add(page->out, ", last for <bdi>%.*s</bdi>", TEXT_ARGS(column_text(row, "reason")));
    }
}

void bans_add_section(struct page *page, struct overview *overview, const struct ban_rows *bans, const char *more)
{
    struct html_table table = {page,
                               "bans",
                               "Bans",
                               .empty = "Nobody is banned.",
                               .download = download_url(page, page_url(page, "/bans", NULL, 0)),
                               .shows_all = !more,
                               .columns = {"Caller", "Reason", "Until", ">Left", page_can_write(page) ? "" : NULL}};
    for (size_t i = 0; i < bans->list.count; i++) {
        const struct listed_ban *ban = &bans->list.bans[i];
        const struct caller_row *caller = &bans->callers[i];
        table_row(&table);
        page_add_account(page, caller->names);
        table_cell(&table, "");
        add_reason(page, &overview->ledger, caller, ban->score);
        if (!is_enforced(caller)) {
            html_add_pill(page->out, "", "not enforced");
            html_add(page->out, " <small>%s</small>",
                     caller->exists ? "its tier only observes" : "no such account now");
        }
        table_cell(&table, figure_time(ban->until).string);
        table_cell(&table, figure_span(ban->until - overview->now).string);
        if (page_can_write(page) && caller->exists) {
            struct form form = {page, "unban", .button = "Lift", .url = page_account_url(page, caller->names)};
            table_cell(&table, "");
            form_begin(&form);
            form_end(&form);
        }
    }
    table_end(&table, bans->list.all, bans->list.all > table.rows ? more : NULL);
}

void bans_add_form(struct page *page)
{
    struct form form = {page, "ban", "Ban", "Ban", .is_dangerous = true};
    form_begin(&form);
    if (!page_account(page).user.data) {
        form_add_input(
            &form, (struct input){"user", .hint = "Or the address of a caller without a token.", .is_required = true});
        form_add_input(&form, (struct input){"end_user", .hint = "Only this person behind that user's token."});
        form_add_input(&form, (struct input){"address", .hint = "Only this address, if its tier goes by address."});
    }
    form_add_input(&form, (struct input){"until", .hint = "Such as 2h, 7d, tomorrow or 2030-12-31 18:00. Empty: as "
                                                          "long as an automatic ban."});
    form_end(&form);
}

bool pages_download_bans(struct page *page)
{
    struct call *call = page->call;
    struct ban_list list;
    struct bans_query query = {.now = clock_now(), .most = SIZE_MAX};
    if (!bans_list(call->service, &query, &call->arena, &list, &call->refusal)) {
        return false;
    }
    struct result_table rows = {0};
    result_table_add_columns(&rows, "user end_user address until score");
    for (const struct listed_ban *ban = list.bans; ban && ban < list.bans + list.count; ban++) {
        struct account_names names = account_id_names(&ban->id);
        RESULT_TABLE_ADD(&rows, names.user, names.end_user, names.address);
        result_table_add_time(&rows, ban->until);
        result_table_add_number(&rows, ban->score);
    }
    download_add(page, &rows);
    result_table_free(&rows);
    return true;
}

bool pages_bans(struct page *page)
{
    struct call *call = page->call;
    struct ban_rows bans;
    if (!bans_read(page, ROWS_MOST_ON_PAGE, &bans)) {
        return false;
    }
    struct overview *overview = overview_open(call->service, call->caller.snapshot);
    if (!overview) {
        return call_refuse_unavailable(call);
    }
    if (page_can_write(page)) {
        html_add(page->out, "<div class='actions'>");
        bans_add_form(page);
        html_add(page->out, "</div>");
    }
    bans_add_section(page, overview, &bans, NULL);
    return overview_close(overview) || call_refuse_unavailable(call);
}

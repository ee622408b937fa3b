#include "store/ledger/ledger.h"

#include "db/column.h"
#include "store/ledger/call_changes.h"

/* The budgets that never reset, and the columns of `calls` that say whether a call drew on them. */
static const struct {
    enum account_kind holder;
    const char *budget;
    const char *column;
} totals[] = {
    {ACCOUNT_USER, "credit_usd", "on_user_credit"},
    {ACCOUNT_END_USER, "credit_usd", "on_end_user_credit"},
    {ACCOUNT_TOKEN, "max_total_usd", "on_token_total"},
};

/* The values of those columns. */
enum credit_use { CREDIT_UNUSED, CREDIT_BESIDE_BUDGETS, CREDIT_TOPPED_UP };

struct counter_key ledger_read_counter_key(sqlite3_stmt *row)
{
    int64_t span =
        number_max(1, number_min(column_number(row, "span"), CLOCK_LONGEST)); /* it matters only if it slides */
    return (struct counter_key){
        column_number(row, "counter"), (enum period)((uint64_t)column_number(row, "period") % PERIODS),
        column_flag(row, "is_money"), span, number_max(0, number_min(column_number(row, "step"), span))};
}

static void read_postings(struct database *ledger, sqlite3_stmt *call, struct ledger_charged *charged)
{
    struct account_chain *chain = &charged->chain;
    account_chain_add(chain, (struct account_id){ACCOUNT_UPSTREAM, .name = column_text(call, "upstream")});
    sqlite3_stmt *row = database_query(ledger, "counters_of_call", SQL_WITH(SQL_TEXT(column_text(call, "counters"))));
    for (charged->posting_count = 0; database_next(ledger, row);) {
        size_t holder = account_chain_find(chain, (enum account_kind)column_number(row, "holder"));
        if (holder < chain->count && charged->posting_count < COUNT_OF(charged->postings)) {
            charged->postings[charged->posting_count++] =
                (struct posting){holder, ledger_read_counter_key(row), column_number(row, "period_id")};
        }
    }
}

struct amount ledger_read_charge(sqlite3_stmt *row)
{
    struct usage usage = {.input = column_number(row, "input"),
                          .cached = column_number(row, "cached"),
                          .output = column_number(row, "output")};
    return (struct amount){price_budget_tokens(&usage), column_number(row, "cost")};
}

void ledger_read_charged(struct database *ledger, sqlite3_stmt *row, struct ledger_charged *charged)
{
    struct account_chain *chain = &charged->chain;
    *chain = account_chain_of((struct chain_names){
        .end_user = column_text(row, "end_user"),
        .user = column_text(row, "user"),
        .is_anonymous = column_is_null(row, "token_id"),
        .token = column_text(row, "token_account"),
        .team = column_text(row, "team"),
    });
    for (size_t i = 0; i < COUNT_OF(totals); i++) {
        size_t holder = account_chain_find(chain, totals[i].holder);
        int64_t use = holder < chain->count ? column_number(row, totals[i].column) : CREDIT_UNUSED;
        for (struct budget *budget = chain->budgets; budget < chain->budgets + chain->budget_count; budget++) {
            budget->is_idle |= budget->holder == holder && use == CREDIT_TOPPED_UP;
        }
        if (use != CREDIT_UNUSED) {
            account_chain_set_budget(chain, holder, (struct budget){.kind = budget_kind_named(totals[i].budget)});
            chain->accounts[holder].generation =
                totals[i].holder == ACCOUNT_TOKEN ? 0 : column_number(row, "generation");
        }
    }
    read_postings(ledger, row, charged);
}

static struct sql_value credit_use(const struct account_chain *chain, unsigned topped_up, enum account_kind holder)
{
    enum credit_use use = CREDIT_UNUSED;
    for (const struct budget *budget = chain->budgets; budget < chain->budgets + chain->budget_count; budget++) {
        if (budget->kind->key.period == PERIOD_FOREVER && chain->accounts[budget->holder].id.kind == holder &&
            budget_fit_counts(budget, topped_up)) {
            use = budget->source == SOURCE_TOP_UP ? CREDIT_TOPPED_UP : CREDIT_BESIDE_BUDGETS;
        }
    }
    return SQL_NUMBER(use);
}

/* Writes calls.counters for the chain's accounts from `first` on. */
static struct sql_value list_counters(struct database *ledger, const struct account_chain *chain, size_t first,
                                      const struct chain_status *status, unsigned topped_up, struct buffer *list)
{
    for (size_t i = 0; i < chain->budget_count; i++) {
        const struct budget *budget = &chain->budgets[i];
        if (budget->kind->row != 0 && budget->holder >= first && budget_fit_counts(budget, topped_up)) {
            const struct counter_key *key = &budget->kind->key;
            const int64_t numbers[] = {chain->accounts[budget->holder].id.kind,
                                       key->id,
                                       key->period,
                                       key->is_money,
                                       key->span,
                                       key->step,
                                       status->budgets[i].period};
            for (size_t n = 0; n < COUNT_OF(numbers); n++) {
                buffer_add_string(list, n > 0 ? "," : list->size > 0 ? "],[" : "[[");
                buffer_add_number(list, numbers[n]);
            }
        }
    }
    if (list->size > 0) {
        buffer_add_string(list, "]]");
    }
    if (list->failed) {
        database_fail(ledger, SQLITE_NOMEM, "out of memory");
    }
    return list->size > 0 ? SQL_TEXT(buffer_text(list)) : SQL_NULL;
}

static struct sql_value name_of(const struct account_chain *chain, enum account_kind kind)
{
    size_t index = account_chain_find(chain, kind);
    return index < chain->count ? SQL_TEXT(chain->accounts[index].id.name) : SQL_NULL;
}

static struct sql_value request_value(const struct request_id *id)
{
    return SQL_BLOB(((struct text){(const char *)id->bytes, sizeof id->bytes}));
}

static struct sql_value output_cost(const struct lost_charge *lost)
{
    return lost->output.tokens > 0 ? SQL_NUMBER(lost->output.nanos) : SQL_NULL;
}

void ledger_open_call(struct database *ledger, const struct reservation_input *input,
                      const struct reservation_result *result, const struct ledger_opening *opening, int64_t worker)
{
    const struct account_chain *chain = input->chain;
    const struct grant *grant = &result->grant;
    struct account_names names = account_id_names(&chain->accounts[0].id);
    struct buffer counters = {0};
    database_run(ledger, "open_call",
                 SQL_WITH(request_value(&input->id), SQL_NUMBER(worker), SQL_NUMBER(result->status.now),
                          SQL_NUMBER(result->status.calendar.day), SQL_TEXT(names.user), SQL_TEXT(names.end_user),
                          name_of(chain, ACCOUNT_TEAM), opening->token_id ? SQL_NUMBER(opening->token_id) : SQL_NULL,
                          SQL_NUMBER(chain->accounts[account_chain_payer(chain)].generation),
                          SQL_TEXT(text_of(opening->route)), SQL_TEXT(opening->model), SQL_TEXT(opening->listed_model),
                          SQL_TEXT(opening->upstream), SQL_NUMBER(grant->unknown_usage.input),
                          SQL_NUMBER(grant->unknown_usage.output), SQL_NUMBER(grant->lost.most.nanos),
                          SQL_TEXT(opening->tag), SQL_NUMBER(clock_steady() - opening->began),
                          credit_use(chain, grant->topped_up, ACCOUNT_USER),
                          credit_use(chain, grant->topped_up, ACCOUNT_END_USER),
                          credit_use(chain, grant->topped_up, ACCOUNT_TOKEN), name_of(chain, ACCOUNT_TOKEN),
                          output_cost(&grant->lost), SQL_NUMBER(grant->lost.choices),
                          SQL_NUMBER(price_is_missing(&input->cost.expected, &grant->unknown_usage)),
                          SQL_TEXT(opening->session), SQL_TEXT(opening->asked_model),
                          list_counters(ledger, chain, 0, &result->status, grant->topped_up, &counters),
                          SQL_NUMBER(opening->queued), SQL_TEXT(opening->address), SQL_TEXT(opening->client)));
    buffer_free(&counters);
}

void ledger_rebook_call(struct database *ledger, const struct rebooking_input *input,
                        const struct rebooking_result *result, const struct ledger_booking *booking)
{
    struct buffer counters = {0};
    const struct grant *grant = &result->grant;
    size_t upstream = account_chain_find(input->chain, ACCOUNT_UPSTREAM);
    database_run(ledger, "rebook_call",
                 SQL_WITH(request_value(&input->id), SQL_TEXT(booking->listed_model), SQL_TEXT(booking->upstream),
                          SQL_NUMBER(grant->lost.most.nanos), output_cost(&grant->lost),
                          SQL_NUMBER(price_is_missing(&input->cost.expected, &grant->unknown_usage)),
                          list_counters(ledger, input->chain, upstream, &result->status, 0, &counters),
                          SQL_NUMBER(grant->unknown_usage.input), SQL_NUMBER(grant->unknown_usage.output)));
    buffer_free(&counters);
}

int64_t ledger_lose_calls(struct database *ledger, int64_t worker, instant last_beat, instant now)
{
    enum { ID, AT, OUTPUT, OUTPUT_COST, CHOICES };
    int64_t count = 0;
    sqlite3_stmt *row = database_query(ledger, "calls_of_dead_worker", SQL_WITH(SQL_NUMBER(worker), SQL_NUMBER(now)));
    while (database_next(ledger, row)) {
        struct lost_charge lost = {
            .output = {sqlite3_column_int64(row, OUTPUT), sqlite3_column_int64(row, OUTPUT_COST)},
            .choices = sqlite3_column_int64(row, CHOICES)};
        struct amount unwritten = lost_charge_unwritten(&lost, sqlite3_column_int64(row, AT), last_beat);
        int64_t id = sqlite3_column_int64(row, ID);
        count += call_changes_run(ledger, id, true, "lose_call",
                                  SQL_WITH(SQL_NUMBER(id), SQL_NUMBER(unwritten.tokens), SQL_NUMBER(unwritten.nanos)));
    }
    return count;
}

static struct sql_value text_or_null(struct text text)
{
    return text.size > 0 ? SQL_TEXT(text) : SQL_NULL;
}

static bool close_from(struct database *ledger, enum metering from, const struct request_id *id,
                       const struct ledger_closing *closing, int64_t nanos)
{
    const struct usage *usage = &closing->usage;
    int64_t row = database_number(ledger, "unsettled_call", SQL_WITH(SQL_NUMBER(from), request_value(id)));
    return row != 0 &&
           call_changes_run(ledger, row, from == METERING_RUNNING, "settle_call",
                            SQL_WITH(SQL_NUMBER(row), SQL_TEXT(closing->upstream), SQL_NUMBER(closing->status),
                                     SQL_NUMBER(closing->took), SQL_NUMBER(usage->input), SQL_NUMBER(usage->cached),
                                     SQL_NUMBER(usage->cache_write), SQL_NUMBER(usage->output), SQL_NUMBER(nanos),
                                     SQL_NUMBER(closing->metering), SQL_NUMBER(usage->units),
                                     closing->first_output > 0 ? SQL_NUMBER(closing->first_output) : SQL_NULL,
                                     text_or_null(closing->provider_request_id),
                                     text_or_null(closing->provider_error_code), SQL_NUMBER(closing->unpriced),
                                     SQL_NUMBER(closing->queued)));
}

bool ledger_close_call(struct database *ledger, struct request_id id, const struct ledger_closing *closing,
                       int64_t nanos)
{
    return close_from(ledger, METERING_RUNNING, &id, closing, nanos) ||
           close_from(ledger, METERING_LOST, &id, closing, nanos);
}

void ledger_add_overrun(struct database *ledger, struct text listed_model, struct text alert, instant now)
{
    struct calendar calendar = {0};
    clock_update_calendar(&calendar, now);
    bool is_first =
        database_run(ledger, "add_first_overrun", SQL_WITH(SQL_NUMBER(calendar.day), SQL_TEXT(listed_model))) > 0;
    if (!is_first) {
        database_run(ledger, "add_later_overrun", SQL_WITH(SQL_NUMBER(calendar.day), SQL_TEXT(listed_model)));
    } else if (alert.data) {
        database_run(ledger, "add_alert", SQL_WITH(SQL_NUMBER(now), SQL_TEXT(alert)));
    }
}

void ledger_suspend_call(struct database *ledger, struct request_id id)
{
    database_run(ledger, "suspend_call", SQL_WITH(request_value(&id)));
}

void ledger_withdraw_call(struct database *ledger, struct request_id id)
{
    database_run(ledger, "withdraw_call", SQL_WITH(request_value(&id)));
}

/* Rows of `budgets`, top-ups, upstreams that are passed over and the fallback, against a plain list of calls, over
 * random reservations, failovers, settlements, crashes, late settlements, restarts and steps of the clock in both
 * directions. Each call holds a known amount; test_store_budget_model.c covers the rest of a hold. */
#include "unit.h"

#include "stores.h"

#include <stdio.h>

enum { RUNS = 4, STEPS = 900, USERS = 2, SESSIONS = 4, UPSTREAMS = 2 };

enum whose { USER, TEAM, UPSTREAM_0, UPSTREAM_1 };

#define WINDOW(id, hours)                                                                                              \
    {                                                                                                                  \
        id, PERIOD_SLIDING, true, (hours)*HOUR, (hours)*MINUTE                                                         \
    }

static const struct row {
    enum whose whose;
    bool dear_only;
    int64_t limit; /* 0 for the credit */
    struct budget_kind kind;
} rows[] = {
    {USER, false, 0, {"credit", "credit", .key = {3, PERIOD_FOREVER, .is_money = true}}},
    {USER, true, 5000, {"week", "week", .key = {10, PERIOD_WEEK, .is_money = true}, .row = 1}},
    {USER, false, 1200, {"window", "window", .key = WINDOW(11, 5), .row = 2}},
    {USER, false, 1500, {"session", "session", .key = {12, PERIOD_SESSION, .is_money = false}, .row = 3}},
    {USER, false, 3200, {"day", "day", .key = {13, PERIOD_DAY, .is_money = false}, .row = 4}},
    {TEAM, false, 26000, {"team", "team", .key = {14, PERIOD_WEEK, .is_money = false}, .row = 5}},
    {UPSTREAM_0, false, 9000, {"first", "first", .key = {15, PERIOD_MONTH, .is_money = true}, .row = 6}},
    {UPSTREAM_1, false, 2500, {"second", "second", .key = WINDOW(16, 12), .row = 7}},
};

enum { CREDIT, ROWS = COUNT_OF(rows) };

struct model_call {
    struct request_id id;
    int user, session, upstream;
    bool is_dear, topped_up;
    enum { RUNNING, LOST, SETTLED } state;
    struct calendar when;
    struct amount hold, charge;
    struct amount first_charge;    /* which a late settlement may have lowered */
    instant ended, ended_steadily; /* on the system's clock, and on one that takes no step back */
};

struct model {
    struct test_store *test;
    uint64_t seed;
    char names[USERS + 1 + UPSTREAMS][16];
    int64_t credit[USERS];
    instant steady;
    struct calendar today;
    struct model_call calls[STEPS];
    size_t count;
};

static int outcomes[REFUSAL_CODES], top_ups, fallbacks, passed_over, capped_sessions, moves, refused_moves;

static bool is_over(const struct row *row, const struct model_call *call)
{
    return row->whose < UPSTREAM_0 || (int)row->whose - UPSTREAM_0 == call->upstream;
}

static bool counts(const struct row *row, const struct model_call *call)
{
    if (row == &rows[CREDIT]) {
        return call->topped_up;
    }
    bool is_replaced = call->topped_up && row->whose == USER && row->kind.key.period != PERIOD_SESSION;
    return is_over(row, call) && !is_replaced && (call->is_dear || !row->dear_only);
}

static int64_t limit_of(const struct model *model, const struct row *row, int user)
{
    return row == &rows[CREDIT] ? model->credit[user] : row->limit;
}

static struct account_chain chain_of(const struct model *model, const struct model_call *call)
{
    struct account_chain chain = account_chain_empty();
    account_chain_add(&chain, (struct account_id){ACCOUNT_USER, .name = text_of(model->names[call->user])});
    account_chain_add(&chain, (struct account_id){ACCOUNT_TEAM, .name = text_of(model->names[USERS])});
    account_chain_add(&chain,
                      (struct account_id){ACCOUNT_UPSTREAM, .name = text_of(model->names[USERS + 1 + call->upstream])});
    for (const struct row *row = rows; row < rows + ROWS; row++) {
        if (is_over(row, call)) {
            account_chain_set_budget(&chain, row->whose < UPSTREAM_0 ? row->whose : UPSTREAM_0,
                                     (struct budget){&row->kind, limit_of(model, row, call->user),
                                                     .source = row == &rows[CREDIT] ? SOURCE_TOP_UP : SOURCE_BUDGETS,
                                                     .is_idle = row->dear_only && !call->is_dear});
        }
    }
    if (call->session > 0) {
        account_chain_set_session(&chain, (struct text){(const char *)&call->session, sizeof call->session});
    }
    return chain;
}

static bool is_in_period(const struct model *model, enum period period, const struct model_call *old,
                         const struct model_call *call)
{
    bool is_today = old->when.day == model->today.day;
    return period == PERIOD_DAY    ? is_today
           : period == PERIOD_WEEK ? (old->when.day + 3) / 7 == (model->today.day + 3) / 7 /* day 0 was a Thursday */
           : period == PERIOD_MONTH
               ? old->when.month == model->today.month
               : period != PERIOD_SESSION || (old->session == call->session && (call->session > 0 || is_today));
}

/* A window may count a charge for one step too long, and for as long as the clock was set back. */
struct sums {
    int64_t least_spent, most_spent, held;
};

static struct sums add_up(const struct model *model, const struct row *row, const struct model_call *call)
{
    const struct counter_key *key = &row->kind.key;
    struct sums sums = {0};
    for (const struct model_call *old = model->calls; old < model->calls + model->count; old++) {
        if (!counts(row, old) || (row->whose == USER && old->user != call->user) ||
            !is_in_period(model, key->period, old, call)) {
            continue;
        }
        if (old->state == RUNNING) {
            sums.held += budget_part(old->hold, key);
        } else if (key->period == PERIOD_SLIDING) {
            sums.least_spent += model->steady - old->ended_steadily < key->span ? old->charge.nanos : 0;
            sums.most_spent += model->test->now - old->ended <= key->span + key->step ? old->first_charge.nanos : 0;
        } else {
            sums.least_spent += budget_part(old->charge, key);
            sums.most_spent = sums.least_spent;
        }
    }
    return sums;
}

/* Holds the store's counts against the model's, and sets what each budget over the call has left. */
static void compare(const struct model *model, const struct model_call *call, int64_t balance[ROWS],
                    int64_t unheld[ROWS])
{
    struct account_chain chain = chain_of(model, call);
    struct test_call request = call_for(&chain);
    stores_run(model->test, &request, call_status);
    for (size_t i = 0; i < ROWS; i++) {
        balance[i] = unheld[i] = 0;
        for (size_t n = 0; n < chain.budget_count; n++) {
            const struct budget_status *status = &request.outcome.status.budgets[n];
            if (status->budget.kind == &rows[i].kind) {
                struct sums sums = add_up(model, &rows[i], call);
                assert_in_range(status->spent, sums.least_spent, sums.most_spent);
                assert_int_equal(status->held, sums.held);
                balance[i] = number_max(0, limit_of(model, &rows[i], call->user) - status->spent);
                unheld[i] = number_max(0, balance[i] - sums.held);
            }
        }
    }
}

/* A bit for each row that the call counts in and does not fit. */
static unsigned misfits(const struct model_call *call, const int64_t left[ROWS])
{
    unsigned bits = 0;
    for (size_t i = 0; i < ROWS; i++) {
        bits |= (unsigned)(counts(&rows[i], call) && budget_part(call->hold, &rows[i].kind.key) > left[i]) << i;
    }
    return bits;
}

enum { OWN_BITS = 2 | 4 | 16, SESSION_BIT = 8, UPSTREAM_BITS = 64 | 128 };

/* Also decides whether credit pays. */
static enum refusal_code expect(const struct model *model, struct model_call *call, enum way_on *way)
{
    int64_t balance[ROWS];
    int64_t unheld[ROWS];
    compare(model, call, balance, unheld);
    call->topped_up = false;
    call->topped_up = (misfits(call, balance) & OWN_BITS) && balance[CREDIT] > 0 && call->hold.nanos <= balance[CREDIT];
    unsigned spent = misfits(call, balance);
    unsigned held = misfits(call, unheld);
    bool is_capped = ((spent & ~(unsigned)UPSTREAM_BITS) ? spent : held) & SESSION_BIT;
    capped_sessions += spent && is_capped && call->is_dear;
    *way = call->upstream == 0 && (held & UPSTREAM_BITS) ? WAY_NEXT_UPSTREAM
           : spent && !is_capped && call->is_dear        ? WAY_FALLBACK
                                                         : WAY_NONE;
    return spent ? REFUSAL_BUDGET_EXHAUSTED : held ? REFUSAL_BUDGET_HELD : REFUSAL_NONE;
}

static struct cost_estimate cost_of(const struct model_call *call)
{
    return (struct cost_estimate){.estimate = call->hold.tokens,
                                  .ceiling = call->hold.tokens,
                                  .choices = 1,
                                  .strict = true,
                                  .at_estimate.flat = call->hold.nanos,
                                  .at_ceiling.flat = call->hold.nanos};
}

struct reservation {
    struct reservation_input input;
    struct reservation_result result;
};

static void reserve(struct limit_txn *txn, void *context)
{
    struct reservation *reservation = context;
    reservation_decide(txn, &reservation->input, &reservation->result);
}

static void begin_call(struct model *model)
{
    uint64_t *seed = &model->seed;
    struct model_call call = {.user = (int)random_below(seed, USERS), .is_dear = true, .when = model->today};
    call.session = random_below(seed, SESSIONS) == 0 ? 0 : 1 + (int)(model->count / 40 + (size_t)random_below(seed, 2));
    call.hold.tokens = 50 + random_below(seed, 500);
    call.hold.nanos = 50 + random_below(seed, 500);
    struct account_chain chain = chain_of(model, &call);
    struct test_call request = call_for(&chain);
    assert_int_equal(stores_run(model->test, &request, call_admit), REFUSAL_NONE);
    call.id = request.id;
    enum refusal_code code;
    for (enum way_on way = WAY_NEXT_UPSTREAM; way != WAY_NONE;) {
        code = expect(model, &call, &way);
        chain = chain_of(model, &call);
        struct reservation asked = {.input = {call.id, &chain, .cost = cost_of(&call),
                                              .ways = {call.upstream == 0, call.upstream == 0, call.is_dear}}};
        stores_decide(model->test, reserve, &asked);
        assert_int_equal(asked.result.refusal.code, code);
        assert_int_equal(asked.result.way_on, way);
        assert_true(code != REFUSAL_NONE || asked.result.grant.topped_up == call.topped_up);
        call.upstream = way == WAY_NONE ? call.upstream : way == WAY_NEXT_UPSTREAM;
        if (way == WAY_FALLBACK) {
            call.is_dear = false;
            call.hold.nanos = random_below(seed, 2) * call.hold.nanos / 8;
        }
    }
    outcomes[code]++;
    if (code == REFUSAL_NONE) {
        top_ups += call.topped_up;
        fallbacks += !call.is_dear;
        passed_over += call.upstream;
        model->calls[model->count++] = call;
    }
}

struct rebooking {
    struct rebooking_input input;
    struct rebooking_result result;
};

static void rebook(struct limit_txn *txn, void *context)
{
    struct rebooking *rebooking = context;
    reservation_rebook(txn, &rebooking->input, &rebooking->result);
}

static void fail_over(struct model *model, struct model_call *call)
{
    struct model_call moved = *call;
    moved.upstream = !call->upstream;
    int64_t balance[ROWS];
    int64_t unheld[ROWS];
    compare(model, &moved, balance, unheld);
    struct account_chain chain = chain_of(model, &moved);
    struct rebooking asked = {.input = {call->id, &chain, cost_of(call)}};
    stores_decide(model->test, rebook, &asked);
    assert_int_equal(asked.result.moved, !(misfits(&moved, unheld) & UPSTREAM_BITS));
    moves += asked.result.moved;
    refused_moves += !asked.result.moved;
    call->upstream = asked.result.moved ? moved.upstream : call->upstream;
}

static void note_end(const struct model *model, struct model_call *call, struct amount charge)
{
    call->charge = charge;
    if (call->state == RUNNING) {
        call->first_charge = charge;
        call->ended = model->test->now;
        call->ended_steadily = model->steady;
    }
}

static void go_on_with_call(struct model *model)
{
    uint64_t *seed = &model->seed;
    struct model_call *call =
        &model->calls[model->count - 1 - (size_t)random_below(seed, number_min((int64_t)model->count, 3))];
    for (struct model_call *old = model->calls; old + 3 < model->calls + model->count; old++) {
        call = old->state == RUNNING ? old : call;
    }
    int64_t dice = random_below(seed, 8);
    if (dice == 0 && call->state == RUNNING && call->when.month == model->today.month) {
        fail_over(model, call);
    } else if (dice == 1 && call->state == RUNNING) {
        stores_lose(model->test, call->id);
        note_end(model, call, call->hold);
        call->state = LOST;
    } else if (call->state == RUNNING || (call->state == LOST && model->steady - call->ended_steadily < HOUR)) {
        struct account_chain chain = chain_of(model, call);
        struct test_call request = {call->id, &chain,
                                    .settlement.charge = {call->hold.tokens / 2, call->hold.nanos * 3 / 4}};
        stores_run(model->test, &request, call_settle);
        note_end(model, call, request.settlement.charge);
        call->state = SETTLED;
    }
}

STORE_TEST(rows_and_ways_on_match_the_model)
{
    static struct model model;
    memset(outcomes, 0, sizeof outcomes);
    top_ups = fallbacks = passed_over = capped_sessions = moves = refused_moves = 0;
    for (int run = 0; run < RUNS; run++) {
        model = (struct model){test, .seed = (uint64_t)run};
        for (size_t i = 0; i < COUNT_OF(model.names); i++) {
            (void)snprintf(model.names[i], sizeof model.names[i], "%d-%zu", run, i);
        }
        test->now = STORES_EPOCH + 15 * DAY;
        for (int step = 0; step < STEPS; step++) {
            int64_t dice = random_below(&model.seed, 200);
            duration passed =
                dice == 0 ? -random_below(&model.seed, 30 * HOUR) : random_below(&model.seed, 50 * MINUTE);
            test->now += passed;
            model.steady += number_max(passed, 0);
            clock_update_calendar(&model.today, test->now);
            if (dice < 70 || model.count == 0) {
                begin_call(&model);
            } else if (dice < 196) {
                go_on_with_call(&model);
            } else if (dice < 198) {
                model.credit[dice % USERS] += 1000;
            } else {
                stores_reopen(test);
            }
        }
    }
    assert_true(outcomes[REFUSAL_NONE] > 300 && outcomes[REFUSAL_BUDGET_EXHAUSTED] > 20 &&
                outcomes[REFUSAL_BUDGET_HELD] > 20);
    assert_true(top_ups > 10 && fallbacks > 20 && passed_over > 20 && capped_sessions > 5 && moves > 10 &&
                refused_moves > 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(rows_and_ways_on_match_the_model)};
    return stores_run_tests(tests, COUNT_OF(tests));
}

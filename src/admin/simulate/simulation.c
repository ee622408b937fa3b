#include "admin/simulate/simulation.h"

#include "admin/simulate/replay.h"
#include "admin/simulate/scratch_policy.h"
#include "admin/simulate/timeline.h"
#include "base/log.h"
#include "base/progress.h"
#include "db/database_file.h"
#include "sql.h"
#include "store/sqlite/state_db.h"

#include <assert.h>
#include <stdlib.h>

/* The columns of the queries `calls` and `earlier_spend`, which have too many rows to be read by name. */
enum { ROW_TOKEN_ID, ROW_USER, ROW_END_USER, ROW_INPUT, ROW_CACHED, ROW_OUTPUT, ROW_COST };
enum {
    CALL_CACHE_WRITE = ROW_COST + 1,
    CALL_AT,
    CALL_ENDED,
    CALL_ROUTE,
    CALL_MODEL,
    CALL_UPSTREAM,
    CALL_UNITS,
    CALL_SESSION,
    CALL_TOPPED_UP,
    CALL_ADDRESS
};
enum { SPEND_IN_MONTH = ROW_COST + 1, SPEND_OF_CREDIT, SPEND_ONLY, SPEND_GENERATION };

struct simulator {
    const struct simulation_query *query;
    struct simulation *result;
    duration reach;             /* of the calls before the start that rows of `budgets` count */
    struct database state;      /* with a copy of the rows, so that both replays see the same */
    struct baseline *baselines; /* one for each call */
    struct timeline waiting;    /* of waiting_calls */
    int64_t replayed;
};

static int64_t read_count(sqlite3_stmt *row, int column, int64_t most)
{
    return number_max(0, number_min(sqlite3_column_int64(row, column), most));
}

static struct text read_name(sqlite3_stmt *row, int column)
{
    struct text name = database_text(row, column);
    name.size = (size_t)number_min((int64_t)name.size, ACCOUNT_NAME_BYTES);
    return name;
}

static struct past_caller read_caller(sqlite3_stmt *row)
{
    return (struct past_caller){sqlite3_column_int64(row, ROW_TOKEN_ID), read_name(row, ROW_USER),
                                .end_user = read_name(row, ROW_END_USER)};
}

static struct usage read_usage(sqlite3_stmt *row, int64_t most)
{
    int64_t input = read_count(row, ROW_INPUT, most);
    return (struct usage){
        .input = input, .cached = read_count(row, ROW_CACHED, input), .output = read_count(row, ROW_OUTPUT, most)};
}

static struct past_call read_call(sqlite3_stmt *row)
{
    struct past_call call = {.at = sqlite3_column_int64(row, CALL_AT),
                             .ended = database_limit(row, CALL_ENDED),
                             .who = read_caller(row),
                             .route = database_text(row, CALL_ROUTE),
                             .model = database_text(row, CALL_MODEL),
                             .upstream = database_text(row, CALL_UPSTREAM),
                             .session = database_text(row, CALL_SESSION),
                             .topped_up = sqlite3_column_int(row, CALL_TOPPED_UP),
                             .usage = read_usage(row, USAGE_MOST),
                             .nanos = read_count(row, ROW_COST, INT64_MAX)};
    call.usage.cache_write = read_count(row, CALL_CACHE_WRITE, call.usage.input - call.usage.cached);
    call.who.address = network_read(database_text(row, CALL_ADDRESS));
    call.usage.units = read_count(row, CALL_UNITS, USAGE_MOST);
    return call;
}

static bool add_earlier_spend(struct simulator *simulator, struct replay *replay)
{
    sqlite3_stmt *rows = database_query(&simulator->state, "earlier_spend", SQL_ALONE);
    bool done = true;
    while (done && database_next(&simulator->state, rows)) {
        struct usage usage = read_usage(rows, INT64_MAX / 4);
        struct past_spend spend = {
            .who = read_caller(rows),
            .spent = {[PERIOD_DAY] = {price_budget_tokens(&usage), sqlite3_column_int64(rows, ROW_COST)},
                      [PERIOD_MONTH].nanos = sqlite3_column_int64(rows, SPEND_IN_MONTH),
                      [PERIOD_FOREVER].nanos = sqlite3_column_int64(rows, SPEND_OF_CREDIT)},
            .only = (enum account_kind)sqlite3_column_int(rows, SPEND_ONLY),
            .generation = sqlite3_column_int64(rows, SPEND_GENERATION)};
        if (spend.only == ACCOUNT_USER || spend.only == ACCOUNT_END_USER) { /* a top-up is not in their own budgets */
            spend.spent[PERIOD_DAY] = amount_subtract((struct amount){0}, spend.spent[PERIOD_DAY]);
            spend.spent[PERIOD_MONTH].nanos *= -1;
        }
        done = replay_add_spend(replay, &spend, simulator->result->since);
    }
    return done;
}

/* A limit that moves refuses other calls than before, so those that it lets through are set against them. */
static void note_difference(struct simulator *simulator, const struct past_call *call, const struct baseline *before,
                            const struct replay_outcome *after)
{
    bool adds = after->code != REFUSAL_NONE;
    if (adds != (before->code != REFUSAL_NONE)) {
        struct text code = text_of(refusal_name(adds ? after->code : before->code));
        database_run(&simulator->state, "add_difference",
                     SQL_WITH(SQL_TEXT(call->who.user), SQL_TEXT(call->who.end_user), SQL_TEXT(code),
                              SQL_NUMBER(adds ? 1 : -1), adds ? SQL_NUMBER(call->at) : SQL_NULL));
    }
    simulator->result->shortened += after->shortened && !before->shortened;
}

struct waiting_call {
    struct past_call call;
    struct baseline *baseline;
    struct arena memory; /* which it lives in */
};

static void free_waiting(struct waiting_call *waiting)
{
    struct arena memory = waiting->memory;
    arena_free(&memory);
}

static bool put_off(struct simulator *simulator, struct past_call call, struct baseline *baseline, struct waited wait)
{
    struct arena memory = {0};
    struct text *texts[] = {&call.who.user, &call.who.end_user, &call.route,
                            &call.model,    &call.upstream,     &call.session};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        *texts[i] = arena_copy(&memory, *texts[i]);
    }
    call.at += wait.for_own + wait.for_upstream;
    call.ended = number_add(call.ended, wait.for_own + wait.for_upstream);
    call.waited = (struct waited){call.waited.for_own + wait.for_own, call.waited.for_upstream + wait.for_upstream};
    struct waiting_call *waiting = arena_alloc(&memory, 1, sizeof *waiting);
    if (!waiting || memory.failed || !timeline_add(&simulator->waiting, call.at, waiting)) {
        arena_free(&memory);
        log_line("out of memory");
        return false;
    }
    *waiting = (struct waiting_call){call, baseline, memory};
    return true;
}

static bool replay_one(struct simulator *simulator, struct replay *replay, bool is_today, const struct past_call *call,
                       struct baseline *baseline)
{
    struct simulation *result = simulator->result;
    struct simulation_totals *totals = is_today ? &result->before : &result->after;
    struct replay_outcome outcome;
    if (!replay_call(replay, call, baseline, &outcome)) {
        return false;
    }
    if (outcome.wait.for_own + outcome.wait.for_upstream > 0) {
        return put_off(simulator, *call, baseline, outcome.wait);
    }
    totals->fell_back += outcome.fell_back;
    totals->waited += outcome.code == REFUSAL_NONE && call->waited.for_own + call->waited.for_upstream > 0;
    totals->refused += outcome.code != REFUSAL_NONE;
    totals->nanos = number_add(totals->nanos, outcome.nanos);
    if (is_today) {
        result->ledger_nanos = number_add(result->ledger_nanos, call->nanos);
    } else {
        note_difference(simulator, call, baseline, &outcome);
    }
    progress_step("replaying the calls", ++simulator->replayed, 2 * simulator->result->calls);
    return true;
}

static bool replay_waiting(struct simulator *simulator, struct replay *replay, bool is_today, instant until)
{
    bool done = true;
    for (struct waiting_call *waiting; done && (waiting = timeline_take(&simulator->waiting, until));) {
        done = replay_one(simulator, replay, is_today, &waiting->call, waiting->baseline);
        free_waiting(waiting);
    }
    return done;
}

static bool replay_calls(struct simulator *simulator, struct replay *replay, bool is_today)
{
    sqlite3_stmt *rows = database_query(&simulator->state, "calls", SQL_ALONE);
    bool done = true;
    for (int64_t i = 0; done && database_next(&simulator->state, rows);) {
        struct past_call call = read_call(rows);
        if (call.at < simulator->result->since) {
            done = replay_add_earlier_call(replay, &call);
            continue;
        }
        assert(i < simulator->result->calls);
        done = replay_waiting(simulator, replay, is_today, call.at) &&
               replay_one(simulator, replay, is_today, &call, &simulator->baselines[i++]);
    }
    done = done && replay_waiting(simulator, replay, is_today, NEVER);
    for (struct waiting_call *left; (left = timeline_take(&simulator->waiting, NEVER));) {
        free_waiting(left);
    }
    return done;
}

/* The two replays take turns, so that only one's accounts are in memory. */
static bool replay_under(struct simulator *simulator, struct policy *policy, bool is_today, struct refusal *refusal)
{
    struct replay *replay = replay_open(policy, is_today);
    if (!replay) {
        return operation_fail_for_memory(refusal);
    }
    bool done = add_earlier_spend(simulator, replay) && replay_calls(simulator, replay, is_today);
    replay_close(replay);
    return done || operation_fail(refusal);
}

/* Calls that have been pruned cannot be replayed, and count only as what was spent before the start. */
static struct calendar find_start(struct simulator *simulator)
{
    struct simulation *result = simulator->result;
    int64_t last_pruned = database_number(&simulator->state, "last_pruned_day", SQL_ALONE);
    struct calendar start = {0};
    result->since = simulator->query->since;
    result->lacks_calls = last_pruned >= clock_day_of(result->since - simulator->reach);
    if (last_pruned >= clock_day_of(result->since)) {
        result->since = number_max(result->since, database_number(&simulator->state, "oldest_call_at", SQL_ALONE));
    }
    clock_update_calendar(&start, result->since);
    return start;
}

/* Nothing after this reads state.db itself. */
static void gather_ledger(struct simulator *simulator)
{
    struct database *state = &simulator->state;
    struct calendar start = find_start(simulator);
    struct sql_value since = SQL_NUMBER(simulator->result->since);
    database_run(state, "make_differences", SQL_ALONE);
    database_run(state, "enlarge_cache", SQL_ALONE);
    database_run(state, "make_replayed", SQL_ALONE);
    database_run(state, "make_earlier", SQL_WITH(SQL_NUMBER(start.day)));
    database_run_in_slices(state, "call_ids", "gather_earlier",
                           SQL_WITH(SQL_NULL, SQL_NULL, since, SQL_NUMBER(start.day)));
    database_run_in_slices(
        state, "call_ids", "gather_replayed",
        SQL_WITH(SQL_NULL, SQL_NULL, SQL_NUMBER(simulator->result->since - simulator->reach), since));
    database_run(state, "gather_month", SQL_WITH(SQL_NUMBER(clock_first_day_of(start.month)), SQL_NUMBER(start.day)));
    database_run(state, "begin", SQL_ALONE); /* or each change to a temporary table would be committed by itself */
    database_run(state, "sum_earlier_spend",
                 SQL_WITH(SQL_NUMBER(start.day), SQL_NUMBER(clock_first_day_of(start.month))));
    simulator->result->calls = database_number(state, "count_replayed", SQL_WITH(since));
}

static bool compare(struct simulator *simulator, struct policy **today, struct policy *changed, struct refusal *refusal)
{
    struct simulation *result = simulator->result;
    struct database *state = &simulator->state;
    gather_ledger(simulator);
    simulator->baselines = calloc((size_t)result->calls + 1, sizeof *simulator->baselines);
    if (!simulator->baselines) {
        return operation_fail_for_memory(refusal);
    }
    bool done = replay_under(simulator, *today, true, refusal);
    policy_close(*today); /* for its memory */
    *today = NULL;
    done = done && replay_under(simulator, changed, false, refusal);
    free(simulator->baselines);
    timeline_free(&simulator->waiting);
    result->refused_rows = database_number(state, "count_refused", SQL_ALONE);
    result_table_add_query(&result->refused, state,
                           database_query(state, "refused", SQL_WITH(SQL_NUMBER(simulator->query->most_rows))));
    return done;
}

static bool limits_a_user_by_address(const struct snapshot *snapshot)
{
    for (const struct tier *tier = snapshot->tiers; tier < snapshot->tiers + snapshot->tier_count; tier++) {
        if (tier->by_address && !text_is(tier->name, "anonymous") && tier != snapshot->settings.anonymous_tier) {
            return true;
        }
    }
    return false;
}

static void add_caveats(struct simulation *result, const struct snapshot *today, const struct snapshot *changed)
{
    const struct {
        bool applies;
        const char *text;
    } caveats[] = {
        {true, "Requests that were refused are not in it, so a looser limit looks cheaper than it is. Nor is how "
               "callers would retry."},
        {true, "It has no prompts, so rules, guards, signals, bans, loops, message lengths and allow_unbounded are not "
               "tried."},
        {true, "It has no bodies or output limits, so holds are guessed, and a shortened answer is charged in full."},
        {true, "It does not itemize searches, audio tokens or service tiers, so a change of their prices is not seen."},
        {result->before.waited + result->after.waited > 0, "Its calls begin when they left the queue. Those that wait "
                                                           "in the replay do so in no order, and by no shares."},
        {limits_a_user_by_address(changed), "It has no user's address, so a user whose limits go by address is taken "
                                            "to have had one."},
        {!text_equal(today->settings.timezone, changed->settings.timezone),
         "Its days are those of today's time zone, so the change of that is not tried."},
        {result->lacks_calls,
         "It keeps calls only for settings.ledger_days. Older ones count as spent in their day and "
         "month, but not by end users, nor in rows of budgets."},
    };
    _Static_assert(COUNT_OF(caveats) <= SIMULATION_MOST_CAVEATS, "they all fit");
    for (size_t i = 0; i < COUNT_OF(caveats); i++) {
        if (caveats[i].applies) {
            result->caveats[result->caveat_count++] = caveats[i].text;
        }
    }
}

bool simulation_run(const char *directory, const struct simulation_query *query, struct simulation *result,
                    struct refusal *refusal)
{
    struct scratch_facts facts = {0};
    struct policy *today = scratch_policy_open(directory, "", &facts, refusal);
    struct policy *changed = today ? scratch_policy_open(directory, query->sql, &facts, refusal) : NULL;
    result->changed_rows = facts.changed_rows;
    struct snapshot *before = changed ? policy_snapshot(today) : NULL;
    struct snapshot *after = before ? policy_snapshot(changed) : NULL;
    bool done = after || (changed && operation_fail(refusal));
    if (done) {
        struct simulator simulator = {.query = query, .result = result, .reach = facts.reach};
        done = database_open(&simulator.state, directory, &state_schema, sql_simulation_queries, DATABASE_READ) &&
               compare(&simulator, &today, changed, refusal);
        done = operation_close(&simulator.state, refusal) && done;
        add_caveats(result, before, after);
    }
    snapshot_release(before);
    snapshot_release(after);
    policy_close(today);
    policy_close(changed);
    return done;
}

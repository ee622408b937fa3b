#include "limits/budget_fit.h"

/* A balance that cannot pay for this much output is exhausted: a shorter answer is of little use. */
enum { USEFUL_OUTPUT = 500 };

/* An output limit is never lowered below this merely to leave room for other calls: it is enough for an agent's edit.
 */
enum { AMPLE_OUTPUT = 8192 };

/* Nor are hosted tools given fewer uses than this for that reason. */
enum { AMPLE_TOOL_USES = 3 };

/* One budget of one account that has a limit. */
struct budget_room {
    size_t index; /* among the chain's budgets */
    size_t holder;
    const struct counter_key *key;
    bool is_rate;
    bool shared;    /* other callers draw on it too */
    bool binds_all; /* the caller's other calls must fit it too, whatever their model and session */
    int64_t balance, unheld;
    int64_t by_balance; /* the output that its settled balance pays for, or -1 */
    int64_t by_unheld;  /* the same beside the holds of running calls */
};

struct budget_fit {
    const struct chain_status *status;
    const struct cost_estimate *cost;
    int64_t uses;                  /* of its hosted tools, that it holds for */
    int64_t ceiling;               /* of the input, with those */
    struct price_bound at_ceiling; /* the same for prices */
    int64_t input; /* what the input is taken to be: its estimate, or under a strict budget its ceiling */
    const struct price_bound *prices; /* for that input */
    int64_t wanted;
    int64_t least;
    struct budget_room rooms[ACCOUNT_CHAIN_BUDGETS_MOST];
    size_t count;
};

/* What the call must fit, with this output for each choice. */
static struct amount needed(const struct budget_fit *fit, int64_t output)
{
    output = number_add(output, fit->cost->strict ? fit->cost->unlimited_output : 0);
    return price_at_bound(fit->prices, fit->input, number_multiply(output, fit->cost->choices));
}

/* The output for each choice that `left` pays for by itself. */
static int64_t output_for(const struct budget_fit *fit, const struct budget_room *room, int64_t left)
{
    return (room->key->is_money ? price_afford(left, fit->prices->output) : left) / fit->cost->choices;
}

/* The same after the input, or -1. What is free fits a budget that has nothing left. */
static int64_t output_after_input(const struct budget_fit *fit, const struct budget_room *room, int64_t left)
{
    int64_t fixed = budget_part(needed(fit, 0), room->key);
    return left < fixed ? -1 : output_for(fit, room, left - fixed);
}

bool budget_fit_counts(const struct budget *budget, unsigned topped_up)
{
    bool is_on_credit = topped_up >> budget->holder & 1;
    if (budget->source == SOURCE_TOP_UP) {
        return is_on_credit;
    }
    return !budget->is_idle && (!is_on_credit || budget->kind->is_rate || budget->kind->key.period == PERIOD_SESSION);
}

/* The budgets of the upstream, or else all others. */
static void gather(const struct account_chain *chain, const struct chain_status *statuses,
                   const struct cost_estimate *cost, bool of_upstream, unsigned topped_up, struct budget_fit *fit)
{
    fit->status = statuses;
    fit->cost = cost;
    fit->count = 0;
    for (size_t i = 0; i < fit->status->budget_count; i++) {
        const struct budget_status *status = &fit->status->budgets[i];
        const struct budget *budget = &chain->budgets[i];
        if (budget->limit != NO_LIMIT && budget_fit_counts(budget, topped_up) &&
            of_upstream == (chain->accounts[budget->holder].id.kind == ACCOUNT_UPSTREAM)) {
            bool is_upstreams_rate = of_upstream && budget->kind->is_rate;
            fit->rooms[fit->count++] = (struct budget_room){
                .index = i,
                .holder = budget->holder,
                .key = &budget->kind->key,
                .is_rate = budget->kind->is_rate,
                .shared = !is_upstreams_rate && account_id_is_shared(&chain->accounts[budget->holder].id),
                .binds_all = !budget->kind->models.data && budget->kind->key.period != PERIOD_SESSION,
                .balance = is_upstreams_rate ? budget->limit : status_balance(status),
                .unheld = is_upstreams_rate ? budget->limit : status_unheld(status),
            };
        }
    }
}

/* Sets the ceiling for a limit of so many uses of hosted tools. */
static void set_ceiling(struct budget_fit *fit, int64_t limited_uses)
{
    const struct cost_estimate *cost = fit->cost;
    const struct hosted_cost *tools = &cost->tools;
    int64_t uses = number_max(limited_uses, tools->unlimited_uses);
    fit->uses = uses;
    fit->ceiling = hosted_tools_input(tools, cost->estimate, cost->ceiling, uses);
    fit->at_ceiling = uses > 0 && fit->ceiling > tools->long_from_tokens ? tools->long_prices : cost->at_ceiling;
    fit->at_ceiling.flat = number_add(fit->at_ceiling.flat, number_multiply(uses, tools->search_nanos));
}

/* The most that the call can cost with this input, and this output for each choice. */
static struct amount at_most(const struct budget_fit *fit, int64_t input, int64_t output)
{
    output = number_add(output, fit->cost->unlimited_output);
    return price_at_bound(&fit->at_ceiling, input, number_multiply(output, fit->cost->choices));
}

/* Whether every balance pays for the ceiling with a limit of so many uses. Beyond a few uses, a quarter of what is
 * unheld must pay for it, which leaves room for other calls. */
static bool affords_uses(struct budget_fit *fit, int64_t uses)
{
    set_ceiling(fit, uses);
    struct amount most = at_most(fit, fit->ceiling, fit->least);
    for (const struct budget_room *room = fit->rooms; room < fit->rooms + fit->count; room++) {
        if (budget_part(most, room->key) > (uses > AMPLE_TOOL_USES ? room->unheld / 4 : room->balance)) {
            return false;
        }
    }
    return true;
}

/* The highest limit on the uses of hosted tools that the budgets allow, found by halving. */
static int64_t choose_tool_uses(struct budget_fit *fit)
{
    int64_t low = fit->cost->tools.least_uses;
    for (int64_t high = fit->cost->tools.wanted_uses; low < high;) {
        int64_t middle = high - (high - low) / 2;
        if (affords_uses(fit, middle)) {
            low = middle;
        } else {
            high = middle - 1;
        }
    }
    return low;
}

/* Whether the ceiling and the least output fit beside the holds of running calls. */
static bool ceiling_fits(const struct budget_fit *fit)
{
    struct amount most = at_most(fit, fit->ceiling, fit->least);
    for (const struct budget_room *room = fit->rooms; room < fit->rooms + fit->count; room++) {
        if (budget_part(most, room->key) > room->unheld) {
            return false;
        }
    }
    return true;
}

/* Sets the input that the call must fit with, and the output that each budget then has room for. */
static void set_input(struct budget_fit *fit, int64_t estimate)
{
    fit->input = fit->cost->strict ? fit->ceiling : estimate;
    fit->prices = fit->cost->strict ? &fit->at_ceiling : &fit->cost->at_estimate;
    for (struct budget_room *room = fit->rooms; room < fit->rooms + fit->count; room++) {
        room->by_balance = output_after_input(fit, room, room->balance);
        room->by_unheld = output_after_input(fit, room, room->unheld);
    }
}

static void add_obstacle(const struct budget_fit *fit, const struct budget_room *room, enum obstacle_kind kind,
                         int64_t output, struct obstacles *obstacles)
{
    struct obstacle obstacle = {kind, room->holder, room->index, .needed = budget_part(needed(fit, output), room->key)};
    const struct budget_status *status = &fit->status->budgets[room->index];
    if (room->is_rate && obstacle.needed > status->budget.limit) {
        obstacle.kind = OBSTACLE_TOO_LONG;
        obstacle.wait = NEVER;
    } else if (kind != OBSTACLE_HELD && obstacle.needed > room->balance) {
        obstacle.wait = status->resets == NEVER ? NEVER : status->resets - fit->status->now;
    }
    obstacles_add(obstacles, obstacle);
}

/* Whether every budget has room for the least output. Running calls count against a rate as if they had ended. */
static bool check_room(const struct budget_fit *fit, struct obstacles *obstacles)
{
    bool fits = true;
    for (const struct budget_room *room = fit->rooms; room < fit->rooms + fit->count; room++) {
        if (room->is_rate ? !fit->cost->holds_nothing && room->by_unheld < fit->least : room->by_balance < fit->least) {
            add_obstacle(fit, room, room->is_rate ? OBSTACLE_TOKEN_RATE : OBSTACLE_EXHAUSTED, fit->least, obstacles);
            fits = false;
        }
    }
    return fits;
}

/* The highest output limit that one budget allows. Clients ask for far more than they use, so this leaves room for
 * other calls. */
static int64_t output_allowed(const struct budget_fit *fit, const struct budget_room *room)
{
    int64_t output = room->is_rate ? room->by_unheld : room->by_balance;
    if (room->shared) {
        output -= output / 8;
    }
    int64_t share = room->unheld / (fit->uses > 0 ? 8 : 4); /* hosted tools take a share too */
    output = number_min(output, number_max(AMPLE_OUTPUT, output_for(fit, room, share)));
    if (fit->cost->asked_output == OUTPUT_UNASKED) {
        output = number_min(output, room->by_unheld / 2);
    }
    return number_max(output, fit->least);
}

static bool check_holds(const struct budget_fit *fit, int64_t output, struct obstacles *obstacles)
{
    bool fits = true;
    /* This caller already has a call that holds less than it may cost. Allow only one, so that each caller passes a
     * shared budget by one call at most. */
    for (size_t i = 0; fits && fit->status->accounts[0].cut_holds > 0 && i < fit->count; i++) {
        fits = !fit->rooms[i].shared;
        if (!fits) {
            obstacles_add(obstacles, (struct obstacle){OBSTACLE_CUT_HOLD, .budget = fit->rooms[i].index});
        }
    }
    for (const struct budget_room *room = fit->rooms; room < fit->rooms + fit->count; room++) {
        if (room->by_unheld < output) {
            add_obstacle(fit, room, OBSTACLE_HELD, output, obstacles);
            fits = false;
        }
    }
    return fits;
}

static struct amount hold_for(const struct budget_fit *fit, int64_t input, int64_t output)
{
    return at_most(fit, number_max(input, fit->input), output);
}

/* The input that a budget has room for beside the output and the other holds. */
static int64_t input_within(const struct budget_fit *fit, const struct budget_room *room, int64_t output)
{
    int64_t left = number_add(room->unheld, -budget_part(at_most(fit, 0, output), room->key));
    return room->key->is_money ? price_afford(left, fit->at_ceiling.input) : left;
}

/* What the call had to fit; or with hosted tools its cost with a few uses, or many callers could each pass a shared
 * budget by those. A call has more than a few only if a quarter of the budget pays for them, or if none can be set. */
static struct amount least_hold(const struct budget_fit *fit, int64_t output)
{
    if (fit->uses == 0) {
        return needed(fit, output);
    }
    int64_t uses = number_min(fit->uses, AMPLE_TOOL_USES);
    return at_most(fit, hosted_tools_input(&fit->cost->tools, fit->cost->estimate, fit->input, uses), output);
}

/* Cuts a hold to half of what a shared budget has unheld, but not below its least. */
static bool cut_to_half(const struct budget_fit *fit, const struct budget_room *room, int64_t output,
                        struct amount *hold)
{
    int64_t *part = room->key->is_money ? &hold->nanos : &hold->tokens;
    int64_t most = number_max(room->unheld / 2, budget_part(least_hold(fit, output), room->key));
    bool cuts = *part > most;
    *part = number_min(*part, most);
    return cuts;
}

/* Each account holds the ceiling, but no padded body may shut other callers out. So a wider account holds only what
 * the caller's narrower budgets have left, and a shared one only half of its own rest. Either way the caller can make
 * no more calls until this one ends: in the first case its own budget is held, and in the second the lease says so. */
static void set_holds(const struct account_chain *chain, const struct budget_fit *fit, int64_t output,
                      struct holds *holds)
{
    holds->cut = false;
    int64_t input = fit->ceiling;
    size_t token = account_chain_find(chain, ACCOUNT_TOKEN);
    for (size_t place = 0; place < chain->count; place++) {
        /* A token is narrower than the user that it follows. */
        size_t i = token < chain->count && place + 1 == token ? token : place == token ? token - 1 : place;
        struct amount *hold = &holds->accounts[i];
        *hold = hold_for(fit, input, output);
        for (const struct budget_room *room = fit->rooms; room < fit->rooms + fit->count; room++) {
            if (room->holder != i) {
                continue;
            }
            if (room->shared) {
                holds->cut |= cut_to_half(fit, room, output, hold);
            } else if (!room->is_rate && room->binds_all) {
                input = number_min(input, input_within(fit, room, output));
            }
        }
    }
}

static struct lost_charge lost_charge_of(const struct cost_estimate *cost, const struct grant *grant)
{
    if (cost->strict) {
        return (struct lost_charge){.most = price_cap(grant->hold)};
    }
    struct lost_charge lost = lost_charge_for(&cost->expected, &grant->unknown_usage, cost->choices);
    return cost->runs_on ? (struct lost_charge){.most = lost.most} : lost;
}

static struct grant make_grant(const struct budget_fit *fit, int64_t output)
{
    const struct cost_estimate *cost = fit->cost;
    struct grant grant = {
        .output = output,
        .lowered = output < number_max(cost->asked_output, fit->wanted),
        .hold = hold_for(fit, fit->ceiling, output),
        .unknown_usage = {.input = number_min(fit->input, USAGE_MOST),
                          .output = number_min(number_multiply(output, cost->choices), USAGE_MOST),
                          .unit = cost->unit,
                          .units = cost->units,
                          .service_tier = cost->expected_service},
    };
    grant.lost = lost_charge_of(cost, &grant);
    return grant;
}

void budget_fit_charge_at(const struct cost_estimate *at_row, struct grant *grant)
{
    struct budget_fit fit;
    fit.cost = at_row;
    fit.count = 0;
    set_ceiling(&fit, grant->tool_uses > 0 ? grant->tool_uses : at_row->tools.wanted_uses);
    set_input(&fit, at_row->estimate);
    fit.wanted = number_min(grant->output, at_row->max_output);
    struct grant there = make_grant(&fit, fit.wanted);
    grant->unknown_usage = there.unknown_usage;
    grant->lost = there.lost;
}

int64_t budget_fit_least_output(int64_t wanted)
{
    return number_min(USEFUL_OUTPUT, wanted);
}

/* A client that itself asks for too little is left to hear that from the provider. */
static int64_t workable_output(const struct cost_estimate *cost)
{
    return cost->asked_output != OUTPUT_UNASKED ? number_min(cost->least_output, cost->asked_output)
                                                : cost->least_output;
}

static int64_t wanted_output(const struct cost_estimate *cost)
{
    bool asked = cost->asked_output != OUTPUT_UNASKED;
    return number_min(asked ? cost->asked_output : number_max(cost->default_output, cost->least_output),
                      cost->max_output);
}

int64_t budget_fit_least_nanos(const struct cost_estimate *cost)
{
    return price_at_bound(&cost->at_estimate, cost->estimate, budget_fit_least_output(wanted_output(cost))).nanos;
}

/* Fits it to the rooms that have been gathered, and leaves grant->topped_up as it is. */
static bool fit_call(const struct account_chain *chain, struct budget_fit *fit, struct grant *grant,
                     struct holds *holds, struct obstacles *obstacles)
{
    const struct cost_estimate *cost = fit->cost;
    unsigned topped_up = grant->topped_up;
    obstacles->count = 0;
    int64_t workable = workable_output(cost);
    if (workable > cost->max_output) {
        obstacles_add(obstacles, (struct obstacle){OBSTACLE_OUTPUT_LIMIT, .needed = workable, .most = cost->max_output,
                                                   .wait = NEVER});
        return false;
    }
    fit->wanted = wanted_output(cost);
    fit->least = number_max(budget_fit_least_output(fit->wanted), workable);
    int64_t tool_uses = choose_tool_uses(fit);
    set_ceiling(fit, tool_uses);
    bool needs_count = cost->least_estimate > 0 && !ceiling_fits(fit);
    set_input(fit, needs_count ? cost->least_estimate : cost->estimate);
    if (!check_room(fit, obstacles)) {
        return false;
    }
    if (cost->holds_nothing) {
        return true;
    }
    int64_t output = fit->wanted;
    for (size_t i = 0; i < fit->count; i++) {
        output = number_min(output, output_allowed(fit, &fit->rooms[i]));
    }
    if (!check_holds(fit, output, obstacles)) {
        return false;
    }
    set_holds(chain, fit, output, holds);
    *grant = make_grant(fit, output);
    grant->tool_uses = fit->count > 0 ? tool_uses : 0;
    grant->needs_count = needs_count;
    grant->topped_up = topped_up;
    return true;
}

/* A bit for each account whose credit could take over, or with `topped_up` has too little. Those are the accounts with
 * a budget that is exhausted and that the call would not count in otherwise. */
static unsigned find_switches(const struct account_chain *chain, const struct obstacles *obstacles, unsigned topped_up)
{
    unsigned accounts = 0;
    for (const struct obstacle *each = obstacles->items; each < obstacles->items + obstacles->count; each++) {
        if (each->kind == OBSTACLE_EXHAUSTED && !budget_fit_counts(&chain->budgets[each->budget], ~topped_up)) {
            accounts |= 1U << each->account;
        }
    }
    return accounts;
}

static bool fit_caller(const struct account_chain *chain, const struct chain_status *status,
                       const struct cost_estimate *cost, struct grant *grant, struct holds *holds,
                       struct obstacles *obstacles)
{
    unsigned have_credit = 0;
    for (size_t i = 0; i < chain->budget_count && !cost->is_unpriced; i++) {
        if (chain->budgets[i].source == SOURCE_TOP_UP && status_balance(&status->budgets[i]) > 0) {
            have_credit |= 1U << chain->budgets[i].holder;
        }
    }
    /* Each account's credit is tried once. Where it has too little, the caller hears of the budget that resets. */
    for (grant->topped_up = 0;;) {
        struct budget_fit fit;
        gather(chain, status, cost, false, grant->topped_up, &fit);
        if (fit_call(chain, &fit, grant, holds, obstacles)) {
            return true;
        }
        unsigned switches = find_switches(chain, obstacles, grant->topped_up) & (have_credit | grant->topped_up);
        if (switches == 0) {
            return false;
        }
        have_credit &= ~switches;
        grant->topped_up ^= switches;
    }
}

void budget_fit_keep_within(struct cost_estimate *cost, const struct grant *grant)
{
    cost->default_output = cost->max_output = number_min(cost->max_output, grant->output);
    cost->least_estimate = 0;
    cost->tools.least_uses = cost->tools.wanted_uses =
        grant->tool_uses > 0 ? grant->tool_uses : cost->tools.wanted_uses;
}

bool budget_fit_upstream(const struct account_chain *chain, const struct chain_status *status,
                         const struct cost_estimate *cost, struct grant *grant, struct holds *holds,
                         struct obstacles *obstacles)
{
    *grant = (struct grant){0};
    struct budget_fit fit;
    gather(chain, status, cost, true, 0, &fit);
    if (!fit_call(chain, &fit, grant, holds, obstacles)) {
        return false;
    }
    /* The ceiling is several times the estimate, so holding it against a rate would leave the upstream idle. */
    holds->upstream_tokens = fit.count > 0 ? needed(&fit, grant->output).tokens : 0;
    bool has_token_budget = false;
    for (const struct budget_room *room = fit.rooms; room < fit.rooms + fit.count; room++) {
        has_token_budget |= !room->is_rate && !room->key->is_money;
    }
    if (fit.count > 0 && !has_token_budget) {
        holds->accounts[fit.rooms->holder].tokens = holds->upstream_tokens;
    }
    return true;
}

/* The caller's budgets must cover the dearest upstream that the call may end up at. An upstream's own need not. */
static bool fit_caller_and_upstream(const struct account_chain *chain, const struct chain_status *status,
                                    const struct cost_estimate *cost, struct grant *grant, struct holds *holds,
                                    struct obstacles *obstacles)
{
    size_t upstream = account_chain_find(chain, ACCOUNT_UPSTREAM);
    if (upstream == chain->count || cost->holds_nothing) {
        return fit_caller(chain, status, cost, grant, holds, obstacles);
    }
    struct grant allowed;
    struct holds held;
    struct obstacles there;
    struct cost_estimate within = *cost;
    bool fits_there =
        budget_fit_upstream(chain, status, cost->has_upstream_budget ? cost->at_first : cost, &allowed, &held, &there);
    if (fits_there) {
        within.max_output = allowed.lowered ? allowed.output : cost->max_output;
        within.tools.wanted_uses = allowed.tool_uses;
    }
    bool fits = fit_caller(chain, status, &within, grant, holds, obstacles);
    for (size_t i = 0; i < there.count; i++) {
        obstacles_add(obstacles, there.items[i]);
    }
    if (fits && fits_there) {
        holds->accounts[upstream] = held.accounts[upstream];
        holds->cut |= held.cut;
        holds->upstream_tokens = held.upstream_tokens;
        grant->lowered |= allowed.lowered;
        grant->needs_count |= allowed.needs_count;
        grant->tool_uses = grant->tool_uses > 0 ? grant->tool_uses : allowed.tool_uses;
    }
    return fits && fits_there;
}

bool budget_fit_call(const struct account_chain *chain, const struct chain_status *status,
                     const struct cost_estimate *cost, struct grant *grant, struct holds *holds,
                     struct obstacles *obstacles)
{
    bool fits = fit_caller_and_upstream(chain, status, cost, grant, holds, obstacles);
    if (fits && cost->at_first && !cost->holds_nothing) {
        budget_fit_charge_at(cost->at_first, grant);
    }
    return fits;
}

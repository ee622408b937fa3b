#include "limits/reservation.h"

#include "limits/ban.h"
#include "limits/upstream_room.h"

/* False, with a refusal, if the lease has been reaped since the request was admitted. */
static bool load_lease(struct limit_txn *txn, struct request_id id, struct lease *lease, struct refusal *refusal)
{
    return (lease_load(txn, SPACE_LEASE, id, lease) && !lease->reserved) ||
           refuse(refusal, REFUSAL_UNAVAILABLE, NULL,
                  "The request lost its place while the gateway was stalled. Try again.");
}

/* False, with a refusal, if the caller is banned. Another of its requests may have earned that since this one was
 * admitted. */
static bool check_ban(const struct limit_txn *txn, const struct chain_status *status, struct refusal *refusal)
{
    struct obstacles bans;
    bans.count = 0;
    ban_find(txn->chain, status, &bans);
    return obstacles_pass(&bans, txn->chain, status, refusal);
}

/* The same, with an alert, if the strikes just scored have earned a ban. */
static bool check_new_ban(struct limit_txn *txn, struct chain_status *status, struct refusal *refusal,
                          struct alerts *alerts)
{
    if (account_ban_left(&txn->accounts[0]) == 0) {
        return true;
    }
    alerts_note_ban(txn, alerts);
    status_report_accounts(txn, status);
    return check_ban(txn, status, refusal);
}

static bool check_budgets(struct limit_txn *txn, const struct reservation_input *input, struct holds *holds,
                          struct reservation_result *result)
{
    struct obstacles *obstacles = &result->obstacles;
    queue_count_ahead(txn, input->turn, &result->status);
    if (!budget_fit_call(txn->chain, &result->status, &input->cost, &result->grant, holds, obstacles)) {
        obstacles_time(txn, obstacles);
        alerts_note_refusal(txn, obstacles, &result->alerts);
    } else if (!input->dry_run && !result->grant.needs_count) {
        upstream_room_check(txn, &result->status, holds->upstream_tokens, obstacles);
    }
    queue_note(txn, input->turn, obstacles);
    result->way_on = obstacles_way_on(obstacles, txn->chain, input->ways);
    return obstacles_pass(obstacles, txn->chain, &result->status, &result->refusal);
}

/* Whether the call is to be reserved now. The budgets come before the signals, because a request that they refuse
 * scores nothing. */
static bool weigh(struct limit_txn *txn, const struct reservation_input *input, struct lease *lease,
                  struct holds *holds, struct reservation_result *result)
{
    status_report(txn, &result->status);
    if (!check_ban(txn, &result->status, &result->refusal)) {
        return false;
    }
    if (input->is_rejected) {
        result->abuse = abuse_score_hits(txn, &input->abuse);
        check_new_ban(txn, &result->status, &result->refusal, &result->alerts);
        return false;
    }
    if (!check_budgets(txn, input, holds, result) || input->dry_run || result->grant.needs_count) {
        return false;
    }
    result->abuse = abuse_score_request(txn, &input->abuse, lease);
    return check_new_ban(txn, &result->status, &result->refusal, &result->alerts);
}

/* Writes into the lease what the chain's accounts from `first` on are to hold and count. */
static void add_holds(const struct account_chain *chain, size_t first, const struct chain_status *status,
                      const struct grant *grant, const struct holds *holds, struct lease *lease)
{
    for (size_t i = first; i < chain->count; i++) {
        lease_share_of(lease, &chain->accounts[i].id)->hold = holds->accounts[i];
    }
    for (size_t i = 0; i < chain->budget_count; i++) {
        if (chain->budgets[i].holder >= first && budget_fit_counts(&chain->budgets[i], grant->topped_up)) {
            lease_add_posting(lease, chain, &chain->budgets[i], status->budgets[i].period);
        }
    }
    lease->hold_cut |= holds->cut;
}

/* Adds the lease's holds and its place at the upstream (1), or takes them off (-1). */
static void post(struct limit_txn *txn, const struct lease *lease, int times)
{
    lease_post(txn, lease, (struct amount){0}, times);
    upstream_room_count(txn, lease, times);
}

/* Neither is the caller's fault, and SDKs retry every second. */
bool reservation_returns_slot(enum refusal_code code)
{
    return code == REFUSAL_BUDGET_HELD || code == REFUSAL_UPSTREAM_BUSY;
}

void reservation_decide(struct limit_txn *txn, const struct reservation_input *input, struct reservation_result *result)
{
    memset(result, 0, offsetof(struct reservation_result, status));
    account_load_chain(txn, input->chain);
    struct lease lease;
    result->released = !load_lease(txn, input->id, &lease, &result->refusal);
    if (!result->released) {
        struct holds holds = {0};
        result->reserved = weigh(txn, input, &lease, &holds, result);
        if (result->reserved) {
            add_holds(input->chain, 0, &result->status, &result->grant, &holds, &lease);
            lease.reserved = true;
            lease.reserved_at = txn->now;
            lease.lost = result->grant.lost;
            upstream_room_enter(txn, &lease);
            post(txn, &lease, 1);
            lease_save(txn, SPACE_LEASE, input->id, &lease);
            heartbeat_send(txn);
        }
        bool has_ended = result->refusal.code != REFUSAL_NONE && result->way_on == WAY_NONE && !input->keeps_lease;
        result->released = has_ended || input->is_rejected;
        if (result->released) {
            lease_release(txn, input->id, &lease, (struct amount){0});
            if (reservation_returns_slot(result->refusal.code) && !input->keeps_slot) {
                lease_return_slots(txn, &lease);
            }
        }
    }
    status_report_and_save(txn, &result->status);
}

void reservation_withdraw(struct limit_txn *txn, struct request_id id, const struct account_chain *chain)
{
    account_load_chain(txn, chain);
    struct lease lease;
    if (lease_load(txn, SPACE_LEASE, id, &lease) && lease.reserved) {
        post(txn, &lease, -1);
        lease_drop_upstream(&lease);
        lease.reserved = lease.hold_cut = false;
        lease.posting_count = 0;
        lease.lost = (struct lost_charge){0};
        lease_save(txn, SPACE_LEASE, id, &lease);
    }
    account_save_chain(txn);
}

/* The lease's holds have been taken off. Only the new upstream's budgets are asked, since the others have said yes. */
static void move(struct limit_txn *txn, const struct rebooking_input *input, struct lease *lease,
                 struct rebooking_result *result)
{
    struct grant grant;
    struct holds holds = {0};
    struct obstacles obstacles;
    queue_count_ahead(txn, input->turn, &result->status);
    if (!budget_fit_upstream(input->chain, &result->status, &input->cost, &grant, &holds, &obstacles)) {
        alerts_note_refusal(txn, &obstacles, &result->alerts);
        return;
    }
    result->moved = upstream_room_check(txn, &result->status, holds.upstream_tokens, &obstacles);
    result->is_busy = !result->moved;
    if (!result->moved) {
        return;
    }
    lease_drop_upstream(lease);
    add_holds(input->chain, account_chain_find(input->chain, ACCOUNT_UPSTREAM), &result->status, &grant, &holds, lease);
    upstream_room_enter(txn, lease);
    lease->lost = grant.lost;
    result->grant = grant;
}

void reservation_rebook(struct limit_txn *txn, const struct rebooking_input *input, struct rebooking_result *result)
{
    result->moved = result->is_busy = false;
    result->alerts.count = 0;
    account_load_chain(txn, input->chain);
    struct lease lease;
    if (lease_load(txn, SPACE_LEASE, input->id, &lease)) {
        post(txn, &lease, -1);
        status_report(txn, &result->status);
        move(txn, input, &lease, result);
        post(txn, &lease, 1);
        lease_save(txn, SPACE_LEASE, input->id, &lease);
    }
    status_report_and_save(txn, &result->status);
}

/* limits/entry.c: bans, the sliding window and the concurrency cap. */
#include "limits/steps.h"

#include "base/number.h"

#include <inttypes.h>

static struct window *window_of(struct account *account, const struct ticket *ticket)
{
    struct window *window = ticket->entry == ENTRY_COUNT ? &account->counts : &account->requests;
    window_slide(window, account->now, account->member->window);
    return window;
}

static duration throttle_left(const struct account *account, const struct ladder *ladder)
{
    if (account_enforced_score(account, ladder) < ladder->throttle_score) {
        return 0;
    }
    return sanction_drained(&account->standing, ladder, ladder->throttle_score - 1) - account->now;
}

static int64_t requests_allowed(const struct account *account, const struct ladder *ladder)
{
    int64_t most = account->member->max_requests;
    return most != NO_LIMIT && throttle_left(account, ladder) > 0 ? number_divide_up(most, 2) : most;
}

bool entry_check_bans(struct books *books, struct ticket *ticket)
{
    duration left = 0;
    for (size_t i = 0; i < ticket->party->count; i++) {
        left = number_max(left, account_ban_left(&books->accounts[i]));
    }
    if (left == 0) {
        return true;
    }
    struct refusal *refusal = &ticket->verdict.refusal;
    refuse(refusal, REFUSAL_BANNED, NULL,
           "You are banned until %s. Wait until then, or ask the operator to lift the ban.",
           clock_format(books->now + left + SECOND - 1).string);
    refusal->wait = left;
    return false;
}

/* How long until the account's window lets a request pass. */
static duration slot_wait(struct account *account, const struct ticket *ticket)
{
    const struct member *member = account->member;
    const struct ladder *ladder = &ticket->party->ladder;
    if (member->max_requests == 0) {
        return member->window;
    }
    const struct window *window = window_of(account, ticket);
    duration as_now = window_wait(window, requests_allowed(account, ladder) - 1, account->now, member->window);
    duration in_full = window_wait(window, member->max_requests - 1, account->now, member->window);
    return number_min(as_now, number_max(in_full, throttle_left(account, ladder)));
}

/* One write a second at most, to a record that exists, and none once the count is past what a flood needs. */
static void count_refusal(struct account *account)
{
    int64_t second = account->now / SECOND;
    if (account->requests.count > 0 && second != account->last_refused_second &&
        account->refused_seconds <= SIGNALS_PATIENCE) {
        account->refused_seconds++;
        account->last_refused_second = second;
        account->changed = true;
    }
}

static bool check_windows(struct books *books, struct ticket *ticket)
{
    duration longest = 0;
    const struct account *fullest = NULL;
    for (size_t i = 0; i < ticket->party->count; i++) {
        struct account *account = &books->accounts[i];
        duration wait = account->member->gated ? slot_wait(account, ticket) : 0;
        if (wait > 0 && i == 0 && ticket->party->scores && ticket->entry == ENTRY_CALL) {
            count_refusal(account);
        }
        if (wait > longest) {
            longest = wait;
            fullest = account;
        }
    }
    if (!fullest) {
        return true;
    }
    const struct ladder *ladder = &ticket->party->ladder;
    struct refusal *refusal = &ticket->verdict.refusal;
    refuse(refusal, REFUSAL_RATE_LIMITED, NULL,
           "The limit of %" PRId64 " requests in %" PRId64 " s%s is reached. Try again in %" PRId64 " s.",
           requests_allowed(fullest, ladder), fullest->member->window / SECOND,
           throttle_left(fullest, ladder) > 0 ? ", halved after signs of abuse," : "",
           number_divide_up(longest, SECOND));
    refusal->wait = longest;
    return false;
}

static bool check_concurrency(const struct books *books, struct ticket *ticket)
{
    for (size_t i = 0; i < ticket->party->count && ticket->entry == ENTRY_CALL; i++) {
        const struct account *account = &books->accounts[i];
        if (account->running >= account->member->concurrent) {
            struct refusal *refusal = &ticket->verdict.refusal;
            refuse(refusal, REFUSAL_TOO_MANY_CONCURRENT, NULL,
                   "The limit of %" PRId64 " requests at once is reached. Try again when one has finished.",
                   account->member->concurrent);
            refusal->wait = SECOND;
            return false;
        }
    }
    return true;
}

bool entry_check_rates(struct books *books, struct ticket *ticket)
{
    return check_windows(books, ticket) && check_concurrency(books, ticket);
}

void entry_take(struct books *books, struct ticket *ticket, int64_t worker)
{
    bool leases = ticket->entry == ENTRY_CALL;
    struct lease lease = lease_for(ticket->party, worker);
    lease.hammered = books->accounts[0].refused_seconds > SIGNALS_PATIENCE;
    for (size_t i = 0; i < ticket->party->count; i++) {
        struct account *account = &books->accounts[i];
        if (!account->member->gated) {
            continue;
        }
        window_add(window_of(account, ticket), account->now, 1, account->member->window);
        account_keep(account, account->now + account->member->window);
        if (leases) {
            account->refused_seconds = account->last_refused_second = 0;
            account->running++;
            lease.shares[i].runs = true;
        }
    }
    if (leases) {
        lease_save(books, SPACE_LEASE, ticket->id, &lease);
        ticket->verdict.leased = true;
    }
}

void entry_report(struct account *account, const struct ticket *ticket, struct position *position)
{
    const struct ladder *ladder = &ticket->party->ladder;
    const struct window *window = window_of(account, ticket);
    duration span = account->member->window;
    position->max_requests = requests_allowed(account, ladder);
    position->passed = window_sum(window);
    position->next_slot = window_wait(window, position->passed - 1, account->now, span);
    position->all_slots = window_wait(window, 0, account->now, span);
    position->running = account->running;
    position->score = sanction_score(&account->standing, ladder, account->now);
    position->throttle_left = throttle_left(account, ladder);
    position->ban_left = account_ban_left(account);
}

#include "limits/steps.h"

static void run_steps(struct books *books, struct ticket *ticket, int64_t worker)
{
    unsigned steps = ticket->steps;
    if (steps & (STEP_CHECK | STEP_ENTER) && !(entry_check_bans(books, ticket) && entry_check_rates(books, ticket))) {
        return;
    }
    if (steps & STEP_ENTER) {
        entry_take(books, ticket, worker);
    }
    if (steps & STEP_RECALL && !stored_recall(books, ticket)) {
        return;
    }
    if (steps & STEP_JUDGE && !conduct_judge(books, ticket)) {
        return;
    }
    if (steps & STEP_SETTLE) {
        settlement_settle(books, ticket);
    }
    if (steps & STEP_SENTENCE) {
        conduct_sentence(books, ticket);
    }
    if (steps & STEP_REFUND) {
        settlement_refund(books, ticket);
    }
}

static void report(struct books *books, struct account *account, const struct ticket *ticket, struct position *position)
{
    entry_report(account, ticket, position);
    for (enum budget budget = 0; budget < BUDGETS; budget++) {
        struct tally tally = account_tally_now(books, account, budget);
        position->spent[budget] = tally.spent;
        position->held[budget] = tally.held;
    }
    position->minute_left = window_wait(&account->tokens, 0, account->now, MINUTE);
}

void ticket_run(struct books *books, struct ticket *ticket, int64_t worker)
{
    ticket->verdict = (struct verdict){.now = books->now, .calendar = books->calendar};
    for (size_t i = 0; i < ticket->conduct.offence_count; i++) {
        ticket->conduct.offences[i].counted = false;
    }
    account_load_party(books, ticket->party);
    run_steps(books, ticket, worker);
    if (ticket->verdict.leased || ticket->verdict.admitted) {
        lease_beat(books, worker);
    }
    for (size_t i = 0; i < ticket->party->count; i++) {
        report(books, &books->accounts[i], ticket, &ticket->verdict.positions[i]);
    }
    account_save_party(books, ticket->party);
}

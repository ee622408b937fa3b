/* limits/alerts.c: decides which alerts a ticket raises. What has been raised is marked in the tally, so in every
 * process. */
#include "limits/steps.h"

#include "base/number.h"

static void add_alert(struct ticket *ticket, enum alert_kind kind, size_t member, enum budget budget)
{
    struct verdict *verdict = &ticket->verdict;
    verdict->alerts[verdict->alert_count++] = (struct alert){(uint8_t)kind, (uint8_t)member, (uint8_t)budget};
}

void alerts_note_ban(struct ticket *ticket)
{
    if (ticket->party->alerts) {
        add_alert(ticket, ALERT_BAN, 0, 0);
    }
}

static void raise_once(struct books *books, struct ticket *ticket, size_t member, enum budget budget,
                       enum alert_kind kind)
{
    struct account *account = &books->accounts[member];
    struct tally tally = account_tally_now(books, account, budget);
    /* Credit has no periods, so each top-up begins one. */
    if (budget == BUDGET_CREDIT && account->credit_alerted_at != account->member->budgets[budget]) {
        account->credit_alerted_at = account->member->budgets[budget];
        tally.alerted = 0;
    }
    int64_t mark = kind == ALERT_SPENT ? ALERTED_SPENT : ALERTED_NEARLY;
    if ((tally.alerted & mark) == 0) {
        tally.alerted |= mark;
        account_set_tally(books, account, budget, tally);
        add_alert(ticket, kind, member, budget);
    }
}

void alerts_note_spending(struct books *books, struct ticket *ticket)
{
    for (size_t i = 0; i < ticket->party->count && ticket->party->alerts; i++) {
        for (enum budget budget = 0; budget < BUDGET_MINUTE_TOKENS; budget++) {
            int64_t limit = ticket->party->members[i].budgets[budget];
            int64_t spent = account_tally_now(books, &books->accounts[i], budget).spent;
            if (spent > 0 && spent >= limit - limit / 5) {
                raise_once(books, ticket, i, budget, ALERT_NEARLY_SPENT);
            }
        }
    }
}

void alerts_note_refusal(struct books *books, struct ticket *ticket, size_t member, enum budget budget)
{
    if (ticket->party->alerts) {
        raise_once(books, ticket, member, budget, ALERT_SPENT);
    }
}

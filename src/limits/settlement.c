/* limits/settlement.c: the ways in which a lease ends: settled, lost with its process, or refunded afterwards. */
#include "limits/steps.h"

#include "base/number.h"

static void give_back(struct books *books, struct request_id id, const struct lease *lease, struct amount charge)
{
    for (size_t i = 0; i < lease->count; i++) {
        struct account *account = &books->accounts[i];
        if (lease->shares[i].runs) {
            account->running = number_max(0, account->running - 1);
            account->changed = true;
        }
    }
    if (lease->admitted) {
        lease_post(books, lease, charge, -1);
    }
    lease_delete(books, SPACE_LEASE, id);
}

void settlement_release(struct books *books, struct ticket *ticket, const struct lease *lease, struct amount charge)
{
    give_back(books, ticket->id, lease, charge);
    ticket->verdict.released = true;
}

void settlement_settle(struct books *books, struct ticket *ticket)
{
    const struct settlement *settlement = &ticket->settlement;
    struct lease lease;
    if (lease_load(books, SPACE_LEASE, ticket->id, &lease)) {
        settlement_release(books, ticket, &lease, settlement->charge);
    } else if (lease_load(books, SPACE_CLOSED, ticket->id, &lease) && !lease.refunded) {
        struct amount more = {settlement->charge.tokens - lease.fallback.tokens,
                              settlement->charge.nanos - lease.fallback.nanos};
        lease_post(books, &lease, more, 0);
        lease_delete(books, SPACE_CLOSED, ticket->id);
    } else {
        return;
    }
    if (settlement->provider_failed && lease.trace.at != 0) {
        signals_forget(&books->accounts[0].history, lease.trace, books->accounts[0].now);
        books->accounts[0].changed = true;
    }
    stored_remember(books, ticket);
    alerts_note_spending(books, ticket);
}

void ticket_lose(struct books *books, struct request_id id)
{
    struct lease lease;
    if (!lease_load(books, SPACE_LEASE, id, &lease)) {
        return;
    }
    struct party party = party_empty();
    for (size_t i = 0; i < lease.count; i++) {
        party_add(&party, lease.shares[i].id);
    }
    account_load_party(books, &party);
    give_back(books, id, &lease, lease.fallback);
    if (lease.admitted) {
        lease_save(books, SPACE_CLOSED, id, &lease);
    }
    account_save_party(books, &party);
}

void settlement_refund(struct books *books, struct ticket *ticket)
{
    struct lease lease;
    if (lease_load(books, SPACE_CLOSED, ticket->id, &lease) && lease.refunded) {
        return;
    }
    /* Under Redis the ledger can say "lost" a moment before the lease is reaped. */
    if (lease_load(books, SPACE_LEASE, ticket->id, &lease)) {
        give_back(books, ticket->id, &lease, ticket->settlement.charge);
    }
    lease = lease_for(ticket->party, 0);
    lease.refunded = true;
    lease.day = ticket->settlement.day;
    lease.month = ticket->settlement.month;
    lease_post(books, &lease, (struct amount){-ticket->settlement.charge.tokens, -ticket->settlement.charge.nanos}, 0);
    lease_save(books, SPACE_CLOSED, ticket->id, &lease);
}

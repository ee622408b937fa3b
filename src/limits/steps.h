/* limits/steps.h: the steps of a ticket, private to limits/. Each works on books->accounts, and on false has filled
 * in the verdict's refusal. */
#pragma once

#include "limits/ticket.h"

/* entry.c */
bool entry_check_bans(struct books *books, struct ticket *ticket);
bool entry_check_rates(struct books *books, struct ticket *ticket);
void entry_take(struct books *books, struct ticket *ticket, int64_t worker);
void entry_report(struct account *account, const struct ticket *ticket, struct position *position);

/* conduct.c */
bool conduct_judge(struct books *books, struct ticket *ticket);
void conduct_sentence(struct books *books, struct ticket *ticket);

/* grant.c: decides the output limit and the lease's holds, and changes no balance. */
bool grant_decide(struct books *books, struct ticket *ticket, struct lease *lease);

/* settlement.c */
void settlement_release(struct books *books, struct ticket *ticket, const struct lease *lease, struct amount charge);
void settlement_settle(struct books *books, struct ticket *ticket);
void settlement_refund(struct books *books, struct ticket *ticket);

/* stored.c */
bool stored_recall(struct books *books, struct ticket *ticket);
void stored_remember(struct books *books, const struct ticket *ticket);

/* alerts.c: each raises its alert once a period at most. */
void alerts_note_ban(struct ticket *ticket);
void alerts_note_spending(struct books *books, struct ticket *ticket);
void alerts_note_refusal(struct books *books, struct ticket *ticket, size_t member, enum budget budget);

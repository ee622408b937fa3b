/* limits/reservation.h: the second operation of a request that has been admitted and read. It weighs abuse and budgets
 * together, and either holds what the call could cost or gives the lease back. */
#pragma once

#include "limits/abuse.h"
#include "limits/alerts.h"
#include "limits/budget_fit.h"
#include "limits/queue.h"

struct reservation_input {
    struct request_id id;
    const struct account_chain *chain; /* it may have more accounts and other budgets than at admission */
    struct abuse_input abuse;
    struct cost_estimate cost;
    struct ways_on ways;
    const struct queue_turn *turn; /* NULL if it need not wait its turn */
    bool keeps_lease;              /* even if it is refused, since it may wait and ask again */
    bool keeps_slot;  /* whatever reservation_returns_slot says: it has already cost a call to a guard or a count */
    bool is_rejected; /* a rule has refused it: it reserves nothing, and its hits score all the same */
    bool dry_run;     /* a request that would be refused is, and any other stays as it was */
};

struct reservation_result {
    struct refusal refusal;
    struct obstacles obstacles; /* that it was refused for, unless that is a ban */
    bool released;              /* the lease has been given back, or was gone */
    enum way_on way_on;
    bool reserved; /* the call may be made. Not after a dry run, nor if the grant needs a count */
    struct grant grant;
    struct abuse_result abuse;
    struct alerts alerts;
    struct chain_status status;
};

void reservation_decide(struct limit_txn *txn, const struct reservation_input *input,
                        struct reservation_result *result);

/* Whether a request that is refused so uses none of its rate. */
bool reservation_returns_slot(enum refusal_code code);

/* Takes back the reservation of a call that its upstream has turned away, so that it can wait and reserve again. */
void reservation_withdraw(struct limit_txn *txn, struct request_id id, const struct account_chain *chain);

/* A reserved call goes to another upstream. */
struct rebooking_input {
    struct request_id id;
    const struct account_chain *chain; /* with that upstream, if it has limits */
    struct cost_estimate cost;         /* at its prices, and with no more output and uses of tools than its grant */
    const struct queue_turn *turn;
};

struct rebooking_result {
    bool moved;         /* false if that upstream has no room for it, and then nothing has changed */
    bool is_busy;       /* and it lacks room only for the moment */
    struct grant grant; /* its output limit there, and what it is charged if it is lost there */
    struct alerts alerts;
    struct chain_status status;
};

void reservation_rebook(struct limit_txn *txn, const struct rebooking_input *input, struct rebooking_result *result);

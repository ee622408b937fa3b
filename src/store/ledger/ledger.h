/* store/ledger/ledger.h: writes the rows of calls to state.db. A failure is left in the database, for the transaction's
 * commit to find. */
#pragma once

#include "db/database.h"
#include "limits/reservation.h"
#include "limits/settlement.h"

/* These are part of state.db's format. */
enum metering { METERING_RUNNING, METERING_LOST, METERING_REPORTED, METERING_ESTIMATED, METERING_NONE };

/* What a call was charged to, whatever the policy says by now. */
struct ledger_charged {
    struct account_chain chain;
    struct posting postings[ACCOUNT_CHAIN_BUDGETS_MOST];
    size_t posting_count;
};

/* `row` has the columns of `calls`, and the result points into it. */
void ledger_read_charged(struct database *ledger, sqlite3_stmt *row, struct ledger_charged *charged);

/* What the row of `calls` counts in budgets. */
struct amount ledger_read_charge(sqlite3_stmt *row);

/* From a row with the columns of the view `call_counters`. */
struct counter_key ledger_read_counter_key(sqlite3_stmt *row);

/* What a call's row says from the start. */
struct ledger_opening {
    int64_t token_id; /* 0 for a caller without a token */
    const char *route;
    struct text model;
    struct text listed_model;
    struct text upstream;
    struct text tag, session;    /* may be absent */
    struct text asked_model;     /* absent unless `model` is its fallback */
    struct text address, client; /* may be absent */
    instant began;               /* when the request arrived, on the steady clock */
    duration queued;
    bool is_retry; /* it replaces a row that ledger_suspend_call has left */
};

/* Where a running call is now. */
struct ledger_booking {
    struct text listed_model;
    struct text upstream;
};

/* What it says once the call has ended. */
struct ledger_closing {
    enum metering metering;
    struct text upstream;
    int status;
    duration took, queued;
    struct usage usage;
    bool unpriced;
    duration first_output;                                /* 0 if there was none */
    struct text provider_request_id, provider_error_code; /* either may be empty */
};

/* Adds the row of a call that is about to be made. It carries the charge for the case that `worker` dies. */
void ledger_open_call(struct database *ledger, const struct reservation_input *input,
                      const struct reservation_result *result, const struct ledger_opening *opening, int64_t worker);

void ledger_rebook_call(struct database *ledger, const struct rebooking_input *input,
                        const struct rebooking_result *result, const struct ledger_booking *booking);

/* Charges the running calls of a dead worker as lost, and returns their number. */
int64_t ledger_lose_calls(struct database *ledger, int64_t worker, instant last_beat, instant now);

/* Fills in a row that is running, or that has been given up as lost. False if there is none. */
bool ledger_close_call(struct database *ledger, struct request_id id, const struct ledger_closing *closing,
                       int64_t nanos);

/* Counts a call that was charged far more than it held. For the model's first of the day, it queues `alert` if that is
 * not absent. */
void ledger_add_overrun(struct database *ledger, struct text listed_model, struct text alert, instant now);

/* For a call whose reservation has been withdrawn. */
void ledger_suspend_call(struct database *ledger, struct request_id id);

/* Deletes the running row, if there is one, of a call that was never made. */
void ledger_withdraw_call(struct database *ledger, struct request_id id);

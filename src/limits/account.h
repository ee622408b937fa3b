/* limits/account.h: the summary that is kept of each account, whose size does not depend on its traffic. */
#pragma once

#include "limits/party.h"

/* How long state that should have been cleared by its owner is kept at most: leases, and the accounts they hold. */
#define ACCOUNT_LEASE_LIFE (7 * DAY)

enum tally_alert { ALERTED_NEARLY = 1, ALERTED_SPENT = 2 };

/* One budget in one period. It is kept whether or not the budget has a limit. */
struct tally {
    int64_t period;
    int64_t spent;
    int64_t held; /* by running calls */
    int64_t alerted;
};

/* Its times are on its own clock, which never runs backwards: a step back of the store's clock counts as no time. */
struct account {
    const struct member *member;
    struct window_home home;
    char key[RECORD_KEY_BYTES];
    bool changed; /* set this to have it saved */

    instant now;
    instant keep_until; /* on the store's clock */
    int64_t salt;       /* keys its fingerprints; 0 until it has one */
    struct standing standing;
    int64_t running;
    int64_t refused_seconds; /* different seconds with a rate refusal since a request last passed */
    int64_t last_refused_second;
    int64_t credit_alerted_at;     /* the sum of credits when its tally's alerts were raised */
    struct tally tallies[BUDGETS]; /* of the latest period of each */
    struct window requests;
    struct window counts; /* requests to count tokens */
    struct window tokens;
    struct history history;
};

/* What decisions work with: the store's records and time, and room for one party's accounts. */
struct books {
    struct records *records;
    instant now;
    struct calendar calendar;
    struct account accounts[PARTY_MOST];
    char value[RECORD_VALUE_BYTES];
};

void account_pack_id(const struct account_id *id, struct pack *out);
struct account_id account_unpack_id(struct text *value);

/* Fills books->accounts, in the order of the party's members. */
void account_load_party(struct books *books, const struct party *party);

/* Writes back those that have changed. */
void account_save_party(struct books *books, const struct party *party);

/* Marks it changed, and keeps it until `until` on its own clock at least. */
void account_keep(struct account *account, instant until);

/* Which period of `budget` a local day lies in. */
int64_t account_period(enum budget budget, int64_t day, int64_t month);

/* The tally of any recent period. For BUDGET_MINUTE_TOKENS, `spent` is the sliding sum. */
struct tally account_tally(struct books *books, struct account *account, enum budget budget, int64_t period);

/* That of the period now. */
struct tally account_tally_now(struct books *books, struct account *account, enum budget budget);

void account_set_tally(struct books *books, struct account *account, enum budget budget, struct tally tally);

/* The score that sanctions follow from: 0 under `observe`. */
int64_t account_enforced_score(const struct account *account, const struct ladder *ladder);

/* How long its ban still runs; 0 if none is in force. */
duration account_ban_left(const struct account *account);

/* Call after changing `standing`: keeps the account while the score lasts, and lists or unlists its ban. */
void account_record_standing(struct books *books, struct account *account, const struct ladder *ladder);

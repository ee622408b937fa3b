/* state/state.h: runs tasks against the store and the ledger. Tasks that wait at the same time commit together. */
#pragma once

#include "base/arena.h"
#include "base/refusal.h"
#include "limits/account.h"
#include "state/store.h"

#include <semaphore.h>

/* A little under five seconds, so that the refusal is out within them. */
#define STATE_PATIENCE (4800 * MILLISECOND)

extern const struct database_schema state_schema;

struct state_options {
    const char *directory;
    const char *redis_url; /* NULL: the records are kept in state.db */
    bool full_durability;
    bool serves;     /* a pool or a CGI request, as opposed to a subcommand */
    bool long_lived; /* a pool */
    bool carrying;   /* for state/carry.h, which holds the directory itself and may open either store */
};

/* One piece of a transaction; see struct transaction. The writers may be NULL. */
struct task {
    void (*decide)(struct task *task, struct books *books, int64_t worker);
    void (*write_ahead)(struct task *task, struct database *ledger, int64_t worker, bool again);
    void (*write_after)(struct task *task, struct database *ledger);
    void (*write_anyway)(struct task *task, struct database *ledger);

    /* The rest is private to state/. */
    struct task *next;
    instant deadline;
    sem_t wake;
    bool finished;
    enum store_result result;
    struct arena home; /* of a deferred task */
};

struct state;

/* Logs why, and returns NULL, if it cannot. */
struct state *state_open(const struct state_options *options);

/* Makes a last try, of up to `patience`, at the deferred tasks. Takes NULL. */
void state_close(struct state *state, duration patience);

/* Runs the task within STATE_PATIENCE, from any thread. The result is never STORE_BUSY; a failure is logged. */
enum store_result state_run(struct state *state, struct task *task);

/* Has state_tend run the task until it is done, so it must be harmless to repeat. It lives in `home`, which this
 * takes over and leaves empty. */
void state_defer(struct state *state, struct task *task, struct arena *home);

/* Calls `work` inside a write transaction on state.db alone. Keep it short: calls wait for it. */
bool state_write_ledger(struct state *state, void (*work)(struct database *ledger, void *context), void *context);

/* Lists a space of the store. `visit` must not call into the state. */
bool state_list(struct state *state, enum record_space space, store_visitor *visit, void *context);

/* Whether the disk has just failed a transaction. On a full one, those that only read still succeed. */
bool state_is_failing(struct state *state);

/* Counts a refusal, for /admin and /metrics. state_tend writes the counts. */
void state_count_refusal(struct state *state, enum refusal_code code);

/* Call about once a second, from one thread: retries deferred tasks, shows that this process lives, and reaps the
 * leases of those that do not. */
void state_tend(struct state *state);

/* Deletes some of what has expired, and of the ledger that is older than `ledger_days`. */
void state_prune(struct state *state, int64_t ledger_days);

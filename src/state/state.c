#include "state/private.h"

#include "base/digest.h"
#include "limits/lease.h"
#include "sql.h"
#include "state/home.h"

#include <stdlib.h>
#include <unistd.h>

#define FILE_CHECK_EVERY (200 * MILLISECOND)

const struct database_schema state_schema = {"state.db", 0x546C6753, 1, sql_state, NULL};

static bool choose_store(struct state *state, const struct state_options *options)
{
    state->in_redis = options->redis_url != NULL;
    if (!options->carrying) {
        state->directory_lock = home_lock(options->directory, false);
        if (state->directory_lock < 0 || !home_check(&state->database, state->in_redis)) {
            return false;
        }
    }
    if (state->in_redis) {
        state->store = store_open_redis(&state->database, options->redis_url, state->worker, options->long_lived,
                                        options->serves || options->carrying);
    } else if (!(state->store = store_open_sqlite(&state->database))) {
        log_line("out of memory");
    }
    return state->store != NULL;
}

static bool open_parts(struct state *state, const struct state_options *options)
{
    struct database *database = &state->database;
    if (!database_open(database, options->directory, &state_schema, sql_state_queries, DATABASE_WRITE) ||
        !database_script(database,
                         options->full_durability ? "PRAGMA synchronous = FULL" : "PRAGMA synchronous = NORMAL") ||
        !database_script(database, "PRAGMA journal_size_limit = 67108864; PRAGMA temp_store = MEMORY;"
                                   "PRAGMA cache_size = -1024; PRAGMA secure_delete = OFF") ||
        !wal_start(&state->wal, database, &state->turn, options->long_lived ? options->directory : NULL)) {
        log_line("%s", database->message);
        return false;
    }
    return choose_store(state, options);
}

struct state *state_open(const struct state_options *options)
{
    struct state *state = calloc(1, sizeof *state);
    if (!state) {
        log_line("out of memory");
        return NULL;
    }
    pthread_mutex_init(&state->queue_lock, NULL);
    pthread_mutex_init(&state->turn, NULL);
    digest_random(&state->worker, sizeof state->worker);
    state->long_lived = options->long_lived;
    state->directory_lock = -1;
    if (!open_parts(state, options)) {
        state_close(state, 0);
        return NULL;
    }
    return state;
}

static void finish_deferred(struct state *state, duration patience)
{
    instant deadline = clock_steady() + patience;
    for (batch_retry_deferred(state); state->deferred.first && clock_steady() < deadline; batch_retry_deferred(state)) {
        clock_sleep(100 * MILLISECOND);
    }
    if (!state->deferred.first) {
        tending_write_refusals(state);
        tending_sign_off(state);
        return;
    }
    log_line("leaving calls unsettled because the store does not answer; they will be charged as lost");
    for (struct task *task = state->deferred.first; task;) {
        struct arena home = task->home;
        task = task->next;
        arena_free(&home);
    }
}

void state_close(struct state *state, duration patience)
{
    if (!state) {
        return;
    }
    if (state->store) {
        finish_deferred(state, patience);
        state->store->close(state->store);
    }
    wal_stop(&state->wal);
    database_close(&state->database);
    if (state->directory_lock >= 0) {
        close(state->directory_lock);
    }
    free(state);
}

bool state_is_failing(struct state *state)
{
    return clock_steady() < state->failing_until;
}

void state_complain(struct state *state, const char *fault)
{
    int error = state->database.error;
    if (error == SQLITE_FULL || error == SQLITE_IOERR || error == SQLITE_CORRUPT) {
        /* While it lasts, the next sign of life fails before this time is up. */
        state->failing_until = clock_steady() + LEASE_BEAT;
    }
    if (log_due(&state->complaints)) {
        log_line("the state store is unavailable: %s", fault);
    }
}

bool state_check_file(struct state *state)
{
    struct database *database = &state->database;
    database_forget(database);
    instant now = clock_steady();
    if (now - state->file_checked >= FILE_CHECK_EVERY) {
        /* A newer Tollgate that shares the directory may have upgraded the file. */
        database->busy_until = now + FILE_CHECK_EVERY;
        if (!database_check_file(database) ||
            (!database_check_format(database, &state_schema) && database->error == SQLITE_NOTADB)) {
            return false;
        }
        database_forget(database);
        state->file_checked = now;
    }
    return wal_check_size(&state->wal);
}

bool state_write_ledger(struct state *state, void (*work)(struct database *ledger, void *context), void *context)
{
    struct database *database = &state->database;
    pthread_mutex_lock(&state->turn);
    if (state_check_file(state)) {
        database->busy_until = clock_steady() + (state->long_lived ? 100 * MILLISECOND : STATE_PATIENCE);
        if (database_begin(database, true)) {
            work(database, context);
        }
    }
    bool done = database_commit(database);
    if (!done) {
        state_complain(state, database->message);
    }
    pthread_mutex_unlock(&state->turn);
    return done;
}

bool state_list(struct state *state, enum record_space space, store_visitor *visit, void *context)
{
    pthread_mutex_lock(&state->turn);
    bool done = state->store->list(state->store, space, clock_steady() + SECOND, visit, context);
    if (!done) {
        state_complain(state, state->store->fault(state->store));
    }
    pthread_mutex_unlock(&state->turn);
    return done;
}

/* state/batch.c: grouped commits. One of the waiting threads leads: it runs everybody's tasks in one transaction and
 * then wakes another to lead. A thread that finds nobody waiting so pays for no hand-over. */
#include "state/private.h"

#include <sched.h>

enum { BATCH_MOST = 256 };

struct batch {
    struct transaction transaction;
    struct state *state;
    struct task *first;
};

static void task_list_add(struct task_list *list, struct task *task)
{
    task->next = NULL;
    *(list->first ? &list->last->next : &list->first) = task;
    list->last = task;
}

static void decide(struct transaction *transaction, struct records *records, instant now)
{
    struct batch *batch = (struct batch *)transaction;
    struct books *books = &batch->state->books;
    books->records = records;
    books->now = now;
    clock_update_calendar(&books->calendar, now);
    for (struct task *task = batch->first; task; task = task->next) {
        task->decide(task, books, batch->state->worker);
    }
}

static void write_ahead(struct transaction *transaction, struct database *ledger, bool again)
{
    struct batch *batch = (struct batch *)transaction;
    for (struct task *task = batch->first; task; task = task->next) {
        if (task->write_ahead) {
            task->write_ahead(task, ledger, batch->state->worker, again);
        }
    }
}

static void write_after(struct transaction *transaction, struct database *ledger)
{
    for (struct task *task = ((struct batch *)transaction)->first; task; task = task->next) {
        if (task->write_after) {
            task->write_after(task, ledger);
        }
    }
}

static void write_anyway(struct transaction *transaction, struct database *ledger)
{
    for (struct task *task = ((struct batch *)transaction)->first; task; task = task->next) {
        if (task->write_anyway) {
            task->write_anyway(task, ledger);
        }
    }
}

/* The first task has waited longest, so its deadline is the batch's. */
static enum store_result transact(struct state *state, struct task *first)
{
    struct batch batch = {{first->deadline, decide, write_ahead, write_after, write_anyway}, state, first};
    pthread_mutex_lock(&state->turn);
    bool fit = state_check_file(state);
    enum store_result result = fit ? state->store->transact(state->store, &batch.transaction) : STORE_FAILED;
    if (result != STORE_DONE) {
        state_complain(state, fit ? state->store->fault(state->store) : state->database.message);
    }
    pthread_mutex_unlock(&state->turn);
    return result;
}

static struct task *take_batch(struct task_list *waiting)
{
    struct task *first = waiting->first;
    struct task *last = first;
    for (int count = 1; count < BATCH_MOST && last->next; count++) {
        last = last->next;
    }
    waiting->first = last->next;
    last->next = NULL;
    return first;
}

/* Puts the tasks that still have time back at the head of the queue, and returns the others. */
static struct task *requeue(struct task_list *waiting, struct task *tasks)
{
    struct task_list overdue = {0};
    struct task_list patient = {0};
    instant now = clock_steady();
    for (struct task *task = tasks, *next; task; task = next) {
        next = task->next;
        task_list_add(task->deadline <= now ? &overdue : &patient, task);
    }
    if (patient.first) {
        patient.last->next = waiting->first;
        *waiting = (struct task_list){patient.first, waiting->first ? waiting->last : patient.last};
    }
    return overdue.first;
}

static void lead(struct state *state)
{
    /* Under load this lets the other runnable threads join the batch. Without load it would only hand the processor to
     * some other program. */
    if (state->crowded) {
        sched_yield();
    }
    pthread_mutex_lock(&state->queue_lock);
    struct task *tasks = take_batch(&state->waiting);
    pthread_mutex_unlock(&state->queue_lock);

    enum store_result result = transact(state, tasks);

    pthread_mutex_lock(&state->queue_lock);
    if (result == STORE_BUSY) {
        tasks = requeue(&state->waiting, tasks);
        result = STORE_FAILED;
    }
    struct task *successor = state->waiting.first;
    state->led = successor != NULL;
    state->crowded = successor || (tasks && tasks->next);
    pthread_mutex_unlock(&state->queue_lock);

    if (successor) {
        sem_post(&successor->wake);
    }
    for (struct task *task = tasks, *next; task; task = next) {
        next = task->next;
        task->result = result;
        task->finished = true;
        sem_post(&task->wake);
    }
}

enum store_result state_run(struct state *state, struct task *task)
{
    task->finished = false;
    sem_init(&task->wake, 0, 0);
    pthread_mutex_lock(&state->queue_lock);
    task->deadline = clock_steady() + STATE_PATIENCE;
    task_list_add(&state->waiting, task);
    if (!state->led) {
        state->led = true;
        sem_post(&task->wake);
    }
    pthread_mutex_unlock(&state->queue_lock);
    /* Each wake means either that the task is finished or that it is this thread's turn to lead. */
    for (;;) {
        if (sem_wait(&task->wake) != 0) {
            continue;
        }
        if (task->finished) {
            break;
        }
        lead(state);
    }
    sem_destroy(&task->wake);
    return task->result;
}

/* Many deferred tasks as one, since they have no threads of their own. */
struct bundle {
    struct task task;
    struct batch batch;
};

static void decide_bundle(struct task *task, struct books *books, int64_t worker)
{
    (void)worker;
    decide(&((struct bundle *)task)->batch.transaction, books->records, books->now);
}

static void write_bundle_ahead(struct task *task, struct database *ledger, int64_t worker, bool again)
{
    (void)worker;
    write_ahead(&((struct bundle *)task)->batch.transaction, ledger, again);
}

static void write_bundle_after(struct task *task, struct database *ledger)
{
    write_after(&((struct bundle *)task)->batch.transaction, ledger);
}

static void write_bundle_anyway(struct task *task, struct database *ledger)
{
    write_anyway(&((struct bundle *)task)->batch.transaction, ledger);
}

void state_defer(struct state *state, struct task *task, struct arena *home)
{
    struct arena moved = *home;
    *home = (struct arena){0};
    task->home = moved;
    pthread_mutex_lock(&state->queue_lock);
    task_list_add(&state->deferred, task);
    pthread_mutex_unlock(&state->queue_lock);
}

void batch_retry_deferred(struct state *state)
{
    for (bool done = true; done;) {
        pthread_mutex_lock(&state->queue_lock);
        struct task *tasks = state->deferred.first ? take_batch(&state->deferred) : NULL;
        pthread_mutex_unlock(&state->queue_lock);
        struct bundle bundle = {
            .task = {.decide = decide_bundle,
                     .write_ahead = write_bundle_ahead,
                     .write_after = write_bundle_after,
                     .write_anyway = write_bundle_anyway},
            .batch = {.state = state, .first = tasks},
        };
        done = tasks && state_run(state, &bundle.task) == STORE_DONE;
        for (struct task *task = tasks, *next; task; task = next) {
            next = task->next;
            struct arena home = task->home;
            if (done) {
                arena_free(&home);
            } else {
                state_defer(state, task, &home);
            }
        }
    }
}

#include "store/redis/data_check.h"

#include "base/log.h"
#include "store/binding.h"
#include "store/redis/closure.h"

/* A head begins with these. */
static struct progress read_progress(struct text head)
{
    struct progress progress = {.born = unpack_number(&head)};
    unpack_number(&head);
    head = text_from(head, head.size < SESSION_IN_HEAD ? head.size : SESSION_IN_HEAD);
    progress.commits = unpack_amount(&head);
    return progress;
}

static bool fail_with_ledger(struct data_check *self)
{
    self->fault = self->ledger->message;
    return false;
}

bool data_check_ignores_closure(const struct data_check *self)
{
    return self->use != STORE_ADMINISTERS && self->use != STORE_SERVES;
}

/* Whether the answer to a load lacks the mark, which is its last value, and no repair has begun since that was made. */
static bool lacks_mark(const struct data_check *self, const redisReply *reply, instant repaired)
{
    const redisReply *values = reply->element[reply->elements - 1];
    if (self->mark.number == 0 || values->elements == 0) {
        return false;
    }
    struct text stored = redis_link_text(values->element[values->elements - 1]);
    return unpack_number(&stored) < self->mark.number && repaired < self->mark.at &&
           reply->element[REPLY_NOW]->integer - self->mark.at < MARK_LIFE;
}

/* Closes Redis if it has less than it had, and nobody has seen to that. False if it cannot. */
static bool close_if_lost(struct data_check *self, struct progress found, const redisReply *reply, instant deadline)
{
    instant now = reply->element[REPLY_NOW]->integer;
    const struct progress *known = &self->progress;
    bool is_emptied = known->born > 0 && found.born != known->born && found.repaired == 0;
    bool is_behind = found.born == known->born && found.commits < known->commits && found.repaired <= known->repaired;
    if (!is_emptied && !is_behind && !lacks_mark(self, reply, found.repaired)) {
        return true;
    }
    if (!closure_begin(self->link, (struct closure){now, is_emptied}, deadline)) {
        return false;
    }
    log_line("Redis at %s has lost %s, so calls wait until the primary has repaired that", self->link->url.place,
             is_emptied ? "its data" : "its last writes");
    self->closed_since = now;
    self->mark.at = number_min(self->mark.at, now); /* this round covers it, even if this Redis's clock is behind */
    return true;
}

bool data_check_accept(struct data_check *self, const redisReply *reply, instant deadline)
{
    self->fault = self->link->fault;
    struct progress found = read_progress(redis_link_text(reply->element[REPLY_HEAD]));
    struct text repaired = redis_link_text(reply->element[REPLY_REPAIRED]);
    struct text closed = redis_link_text(reply->element[REPLY_CLOSED]);
    found.repaired = closure_read(&repaired).round;
    self->closed_since = closure_read(&closed).round;
    if (self->use == STORE_REPAIRS) {
        self->progress = found;
        return self->closed_since != 0 || redis_link_fail(self->link, "is no longer closed for this repair");
    }
    if (found.born != self->progress.born) { /* another process may have noted it */
        self->ledger->busy_until = deadline;
        self->progress = (struct progress){.born = binding_noted_birth(self->ledger)};
    }
    bool is_other = found.born != self->progress.born;
    if (is_other && self->use == STORE_ADMINISTERS && !binding_check_place(self->ledger, self->link->url.place)) {
        self->closed_since = 0;
        return fail_with_ledger(self);
    }
    if (self->closed_since == 0 && self->use != STORE_LEAVES && !close_if_lost(self, found, reply, deadline)) {
        return false;
    }
    if (self->closed_since != 0 && !data_check_ignores_closure(self)) {
        return redis_link_fail(self->link, "has lost data, and is closed until the primary has repaired that; see "
                                           "that the primary runs, or run `tollgate promote` on another machine");
    }
    if (is_other && !binding_note_redis(self->ledger, self->link->url.place, found.born)) {
        return fail_with_ledger(self);
    }
    self->progress = found;
    return true;
}

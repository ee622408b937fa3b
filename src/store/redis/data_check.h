/* store/redis/data_check.h: notices that a Redis has lost its data or its last writes, or is another one than this
 * machine's, and keeps a process from working on it until it has been repaired. */
#pragma once

#include "store/backend.h"
#include "store/redis/redis_link.h"

#define MARK_LIFE HOUR

/* How many bytes of its writer's session a head has. */
enum { SESSION_IN_HEAD = 12 };

/* What the script's answers to 'load' and 'list' begin with. */
enum { REPLY_HEAD, REPLY_NOW, REPLY_CLOSED, REPLY_REPAIRED, REPLY_RECORDS };

/* How far Redis's data has come. */
struct progress {
    instant born; /* when its first commit was made; 0 before that, and less until Redis has answered */
    int64_t commits;
    instant repaired; /* the latest round */
};

/* A pool's latest commit. Other machines' commits can make up for lost ones in the count, so each pool also writes this
 * number to a key of its own, and looks for it there. */
struct mark {
    int64_t number; /* 0 if there is none */
    instant at;
};

struct data_check {
    struct redis_link *link;
    struct database *ledger;
    enum store_use use;
    struct progress progress; /* the backend moves this and the mark on with each commit */
    struct mark mark;
    instant closed_since; /* on Redis's clock, as the last answer had it; 0 while it is open */
    const char *fault;    /* why data_check_accept has failed */
};

/* Spend that is carried in is in no other machine's ledger yet, so no repair can have counted it. */
bool data_check_ignores_closure(const struct data_check *self);

/* Whether this process may work on the data, by an answer to 'load' or 'list'. */
bool data_check_accept(struct data_check *self, const redisReply *reply, instant deadline);

/* limits/abuse.h: scores a request's signals and rule hits against the first account of the loaded chain. */
#pragma once

#include "base/digest.h"
#include "limits/lease.h"

#define ABUSE_MOST_HITS 64

/* A rule's hit in the newest turn. */
struct rule_hit {
    struct text rule;
    struct digest matched;
    int64_t score;
};

/* What the signals need to know of a prompt. */
struct abuse_prompt {
    bool has_newest; /* without a newest turn it is not judged at all */
    uint64_t fingerprint;
    struct text model;
    int64_t chars;
    int64_t newest_chars;
};

struct abuse_input {
    int64_t salt; /* random, for an account that has none yet: a decision must come out the same when it is run again */
    const struct rule_hit *hits;
    size_t hit_count;
    struct abuse_prompt prompt;
    bool has_waited; /* the queue chose its moment, so it is no part of a flood */
};

/* The strikes to record. */
struct abuse_result {
    unsigned signals;       /* a bit for each that fired */
    uint64_t new_hits;      /* a bit for each hit that had not been seen within the hour */
    enum sanction sanction; /* what follows from the score */
};

/* Scores the hits alone, for a request that a rule refuses. */
struct abuse_result abuse_score_hits(struct limit_txn *txn, const struct abuse_input *input);

/* Scores the signals and the hits. Unless that earns a ban, the prompt joins the history, and `lease` notes it. */
struct abuse_result abuse_score_request(struct limit_txn *txn, const struct abuse_input *input, struct lease *lease);

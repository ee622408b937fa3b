#include "gate/steps/abuse_input.h"

#include "protocol/media/measure.h"

#include <assert.h>

static_assert(SCREEN_MOST_HITS <= ABUSE_MOST_HITS, "every hit can be scored");

bool abuse_input_of_hits(struct call *call, struct abuse_input *abuse)
{
    const struct screening *screening = &call->screening.screen;
    *abuse = (struct abuse_input){.salt = call->salt};
    const struct guarding *guarding = &call->guarding;
    if (screening->hit_count + guarding->hit_count == 0) {
        return true;
    }
    struct rule_hit *hits = arena_alloc(&call->scratch, screening->hit_count + guarding->hit_count, sizeof *hits);
    if (!hits) {
        return refuse_for_memory(&call->refusal);
    }
    for (size_t i = 0; i < screening->hit_count; i++) {
        const struct screen_hit *hit = &screening->hits[i];
        if (hit->newest) {
            hits[abuse->hit_count++] = (struct rule_hit){hit->rule->name, hit->matched, hit->rule->score};
        }
    }
    for (size_t i = 0; i < guarding->hit_count && abuse->hit_count < ABUSE_MOST_HITS; i++) {
        hits[abuse->hit_count++] = guarding->hits[i];
    }
    abuse->hits = hits;
    return true;
}

/* A length that differs from one id to the next as real lengths do. Ids all have one length, so a conversation that
 * goes on by reference would otherwise look like fuzzing. */
static int64_t varied_chars(uint64_t hash)
{
    return (uint16_t)hash;
}

struct abuse_prompt abuse_input_of_prompt(const struct call *call, const struct request_size *size)
{
    const struct request *request = &call->request;
    const struct signal_limits *signals = &call->chain.signals;
    struct abuse_prompt prompt = {.has_newest = size->has_newest,
                                  .model = call->routing.model,
                                  .chars = size->prompt_chars,
                                  .newest_chars = size->newest_chars};
    for (size_t i = 0; i < request->reference_count; i++) {
        prompt.chars += varied_chars(text_hash_seeded(request->references[i], 0));
    }
    if (request->in_conversation) {
        /* A stored conversation grows with each call and keeps its id, so every turn counts as different. */
        prompt.fingerprint = text_hash_seeded(text_of(call->id), 0);
        prompt.chars += varied_chars(prompt.fingerprint);
    } else if (size->has_newest && (signals->spam_repeats != NO_LIMIT || signals->fuzz_run != NO_LIMIT)) {
        bool has_variants = call->api->purpose == API_CONVERTS;
        prompt.fingerprint = has_variants ? media_fingerprint(request) : request_fingerprint(request);
        /* People try one prompt with many seeds, voices or numbers. Only an exact repeat is to look like the last. */
        prompt.chars += has_variants ? varied_chars(prompt.fingerprint) : 0;
    }
    return prompt;
}

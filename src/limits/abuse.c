#include "limits/abuse.h"

#include "base/number.h"

#include <assert.h>

#define HIT_LIFE HOUR

enum { HIT_KEY_BYTES = 17 };

/* Keyed by the account, so that what is stored cannot be compared across callers or looked up in a table. */
static struct digest fingerprint(const struct account *account, struct text content)
{
    char bytes[RECORD_KEY_BYTES];
    struct pack salt = PACK_INTO(bytes);
    pack_number(&salt, account->salt);
    pack_bytes(&salt, account->owner.account);
    return digest_pair(packed(&salt), content);
}

static uint32_t first_bits(struct digest digest)
{
    const uint8_t *bytes = digest.bytes;
    return (uint32_t)bytes[0] << 24 | (uint32_t)bytes[1] << 16 | (uint32_t)bytes[2] << 8 | bytes[3];
}

static struct prompt_trace trace_of(const struct account *account, const struct abuse_prompt *prompt)
{
    return (struct prompt_trace){
        .at = account->now,
        .length = prompt->chars,
        .prompt = first_bits(
            fingerprint(account, (struct text){(const char *)&prompt->fingerprint, sizeof prompt->fingerprint})),
        .model = (uint16_t)first_bits(fingerprint(account, prompt->model))};
}

static struct account *salted_account(struct limit_txn *txn, const struct abuse_input *input)
{
    struct account *account = &txn->accounts[0];
    if (account->salt == 0) {
        account->salt = input->salt;
        account->changed = true;
    }
    return account;
}

/* Notes the hit, unless it has been seen within the hour. */
static bool is_new_hit(struct limit_txn *txn, struct account *account, const struct rule_hit *hit)
{
    struct digest key = fingerprint(account, digest_text(&hit->matched));
    key.bytes[0] = SPACE_HIT;
    struct text key_text = {(const char *)key.bytes, HIT_KEY_BYTES};
    if (account->now - records_get_time(txn->records, key_text) < HIT_LIFE) {
        return false;
    }
    records_put_time(txn->records, key_text, account->now, txn->now + HIT_LIFE);
    account_keep(account, account->now + HIT_LIFE);
    return true;
}

static struct abuse_result score(struct limit_txn *txn, struct account *account, const struct abuse_input *input,
                                 unsigned signals)
{
    assert(input->hit_count <= ABUSE_MOST_HITS);
    struct abuse_result result = {.signals = signals};
    int64_t points = 0;
    for (size_t i = 0; i < input->hit_count; i++) {
        if (is_new_hit(txn, account, &input->hits[i])) {
            result.new_hits |= UINT64_C(1) << i;
            points = number_add(points, input->hits[i].score);
        }
    }
    for (enum signal_kind signal = 0; signal < SIGNAL_KINDS; signal++) {
        points = number_add(points, signals_points(signals, signal));
    }
    if (points == 0) {
        return result;
    }
    /* A score earned under `observe` is never enforced later, nor the other way round. */
    if (account->sanction.observed != account->limits->observes) {
        account->sanction = (struct sanction_state){.observed = account->limits->observes};
    }
    result.sanction = sanction_apply(&account->sanction, &txn->chain->ladder, points, account->now);
    account_record_sanction(txn, account);
    return result;
}

struct abuse_result abuse_score_hits(struct limit_txn *txn, const struct abuse_input *input)
{
    return txn->chain->scores ? score(txn, salted_account(txn, input), input, 0) : (struct abuse_result){0};
}

/* Requests that were admitted together score their burst once. And where the throttle allows no burst, a request of one
 * was admitted before the throttle began, so a caller that keeps to its rate is never banned for bursts. */
static bool is_burst_scored(const struct limit_txn *txn, const struct account *account, const struct lease *lease)
{
    const struct ladder *ladder = &txn->chain->ladder;
    return account->sanction.rose > lease->shares[0].slot_at ||
           (txn->chain->signals.throttle_ends_bursts &&
            sanction_score(&account->sanction, ladder, account->now) >= ladder->throttle_score);
}

struct abuse_result abuse_score_request(struct limit_txn *txn, const struct abuse_input *input, struct lease *lease)
{
    if (!txn->chain->scores || !input->prompt.has_newest) {
        return (struct abuse_result){0};
    }
    struct signal_limits limits = txn->chain->signals;
    limits.flood_requests = input->has_waited ? NO_LIMIT : limits.flood_requests;
    struct account *account = salted_account(txn, input);
    lease->trace = trace_of(account, &input->prompt);
    struct signal_input facts = {input->prompt.newest_chars, lease->impatience, is_burst_scored(txn, account, lease)};
    struct abuse_result result =
        score(txn, account, input, signals_judge(&account->history, &limits, lease->trace, facts));
    if (account_ban_left(account) == 0) {
        signals_remember(&account->history, &limits, lease->trace);
        account_keep(account, account->now + SIGNALS_MEMORY);
    }
    return result;
}

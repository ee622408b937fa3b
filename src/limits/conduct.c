/* limits/conduct.c: weighs a request's signals and rule hits together with its budget, and admits it or not. */
#include "limits/steps.h"

#include "base/number.h"

#define HIT_LIFE HOUR

enum { HIT_KEY_BYTES = 17 };

/* Keyed by the account, so that what is stored cannot be compared across callers or looked up in a table. */
static struct digest fingerprint(const struct account *account, struct text content)
{
    char bytes[RECORD_KEY_BYTES];
    struct pack salt = PACK_INTO(bytes);
    pack_number(&salt, account->salt);
    pack_bytes(&salt, account->home.account);
    return digest_pair(packed(&salt), content);
}

static uint32_t first_bits(struct digest digest)
{
    const uint8_t *bytes = digest.bytes;
    return (uint32_t)bytes[0] << 24 | (uint32_t)bytes[1] << 16 | (uint32_t)bytes[2] << 8 | bytes[3];
}

static struct trace trace_of(const struct account *account, const struct conduct *conduct)
{
    return (struct trace){.at = account->now,
                          .length = conduct->prompt_chars,
                          .prompt = first_bits(fingerprint(account, digest_text(&conduct->prompt))),
                          .model = (uint16_t)first_bits(fingerprint(account, conduct->model))};
}

/* Marks the offences that have not been seen within the hour, and returns their points. */
static int64_t count_offences(struct books *books, struct ticket *ticket)
{
    struct account *account = &books->accounts[0];
    int64_t points = 0;
    for (size_t i = 0; i < ticket->conduct.offence_count; i++) {
        struct offence *offence = &ticket->conduct.offences[i];
        struct digest key = fingerprint(account, digest_text(&offence->matched));
        key.bytes[0] = SPACE_HIT;
        struct text key_text = {(const char *)key.bytes, HIT_KEY_BYTES};
        offence->counted = account->now - records_get_number(books->records, key_text) >= HIT_LIFE;
        if (offence->counted) {
            records_put_number(books->records, key_text, account->now, books->now + HIT_LIFE);
            account_keep(account, account->now + HIT_LIFE);
            ticket->verdict.struck = true;
            points = number_add(points, offence->score);
        }
    }
    return points;
}

/* Scores what the verdict's signals and the offences are worth. False if that earns a ban. */
static bool strike(struct books *books, struct ticket *ticket)
{
    struct account *account = &books->accounts[0];
    struct verdict *verdict = &ticket->verdict;
    verdict->struck = verdict->signals != 0;
    int64_t points = count_offences(books, ticket);
    for (enum signal_kind signal = 0; signal < SIGNAL_KINDS; signal++) {
        points = number_add(points, signals_points(verdict->signals, signal));
    }
    if (points == 0) {
        return true;
    }
    /* A score earned under `observe` is never enforced later, nor the other way round. */
    if (account->standing.observed != account->member->observes) {
        account->standing = (struct standing){.observed = account->member->observes};
    }
    verdict->sanction = sanction_apply(&account->standing, &ticket->party->ladder, points, account->now);
    account_record_standing(books, account, &ticket->party->ladder);
    if (entry_check_bans(books, ticket)) {
        return true;
    }
    alerts_note_ban(ticket);
    return false;
}

static bool admit(struct books *books, struct ticket *ticket, struct lease *lease)
{
    struct account *account = &books->accounts[0];
    const struct party *party = ticket->party;
    const struct conduct *conduct = &ticket->conduct;
    /* The budget comes first, because a request that it refuses scores nothing. */
    if (!grant_decide(books, ticket, lease)) {
        return false;
    }
    if (party->scores && conduct->has_newest) {
        lease->trace = trace_of(account, conduct);
        ticket->verdict.signals =
            signals_judge(&account->history, &party->signals, lease->trace, conduct->newest_chars, lease->hammered);
        if (!strike(books, ticket)) {
            return false;
        }
        signals_remember(&account->history, &party->signals, lease->trace);
        account_keep(account, account->now + SIGNALS_MEMORY);
    }
    lease->admitted = ticket->verdict.admitted = true;
    lease_post(books, lease, (struct amount){0}, 1);
    lease_save(books, SPACE_LEASE, ticket->id, lease);
    return true;
}

bool conduct_judge(struct books *books, struct ticket *ticket)
{
    struct lease lease;
    if (!lease_load(books, SPACE_LEASE, ticket->id, &lease) || lease.admitted) {
        return refuse(&ticket->verdict.refusal, REFUSAL_UNAVAILABLE, NULL,
                      "The request lost its place while the gateway was stalled. Try again.");
    }
    struct account *account = &books->accounts[0];
    if (account->salt == 0) {
        account->salt = ticket->salt;
        account->changed = true;
    }
    /* Another request of the caller's may have earned a ban since this one entered. */
    if (entry_check_bans(books, ticket)) {
        if (!ticket->conduct.rejected) {
            admit(books, ticket, &lease);
        } else if (ticket->party->scores) {
            strike(books, ticket);
        }
    }
    if (!ticket->verdict.admitted) {
        settlement_release(books, ticket, &lease, (struct amount){0});
    }
    return ticket->verdict.admitted;
}

void conduct_sentence(struct books *books, struct ticket *ticket)
{
    struct account *account = &books->accounts[0];
    const struct ladder *ladder = &ticket->party->ladder;
    if (ticket->sentence > 0) {
        account->standing = (struct standing){.score = account_enforced_score(account, ladder),
                                              .rose = account->now,
                                              .ban_until = account->now + ticket->sentence,
                                              .by_hand = true};
    } else {
        account->standing = (struct standing){0};
        account->refused_seconds = 0;
    }
    account_record_standing(books, account, ladder);
    if (ticket->sentence > 0) {
        alerts_note_ban(ticket);
    }
}

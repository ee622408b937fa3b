#include "limits/account.h"

#include "base/number.h"

#include <inttypes.h>

/* Past tallies serve calls that end after midnight, refunds, and a clock that steps back. */
#define PAST_DAY_LIFE (3 * DAY)
#define PAST_MONTH_LIFE (35 * DAY)

void account_pack_id(const struct account_id *id, struct pack *out)
{
    pack_byte(out, (char)id->kind);
    pack_text(out, id->owner);
    pack_text(out, id->name);
}

struct account_id account_unpack_id(struct text *value)
{
    struct account_id id = {.kind = value->size > 0 ? (enum account_kind)value->data[0] : ACCOUNT_SERVICE};
    *value = text_from(*value, value->size > 0);
    id.owner = unpack_text(value, PARTY_NAME_BYTES);
    id.name = unpack_text(value, PARTY_NAME_BYTES);
    return id;
}

static struct tally unpack_tally(struct text *value)
{
    struct tally tally;
    tally.period = unpack_number(value);
    tally.spent = unpack_number(value);
    tally.held = unpack_number(value);
    tally.alerted = unpack_number(value);
    return tally;
}

static void pack_tally(const struct tally *tally, struct pack *value)
{
    pack_number(value, tally->period);
    pack_number(value, tally->spent);
    pack_number(value, tally->held);
    pack_number(value, tally->alerted);
}

static void unpack_account(struct account *account, struct text value)
{
    account->now = unpack_number(&value);
    account->home.skew = unpack_number(&value);
    account->keep_until = unpack_number(&value);
    account->salt = unpack_number(&value);
    account->standing.score = unpack_number(&value);
    account->standing.rose = unpack_number(&value);
    account->standing.ban_until = unpack_number(&value);
    account->standing.observed = unpack_number(&value) != 0;
    account->standing.by_hand = unpack_number(&value) != 0;
    account->running = (int64_t)unpack_count(&value, INT32_MAX);
    account->refused_seconds = unpack_number(&value);
    account->last_refused_second = unpack_number(&value);
    account->credit_alerted_at = unpack_number(&value);
    for (int budget = 0; budget < BUDGETS; budget++) {
        account->tallies[budget] = unpack_tally(&value);
    }
    window_unpack(&account->requests, &account->home, 'r', &value);
    window_unpack(&account->counts, &account->home, 'c', &value);
    window_unpack(&account->tokens, &account->home, 't', &value);
    signals_unpack(&account->history, &account->home, &value);
}

static void pack_account(const struct account *account, struct pack *value)
{
    const int64_t numbers[] = {
        account->now,
        account->home.skew,
        account->keep_until,
        account->salt,
        account->standing.score,
        account->standing.rose,
        account->standing.ban_until,
        account->standing.observed,
        account->standing.by_hand,
        account->running,
        account->refused_seconds,
        account->last_refused_second,
        account->credit_alerted_at,
    };
    pack_numbers(value, numbers, COUNT_OF(numbers));
    for (int budget = 0; budget < BUDGETS; budget++) {
        pack_tally(&account->tallies[budget], value);
    }
    window_pack(&account->requests, value);
    window_pack(&account->counts, value);
    window_pack(&account->tokens, value);
    signals_pack(&account->history, value);
}

static struct text own_key(const struct account *account)
{
    return (struct text){account->key, account->home.account.size + 1};
}

/* The key of another record about the account; the caller may add to it. */
static struct pack related_key(const struct account *account, enum record_space space, struct pack key)
{
    pack_byte(&key, (char)space);
    pack_bytes(&key, account->home.account);
    return key;
}

static void load(struct books *books, struct account *account, const struct party *party)
{
    struct pack key = PACK_INTO(account->key);
    pack_byte(&key, SPACE_ACCOUNT);
    account_pack_id(&account->member->id, &key);
    account->home = (struct window_home){books->records, text_from(packed(&key), 1), 0};
    account->changed = false;
    unpack_account(account, books->records->get(books->records, own_key(account)));

    duration stepped_back = account->now - books->now - account->home.skew;
    if (stepped_back > 0) {
        account->home.skew += stepped_back;
        account->changed = true;
        if (account_ban_left(account) > 0) {
            account_record_standing(books, account, &party->ladder);
        }
    }
    account->now = books->now + account->home.skew;
}

void account_load_party(struct books *books, const struct party *party)
{
    for (size_t i = 0; i < party->count; i++) {
        books->accounts[i].member = &party->members[i];
        load(books, &books->accounts[i], party);
    }
}

static instant expiry(const struct books *books, const struct account *account)
{
    if (account->tallies[BUDGET_CREDIT].spent != 0) {
        return NEVER;
    }
    bool in_use = account->running > 0 || account->tallies[BUDGET_MINUTE_TOKENS].held > 0;
    return number_max(account->keep_until, books->now + (in_use ? ACCOUNT_LEASE_LIFE : MINUTE));
}

void account_save_party(struct books *books, const struct party *party)
{
    for (size_t i = 0; i < party->count; i++) {
        const struct account *account = &books->accounts[i];
        if (account->changed) {
            struct pack value = PACK_INTO(books->value);
            pack_account(account, &value);
            books->records->put(books->records, own_key(account), packed(&value), expiry(books, account));
        }
    }
}

void account_keep(struct account *account, instant until)
{
    account->keep_until = number_max(account->keep_until, until - account->home.skew);
    account->changed = true;
}

int64_t account_period(enum budget budget, int64_t day, int64_t month)
{
    if (budget == BUDGET_MONTHLY_USD) {
        return month;
    }
    return budget == BUDGET_DAILY_TOKENS || budget == BUDGET_DAILY_USD ? day : 0;
}

static struct text past_key(const struct account *account, enum budget budget, int64_t period, struct pack key)
{
    key = related_key(account, SPACE_PAST, key);
    pack_number(&key, budget);
    pack_number(&key, period);
    return packed(&key);
}

struct tally account_tally(struct books *books, struct account *account, enum budget budget, int64_t period)
{
    struct tally tally = account->tallies[budget];
    if (budget == BUDGET_MINUTE_TOKENS) {
        window_slide(&account->tokens, account->now, MINUTE);
        tally.spent = window_sum(&account->tokens);
    } else if (period > tally.period) {
        tally = (struct tally){0};
    } else if (period < tally.period) {
        char key[RECORD_KEY_BYTES];
        struct text value = books->records->get(books->records, past_key(account, budget, period, PACK_INTO(key)));
        tally = unpack_tally(&value);
    }
    tally.period = period;
    return tally;
}

struct tally account_tally_now(struct books *books, struct account *account, enum budget budget)
{
    return account_tally(books, account, budget, account_period(budget, books->calendar.day, books->calendar.month));
}

static void put_past(struct books *books, const struct account *account, enum budget budget, struct tally tally)
{
    char key[RECORD_KEY_BYTES];
    struct pack value = PACK_INTO(books->value);
    pack_tally(&tally, &value);
    books->records->put(books->records, past_key(account, budget, tally.period, PACK_INTO(key)), packed(&value),
                        books->now + (budget == BUDGET_MONTHLY_USD ? PAST_MONTH_LIFE : PAST_DAY_LIFE));
}

void account_set_tally(struct books *books, struct account *account, enum budget budget, struct tally tally)
{
    struct tally *latest = &account->tallies[budget];
    account_keep(account, books->calendar.month_end + account->home.skew + PAST_DAY_LIFE);
    if (tally.period < latest->period) {
        put_past(books, account, budget, tally);
        return;
    }
    if (tally.period > latest->period && (latest->spent != 0 || latest->held != 0)) {
        put_past(books, account, budget, *latest);
    }
    *latest = tally;
}

static bool is_enforced(const struct account *account)
{
    return !account->member->observes && !account->standing.observed;
}

int64_t account_enforced_score(const struct account *account, const struct ladder *ladder)
{
    return is_enforced(account) ? sanction_score(&account->standing, ladder, account->now) : 0;
}

duration account_ban_left(const struct account *account)
{
    bool holds = is_enforced(account) || account->standing.by_hand;
    return holds ? number_max(0, account->standing.ban_until - account->now) : 0;
}

void account_record_standing(struct books *books, struct account *account, const struct ladder *ladder)
{
    account_keep(account, sanction_drained(&account->standing, ladder, 0));
    char bytes[RECORD_KEY_BYTES];
    struct pack key = related_key(account, SPACE_BAN, PACK_INTO(bytes));
    duration left = account_ban_left(account);
    if (left == 0) {
        records_delete(books->records, packed(&key));
        return;
    }
    struct account_names names = party_names(&account->member->id);
    struct buffer ban = {0};
    buffer_format(&ban, "{\"until\":%" PRId64 ",\"score\":%" PRId64 ",\"user\":", books->now + left,
                  account->standing.score);
    buffer_add_json(&ban, names.user);
    buffer_add_string(&ban, ",\"end_user\":");
    buffer_add_json(&ban, names.end_user);
    buffer_add_string(&ban, ",\"address\":");
    buffer_add_json(&ban, names.address);
    buffer_add_string(&ban, "}");
    /* Short of memory, the ban holds without being listed. */
    if (!ban.failed) {
        books->records->put(books->records, packed(&key), buffer_text(&ban), books->now + left);
    }
    buffer_free(&ban);
}

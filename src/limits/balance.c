#include "limits/balance.h"

#include "base/number.h"

/* Longer than any period, and than anybody takes to run a command again. */
#define RECEIPT_LIFE (62 * DAY)

static struct account *load(struct books *books, struct party *party, struct account_id id)
{
    party_add(party, id);
    account_load_party(books, party);
    return &books->accounts[0];
}

/* What of it counts in the periods that run now. */
static int64_t spent_now(const struct books *books, const struct spending *spending, enum budget budget)
{
    bool current = account_period(budget, spending->day, spending->month) ==
                   account_period(budget, books->calendar.day, books->calendar.month);
    return current ? spending->spent[budget] : 0;
}

static struct text receipt_key(const struct account_id *id, struct text era, struct pack key)
{
    pack_byte(&key, SPACE_RECEIPT);
    pack_text(&key, era);
    account_pack_id(id, &key);
    return packed(&key);
}

static struct spending read_receipt(struct books *books, const struct account_id *id, struct text era)
{
    char key[RECORD_KEY_BYTES];
    struct text value = books->records->get(books->records, receipt_key(id, era, PACK_INTO(key)));
    struct spending receipt = {.day = unpack_number(&value)};
    receipt.month = unpack_number(&value);
    for (enum budget budget = 0; budget < BALANCE_BUDGETS; budget++) {
        receipt.spent[budget] = unpack_number(&value);
    }
    return receipt;
}

static void write_receipt(struct books *books, const struct account_id *id, struct text era,
                          const struct spending *receipt)
{
    char key[RECORD_KEY_BYTES];
    struct pack value = PACK_INTO(books->value);
    pack_number(&value, receipt->day);
    pack_number(&value, receipt->month);
    pack_numbers(&value, receipt->spent, BALANCE_BUDGETS);
    bool is_origin_of_credit = era.size == 0 && receipt->spent[BUDGET_CREDIT] != 0;
    books->records->put(books->records, receipt_key(id, era, PACK_INTO(key)), packed(&value),
                        is_origin_of_credit ? NEVER : books->now + RECEIPT_LIFE);
}

static struct standing shifted(struct standing standing, duration by)
{
    standing.rose = number_add(standing.rose, by);
    standing.ban_until = number_add(standing.ban_until, by);
    return standing;
}

struct balance balance_read(struct books *books, struct account_id id)
{
    struct party party = party_empty();
    struct account *account = load(books, &party, id);
    struct balance balance = {
        .id = id,
        .spending = {.day = books->calendar.day, .month = books->calendar.month},
        .origin = read_receipt(books, &id, TEXT("")),
        .standing = shifted(account->standing, -account->now),
    };
    for (enum budget budget = 0; budget < BALANCE_BUDGETS; budget++) {
        balance.spending.spent[budget] = account_tally_now(books, account, budget).spent;
    }
    return balance;
}

/* A ban that was only observed is none. */
static instant ban_end(const struct standing *standing, instant now)
{
    return standing->observed && !standing->by_hand ? now : number_max(standing->ban_until, now);
}

static void join_standing(struct books *books, const struct party *party, const struct balance *balance)
{
    struct account *account = &books->accounts[0];
    struct standing brought = shifted(balance->standing, account->now);
    duration longer = ban_end(&brought, account->now) - ban_end(&account->standing, account->now);
    int64_t higher = sanction_score(&brought, &party->ladder, account->now) -
                     sanction_score(&account->standing, &party->ladder, account->now);
    if (longer > 0 || (longer == 0 && higher > 0)) {
        account->standing = brought;
        account_record_standing(books, account, &party->ladder);
    }
}

/* Lifts each tally to the balance's origin, and then adds `more`. Returns whether any was below its origin. */
static bool join(struct books *books, const struct ladder *ladder, const struct balance *balance,
                 const int64_t more[BALANCE_BUDGETS])
{
    struct party party = party_empty();
    party.ladder = *ladder;
    struct account *account = load(books, &party, balance->id);
    bool lifted = false;
    for (enum budget budget = 0; budget < BALANCE_BUDGETS; budget++) {
        struct tally tally = account_tally_now(books, account, budget);
        int64_t origin = spent_now(books, &balance->origin, budget);
        int64_t spent = number_max(0, number_add(number_max(tally.spent, origin), more[budget]));
        lifted |= origin > tally.spent;
        if (spent != tally.spent) {
            tally.spent = spent;
            account_set_tally(books, account, budget, tally);
        }
    }
    join_standing(books, &party, balance);
    account_save_party(books, &party);
    return lifted;
}

void balance_raise(struct books *books, const struct ladder *ladder, const struct balance *balance)
{
    struct balance floor = *balance;
    floor.origin = balance->spending;
    join(books, ladder, &floor, (const int64_t[BALANCE_BUDGETS]){0});
}

void balance_add(struct books *books, const struct ladder *ladder, struct balance *balance, struct text era)
{
    struct spending before = read_receipt(books, &balance->id, era);
    struct spending after = {.day = books->calendar.day, .month = books->calendar.month};
    bool again = before.day != 0;
    struct balance brought = *balance;
    brought.origin = again ? (struct spending){0} : balance->origin;
    int64_t more[BALANCE_BUDGETS];
    for (enum budget budget = 0; budget < BALANCE_BUDGETS; budget++) {
        /* Less than the origin is a refund. Less than last time is a copy of the source that has spent less. */
        int64_t known = spent_now(books, again ? &before : &balance->origin, budget);
        after.spent[budget] = number_max(again ? known : 0, spent_now(books, &balance->spending, budget));
        more[budget] = after.spent[budget] - known;
    }
    write_receipt(books, &balance->id, era, &after);
    balance->origin_lacked = join(books, ladder, &brought, more);
}

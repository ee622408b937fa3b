/* Signals, scores, throttles and bans, ticket by ticket. */
#include "unit.h"

#include "limits/balance.h"
#include "stores.h"

#include <stdio.h>

#define BIT(signal) (1U << SIGNAL_##signal)

static struct ticket prompt(const struct party *party, const char *text)
{
    struct ticket ticket = stores_ticket(party);
    ticket.conduct = (struct conduct){.has_newest = true,
                                      .prompt = digest_pair(text_of(text), TEXT("")),
                                      .model = TEXT("m"),
                                      .prompt_chars = (int64_t)strlen(text),
                                      .newest_chars = (int64_t)strlen(text)};
    return ticket;
}

/* Takes a ticket through a whole call, and returns the verdict on it before it was settled. */
static struct verdict complete(struct test_store *test, struct ticket ticket)
{
    stores_run(test, &ticket, STEP_ENTER | STEP_JUDGE);
    struct verdict verdict = ticket.verdict;
    stores_run(test, &ticket, STEP_SETTLE);
    return verdict;
}

static unsigned say(struct test_store *test, const struct party *party, const char *text)
{
    return complete(test, prompt(party, text)).signals;
}

static struct verdict offend(struct test_store *test, const struct party *party, int64_t score, bool rejected)
{
    struct offence offence = {.rule = TEXT("rule"), .score = score};
    digest_random(offence.matched.bytes, sizeof offence.matched.bytes);
    struct ticket ticket = prompt(party, "hi");
    ticket.conduct.offences = &offence;
    ticket.conduct.offence_count = 1;
    ticket.conduct.rejected = rejected;
    return complete(test, ticket);
}

static struct position position_of(struct test_store *test, const struct party *party)
{
    struct ticket ticket = stores_ticket(party);
    stores_run(test, &ticket, 0);
    return ticket.verdict.positions[0];
}

static struct verdict sentence(struct test_store *test, const struct party *party, duration time)
{
    struct ticket ticket = stores_ticket(party);
    ticket.sentence = time;
    stores_run(test, &ticket, STEP_SENTENCE);
    return ticket.verdict;
}

STORE_TEST(spam_looks_at_five_prompts_and_one_minute)
{
    struct party party = stores_party("u");
    party.signals.spam_repeats = 2;
    static const char *const texts[] = {"a", "a", "b", "c", "d", "e", "a", "f"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        assert_int_equal(say(test, &party, texts[i]), 0);
    }
    assert_int_equal(say(test, &party, "a"), 0);
    test->now += MINUTE - 1;
    assert_int_equal(say(test, &party, "a"), BIT(SPAM));
    struct ticket elsewhere = prompt(&party, "a");
    elsewhere.conduct.model = TEXT("another");
    assert_int_equal(complete(test, elsewhere).signals, 0);
    test->now += 1;
    assert_int_equal(say(test, &party, "a"), 0);
}

STORE_TEST(what_the_provider_failed_leaves_the_history)
{
    struct party party = stores_party("u");
    party.signals = (struct signal_limits){2, 2, NO_LIMIT, NO_LIMIT};
    say(test, &party, "older");
    test->now += 10 * SECOND;
    say(test, &party, "other");
    for (int i = 0; i < 40; i++) {
        struct ticket ticket = prompt(&party, "same");
        ticket.settlement.provider_failed = true;
        assert_int_equal(complete(test, ticket).signals, 0);
    }
    assert_int_equal(say(test, &party, "same") | say(test, &party, "same"), 0);
    assert_int_equal(say(test, &party, "same"), BIT(SPAM) | BIT(FLOOD));
}

STORE_TEST(a_late_failure_takes_back_nothing_newer)
{
    struct party party = stores_party("u");
    party.signals.flood_requests = 1;
    struct ticket slow = prompt(&party, "slow");
    slow.settlement.provider_failed = true;
    stores_run(test, &slow, STEP_ENTER);
    stores_run(test, &slow, STEP_JUDGE);
    test->now += 10 * SECOND;
    assert_int_equal(say(test, &party, "a") | say(test, &party, "b"), 0);
    stores_run(test, &slow, STEP_SETTLE);
    assert_int_equal(say(test, &party, "c"), BIT(FLOOD));
}

STORE_TEST(a_failure_counts_for_nothing_where_floods_are_not_watched)
{
    struct party party = stores_party("u");
    struct ticket ticket = prompt(&party, "a");
    ticket.settlement.provider_failed = true;
    complete(test, ticket);
    ticket = stores_ticket(&party);
    ticket.settlement.provider_failed = true;
    complete(test, ticket);
    party.signals.flood_requests = 0;
    assert_int_equal(say(test, &party, "b"), 0);
    assert_int_equal(say(test, &party, "c"), BIT(FLOOD));
}

STORE_TEST(fuzzing_needs_one_length_some_difference_and_ten_minutes)
{
    struct party party = stores_party("u");
    party.signals.fuzz_run = 3;
    static const char *const texts[] = {"aa", "aa", "aa", "b", "cc", "dd", "ee"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        assert_int_equal(say(test, &party, texts[i]), 0);
    }
    test->now += SIGNALS_MEMORY - 1;
    assert_int_equal(say(test, &party, "ff"), BIT(FUZZING));
    test->now += 1;
    assert_int_equal(say(test, &party, "gg"), 0);
}

STORE_TEST(the_longest_fuzz_run_fires_on_time)
{
    struct party party = stores_party("u");
    party.signals.fuzz_run = SIGNALS_LONGEST_RUN;
    for (int i = 0; i < SIGNALS_LONGEST_RUN + 4; i++) {
        char text[16];
        (void)snprintf(text, sizeof text, "%04d", i);
        assert_int_equal(say(test, &party, text), i < SIGNALS_LONGEST_RUN ? 0 : BIT(FUZZING));
    }
}

STORE_TEST(volume_scores_only_beside_another_signal)
{
    struct party party = stores_party("u");
    party.signals = (struct signal_limits){1, NO_LIMIT, 3, NO_LIMIT};
    assert_int_equal(say(test, &party, "abc"), 0);
    assert_int_equal(say(test, &party, "abcd"), BIT(VOLUME));
    assert_int_equal(position_of(test, &party).score, 0);
    assert_int_equal(say(test, &party, "abcd"), BIT(VOLUME) | BIT(SPAM));
    assert_int_equal(position_of(test, &party).score, 2);
    assert_string_equal(signals_name(SIGNAL_VOLUME), "volume");
}

/* The signals of the first request to pass after refusals in so many different seconds. */
static unsigned after_hammering(struct test_store *test, struct party *party, int seconds)
{
    party->members[0].max_requests = 1;
    say(test, party, "first");
    for (int i = 0; i < 2 * seconds; i++) {
        assert_int_equal(complete(test, prompt(party, "again")).refusal.code, REFUSAL_RATE_LIMITED);
        test->now += SECOND / 2;
    }
    test->now += MINUTE;
    unsigned signals = say(test, party, "at last");
    test->now += MINUTE;
    return signals;
}

STORE_TEST(ignoring_retry_after_is_a_flood_from_the_twenty_first_second)
{
    struct party party = stores_party("u");
    assert_int_equal(after_hammering(test, &party, 30), 0);
    party.signals.flood_requests = 5;
    assert_int_equal(after_hammering(test, &party, 20), 0);
    assert_int_equal(after_hammering(test, &party, 21), BIT(FLOOD));
    party.scores = false;
    assert_int_equal(after_hammering(test, &party, 30), 0);
}

STORE_TEST(the_ladder_and_its_decay)
{
    struct party party = stores_party("u");
    party.members[0].max_requests = 9;
    party.alerts = true;
    assert_int_equal(offend(test, &party, 2, false).sanction, SANCTION_WARNING);
    struct verdict verdict = offend(test, &party, 2, false);
    assert_string_equal(sanction_name(verdict.sanction), "throttle");
    assert_int_equal(verdict.positions[0].max_requests, 5);
    assert_int_equal(verdict.positions[0].throttle_left, 20 * MINUTE);

    verdict = offend(test, &party, 1, true);
    assert_int_equal(verdict.refusal.code, REFUSAL_BANNED);
    assert_int_equal(verdict.refusal.wait, HOUR);
    assert_int_equal(verdict.alert_count, 1);
    assert_int_equal(stores_count(test, SPACE_BAN), 1);
    test->now += HOUR - 1;
    assert_int_equal(complete(test, prompt(&party, "hi")).refusal.wait, 1);
    test->now += 10 * MINUTE;
    assert_int_equal(position_of(test, &party).score, 5);
    test->now += 1;
    assert_int_equal(position_of(test, &party).score, 4);

    verdict = offend(test, &party, 6, false);
    assert_int_equal(verdict.sanction, SANCTION_LONG_BAN);
    assert_int_equal(verdict.refusal.wait, DAY);
    assert_int_equal(verdict.positions[0].running, 0);
    assert_int_equal(verdict.positions[0].held[BUDGET_DAILY_TOKENS], 0);
    sentence(test, &party, 0);
    assert_int_equal(position_of(test, &party).score, 0);
    assert_int_equal(stores_count(test, SPACE_BAN), 0);
}

STORE_TEST(retry_after_knows_that_a_throttle_ends)
{
    struct party party = stores_party("u");
    party.members[0].max_requests = 2;
    party.members[0].window = HOUR;
    offend(test, &party, 3, false);
    struct verdict verdict = complete(test, prompt(&party, "hi"));
    assert_int_equal(verdict.refusal.wait, 10 * MINUTE);
    assert_non_null(strstr(verdict.refusal.message, "halved"));
    test->now += 10 * MINUTE;
    assert_true(complete(test, prompt(&party, "hi")).admitted);
}

STORE_TEST(a_hit_scores_again_after_an_hour_and_for_each_caller)
{
    struct party party = stores_party("u");
    struct party other = stores_party("v");
    struct offence offence = {.rule = TEXT("rule"), .score = 1};
    struct ticket ticket = prompt(&party, "hi");
    ticket.conduct.offences = &offence;
    ticket.conduct.offence_count = 1;
    assert_true(complete(test, ticket).struck);
    test->now += HOUR - 1;
    assert_false(complete(test, ticket).struck);
    test->now += 1;
    assert_true(complete(test, ticket).struck);
    ticket.party = &other;
    assert_true(complete(test, ticket).struck);
}

STORE_TEST(the_unnamed_person_never_scores)
{
    struct party party = stores_party("u");
    party.scores = false;
    assert_true(offend(test, &party, 50, false).admitted);
    assert_false(offend(test, &party, 50, true).struck);
    assert_int_equal(position_of(test, &party).score, 0);
}

STORE_TEST(what_was_observed_is_never_enforced)
{
    struct party party = stores_party("u");
    party.members[0].observes = true;
    struct verdict verdict = offend(test, &party, 7, false);
    assert_true(verdict.admitted && verdict.sanction == SANCTION_BAN);
    assert_int_equal(stores_count(test, SPACE_BAN), 0);
    party.members[0].observes = false;
    verdict = offend(test, &party, 1, false);
    assert_true(verdict.admitted);
    assert_int_equal(verdict.positions[0].score, 1);
}

STORE_TEST(an_operators_ban_holds_under_observe_and_stops_a_request_that_has_entered)
{
    struct party party = stores_party("u");
    party.members[0].observes = true;
    struct ticket early = prompt(&party, "hi");
    stores_run(test, &early, STEP_ENTER);
    assert_int_equal(sentence(test, &party, MINUTE).positions[0].ban_left, MINUTE);
    assert_int_equal(stores_run(test, &early, STEP_JUDGE), REFUSAL_BANNED);
    assert_true(early.verdict.released);
    assert_int_equal(stores_run(test, &early, STEP_CHECK), REFUSAL_BANNED);
}

STORE_TEST(a_step_back_of_the_clock_does_not_lengthen_a_ban)
{
    struct party party = stores_party("u");
    offend(test, &party, 5, false);
    test->now -= 365 * DAY;
    assert_int_equal(position_of(test, &party).ban_left, HOUR);
    test->now += HOUR;
    assert_int_equal(position_of(test, &party).ban_left, 0);
}

STORE_TEST(a_ban_names_its_end_user_or_address)
{
    static const struct {
        struct account_id id;
        const char *described;
    } cases[] = {
        {{ACCOUNT_END_USER, {"app", 3}, {"p\"1", 3}}, "end user \"p\\\"1\" of user \"app\""},
        {{ACCOUNT_ADDRESS, {"u", 1}, {"192.0.2.1", 9}}, "user \"u\" at 192.0.2.1"},
        {{ACCOUNT_TEAM, {0}, {"u", 1}}, "team \"u\""},
        {{ACCOUNT_SERVICE, {0}, {0}}, "the service"},
    };
    struct party user = stores_party("u");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct party party = party_empty();
        party_add(&party, cases[i].id);
        struct buffer words = {0};
        party_describe(&cases[i].id, &words);
        assert_text_equal(buffer_text(&words), cases[i].described);
        buffer_free(&words);
        if (!party_is_shared(&cases[i].id)) {
            sentence(test, &party, HOUR);
            assert_int_equal(stores_count(test, SPACE_BAN), i + 1);
        }
    }
    assert_int_equal(position_of(test, &user).ban_left, 0);
}

static void carry_in(struct books *books, void *balance)
{
    struct party party = stores_party("anybody");
    balance_raise(books, &party.ladder, balance);
}

STORE_TEST(a_ban_that_is_carried_in_wins_unless_it_was_only_observed)
{
    for (int by_hand = 0; by_hand < 2; by_hand++) {
        struct party party = stores_party(by_hand ? "banned by hand" : "observed");
        sentence(test, &party, MINUTE);
        struct balance balance = {.id = party.members[0].id,
                                  .standing = {.ban_until = HOUR, .observed = true, .by_hand = by_hand}};
        stores_decide(test, carry_in, &balance);
        assert_int_equal(position_of(test, &party).ban_left, by_hand ? HOUR : MINUTE);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spam_looks_at_five_prompts_and_one_minute),
        cmocka_unit_test(what_the_provider_failed_leaves_the_history),
        cmocka_unit_test(a_late_failure_takes_back_nothing_newer),
        cmocka_unit_test(a_failure_counts_for_nothing_where_floods_are_not_watched),
        cmocka_unit_test(fuzzing_needs_one_length_some_difference_and_ten_minutes),
        cmocka_unit_test(the_longest_fuzz_run_fires_on_time),
        cmocka_unit_test(volume_scores_only_beside_another_signal),
        cmocka_unit_test(ignoring_retry_after_is_a_flood_from_the_twenty_first_second),
        cmocka_unit_test(the_ladder_and_its_decay),
        cmocka_unit_test(retry_after_knows_that_a_throttle_ends),
        cmocka_unit_test(a_hit_scores_again_after_an_hour_and_for_each_caller),
        cmocka_unit_test(the_unnamed_person_never_scores),
        cmocka_unit_test(what_was_observed_is_never_enforced),
        cmocka_unit_test(an_operators_ban_holds_under_observe_and_stops_a_request_that_has_entered),
        cmocka_unit_test(a_step_back_of_the_clock_does_not_lengthen_a_ban),
        cmocka_unit_test(a_ban_names_its_end_user_or_address),
        cmocka_unit_test(a_ban_that_is_carried_in_wins_unless_it_was_only_observed),
    };
    return stores_run_tests(tests, COUNT_OF(tests));
}

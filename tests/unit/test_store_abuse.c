/* Signals, scores, throttles and bans, call by call. */
#include "unit.h"

#include "limits/balance.h"
#include "limits/ban.h"
#include "stores.h"

#include <stdio.h>

#define BIT(signal) (1U << SIGNAL_##signal)

static struct test_call prompt(const struct account_chain *chain, const char *text)
{
    struct test_call call = call_for(chain);
    call.abuse.prompt = (struct abuse_prompt){.has_newest = true,
                                              .fingerprint = text_hash(text_of(text)),
                                              .model = TEXT("m"),
                                              .chars = (int64_t)strlen(text),
                                              .newest_chars = (int64_t)strlen(text)};
    return call;
}

/* Takes a call through a whole call, and returns the outcome on it before it was settled. */
static struct outcome complete(struct test_store *test, struct test_call call)
{
    stores_run(test, &call, call_admit_and_reserve);
    struct outcome outcome = call.outcome;
    stores_run(test, &call, call_settle);
    return outcome;
}

static unsigned say(struct test_store *test, const struct account_chain *chain, const char *text)
{
    return complete(test, prompt(chain, text)).abuse.signals;
}

static struct outcome offend(struct test_store *test, const struct account_chain *chain, int64_t score, bool rejected)
{
    struct rule_hit hit = {.rule = TEXT("rule"), .score = score};
    digest_random(hit.matched.bytes, sizeof hit.matched.bytes);
    struct test_call call = prompt(chain, "hi");
    call.abuse.hits = &hit;
    call.abuse.hit_count = 1;
    if (!rejected) {
        return complete(test, call);
    }
    stores_run(test, &call, call_admit_and_reject);
    return call.outcome;
}

struct ban_job {
    struct ban_input input;
    struct ban_result result;
};

static void run_ban(struct limit_txn *txn, void *context)
{
    struct ban_job *job = context;
    ban_set(txn, &job->input, &job->result);
}

static struct account_status ban_for(struct test_store *test, const struct account_chain *chain, duration length)
{
    struct ban_job job = {.input = {chain, length}};
    stores_decide(test, run_ban, &job);
    return job.result.status.accounts[0];
}

STORE_TEST(spam_looks_at_five_prompts_and_one_minute)
{
    struct account_chain chain = stores_chain("u");
    chain.signals.spam_repeats = 2;
    static const char *const texts[] = {"a", "a", "b", "c", "d", "e", "a", "f"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        assert_int_equal(say(test, &chain, texts[i]), 0);
    }
    assert_int_equal(say(test, &chain, "a"), 0);
    test->now += MINUTE - 1;
    assert_int_equal(say(test, &chain, "a"), BIT(SPAM));
    struct test_call elsewhere = prompt(&chain, "a");
    elsewhere.abuse.prompt.model = TEXT("another");
    assert_int_equal(complete(test, elsewhere).abuse.signals, 0);
    test->now += 1;
    assert_int_equal(say(test, &chain, "a"), 0);
}

STORE_TEST(what_the_provider_failed_leaves_the_history)
{
    struct account_chain chain = stores_chain("u");
    chain.signals = (struct signal_limits){2, 2, NO_LIMIT, NO_LIMIT, false};
    say(test, &chain, "older");
    test->now += 10 * SECOND;
    say(test, &chain, "other");
    for (int i = 0; i < 40; i++) {
        struct test_call call = prompt(&chain, "same");
        call.settlement.provider_failed = true;
        assert_int_equal(complete(test, call).abuse.signals, 0);
    }
    assert_int_equal(say(test, &chain, "same") | say(test, &chain, "same"), 0);
    assert_int_equal(say(test, &chain, "same"), BIT(SPAM) | BIT(FLOOD));
}

STORE_TEST(a_late_failure_takes_back_nothing_newer)
{
    struct account_chain chain = stores_chain("u");
    chain.signals.flood_requests = 1;
    struct test_call slow = prompt(&chain, "slow");
    slow.settlement.provider_failed = true;
    stores_run(test, &slow, call_admit);
    stores_run(test, &slow, call_reserve);
    test->now += 10 * SECOND;
    assert_int_equal(say(test, &chain, "a") | say(test, &chain, "b"), 0);
    stores_run(test, &slow, call_settle);
    assert_int_equal(say(test, &chain, "c"), BIT(FLOOD));
}

STORE_TEST(a_failure_counts_for_nothing_where_floods_are_not_watched)
{
    struct account_chain chain = stores_chain("u");
    struct test_call call = prompt(&chain, "a");
    call.settlement.provider_failed = true;
    complete(test, call);
    call = call_for(&chain);
    call.settlement.provider_failed = true;
    complete(test, call);
    chain.signals.flood_requests = 0;
    assert_int_equal(say(test, &chain, "b"), 0);
    assert_int_equal(say(test, &chain, "c"), BIT(FLOOD));
}

STORE_TEST(fuzzing_needs_one_length_some_difference_and_ten_minutes)
{
    struct account_chain chain = stores_chain("u");
    chain.signals.fuzz_run = 3;
    static const char *const texts[] = {"aa", "aa", "aa", "b", "cc", "dd", "ee"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        assert_int_equal(say(test, &chain, texts[i]), 0);
    }
    test->now += SIGNALS_MEMORY - 1;
    assert_int_equal(say(test, &chain, "ff"), BIT(FUZZING));
    test->now += 1;
    assert_int_equal(say(test, &chain, "gg"), 0);
}

STORE_TEST(the_longest_fuzz_run_fires_on_time)
{
    struct account_chain chain = stores_chain("u");
    chain.signals.fuzz_run = SIGNALS_LONGEST_RUN;
    for (int i = 0; i < SIGNALS_LONGEST_RUN + 4; i++) {
        char text[16];
        (void)snprintf(text, sizeof text, "%04d", i);
        assert_int_equal(say(test, &chain, text), i < SIGNALS_LONGEST_RUN ? 0 : BIT(FUZZING));
    }
}

STORE_TEST(volume_scores_only_beside_another_signal)
{
    struct account_chain chain = stores_chain("u");
    chain.signals = (struct signal_limits){1, NO_LIMIT, 3, NO_LIMIT, false};
    assert_int_equal(say(test, &chain, "abc"), 0);
    assert_int_equal(say(test, &chain, "abcd"), BIT(VOLUME));
    assert_int_equal(stores_status(test, &chain, 0).score, 0);
    assert_int_equal(say(test, &chain, "abcd"), BIT(VOLUME) | BIT(SPAM));
    assert_int_equal(stores_status(test, &chain, 0).score, 2);
    assert_string_equal(signals_name(SIGNAL_VOLUME), "volume");
}

/* The signals of the first request to pass after refusals in so many different seconds. */
static unsigned after_hammering(struct test_store *test, struct account_chain *chain, int seconds)
{
    chain->accounts[0].max_requests = 1;
    say(test, chain, "first");
    for (int i = 0; i < 2 * seconds; i++) {
        assert_int_equal(complete(test, prompt(chain, "again")).refusal.code, REFUSAL_RATE_LIMITED);
        test->now += SECOND / 2;
    }
    test->now += MINUTE;
    unsigned signals = say(test, chain, "at last");
    test->now += MINUTE;
    return signals;
}

STORE_TEST(ignoring_retry_after_is_a_flood_from_the_twenty_first_second)
{
    struct account_chain chain = stores_chain("u");
    assert_int_equal(after_hammering(test, &chain, 30), 0);
    chain.signals.flood_requests = 5;
    assert_int_equal(after_hammering(test, &chain, 20), 0);
    assert_int_equal(after_hammering(test, &chain, 21), BIT(FLOOD));
    chain.scores = false;
    assert_int_equal(after_hammering(test, &chain, 30), 0);
}

/* The signals of the next prompt to pass at an address, after so many refusals within half a minute. */
static unsigned after_refusals(struct test_store *test, const struct account_chain *chain, int refusals,
                               const char *next)
{
    say(test, chain, "first");
    for (int i = 0; i < refusals; i++) {
        assert_int_equal(complete(test, prompt(chain, "mine")).refusal.code, REFUSAL_RATE_LIMITED);
        test->now += 30 * SECOND / refusals;
    }
    test->now += MINUTE;
    unsigned signals = say(test, chain, next);
    test->now += MINUTE;
    return signals;
}

STORE_TEST(a_crowd_at_one_address_is_no_flood_but_a_script_there_is)
{
    struct account_chain chain = stores_chain("ip:203.0.113.9");
    chain.accounts[0].id.kind = ACCOUNT_ANONYMOUS;
    chain.accounts[0].max_requests = 1;
    chain.signals = (struct signal_limits){3, 5, NO_LIMIT, NO_LIMIT, false};
    assert_int_equal(after_refusals(test, &chain, SIGNALS_CROWD, "other"), 0);
    assert_int_equal(after_refusals(test, &chain, SIGNALS_CROWD + 1, "other"), BIT(FLOOD));
    assert_int_equal(after_refusals(test, &chain, 25, "other"), 0);
    assert_int_equal(after_refusals(test, &chain, 25, "first"), BIT(FLOOD));
}

/* Admits eight calls and then reserves them, `gap` later, and returns the score. */
static int64_t score_of_wave(struct test_store *test, const struct account_chain *chain, duration gap)
{
    struct test_call calls[8];
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        calls[i] = prompt(chain, "hi");
        assert_int_equal(stores_run(test, &calls[i], call_admit), REFUSAL_NONE);
    }
    test->now += gap;
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        assert_int_equal(stores_run(test, &calls[i], call_reserve), REFUSAL_NONE);
    }
    return stores_status(test, chain, 0).score;
}

STORE_TEST(requests_that_were_admitted_together_score_their_burst_once)
{
    struct account_chain chain = stores_chain("u");
    chain.signals.flood_requests = 2;
    assert_int_equal(score_of_wave(test, &chain, 1), 1);
    assert_int_equal(score_of_wave(test, &chain, 1), 2);
}

STORE_TEST(a_burst_goes_no_further_than_a_throttle_that_ends_it)
{
    struct account_chain chain = stores_chain("u");
    chain.signals.flood_requests = 2;
    chain.signals.throttle_ends_bursts = true;
    assert_int_equal(score_of_wave(test, &chain, 0), chain.ladder.throttle_score);
}

STORE_TEST(the_ladder_and_its_decay)
{
    struct account_chain chain = stores_chain("u");
    chain.accounts[0].max_requests = 9;
    chain.alerts = true;
    assert_int_equal(offend(test, &chain, 2, false).abuse.sanction, SANCTION_WARNING);
    struct outcome outcome = offend(test, &chain, 2, false);
    assert_string_equal(sanction_name(outcome.abuse.sanction), "throttle");
    assert_int_equal(outcome.status.accounts[0].max_requests, 5);
    assert_int_equal(outcome.status.accounts[0].throttle_left, 20 * MINUTE);

    outcome = offend(test, &chain, 1, true);
    assert_int_equal(outcome.refusal.code, REFUSAL_BANNED);
    assert_int_equal(outcome.refusal.wait, HOUR);
    assert_int_equal(outcome.alerts.count, 1);
    assert_int_equal(stores_count(test, SPACE_BAN), 1);
    test->now += HOUR - 1;
    assert_int_equal(complete(test, prompt(&chain, "hi")).refusal.wait, 1);
    test->now += 10 * MINUTE;
    assert_int_equal(stores_status(test, &chain, 0).score, 5);
    test->now += 1;
    assert_int_equal(stores_status(test, &chain, 0).score, 4);

    outcome = offend(test, &chain, 6, false);
    assert_int_equal(outcome.abuse.sanction, SANCTION_LONG_BAN);
    assert_int_equal(outcome.refusal.wait, DAY);
    assert_int_equal(outcome.status.accounts[0].running, 0);
    assert_int_equal(status_find_budget(&outcome.status, 0, "daily_tokens")->held, 0);
    ban_for(test, &chain, 0);
    assert_int_equal(stores_status(test, &chain, 0).score, 0);
    assert_int_equal(stores_count(test, SPACE_BAN), 0);
}

STORE_TEST(retry_after_knows_that_a_throttle_ends)
{
    struct account_chain chain = stores_chain("u");
    chain.accounts[0].max_requests = 2;
    chain.accounts[0].window = HOUR;
    offend(test, &chain, 3, false);
    struct outcome outcome = complete(test, prompt(&chain, "hi"));
    assert_int_equal(outcome.refusal.wait, 10 * MINUTE);
    assert_non_null(strstr(outcome.refusal.message, "halved"));
    test->now += 10 * MINUTE;
    assert_true(complete(test, prompt(&chain, "hi")).refusal.code == REFUSAL_NONE);
}

STORE_TEST(a_hit_scores_again_after_an_hour_and_for_each_caller)
{
    struct account_chain chain = stores_chain("u");
    struct account_chain other = stores_chain("v");
    struct rule_hit hit = {.rule = TEXT("rule"), .score = 1};
    struct test_call call = prompt(&chain, "hi");
    call.abuse.hits = &hit;
    call.abuse.hit_count = 1;
    assert_int_equal(complete(test, call).abuse.new_hits, 1);
    test->now += HOUR - 1;
    assert_int_equal(complete(test, call).abuse.new_hits, 0);
    test->now += 1;
    assert_int_equal(complete(test, call).abuse.new_hits, 1);
    call.chain = &other;
    assert_int_equal(complete(test, call).abuse.new_hits, 1);
}

STORE_TEST(the_unnamed_end_user_never_scores)
{
    struct account_chain chain = stores_chain("u");
    chain.scores = false;
    assert_true(offend(test, &chain, 50, false).refusal.code == REFUSAL_NONE);
    assert_int_equal(offend(test, &chain, 50, true).abuse.new_hits, 0);
    assert_int_equal(stores_status(test, &chain, 0).score, 0);
}

STORE_TEST(what_was_observed_is_never_enforced)
{
    struct account_chain chain = stores_chain("u");
    chain.accounts[0].observes = true;
    struct outcome outcome = offend(test, &chain, 7, false);
    assert_true(outcome.refusal.code == REFUSAL_NONE && outcome.abuse.sanction == SANCTION_BAN);
    assert_int_equal(stores_count(test, SPACE_BAN), 0);
    chain.accounts[0].observes = false;
    outcome = offend(test, &chain, 1, false);
    assert_true(outcome.refusal.code == REFUSAL_NONE);
    assert_int_equal(outcome.status.accounts[0].score, 1);
}

STORE_TEST(an_operators_ban_holds_under_observe_and_stops_a_request_that_was_admitted)
{
    struct account_chain chain = stores_chain("u");
    chain.accounts[0].observes = true;
    struct test_call early = prompt(&chain, "hi");
    stores_run(test, &early, call_admit);
    assert_int_equal(ban_for(test, &chain, MINUTE).ban_left, MINUTE);
    assert_int_equal(stores_run(test, &early, call_reserve), REFUSAL_BANNED);
    assert_int_equal(stores_count(test, SPACE_LEASE), 0);
    assert_int_equal(stores_run(test, &early, call_check), REFUSAL_BANNED);
}

STORE_TEST(a_step_back_of_the_clock_does_not_lengthen_a_ban)
{
    struct account_chain chain = stores_chain("u");
    offend(test, &chain, 5, false);
    test->now -= 365 * DAY;
    assert_int_equal(stores_status(test, &chain, 0).ban_left, HOUR);
    test->now += HOUR;
    assert_int_equal(stores_status(test, &chain, 0).ban_left, 0);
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
    struct account_chain user = stores_chain("u");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct account_chain chain = account_chain_empty();
        account_chain_add(&chain, cases[i].id);
        struct buffer words = {0};
        account_id_describe(&cases[i].id, &words);
        assert_text_equal(buffer_text(&words), cases[i].described);
        buffer_free(&words);
        if (!account_id_is_shared(&cases[i].id)) {
            ban_for(test, &chain, HOUR);
            assert_int_equal(stores_count(test, SPACE_BAN), i + 1);
        }
    }
    assert_int_equal(stores_status(test, &user, 0).ban_left, 0);
}

static void carry_in(struct limit_txn *txn, void *balance)
{
    struct account_chain chain = stores_chain("anybody");
    balance_raise(txn, &chain.ladder, balance);
}

STORE_TEST(a_ban_that_is_carried_in_wins_unless_it_was_only_observed)
{
    for (int by_hand = 0; by_hand < 2; by_hand++) {
        struct account_chain chain = stores_chain(by_hand ? "banned by hand" : "observed");
        ban_for(test, &chain, MINUTE);
        struct balance balance = {.id = chain.accounts[0].id,
                                  .sanction = {.ban_until = HOUR, .observed = true, .by_hand = by_hand}};
        stores_decide(test, carry_in, &balance);
        assert_int_equal(stores_status(test, &chain, 0).ban_left, by_hand ? HOUR : MINUTE);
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
        cmocka_unit_test(a_crowd_at_one_address_is_no_flood_but_a_script_there_is),
        cmocka_unit_test(requests_that_were_admitted_together_score_their_burst_once),
        cmocka_unit_test(a_burst_goes_no_further_than_a_throttle_that_ends_it),
        cmocka_unit_test(the_ladder_and_its_decay),
        cmocka_unit_test(retry_after_knows_that_a_throttle_ends),
        cmocka_unit_test(a_hit_scores_again_after_an_hour_and_for_each_caller),
        cmocka_unit_test(the_unnamed_end_user_never_scores),
        cmocka_unit_test(what_was_observed_is_never_enforced),
        cmocka_unit_test(an_operators_ban_holds_under_observe_and_stops_a_request_that_was_admitted),
        cmocka_unit_test(a_step_back_of_the_clock_does_not_lengthen_a_ban),
        cmocka_unit_test(a_ban_names_its_end_user_or_address),
        cmocka_unit_test(a_ban_that_is_carried_in_wins_unless_it_was_only_observed),
    };
    return stores_run_tests(tests, COUNT_OF(tests));
}

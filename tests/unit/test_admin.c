/* The operations of src/admin, called as a front end calls them: their results and their refusals. */
#include "unit.h"

#include "admin/bans.h"
#include "admin/catalog.h"
#include "admin/explain/explain.h"
#include "admin/refund.h"
#include "admin/roster/roster_import.h"
#include "admin/rows/row_list.h"
#include "admin/token_activity.h"
#include "admin/tokens.h"
#include "admin/usage/usage_report.h"
#include "db/database_file.h"
#include "stores.h"

#include <stdlib.h>

#define ACTOR(test) (&(struct actor){(test)->directory, "command", TEXT("root"), 0})

struct installation {
    char directory[32];
    struct database policy, state;
    struct service *service;
    struct account_ref account;
    struct arena arena;
    struct result_table table;
    struct row_change token;
    struct refusal refusal;
};

#define ADMIN_TEST(name)                                                                                               \
    static void name##_on(struct installation *test);                                                                  \
    static void name(void **fixture)                                                                                   \
    {                                                                                                                  \
        name##_on(*fixture);                                                                                           \
    }                                                                                                                  \
    static void name##_on(struct installation *test)

#define assert_refused(done, expected_code, field)                                                                     \
    do {                                                                                                               \
        assert_false(done);                                                                                            \
        assert_int_equal(test->refusal.code, expected_code);                                                           \
        assert_string_equal(test->refusal.param, field);                                                               \
        assert_null(strstr(test->refusal.message, "--"));                                                              \
        assert_null(strstr(test->refusal.message, test->directory));                                                   \
    } while (0)

static int set_up(void **fixture)
{
    struct installation *test = *fixture = calloc(1, sizeof *test);
    assert_non_null(test);
    *test = (struct installation){.directory = "/tmp/tollgate-XXXXXX"};
    assert_non_null(mkdtemp(test->directory));
    assert_true(database_open(&test->policy, test->directory, &policy_schema, NULL, DATABASE_CREATE));
    assert_true(database_open(&test->state, test->directory, &state_schema, NULL, DATABASE_CREATE));
    assert_true(database_script(&test->policy,
                                "INSERT INTO tiers(name, key_by) VALUES ('kiosk', 'address');"
                                "INSERT INTO tiers(name) VALUES ('open');"
                                "INSERT INTO users(name, tier) VALUES ('alice', 'open'), ('app', 'kiosk');"
                                "INSERT INTO tokens(hash, user, end_user_tier) VALUES (zeroblob(32), 'app', 'open');"
                                "INSERT INTO upstreams(name, base_url) VALUES ('local', 'http://127.0.0.1:1');"
                                "INSERT INTO models(name, upstream) VALUES ('m', 'local')"));
    test->service = service_open(test->directory, SERVICE_COMMAND, 0, (struct waiter){0});
    assert_non_null(test->service);
    assert_true(catalog_load(&test->refusal));
    return 0;
}

static int tear_down(void **fixture)
{
    struct installation *test = *fixture;
    result_table_free(&test->table);
    result_table_free(&test->token.row);
    arena_free(&test->arena);
    account_ref_release(&test->account);
    service_close(test->service);
    database_close(&test->policy);
    database_close(&test->state);
    int result = stores_remove_directory(test->directory);
    free(test);
    return result;
}

static bool find(struct installation *test, const char *user, const char *end_user, const char *address)
{
    account_ref_release(&test->account);
    struct account_names names = {text_of(user), text_of(end_user), text_of(address)};
    return account_ref_find(test->service, names, &test->account, &test->refusal);
}

static instant ban(struct installation *test, const char *user, const char *end_user, const char *address,
                   int64_t seconds)
{
    instant until = 0;
    assert_true(find(test, user, end_user, address));
    assert_true(bans_add(test->service, ACTOR(test), &test->account, (struct ban_term){seconds, NEVER}, &until,
                         &test->refusal));
    return until;
}

static struct ban_list list_bans(struct installation *test, struct bans_query query)
{
    struct ban_list list;
    assert_true(bans_list(test->service, &query, &test->arena, &list, &test->refusal));
    return list;
}

/* Sets up a new token of `user`, with one more column unless that is NULL. */
static struct row_change *new_token(struct installation *test, const char *user, const char *column, const char *value)
{
    result_table_free(&test->token.row);
    test->token = (struct row_change){.verb = ROW_CREATE, .key.table = catalog_get("tokens")};
    fields_add(&test->token.fields, &test->arena, (struct named_value){TEXT("user"), FIELD_TEXT, text_of(user)});
    if (column) {
        fields_add(&test->token.fields, &test->arena,
                   (struct named_value){text_of(column), FIELD_TEXT, text_of(value)});
    }
    return &test->token;
}

static bool add_token(struct installation *test, const char *user, const char *tier, const char *column,
                      const char *value)
{
    return tokens_add(ACTOR(test), new_token(test, user, column, value), text_of(tier), &test->refusal);
}

/* The id that the last new token calls with, or 0 if it does not work. */
static int64_t working_id(struct installation *test)
{
    struct caller caller = {0};
    assert_true(policy_find_token(test->service->policy, test->token.secret, (struct text){0}, &test->arena, &caller));
    int64_t id = caller.tier ? caller.token_id : 0;
    caller_release(&caller);
    return id;
}

/* Moves the first part of a result to the test's table, and closes it. */
static bool take_rows(struct installation *test, bool opened, struct result_cursor *cursor)
{
    if (opened) {
        result_cursor_first(cursor);
        test->table = cursor->table;
        cursor->table = (struct result_table){0};
    }
    return result_cursor_close(cursor, &test->refusal) && opened;
}

static bool list_tokens(struct installation *test, struct text user)
{
    struct result_cursor tokens;
    return take_rows(test, tokens_list(test->directory, user, &tokens, &test->refusal), &tokens);
}

ADMIN_TEST(a_new_token_works_until_it_is_revoked)
{
    assert_true(add_token(test, "bob", NULL, "label", "laptop"));
    assert_int_equal(working_id(test), 2);
    assert_true(tokens_revoke(ACTOR(test), &(struct token_selector){.id = 2}, &test->table, &test->refusal));
    assert_int_equal(working_id(test), 0);
    result_table_free(&test->table);
    assert_true(list_tokens(test, TEXT("bob")));
    assert_int_equal(result_table_rows(&test->table), 1);
    assert_text_equal(result_table_text(&test->table, 0, "label"), "laptop");
    assert_text_equal(result_table_text(&test->table, 0, "status"), "revoked");
}

ADMIN_TEST(a_refused_token_names_its_field_and_leaves_no_user)
{
    assert_refused(add_token(test, "bob", "gold", NULL, NULL), REFUSAL_NOT_FOUND, "tier");
    assert_refused(add_token(test, "bob", NULL, "end_user_tier", "gold"), REFUSAL_NOT_FOUND, "end_user_tier");
    assert_refused(add_token(test, "alice", "free", NULL, NULL), REFUSAL_INVALID_REQUEST, "tier");
    assert_refused(add_token(test, "ip:x", NULL, NULL, NULL), REFUSAL_INVALID_REQUEST, "user");
    assert_true(database_script(
        &test->policy, "CREATE TRIGGER closed BEFORE INSERT ON tokens BEGIN SELECT RAISE(ABORT, 'no more'); END"));
    assert_refused(add_token(test, "bob", NULL, NULL, NULL), REFUSAL_INVALID_REQUEST, "");
    assert_string_equal(test->refusal.message, "no more");
    assert_refused(list_tokens(test, TEXT("bob")), REFUSAL_NOT_FOUND, "user");
    assert_refused(tokens_revoke(ACTOR(test), &(struct token_selector){.id = 99}, &test->table, &test->refusal),
                   REFUSAL_NOT_FOUND, "id");
}

ADMIN_TEST(every_way_to_a_token_refuses_one_that_could_never_call)
{
    static const char *const mistakes[][2] = {{"only_models", ""},
                                              {"only_models", " , "},
                                              {"pinned_end_user", ""},
                                              {"expires_at", "2020-01-01"},
                                              {"expires_at", "2020-01-01T10:00+02:00"}};
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        const char *column = mistakes[i][0];
        assert_refused(add_token(test, "alice", NULL, column, mistakes[i][1]), REFUSAL_INVALID_REQUEST, column);
        assert_refused(rows_change(ACTOR(test), new_token(test, "alice", column, mistakes[i][1]), &test->refusal),
                       REFUSAL_INVALID_REQUEST, column);
    }
    struct roster_import import = {TEXT("name\nalice\n"), .makes_tokens = true, .expires_at = DAY};
    struct roster_result result;
    assert_refused(roster_import_run(ACTOR(test), &import, &result, &test->refusal), REFUSAL_INVALID_REQUEST,
                   "expires_at");
    roster_import_free(&result);
    assert_true(rows_change(ACTOR(test), new_token(test, "alice", "expires_at", "2999-01-01"), &test->refusal));
    assert_int_equal(working_id(test), 2);
}

static void assert_columns(const struct table *table, const char *names, const char *others)
{
    for (struct text rest = text_of(names); rest.size > 0;) {
        struct text name = text_split(&rest, ' ');
        if (!tables_find_column(table, name) && !tables_is_listed(others, name)) {
            fail_msg("%s has no column %.*s", table->name, TEXT_ARGS(name));
        }
    }
}

ADMIN_TEST(the_catalog_names_only_what_its_tables_have)
{
    for (const struct table *table = catalog; table < catalog + catalog_size; table++) {
        const char *lists[] = {table->filters, table->fixed, table->owner, table->end_user, table->once_by};
        for (size_t i = 0; i < COUNT_OF(lists); i++) {
            assert_columns(table, lists[i], NULL);
        }
        assert_columns(table, table->key, table->verbs ? NULL : "rowid");
        assert_columns(table, table->shown, table->secret ? "token action " TOKEN_ACTIVITY_COLUMNS : "more");
        struct row_page page = {0};
        assert_true(rows_list(test->directory, (struct row_key){.table = table},
                              &(struct row_query){.search = TEXT("a"), .limit = 1}, &page, &test->refusal));
        result_table_free(&page.rows);
    }
}

ADMIN_TEST(a_failed_query_is_a_fault_and_no_mistake)
{
    assert_true(database_script(&test->policy, "ALTER TABLE users RENAME TO gone"));
    assert_refused(list_tokens(test, TEXT("alice")), REFUSAL_UNAVAILABLE, "");
}

ADMIN_TEST(accounts_are_found_by_their_names)
{
    assert_true(find(test, " alice ", NULL, NULL));
    assert_int_equal(account_ref_id(&test->account)->kind, ACCOUNT_USER);
    assert_true(find(test, "app", "p1", NULL));
    assert_int_equal(account_ref_id(&test->account)->kind, ACCOUNT_END_USER);
    assert_true(find(test, "app", NULL, "2001:db8::7"));
    assert_text_equal(account_ref_id(&test->account)->name, "2001:db8::/64");

    assert_refused(find(test, "nobody", NULL, NULL), REFUSAL_NOT_FOUND, "user");
    assert_refused(find(test, NULL, NULL, NULL), REFUSAL_NOT_FOUND, "user");
    assert_refused(find(test, "alice", "p1", NULL), REFUSAL_NOT_FOUND, "end_user");
    assert_refused(find(test, "app", "", NULL), REFUSAL_INVALID_REQUEST, "end_user");
    assert_refused(find(test, "alice", NULL, "192.0.2.1"), REFUSAL_NOT_FOUND, "address");
    assert_refused(find(test, "app", NULL, "nowhere"), REFUSAL_INVALID_REQUEST, "address");
    assert_refused(find(test, "192.0.2.1", NULL, NULL), REFUSAL_INVALID_REQUEST, "user");

    assert_true(database_script(&test->policy, "UPDATE settings SET anonymous_tier = 'open'"));
    assert_true(find(test, "192.0.2.1", NULL, NULL));
    assert_text_equal(account_ref_id(&test->account)->name, "ip:192.0.2.1");
}

ADMIN_TEST(bans_are_listed_counted_and_filtered)
{
    instant soon = ban(test, "alice", NULL, NULL, 1000);
    instant last = ban(test, "app", "\xff", NULL, 3000);
    ban(test, "app", NULL, "192.0.2.1", 2000);
    struct ban_list list = list_bans(test, (struct bans_query){.most = 2, .latest_first = true});
    assert_int_equal(list.all, 3);
    assert_int_equal(list.count, 2);
    assert_int_equal(list.bans[0].until, last);
    assert_text_equal(list.bans[0].id.name, "\xff");
    assert_text_equal(list.bans[1].id.name, "192.0.2.1");
    assert_int_equal(list_bans(test, (struct bans_query){.owner = TEXT("app"), .most = 9}).count, 2);
    list = list_bans(test, (struct bans_query){.now = soon});
    assert_int_equal(list.all, 2);
    assert_int_equal(list.count, 0);
    assert_refused(
        bans_add(test->service, ACTOR(test), &test->account, (struct ban_term){5, last}, &soon, &test->refusal),
        REFUSAL_INVALID_REQUEST, "seconds");
}

ADMIN_TEST(lifting_a_users_ban_frees_its_addresses_and_not_its_end_users)
{
    ban(test, "app", "p1", NULL, 1000);
    ban(test, "app", NULL, "192.0.2.1", 1000);
    ban(test, "app", NULL, NULL, 1000);
    struct lifted_bans lifted;
    assert_true(bans_lift(test->service, ACTOR(test), &test->account, &test->arena, &lifted, &test->refusal));
    assert_int_equal(lifted.count, 2);
    assert_text_equal(lifted.accounts[1].name, "192.0.2.1");
    struct ban_list list = list_bans(test, (struct bans_query){.most = 9});
    assert_int_equal(list.count, 1);
    assert_text_equal(list.bans[0].id.name, "p1");
}

/* Takes NULL for an account that is not blocked. */
static void assert_reason(struct installation *test, const char *user, const char *code)
{
    struct explanation explanation;
    assert_true(find(test, user, NULL, NULL));
    assert_true(explain_account(test->service, &test->account, &explanation, &test->refusal));
    assert_int_equal(explanation.blocked, code != NULL);
    if (code) {
        assert_text_equal(result_table_text(&explanation.sections[EXPLAIN_REASONS], 0, "code"), code);
    }
    explain_free(&explanation);
}

ADMIN_TEST(explain_gives_the_reason)
{
    assert_reason(test, "alice", "invalid_token");
    assert_reason(test, "app", NULL);
    assert_true(database_script(&test->policy, "UPDATE users SET daily_tokens = 504"));
    assert_reason(test, "app", NULL);
    assert_true(database_script(&test->policy, "UPDATE users SET daily_tokens = 503"));
    assert_reason(test, "app", "budget_exhausted");
    ban(test, "app", NULL, NULL, 1000);
    assert_reason(test, "app", "banned");
}

/* Estimated calls on day 100, in its first three microseconds. */
static void add_calls(struct installation *test)
{
    assert_true(database_script(
        &test->state,
        "INSERT INTO calls(request, worker, at, day, user, token_id, generation, route, model, listed_model, upstream,"
        " input, output, cost, metering) SELECT randomblob(12), 1, 100 * 86400000000 + key, 100, value, 1, 0, '/', 'm',"
        " 'm', 'local', 10, 20, 7, 3 FROM json_each('[\"alice\", \"alice\", \"app\"]')"));
}

ADMIN_TEST(a_refund_is_given_once_and_a_dry_run_gives_none)
{
    add_calls(test);
    struct refund_query query = {.since = 100 * DAY, .until = 100 * DAY + 2};
    struct refund_result result;
    for (int run = 0; run < 3; run++) {
        query.dry_run = run == 0;
        assert_true(refund_calls(test->service, &query, &result, &test->refusal));
        assert_int_equal(result.calls, run < 2 ? 2 : 0);
        assert_int_equal(result.total.tokens, run < 2 ? 60 : 0);
        assert_int_equal(result.total.nanos, run < 2 ? 14 : 0);
    }
    query.upstream = TEXT("other");
    assert_refused(refund_calls(test->service, &query, &result, &test->refusal), REFUSAL_NOT_FOUND, "upstream");
    query.until = query.since;
    assert_refused(refund_calls(test->service, &query, &result, &test->refusal), REFUSAL_INVALID_REQUEST, "since");
}

ADMIN_TEST(usage_is_grouped_and_totalled)
{
    assert_true(database_script(
        &test->state,
        "INSERT INTO user_days VALUES (100, 'alice', '', 'm', '', '', 2, 10, 0, 0, 20, 7, 0),"
        " (101, 'app', 'p1', 'm', '', '', 1, 1, 0, 0, 2, 9, 0), (102, 'app', '', 'm', '', '', 1, 1, 0, 0, 1, 1, 0)"));
    struct usage_query query = {.first_day = 100, .last_day = 101, .by[USAGE_BY_END_USER] = true};
    struct usage_report report;
    assert_true(take_rows(test, usage_report_open(test->directory, &query, &report, &test->refusal), &report.cursor));
    assert_int_equal(result_table_rows(&test->table), 2);
    assert_text_equal(result_table_text(&test->table, 0, "user"), "app");
    assert_text_equal(result_table_text(&test->table, 0, "end_user"), "p1");
    assert_int_equal(report.total.requests, 3);
    assert_int_equal(report.total.nanos, 16);
    query.user = TEXT("nobody");
    assert_refused(take_rows(test, usage_report_open(test->directory, &query, &report, &test->refusal), &report.cursor),
                   REFUSAL_NOT_FOUND, "user");
}

#define INSTALLED(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        INSTALLED(a_new_token_works_until_it_is_revoked),
        INSTALLED(a_refused_token_names_its_field_and_leaves_no_user),
        INSTALLED(every_way_to_a_token_refuses_one_that_could_never_call),
        INSTALLED(the_catalog_names_only_what_its_tables_have),
        INSTALLED(a_failed_query_is_a_fault_and_no_mistake),
        INSTALLED(accounts_are_found_by_their_names),
        INSTALLED(bans_are_listed_counted_and_filtered),
        INSTALLED(lifting_a_users_ban_frees_its_addresses_and_not_its_end_users),
        INSTALLED(explain_gives_the_reason),
        INSTALLED(a_refund_is_given_once_and_a_dry_run_gives_none),
        INSTALLED(usage_is_grouped_and_totalled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

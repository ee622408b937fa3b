#include "admin/check/check.h"

#include "admin/check/check_files.h"
#include "admin/check/check_policy.h"
#include "admin/check/check_price_lists.h"
#include "admin/check/check_upstreams.h"
#include "admin/machines.h"
#include "admin/token_activity.h"
#include "base/progress.h"
#include "cluster/roles.h"
#include "db/database_file.h"
#include "gate/service/service.h"
#include "sql.h"
#include "store/binding.h"
#include "store/limiter.h"

#include <unistd.h>

enum { IDLE_DAYS = 90 };

static const char *usual_remedy(const struct database *database)
{
    if (database->error == SQLITE_BUSY) {
        return "end the transaction that holds its lock";
    }
    if (strstr(database->message, "unknown function") || strstr(database->message, "no such function")) {
        return "take it out of your own constraint, index or trigger: the sqlite3 shell has functions that Tollgate "
               "lacks";
    }
    return "restore it from a backup";
}

/* Many such messages end in their own remedy. */
static void report_failure(struct checkup *checkup, const struct database *database)
{
    const char *remedy = strstr(database->message, "; ");
    int size = (int)(remedy ? (size_t)(remedy - database->message) : strlen(database->message));
    check_report(checkup, SEVERITY_FAULT, remedy ? remedy + 2 : usual_remedy(database), "%.*s", size,
                 database->message);
}

static void check_soundness(struct checkup *checkup, struct database *database)
{
    sqlite3_stmt *rows = database_query(database, "damage", SQL_ALONE);
    while (database_next(database, rows)) {
        check_report(checkup, SEVERITY_FAULT, "correct the row if a constraint is named, or else restore a backup",
                     "%s fails SQLite's quick_check: %.*s", database->path,
                     TEXT_ARGS(column_text(rows, "quick_check")));
    }
    if (!database->is_copy && database_number(database, "lacks_wal", SQL_ALONE)) {
        check_report(checkup, SEVERITY_FAULT, "stop Tollgate, and run PRAGMA journal_mode = WAL on it",
                     "%s is not in WAL mode, so readers and writers block each other", database->path);
    }
}

/* SQLite tests CHECK constraints only on a connection that could write. */
static bool open_checked(struct checkup *checkup, struct database *database, const struct database_schema *schema)
{
    bool open = database_open(database, checkup->directory, schema, sql_check_queries, DATABASE_INSPECT);
    if (!open) {
        database_close(database);
        open = database_open(database, checkup->directory, schema, sql_check_queries, DATABASE_READ);
    }
    if (open) {
        progress_step("checking a database", 0, 0);
        check_soundness(checkup, database);
    }
    if (database->error == SQLITE_OK && database->format < schema->format) {
        check_report(checkup, SEVERITY_NOTE, "start or reload Tollgate, or run `tollgate init`",
                     "%s has format %d, and a new one has format %d", database->path, database->format, schema->format);
    }
    if (database->error != SQLITE_OK) {
        report_failure(checkup, database);
    }
    return database->error == SQLITE_OK;
}

static void report_skipped(void *checkup, const struct rule *rule, const char *why)
{
    check_report(checkup, SEVERITY_FAULT, "correct rules.pattern, or set the rule's action to 'off'",
                 "the rule '%.*s' is skipped: %s", TEXT_ARGS(rule->name), why);
}

/* The cache is the service's to write. */
static void check_rules(struct checkup *checkup)
{
    struct rules_options options = {
        .cache_directory = checkup->directory, .cache_read_only = true, .skipped = report_skipped, .context = checkup};
    struct rulebook *rulebook = rulebook_open(checkup->directory, &options);
    if (!rulebook || !rulebook_refresh(rulebook)) {
        check_report(checkup, SEVERITY_FAULT, "see the message on standard error", "the rules cannot be loaded");
    }
    rulebook_close(rulebook);
}

static void check_idle_tokens(struct checkup *checkup, struct store *store)
{
    struct idle_tokens idle;
    if (!token_activity_count_idle(checkup->directory, store, clock_now() - IDLE_DAYS * DAY, &idle,
                                   &(struct refusal){0})) {
        check_report(checkup, SEVERITY_WARNING, "standard error says why", "the tokens' last use cannot be read");
    } else if (idle.count > 0) {
        check_report(checkup, SEVERITY_WARNING,
                     "see last_used_at in `tollgate token list`, and revoke those that nobody needs",
                     "tokens that still work have been idle for %d days (tokens: %lld, first %lld)", IDLE_DAYS,
                     (long long)idle.count, (long long)idle.first_id);
    }
}

static void check_machines(struct checkup *checkup, const char *redis_url)
{
    struct buffer words = {0};
    roles_check(checkup->directory, redis_url, &words);
    const char *fault = buffer_string(&words);
    const char *remedy = strstr(fault, "; ");
    if (words.size > 0) {
        check_report(checkup, SEVERITY_FAULT, remedy ? remedy + 2 : "see the log", "%.*s",
                     (int)(remedy ? remedy - fault : (ptrdiff_t)words.size), fault);
    }
    buffer_free(&words);
    struct result_table machines = {0};
    machines_list(checkup->directory, &machines, &(struct refusal){0});
    for (size_t row = 0; row < result_table_rows(&machines); row++) {
        const char *name = result_table_text(&machines, row, "name").data;
        if (text_is(result_table_text(&machines, row, "state"), "silent")) {
            check_report(checkup, SEVERITY_WARNING,
                         "start Tollgate there; if it is gone for good, run `tollgate promote` or `tollgate machines "
                         "--forget NAME`",
                         "the machine '%s' is silent", name);
        } else if (!text_is(result_table_text(&machines, row, "release"), TOLLGATE_VERSION)) {
            check_report(checkup, SEVERITY_NOTE, "run one release on all machines",
                         "the machine '%s' has another release", name);
        }
    }
    result_table_free(&machines);
}

static void check_records(struct checkup *checkup, const struct settings *settings)
{
    struct store_options options = {
        .directory = checkup->directory, .redis_url = snapshot_url(settings->redis_url), .inspects = true};
    struct account_chain chain = account_chain_of((struct chain_names){0});
    struct chain_status status;
    struct store *store = store_open(&options);
    if (store && limiter_status(store, &chain, &status)) {
        check_idle_tokens(checkup, store);
        if (options.redis_url) {
            check_machines(checkup, options.redis_url);
        }
    } else if (options.redis_url) {
        check_report(checkup, SEVERITY_FAULT,
                     "standard error says why; correct the URL or its password, or start Redis",
                     "the store that settings.redis_url names cannot be used, so every call is refused");
    }
    store_close(store);
}

/* Its connection can write and is closed last, so that no -wal and -shm files are left behind. */
static void check_store(struct checkup *checkup, const struct settings *settings)
{
    struct database ledger;
    bool is_open = database_open(&ledger, checkup->directory, &state_schema, sql_state_queries, DATABASE_INSPECT);
    if (settings->redis_url.data ? snapshot_url(settings->redis_url) != NULL
                                 : is_open && binding_check(&ledger, false)) {
        check_records(checkup, settings);
    } else if (is_open && !settings->redis_url.data) {
        check_report(checkup, SEVERITY_FAULT, "standard error says what to run",
                     "the spend and bans have not been carried back from Redis, so Tollgate will not start");
    }
    database_close(&ledger);
}

static struct snapshot *load_snapshot(struct checkup *checkup)
{
    struct database policy;
    struct snapshot *snapshot = NULL;
    if (database_open(&policy, checkup->directory, &policy_schema, sql_policy_queries, DATABASE_READ) &&
        database_begin(&policy, false)) {
        snapshot = snapshot_load(&policy);
    }
    if (!database_commit(&policy)) {
        report_failure(checkup, &policy);
    }
    database_close(&policy);
    return snapshot;
}

static void check_contents(struct checkup *checkup, struct database *policy, bool has_state)
{
    check_references(checkup, policy);
    struct snapshot *snapshot = load_snapshot(checkup);
    if (snapshot) {
        check_upstreams(checkup, snapshot);
        check_policy(checkup, policy, snapshot);
        check_price_lists(checkup, policy, snapshot, NULL);
    }
    if (snapshot && has_state) {
        check_store(checkup, &snapshot->settings);
    }
    if (policy->error != SQLITE_OK) {
        report_failure(checkup, policy);
    }
    snapshot_release(snapshot);
    progress_step("compiling the rules", 0, 0);
    check_rules(checkup);
}

static void check_restored(struct checkup *checkup, struct database *policy, int64_t last_token_called)
{
    int64_t last_token_made = database_number(policy, "last_token_made", SQL_ALONE);
    if (last_token_made > 0 && last_token_made < last_token_called) {
        check_report(checkup, SEVERITY_WARNING,
                     "run `tollgate restore DIR` with your newest backup, which keeps ids from being used again and "
                     "lists what to repeat; then repeat the revocations and payments made since",
                     "the ledger knows newer tokens than the policy, which seems to have been restored: revoked tokens "
                     "may work again, and credits may be missing");
    }
}

void check_run_for_upstream(struct checkup *checkup, struct text name)
{
    result_table_add_columns(&checkup->findings, "severity problem remedy");
    struct snapshot *snapshot = stat(checkup->directory, &checkup->home) == 0 ? load_snapshot(checkup) : NULL;
    const struct upstream *upstream = snapshot ? snapshot_upstream(snapshot, name) : NULL;
    struct database policy = {0};
    if (upstream && database_open(&policy, checkup->directory, &policy_schema, sql_check_queries, DATABASE_INSPECT)) {
        check_upstream(checkup, snapshot, upstream);
        check_price_lists(checkup, &policy, snapshot, upstream);
    }
    if (policy.error != SQLITE_OK) {
        report_failure(checkup, &policy);
    }
    database_close(&policy);
    snapshot_release(snapshot);
}

void check_run(struct checkup *checkup)
{
    result_table_add_columns(&checkup->findings, "severity problem remedy");
    struct database database;
    bool exists = stat(checkup->directory, &checkup->home) == 0 && euidaccess(checkup->directory, X_OK) == 0;
    bool has_state = false;
    int64_t last_token_called = 0;
    if (exists) {
        check_data_files(checkup);
        has_state = open_checked(checkup, &database, &state_schema);
        last_token_called = database_number(&database, "last_token_called", SQL_ALONE);
        database_close(&database);
    }
    if (open_checked(checkup, &database, &policy_schema)) {
        check_restored(checkup, &database, last_token_called);
        check_contents(checkup, &database, has_state);
    }
    database_close(&database);
}

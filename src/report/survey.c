#include "report/survey.h"

#include "api/json.h"
#include "base/log.h"
#include "sql.h"

#include <stdlib.h>

/* Calls wait while a transaction lasts. */
enum { ACCOUNTS_AT_ONCE = 32 };

static bool complain(const char *fault)
{
    static struct log_gate complaints;
    if (log_due(&complaints)) {
        log_line("cannot make a report: %s", fault);
    }
    return false;
}

static bool find_shared(struct survey *survey)
{
    struct party party = party_empty();
    struct member *member = party_add(&party, (struct account_id){.kind = ACCOUNT_SERVICE});
    memcpy(member->budgets, survey->source->settings->budgets, sizeof member->budgets);
    survey->shared[survey->shared_count++].member = *member;

    struct database policy;
    database_open(&policy, survey->source->directory, &policy_schema, sql_report_queries, DATABASE_READ);
    sqlite3_stmt *row = database_query(&policy, "teams", SQL_WITH(SQL_NUMBER(SURVEY_MOST_TEAMS)));
    while (database_next(&policy, row)) {
        struct text name = database_text(row, 0);
        name.size = (size_t)number_min((int64_t)name.size, PARTY_NAME_BYTES);
        member->id = (struct account_id){.kind = ACCOUNT_TEAM, .name = arena_copy(&survey->arena, name)};
        snapshot_read_budgets(row, 1, member->budgets);
        survey->shared[survey->shared_count++].member = *member;
        survey->all_teams = sqlite3_column_int64(row, 4);
    }
    database_close(&policy);
    return policy.error == SQLITE_OK || complain(policy.message);
}

static bool find_user(struct survey *survey, const struct spender *spender, struct balance *user)
{
    struct text name = {spender->name, spender->name_size};
    struct party party = party_empty();
    struct caller caller = {0};
    bool read = policy_find_user(survey->source->policy, name, &survey->arena, &caller);
    if (read && caller.tier) {
        party = caller_party(&caller, NULL);
        user->tier = arena_copy(&survey->arena, caller.tier->name);
        user->team = caller.team;
        user->disabled = caller.disabled;
    } else {
        party_add(&party, (struct account_id){.kind = ACCOUNT_USER, .name = name});
    }
    user->member = party.members[0];
    user->spender = spender;
    caller_release(&caller);
    return read;
}

struct inquiry {
    struct task task;
    const struct ladder *ladder;
    struct balance *balances;
    size_t count;
};

static void decide_inquiry(struct task *task, struct books *books, int64_t worker)
{
    const struct inquiry *inquiry = (struct inquiry *)task;
    struct party party = party_empty();
    struct ticket ticket = {.party = &party};
    party.ladder = *inquiry->ladder;
    party.count = 1;
    for (size_t i = 0; i < inquiry->count; i++) {
        party.members[0] = inquiry->balances[i].member;
        ticket_run(books, &ticket, worker);
        inquiry->balances[i].position = ticket.verdict.positions[0];
    }
}

static bool read_positions(const struct survey *survey, struct balance *balances, size_t count)
{
    for (size_t done = 0; done < count; done += ACCOUNTS_AT_ONCE) {
        struct inquiry inquiry = {.task.decide = decide_inquiry,
                                  .ladder = &survey->source->settings->ladder,
                                  .balances = balances + done,
                                  .count = (size_t)number_min((int64_t)(count - done), ACCOUNTS_AT_ONCE)};
        if (state_run(survey->source->state, &inquiry.task) != STORE_DONE) {
            return false;
        }
    }
    return true;
}

static bool read_users(struct survey *survey)
{
    struct spenders *spenders = &survey->spenders;
    spenders_rank(spenders, &survey->ledger, survey->calendar.day);
    for (size_t i = 0; i < spenders->count; i++) {
        if (!find_user(survey, &spenders->top[i], &survey->users[i])) {
            return false;
        }
    }
    return survey->ledger.error == SQLITE_OK && read_positions(survey, survey->users, spenders->count);
}

/* Calls wait while the bans are listed, so this only copies them. */
struct ban_record {
    instant until;
    struct text key, value;
};

struct ban_list {
    struct survey *survey;
    bool copies;
    struct arena arena;
    struct ban_record *records;
    size_t count;
};

static void visit_ban(void *context, struct text key, struct text value, instant expires)
{
    struct ban_list *list = context;
    if (expires <= list->survey->now) {
        return;
    }
    list->survey->all_bans++;
    struct ban_record *records =
        list->copies ? arena_extend(&list->arena, list->records, list->count, sizeof *records) : NULL;
    if (records) {
        list->records = records;
        records[list->count++] =
            (struct ban_record){expires, arena_copy(&list->arena, key), arena_copy(&list->arena, value)};
    }
}

static int compare_latest_first(const void *first, const void *second)
{
    instant a = ((const struct ban_record *)first)->until;
    instant b = ((const struct ban_record *)second)->until;
    return (a < b) - (a > b);
}

/* The names are taken from the key, because JSON cannot hold every one. */
static void add_ban(struct survey *survey, const struct ban_record *record)
{
    struct text key = arena_copy(&survey->arena, text_from(record->key, 1));
    struct account_id id = account_unpack_id(&key);
    struct listed_ban *ban = &survey->bans[survey->ban_count++];
    *ban = (struct listed_ban){.until = record->until, .names = party_names(&id)};
    text_to_number(json_text(json_member(json_read(record->value, &survey->arena).root, "score")), &ban->score);
}

static bool read_bans(struct survey *survey, enum survey_depth depth)
{
    struct ban_list list = {.survey = survey, .copies = depth == SURVEY_USERS_TOO};
    bool read = state_list(survey->source->state, SPACE_BAN, visit_ban, &list) &&
                (!list.arena.failed || complain("out of memory"));
    if (read && list.count > 0) {
        qsort(list.records, list.count, sizeof *list.records, compare_latest_first);
        for (size_t i = 0; i < list.count && i < SURVEY_MOST_BANS; i++) {
            add_ban(survey, &list.records[i]);
        }
    }
    arena_free(&list.arena);
    return read;
}

struct survey *survey_open(const struct report_source *source, enum survey_depth depth)
{
    struct survey *survey = calloc(1, sizeof *survey);
    if (!survey) {
        complain("out of memory");
        return NULL;
    }
    survey->source = source;
    survey->now = clock_now();
    clock_update_calendar(&survey->calendar, survey->now);
    if (database_open(&survey->ledger, source->directory, &state_schema, sql_report_queries, DATABASE_READ) &&
        database_script(&survey->ledger, "PRAGMA temp_store = MEMORY; PRAGMA cache_size = 64") && find_shared(survey) &&
        read_positions(survey, survey->shared, survey->shared_count) && read_bans(survey, depth) &&
        (depth == SURVEY_SHARED || read_users(survey)) && database_begin(&survey->ledger, false)) {
        return survey;
    }
    survey_close(survey);
    return NULL;
}

bool survey_close(struct survey *survey)
{
    bool whole = (survey->ledger.error == SQLITE_OK || complain(survey->ledger.message)) &&
                 (!survey->arena.failed || complain("out of memory"));
    database_close(&survey->ledger);
    arena_free(&survey->arena);
    free(survey);
    return whole;
}

#include "admin/config/apply.h"

#include "admin/config/config_file.h"
#include "admin/simulate/scratch_policy.h"
#include "base/progress.h"
#include "db/database_file.h"
#include "db/schemas.h"
#include "sql.h"
#include "store/redis/redis_url.h"
#include "json/writer.h"

#include <inttypes.h>

enum { MOST_LINES_RECORDED = 1000, MOST_REJECTIONS_NAMED = 5 };

struct application {
    struct database policy, file;
    struct difference differences[CONFIG_TABLES];
    struct buffer rejections; /* the rows that the policy's triggers have refused, and why */
    int64_t rejected;
    sqlite3_stmt *compiled; /* of the last edit */
    struct apply_result *result;
};

static bool compare(struct application *application, struct refusal *refusal)
{
    struct arena *arena = &application->result->arena;
    progress_step("comparing the file with the policy", 0, 0);
    for (size_t i = 0; i < CONFIG_TABLES; i++) {
        struct config_rows stored = config_rows_read(&application->policy, &config_tables[i], arena);
        struct config_rows wanted = config_rows_read_file(&application->file, &stored, arena);
        if (application->policy.error != SQLITE_OK || application->file.error != SQLITE_OK) {
            return false;
        }
        if (wanted.count == 0 && strcmp(config_tables[i].name, "tiers") == 0) {
            return refuse(refusal, REFUSAL_INVALID_REQUEST, "whole", "the file has no tier");
        }
        if (!difference_find(&application->policy, &stored, &wanted, arena, &application->differences[i], refusal)) {
            return false;
        }
    }
    return true;
}

/* Whether the query finds `name` in the policy, and not in the file. */
static bool is_dropped(struct application *application, const char *query, struct text name)
{
    return database_number(&application->policy, query, SQL_WITH(SQL_TEXT(name))) > 0 &&
           database_number(&application->file, query, SQL_WITH(SQL_TEXT(name))) == 0;
}

/* The service could not start with a wrong one of these. */
static bool check_start(sqlite3_stmt *settings, struct arena *arena, struct refusal *refusal)
{
    const char *zone = column_string(settings, "timezone");
    if (!clock_knows_zone(zone)) {
        return refuse(refusal, REFUSAL_INVALID_REQUEST, "file",
                      "settings.timezone is '%s', which this system does not know; use an IANA name such as "
                      "'Europe/Paris'",
                      zone);
    }
    const char *fault = column_is_null(settings, "redis_url")
                            ? NULL
                            : redis_url_read(&(struct redis_url){0}, column_string(settings, "redis_url"), arena);
    return !fault || refuse(refusal, REFUSAL_INVALID_REQUEST, "file", "settings.redis_url: %s", fault);
}

/* No trigger keeps these rows. */
static bool check_rows_in_use(struct application *application, sqlite3_stmt *settings, struct refusal *refusal)
{
    if (column_flag(settings, "has_visitors") && is_dropped(application, "count_teams", TEXT("anonymous"))) {
        return refuse(refusal, REFUSAL_CONFLICT, "file",
                      "cannot delete teams anonymous (this team is in use: settings.anonymous_tier is set); nothing "
                      "was changed");
    }
    struct text model = column_text(settings, "default_model");
    return !is_dropped(application, "count_models", model) ||
           refuse(refusal, REFUSAL_CONFLICT, "file",
                  "cannot delete the last row of models for %.*s (this model is in use: settings.default_model names "
                  "it); nothing was changed",
                  TEXT_ARGS(model));
}

static bool check_settings(struct application *application, struct refusal *refusal)
{
    sqlite3_stmt *settings = database_query(&application->file, "settings", SQL_ALONE);
    bool done = database_next(&application->file, settings) &&
                check_start(settings, &application->result->arena, refusal) &&
                check_rows_in_use(application, settings, refusal);
    sqlite3_reset(settings);
    return done && application->policy.error == SQLITE_OK && application->file.error == SQLITE_OK;
}

/* Compiling a statement, with its table's triggers, takes much longer than running it. */
static void run_edit(struct application *application, const struct config_edit *edit)
{
    struct database *policy = &application->policy;
    if (!application->compiled || strcmp(sqlite3_sql(application->compiled), edit->sql) != 0) {
        sqlite3_finalize(application->compiled);
        application->compiled = database_prepare(policy, edit->sql);
    }
    sqlite3_stmt *statement = application->compiled;
    for (int i = 0; i < sqlite3_bind_parameter_count(statement); i++) {
        database_bind_one(policy, statement, i + 1, edit->cells ? edit->cells[i].value : SQL_NUMBER(edit->id));
    }
    database_next(policy, statement);
}

static void make_edit(struct application *application, const struct config_edit *edit)
{
    static const char *const verbs[] = {[EDIT_ADD] = "add", [EDIT_CHANGE] = "change", [EDIT_DELETE] = "delete"};
    static const char signs[] = {[EDIT_ADD] = '+', [EDIT_CHANGE] = '~', [EDIT_DELETE] = '-'};
    struct apply_result *result = application->result;
    run_edit(application, edit);
    const char *constraint = operation_take_constraint(&application->policy);
    if (constraint && application->rejected++ < MOST_REJECTIONS_NAMED) {
        buffer_format(&application->rejections, "cannot %s %s (%s); ", verbs[edit->kind], edit->subject, constraint);
    }
    if (edit->kind != EDIT_CHANGE || *edit->details) {
        result->rows[edit->kind]++;
        ARENA_APPEND(&result->arena, result->lines, result->line_count,
                     arena_format(&result->arena, "%c %s%s%s", signs[edit->kind], edit->subject,
                                  *edit->details ? ": " : "", edit->details));
    }
}

/* Rows that others may name are deleted in a last round, when those others have been changed. */
static void make_round(struct application *application, bool is_last)
{
    for (size_t table = 0; table < CONFIG_TABLES; table++) {
        const struct difference *difference = &application->differences[table];
        /* An admin's trigger may have rolled back, and later edits would then stand alone. */
        for (size_t i = 0; i < difference->count && !sqlite3_get_autocommit(application->policy.handle); i++) {
            const struct config_edit *edit = &difference->edits[i];
            if (is_last == (edit->kind == EDIT_DELETE && config_tables[table].is_named_by_others)) {
                progress_step("changing rows", (int64_t)i, (int64_t)difference->count);
                make_edit(application, edit);
            }
        }
    }
}

static bool make_edits(struct application *application, struct refusal *refusal)
{
    make_round(application, false);
    make_round(application, true);
    sqlite3_finalize(application->compiled);
    if (application->rejected > MOST_REJECTIONS_NAMED) {
        buffer_format(&application->rejections, "%" PRId64 " rows in all; ", application->rejected);
    }
    if (application->rejected > 0) {
        return refuse(refusal, REFUSAL_CONFLICT, "file", "%snothing was changed",
                      buffer_string(&application->rejections));
    }
    application->policy.queries = sql_policy_queries;
    return database_require_memory(&application->policy, !application->result->arena.failed) &&
           application->policy.error == SQLITE_OK && scratch_policy_check_readable(&application->policy, refusal);
}

static void record(const struct actor *actor, const struct apply_result *result)
{
    struct buffer details = {0};
    struct json_writer json = {.out = &details};
    json_open_object(&json, NULL);
    json_open_array(&json, "difference");
    for (size_t i = 0; i < result->line_count && i < MOST_LINES_RECORDED; i++) {
        json_write_string(&json, NULL, result->lines[i]);
    }
    json_close_array(&json);
    json_close_object(&json);
    changes_record(actor, details.failed ? (struct text){0} : buffer_text(&details),
                   "apply a file: %" PRId64 " added, %" PRId64 " changed, %" PRId64 " deleted", result->rows[EDIT_ADD],
                   result->rows[EDIT_CHANGE], result->rows[EDIT_DELETE]);
    buffer_free(&details);
}

bool config_apply(const struct actor *actor, struct text bytes, bool dry_run, struct apply_result *result,
                  struct refusal *refusal)
{
    *result = (struct apply_result){0};
    struct application application = {.result = result};
    struct database *policy = &application.policy;
    database_open(policy, actor->directory, &policy_schema, sql_config_queries,
                  dry_run ? DATABASE_SCRATCH : DATABASE_WRITE);
    secrets_prepare(policy);
    config_file_open(&application.file, policy);
    bool done = application.file.error == SQLITE_OK && config_file_run(&application.file, bytes, refusal) &&
                database_begin(policy, true) && compare(&application, refusal) &&
                check_settings(&application, refusal) && make_edits(&application, refusal) && database_commit(policy);
    database_take_failure(policy, &application.file);
    database_close(&application.file);
    buffer_free(&application.rejections);
    done = operation_close(policy, refusal) && done;
    if (done && !dry_run && result->line_count > 0) {
        record(actor, result);
    }
    return done;
}

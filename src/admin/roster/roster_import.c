/* The roster goes into a temporary table, and sql/roster_queries.sql compares that with the policy. */
#include "admin/roster/roster_import.h"

#include "admin/catalog.h"
#include "admin/tokens.h"
#include "admin/user_names.h"
#include "base/progress.h"
#include "db/database_file.h"
#include "policy/policy.h"
#include "sql.h"

#include <assert.h>
#include <inttypes.h>

/* The order of a roster's cells. The other columns of `users` are called settings here. */
enum { NAME, TIER, TEAM, FIRST_SETTING };

struct import_run {
    const struct roster_import *import;
    struct layout_headings headings;
    struct roster roster;
    struct database policy;
    struct roster_result *result;
    struct refusal *refusal;
};

static void choose_headings(struct import_run *run)
{
    const struct table *users = catalog_get("users");
    struct layout_headings *headings = &run->headings;
    *headings = (struct layout_headings){{run->import->name_column, TEXT("tier"), TEXT("team")}, FIRST_SETTING};
    for (const struct column *column = users->columns; column < users->columns + users->column_count; column++) {
        if (column->is_writable && !tables_is_listed("name tier team", text_of(column->name))) {
            assert(headings->count < LAYOUT_MOST_COLUMNS);
            headings->names[headings->count++] = text_of(column->name);
        }
    }
}

static bool open_policy(struct database *policy, const char *directory, bool dry_run)
{
    database_open(policy, directory, &policy_schema, sql_roster_queries, dry_run ? DATABASE_READ : DATABASE_WRITE);
    /* Tokens lie in the order of their hashes, so a long import comes back to the same pages again and again. */
    database_script(policy, "PRAGMA cache_size = -32768");
    database_run(policy, "make_roster", SQL_ALONE);
    database_run(policy, "make_settings", SQL_ALONE);
    return policy->error == SQLITE_OK && database_begin(policy, !dry_run);
}

static bool convert_setting(struct named_value *field, struct arena *arena, struct refusal *mistake)
{
    const struct column *column = tables_find_column(catalog_get("users"), field->name);
    field->value = column->type == COLUMN_FLAG ? cells_flag(field->value) : field->value;
    return fields_read_typed_number(field, column, arena, mistake) && fields_convert(field, column->type, mistake) &&
           (field->kind != FIELD_NUMBER || text_to_real(field->value) >= 0 ||
            fields_refuse(field->name, "is 0 or more", mistake));
}

/* Returns NULL, or what is wrong with one of them. */
static const char *load_settings(struct import_run *run, const struct roster_entry *entry)
{
    for (size_t i = FIRST_SETTING; i < run->headings.count; i++) {
        struct named_value field = {run->headings.names[i], FIELD_TYPED, entry->cells[i]};
        field.value = entry->is_blocked && text_is(field.name, "disabled") ? TEXT("1") : field.value;
        if (!field.value.data) {
            continue;
        }
        struct refusal mistake;
        if (!convert_setting(&field, &run->roster.arena, &mistake)) {
            return arena_format(&run->roster.arena, "%s (the cell has '%.*s')", mistake.message,
                                TEXT_ARGS(text_cut(entry->cells[i], 40)));
        }
        database_run(&run->policy, "add_setting",
                     SQL_WITH(SQL_NUMBER(entry->row), SQL_TEXT(field.name), SQL_TEXT(field.value)));
    }
    return NULL;
}

static void load_row(struct import_run *run, const struct roster_entry *entry)
{
    struct text tier = entry->cells[TIER].data ? entry->cells[TIER] : run->import->tier;
    struct text team = entry->cells[TEAM].data ? entry->cells[TEAM] : run->import->team;
    const char *problem = entry->problem ? entry->problem : load_settings(run, entry);
    if (!problem && !tier.data && run->roster.layout.places[TIER] != CELLS_NOWHERE) {
        problem = "the tier is missing";
    }
    database_run(&run->policy, "add_row",
                 SQL_WITH(SQL_NUMBER(entry->row), SQL_TEXT(entry->cells[NAME]), SQL_TEXT(entry->written_name),
                          SQL_TEXT(tier), SQL_TEXT(team), SQL_BLOB(entry->other_cells), SQL_TEXT(text_of(problem))));
}

static void load_roster(struct import_run *run)
{
    const struct roster *roster = &run->roster;
    struct result_table *skipped = &run->result->skipped;
    for (size_t i = 0; i < roster->count; i++) {
        load_row(run, &roster->entries[i]);
    }
    database_run(&run->policy, "index_roster", SQL_ALONE);
    result_table_add_columns(skipped, "row label reason");
    for (const struct roster_skip *skip = roster->skipped; skip && skip < roster->skipped + roster->skipped_count;
         skip++) {
        result_table_add_number(skipped, skip->row);
        RESULT_TABLE_ADD(skipped, skip->label, text_of(skip->reason));
    }
    if (roster->layout.has_logins) {
        run->result->login_column = arena_copy(&skipped->arena, roster->name_column);
    }
    database_require_memory(&run->policy, !skipped->arena.failed && !roster->arena.failed);
}

static void note_lookalikes(struct database *policy)
{
    struct result_table names = {0};
    struct result_table similar = {0};
    result_table_add_query(&names, policy, database_query(policy, "new_names", SQL_ALONE));
    user_names_find_similar(policy, &names, &similar);
    for (size_t row = 0; row < result_table_rows(&similar); row++) {
        database_run(policy, "note_lookalike", SQL_WITH(SQL_TEXT(result_table_text(&similar, row, "name"))));
    }
    result_table_free(&similar);
    result_table_free(&names);
}

static bool check_rows(struct import_run *run)
{
    struct database *policy = &run->policy;
    struct result_table *problems = &run->result->problems;
    database_run(policy, "spell_tiers", SQL_ALONE);
    database_run(policy, "spell_teams", SQL_ALONE);
    database_run(policy, "note_unknown_choices", SQL_ALONE);
    note_lookalikes(policy);
    database_run(policy, "note_disagreements", SQL_ALONE);
    database_run(policy, "note_lockout", SQL_WITH(SQL_TEXT(run->import->own_user)));
    result_table_add_query(problems, policy, database_query(policy, "problems", SQL_ALONE));
    size_t count = result_table_rows(problems);
    return count == 0 || refuse(run->refusal, REFUSAL_INVALID_REQUEST, "roster",
                                "%zu %s wrong, so nothing was imported", count, count == 1 ? "row is" : "rows are");
}

static bool find_missing(struct import_run *run)
{
    const struct roster_import *import = run->import;
    if (import->disables_missing && !import->team.data &&
        database_number(&run->policy, "count_teams", SQL_ALONE) != 1) {
        return refuse(run->refusal, REFUSAL_INVALID_REQUEST, "team",
                      "name the team whose missing members are to be disabled");
    }
    database_run(&run->policy, "find_missing",
                 SQL_WITH(SQL_NUMBER(import->disables_missing), SQL_TEXT(import->team), SQL_TEXT(import->own_user)));
    return true;
}

/* `format` takes the setting's name twice. */
static void run_for_each_setting(struct import_run *run, const char *format)
{
    for (size_t i = FIRST_SETTING; i < run->headings.count; i++) {
        database_script_format(&run->policy, format, run->headings.names[i].data, run->headings.names[i].data);
    }
}

static void plan_changes(struct import_run *run)
{
    struct database *policy = &run->policy;
    struct roster_result *result = run->result;
    database_run(policy, "drop_repeats", SQL_ALONE);
    run_for_each_setting(run, "DELETE FROM roster_settings WHERE value = (SELECT users.\"%w\" FROM roster JOIN users "
                              "USING (name) WHERE roster.row = roster_settings.row) AND heading = %Q");
    result_table_add_query(&result->changes, policy, database_query(policy, "changes", SQL_ALONE));
    result->added = database_number(policy, "count_new", SQL_ALONE);
    result->disabled = database_number(policy, "count_missing", SQL_ALONE);
    result->updated = (int64_t)result_table_rows(&result->changes) - result->added - result->disabled;
    result->unchanged = database_number(policy, "count_all", SQL_ALONE) - result->added - result->updated;
}

static void write_users(struct import_run *run)
{
    database_run(&run->policy, "move_users", SQL_ALONE);
    database_run(&run->policy, "add_users", SQL_ALONE);
    run_for_each_setting(run,
                         "UPDATE users SET \"%w\" = cell.value FROM roster_settings AS cell JOIN roster USING (row) "
                         "WHERE cell.heading = %Q AND users.name = roster.name");
    database_run(&run->policy, "disable_missing", SQL_ALONE);
}

static void count_without_token(struct import_run *run)
{
    struct database *policy = &run->policy;
    database_run(policy, "note_standings", SQL_WITH(SQL_NUMBER(run->import->renews_tokens)));
    sqlite3_stmt *row = database_query(policy, "count_standings", SQL_ALONE);
    if (database_next(policy, row)) {
        run->result->without_token.working = column_number(row, "working");
        run->result->without_token.ended = column_number(row, "ended");
        run->result->without_token.disabled = column_number(row, "disabled");
    }
    sqlite3_reset(row);
}

static bool make_tokens(struct database *policy, const struct roster_import *import, struct result_table *tokens,
                        struct refusal *refusal)
{
    struct result_table names = {0};
    result_table_add_query(&names, policy, database_query(policy, "users_due_tokens", SQL_ALONE));
    struct row_change token = {.verb = ROW_CREATE, .key.table = catalog_get("tokens")};
    fields_add(&token.fields, &names.arena, (struct named_value){TEXT("user"), .kind = FIELD_TEXT});
    tokens_add_expiry(&token.fields, &names.arena, import->expires_at);
    bool done = !names.arena.failed || operation_fail_for_memory(refusal);
    for (size_t row = 0; done && row < result_table_rows(&names); row++) {
        progress_step("making tokens", (int64_t)row, (int64_t)result_table_rows(&names));
        struct text name = token.fields.items[0].value = result_table_text(&names, row, "name");
        done = import->dry_run || tokens_make(policy, &token, refusal);
        RESULT_TABLE_ADD(tokens, name, token.secret);
    }
    sqlite3_finalize(token.compiled);
    result_table_free(&token.row);
    result_table_free(&names);
    return done && (!tokens->arena.failed || operation_fail_for_memory(refusal));
}

static bool apply(struct import_run *run)
{
    const struct roster_import *import = run->import;
    struct database *policy = &run->policy;
    struct result_table *tokens = &run->result->tokens;
    progress_step("checking the rows", 0, 0);
    load_roster(run);
    if (!check_rows(run) || !find_missing(run)) {
        return false;
    }
    plan_changes(run);
    if (!import->dry_run) {
        progress_step("writing the users", 0, 0);
        write_users(run);
    }
    result_table_add_columns(tokens, "name token");
    if (import->makes_tokens) {
        count_without_token(run);
    }
    if ((import->makes_tokens && !make_tokens(policy, import, tokens, run->refusal)) || policy->error != SQLITE_OK) {
        return false;
    }
    return import->dry_run || ((!import->keep_tokens || import->keep_tokens(import->context, tokens, run->refusal)) &&
                               database_commit(policy));
}

static void record(const struct actor *actor, const struct roster_result *result)
{
    size_t tokens = result_table_rows(&result->tokens);
    char disabled[48] = "";
    if (result->disabled > 0) {
        sqlite3_snprintf(sizeof disabled, disabled, ", %lld disabled", (long long)result->disabled);
    }
    if (result_table_rows(&result->changes) > 0 || tokens > 0) {
        changes_record(actor, (struct text){0},
                       "import users: %" PRId64 " added, %" PRId64 " updated%s, %zu new tokens", result->added,
                       result->updated, disabled, tokens);
    }
}

bool roster_import_run(const struct actor *actor, const struct roster_import *import, struct roster_result *result,
                       struct refusal *refusal)
{
    *result = (struct roster_result){0};
    struct import_run run = {.import = import, .result = result, .refusal = refusal};
    if (!catalog_load(refusal)) {
        return false;
    }
    choose_headings(&run);
    bool done = roster_read(import->csv, &run.headings, &run.roster, refusal);
    if (done) {
        done = open_policy(&run.policy, actor->directory, import->dry_run) &&
               operation_require(&run.policy, "has_tier", "tier", "tier", import->tier, refusal) &&
               operation_require(&run.policy, "has_team", "team", "team", import->team, refusal) && apply(&run);
        done = operation_close(&run.policy, refusal) && done;
    }
    arena_free(&run.roster.arena);
    if (done && !import->dry_run) {
        record(actor, result);
    }
    return done;
}

static void explain_no_token(struct buffer *out, int64_t users, const char *reason, const char *advice)
{
    if (users > 0) {
        buffer_format(out, " %" PRId64 " got none because %s%s%s.", users, reason, *advice ? "; " : "", advice);
    }
}

void roster_import_summarize(const struct roster_result *result, const char *to_renew, struct buffer *out)
{
    if (result->login_column.data) {
        buffer_format(out, "The names are from the column '%s'. ", result->login_column.data);
    }
    buffer_format(out, "Users: %" PRId64 " added, %" PRId64 " updated, %" PRId64 " unchanged", result->added,
                  result->updated, result->unchanged);
    if (result->disabled > 0) {
        buffer_format(out, ", %" PRId64 " missing and disabled", result->disabled);
    }
    buffer_format(out, ". New tokens: %zu.", result_table_rows(&result->tokens));
    explain_no_token(out, result->without_token.working, "they have one that works", "");
    explain_no_token(out, result->without_token.disabled, "they are disabled", "");
    explain_no_token(out, result->without_token.ended, "their tokens have expired or were revoked", to_renew);
}

void roster_import_free(struct roster_result *result)
{
    result_table_free(&result->problems);
    result_table_free(&result->skipped);
    result_table_free(&result->changes);
    result_table_free(&result->tokens);
}

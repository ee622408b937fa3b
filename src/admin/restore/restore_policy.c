#include "admin/restore/restore_policy.h"

#include "db/database_file.h"
#include "db/schemas.h"
#include "sql.h"

enum { MOST_ITEMS_NAMED = 20 };

/* Forgets a failure that only says that today's file is damaged, or lacks a table. Returns whether there was none. */
static bool forgive_damage(struct database *copy)
{
    int error = copy->error;
    if (error == SQLITE_CORRUPT || error == SQLITE_NOTADB || error == SQLITE_ERROR) {
        database_forget(copy);
    }
    return error == SQLITE_OK;
}

void restore_policy_begin(struct database *copy, const struct restore_plan *plan, const struct database *state)
{
    database_script_from(copy, "drop_cluster_objects", SQL_ALONE);
    database_script(copy, sql_restore_begin);
    database_run(copy, "list_tables", SQL_ALONE);
    database_run(copy, "set_plan",
                 SQL_WITH(SQL_NUMBER(plan->revives), SQL_NUMBER(plan->keeps_state), SQL_NUMBER(plan->state_is_foreign),
                          SQL_NUMBER(plan->last_token), SQL_NUMBER(plan->is_dated)));
    if (!state || copy->error != SQLITE_OK) {
        return;
    }
    if (database_attach_file(copy, state->path, "state")) {
        database_run(copy, "gather_generations", SQL_ALONE);
        forgive_damage(copy);
        database_run(copy, "gather_changes", SQL_WITH(SQL_NUMBER(plan->last_change)));
        forgive_damage(copy);
        database_script(copy, "DETACH state");
    }
    forgive_damage(copy);
}

/* No query is running during `visit`, so it can make and drop tables. */
static void visit_tables(struct database *copy, void (*visit)(struct database *copy, struct text table))
{
    struct arena arena = {0};
    sqlite3_stmt *row;
    for (int64_t id = 0; database_next(copy, row = database_query(copy, "next_table", SQL_WITH(SQL_NUMBER(id))));) {
        id = column_number(row, "id");
        struct text table = arena_copy(&arena, column_text(row, "name"));
        sqlite3_reset(row);
        if (database_require_memory(copy, !arena.failed)) {
            visit(copy, table);
        }
    }
    arena_free(&arena);
}

static void copy_table(struct database *copy, struct text table)
{
    /* SQLite keeps the name for itself. */
    struct sql_value name_of_copy = SQL_TEXT(text_is(table, "sqlite_sequence") ? TEXT("restore:sequences") : table);
    database_script_from(copy, "copy_table", SQL_WITH(SQL_TEXT(table), name_of_copy));
    if (forgive_damage(copy)) {
        database_run(copy, "mark_read", SQL_WITH(SQL_TEXT(table)));
    } else {
        database_script_from(copy, "make_empty_table", SQL_WITH(SQL_TEXT(table), name_of_copy));
    }
}

static void compare_table(struct database *copy, struct text table)
{
    database_script_from(copy, "compare_table", SQL_WITH(SQL_TEXT(table)));
    database_run(copy, "report_differences", SQL_WITH(SQL_TEXT(table)));
    database_run(copy, "clear_differences", SQL_ALONE);
}

static void read_today(struct database *copy, const char *directory)
{
    struct database file = {0};
    if (directory && database_open(&file, directory, &policy_schema, NULL, DATABASE_READ)) {
        database_attach(copy, &file, "file");
    }
    database_take_failure(copy, &file);
    database_close(&file);
    if (forgive_damage(copy) && directory) {
        database_run(copy, "compare_schemas", SQL_ALONE);
    } else if (!sqlite3_db_filename(copy->handle, "file")) {
        database_script(copy, "ATTACH '' AS file");
    }
    visit_tables(copy, copy_table);
    database_script(copy, "DETACH file");
}

void restore_policy_merge(struct database *copy, const char *directory, struct result_table *findings)
{
    if (copy->error != SQLITE_OK) {
        return;
    }
    sqlite3_db_config(copy->handle, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    /* A row that today's policy holds against a constraint is for `check` to find. */
    database_script(copy, "PRAGMA ignore_check_constraints = ON; PRAGMA cache_size = -16000");
    read_today(copy, directory);
    database_script(copy, sql_restore_keep);
    visit_tables(copy, compare_table);
    sqlite3_stmt *row = database_query(copy, "findings", SQL_WITH(SQL_NUMBER(MOST_ITEMS_NAMED)));
    while (database_next(copy, row)) {
        RESULT_TABLE_ADD(findings, column_text(row, "outcome"), column_text(row, "subject"), column_text(row, "text"));
    }
}

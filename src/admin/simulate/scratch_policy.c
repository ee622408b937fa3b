#include "admin/simulate/scratch_policy.h"

#include "admin/files.h"
#include "base/digest.h"
#include "sql.h"

#include <stdio.h>

static void sha3(sqlite3_context *context, int count, sqlite3_value **values)
{
    (void)count;
    const char *bytes = sqlite3_value_blob(values[0]);
    struct text text = {bytes ? bytes : "", (size_t)sqlite3_value_bytes(values[0])};
    struct digest hash;
    if (sqlite3_value_type(values[0]) != SQLITE_NULL && digest_token(text, &hash)) {
        sqlite3_result_blob(context, hash.bytes, sizeof hash.bytes, SQLITE_TRANSIENT);
    }
}

/* ATTACH, which VACUUM INTO uses too, is the one way from SQL to another file. */
static int forbid_files(void *tried, int action, const char *file, const char *second, const char *database,
                        const char *trigger)
{
    (void)second, (void)database, (void)trigger;
    bool is_file = action == SQLITE_ATTACH && (!file || *file);
    *(bool *)tried |= is_file;
    return is_file ? SQLITE_DENY : SQLITE_OK;
}

static bool apply(struct database *copy, const char *sql, struct refusal *refusal)
{
    bool tried_file = false;
    sqlite3_set_authorizer(copy->handle, forbid_files, &tried_file);
    int result =
        sqlite3_create_function(copy->handle, "sha3", 1, SQLITE_UTF8 | SQLITE_DETERMINISTIC, NULL, sha3, NULL, NULL);
    result = result == SQLITE_OK ? sqlite3_exec(copy->handle, sql, NULL, NULL, NULL) : result;
    if (result == SQLITE_NOMEM) {
        database_fail(copy, result, "out of memory");
    } else if (result != SQLITE_OK) {
        refuse(refusal, REFUSAL_INVALID_REQUEST, "sql", "the SQL failed: %s",
               tried_file ? "it may not open another file" : sqlite3_errmsg(copy->handle));
    }
    sqlite3_set_authorizer(copy->handle, NULL, NULL);
    return result == SQLITE_OK &&
           (sqlite3_get_autocommit(copy->handle) ||
            refuse(refusal, REFUSAL_INVALID_REQUEST, "sql",
                   "the SQL leaves a transaction open, and so would change nothing: add COMMIT"));
}

bool scratch_policy_check_readable(struct database *copy, struct refusal *refusal)
{
    snapshot_release(snapshot_load(copy));
    if (copy->error == SQLITE_OK || copy->error == SQLITE_NOMEM) {
        return copy->error == SQLITE_OK;
    }
    database_forget(copy);
    return refuse(refusal, REFUSAL_INVALID_REQUEST, "sql", "every call would be refused: %s", copy->message);
}

struct policy *scratch_policy_open(const char *directory, const char *sql, struct scratch_facts *facts,
                                   struct refusal *refusal)
{
    struct database copy;
    bool done = files_open_scratch(&copy, directory, sql_policy_queries) &&
                database_script(&copy, "PRAGMA cache_size = -16000") &&
                database_script_from(&copy, "drop_bookkeeping", SQL_ALONE);
    if (done && *sql) {
        (void)snprintf(copy.path, sizeof copy.path, "the changed policy"); /* for messages */
        int64_t earlier = sqlite3_total_changes64(copy.handle);
        done = apply(&copy, sql, refusal) && scratch_policy_check_readable(&copy, refusal);
        facts->changed_rows = sqlite3_total_changes64(copy.handle) - earlier;
    }
    facts->reach =
        number_max(facts->reach, number_multiply(database_number(&copy, "budgets_reach", SQL_ALONE), SECOND));
    if (!done) {
        operation_close(&copy, refusal);
        return NULL;
    }
    struct policy *policy = policy_adopt(&copy);
    if (!policy) {
        operation_fail_for_memory(refusal);
    }
    return policy;
}

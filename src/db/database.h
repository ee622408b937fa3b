/* db/database.h: one SQLite connection, running named queries with bound values. For one thread at a time.
 *
 * Queries live in sql/, each after a line "-- name: NAME". The first failure is remembered and makes later queries do
 * nothing, so a transaction checks once, in database_commit. */
#pragma once

#include "base/buffer.h"
#include "base/clock.h"
#include "base/number.h"
#include "base/text.h"
#include "db/checkpoint.h"
#include "db/column.h"

#include <limits.h>
#include <signal.h>
#include <sqlite3.h>
#include <sys/types.h>

/* What a file must be, and how it is made. */
struct database_schema {
    const char *file;     /* "policy.db" */
    int application_id;   /* tells it from any other SQLite file */
    int format;           /* PRAGMA user_version */
    const char *tables;   /* the script that makes it */
    const char *stock[2]; /* scripts of rows that only a new file gets, or NULL */

    const char *const *migrations;        /* one for each format, from 1: see db/migration.h */
    const char *trigger_of_format_2;      /* tells that format from the first, whatever user_version says */
    const struct database_schema *policy; /* the file that its migrations may read, or NULL */
    /* NULL if only a process that is alone in the directory may upgrade it. Else the file of which that is true. */
    const struct database_schema *upgraded_after;
};

struct database {
    sqlite3 *handle;
    const char *queries;
    char path[PATH_MAX];
    dev_t device;
    ino_t inode;
    int format;         /* of the file, when it was last checked */
    bool is_immutable;  /* see DATABASE_BACKUP */
    bool is_copy;       /* see database_copy_upgraded */
    instant busy_until; /* on the steady clock: how long to wait for another process's lock. 0: five seconds a time */
    instant busy_since;
    struct checkpoint_schedule checkpoints;
    int64_t wal_size; /* see database_give_way */
    struct database_statement {
        const char *queries, *name; /* both, since `queries` may be changed and two files may have one name */
        sqlite3_stmt *statement;
    } statements[96];
    size_t statement_count;
    int error; /* SQLITE_OK, or the first failure since database_begin or database_forget */
    char message[PATH_MAX + 256];
};

struct sql_value {
    enum { SQL_IS_NULL, SQL_IS_NUMBER, SQL_IS_TEXT, SQL_IS_BLOB, SQL_IS_REAL } type;
    union {
        int64_t number;
        double real;
    };
    struct text text;
};

#define SQL_NULL ((struct sql_value){.type = SQL_IS_NULL})
#define SQL_NUMBER(value) ((struct sql_value){.type = SQL_IS_NUMBER, .number = (value)})
#define SQL_TEXT(value) ((struct sql_value){.type = SQL_IS_TEXT, .text = (value)}) /* an absent text is NULL */
#define SQL_BLOB(value) ((struct sql_value){.type = SQL_IS_BLOB, .text = (value)})

/* The last two arguments of a query: its values, which must last until its rows are read. */
#define SQL_WITH(...) (const struct sql_value[]){__VA_ARGS__}, COUNT_OF(((const struct sql_value[]){__VA_ARGS__}))
#define SQL_ALONE NULL, 0

/* Attaches a file for reading. */
bool database_attach_file(struct database *database, const char *path, const char *alias);

/* Adds the statement that database_attach_file runs. */
void database_add_attach(struct buffer *sql, const char *path, const char *alias);

/* Opens database->path with SQLite's flags, and checks nothing. The rest of `database` is zeroed, but for `queries`. */
bool database_connect(struct database *database, int flags);

void database_close(struct database *database);

/* Fails unless the file still has this schema's format or an older one. */
bool database_check_format(struct database *database, const struct database_schema *schema);

/* Says in the file that it has the schema's format. */
void database_mark_format(struct database *database, const struct database_schema *schema);

/* Fails if the path no longer leads to the file that is open. */
bool database_check_file(struct database *database);

/* Starts the query `name`, a string literal. NULL after a failure. */
sqlite3_stmt *database_query(struct database *database, const char *name, const struct sql_value *values, size_t count);

/* Starts a query that is put together from a schema's names. The caller finalizes it. NULL after a failure. */
sqlite3_stmt *database_prepare(struct database *database, const char *sql);

/* Binds one value of such a query, counting from 1. Takes NULL. */
bool database_bind_one(struct database *database, sqlite3_stmt *statement, int place, struct sql_value value);

/* Binds the values of such a query. Takes NULL. */
bool database_bind(struct database *database, sqlite3_stmt *statement, const struct sql_value *values, size_t count);

/* Moves to the next row. False at the end or on failure. Whoever stops early calls sqlite3_reset. Takes NULL. */
bool database_next(struct database *database, sqlite3_stmt *rows);

/* Runs a query for its effect. Returns the number of rows that it changed. */
int64_t database_run(struct database *database, const char *name, const struct sql_value *values, size_t count);

/* Runs a query for its effect on every slice of a table's ids, each in a short transaction of its own, so that no
 * write-ahead log waits for it. The query `ids` gives the lowest id above ?1, and the highest. The first two values,
 * which this replaces, are those of a slice. */
void database_run_in_slices(struct database *database, const char *ids, const char *name,
                            const struct sql_value *values, size_t count);

/* Fails a read that would fill the disk by going on: see db/wal_space.h. Long queries of the modes that only read do
 * this by themselves. */
bool database_give_way(struct database *database);

/* The first column of the first row, or 0. */
int64_t database_number(struct database *database, const char *name, const struct sql_value *values, size_t count);

/* Runs SQL that holds nobody's data. */
bool database_script(struct database *database, const char *sql);

/* The same, through sqlite3_mprintf: "%w" quotes a name. */
bool database_script_format(struct database *database, const char *format, ...);

/* Runs the script that the query `name` writes in its column `script`, if it gives any rows. */
bool database_script_from(struct database *database, const char *name, const struct sql_value *values, size_t count);

/* Forgets any failure and begins a transaction, which takes the write lock at once if `writes`. */
bool database_begin(struct database *database, bool writes);

/* Commits, or rolls back and returns false if anything has failed. */
bool database_commit(struct database *database);

/* From now on a commit releases the write lock without waiting for the disk. */
void database_write_briefly(struct database *database);

/* Waits until all that has been committed to the file is on the disk. */
bool database_sync(struct database *database);

/* Records a failure of the caller's own, unless one is recorded already. Returns false. */
bool database_fail(struct database *database, int error, const char *format, ...) __attribute__((format(printf, 3, 4)));

/* Records that memory ran out, unless there was `enough`. Returns that. */
bool database_require_memory(struct database *database, bool enough);

/* Logs why, and returns false, if it has failed. */
bool database_report(const struct database *database);

/* Closes it and does the same. */
bool database_finish(struct database *database);

/* Records `other`'s failure, if it has one, as its own. */
void database_take_failure(struct database *database, const struct database *other);
void database_forget(struct database *database);

/* The next three take a column's position, for a reader of any query. Others ask by name: see db/column.h. */

/* A text or blob column, absent for NULL. It lasts until the next row. */
struct text database_text(sqlite3_stmt *row, int column);

/* NO_LIMIT for NULL. */
int64_t database_limit(sqlite3_stmt *row, int column);

/* A column of dollars as nano-dollars; NO_LIMIT for NULL. */
int64_t database_nanos(sqlite3_stmt *row, int column);

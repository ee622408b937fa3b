/* state/store_sqlite.c: the store in state.db. Its write lock makes transactions take turns, across processes too. */
#include "state/store.h"

#include "state/overlay.h"

#include <stdlib.h>

struct sqlite_store {
    struct store store;
    struct database *database;
    struct overlay overlay;
};

static void load(void *context, struct overlay *overlay, struct overlay_entry *entry)
{
    struct database *database = context;
    sqlite3_stmt *row = database_query(database, "get_record", SQL_WITH(SQL_BLOB(entry->key)));
    if (database_next(database, row)) {
        entry->stored = arena_copy(&overlay->arena, database_text(row, 0));
        sqlite3_reset(row);
    }
}

static void apply(const struct overlay *overlay, struct database *database)
{
    if (overlay->arena.failed) {
        database_fail(database, SQLITE_NOMEM, "out of memory");
    }
    for (const struct overlay_entry *entry = overlay->first; entry; entry = entry->next) {
        if (entry->changed && entry->value.data) {
            database_run(database, "put_record",
                         SQL_WITH(SQL_BLOB(entry->key), SQL_BLOB(entry->value), SQL_NUMBER(entry->expires)));
        } else if (entry->changed) {
            database_run(database, "delete_record", SQL_WITH(SQL_BLOB(entry->key)));
        }
    }
}

static enum store_result transact(struct store *store, struct transaction *transaction)
{
    struct sqlite_store *self = (struct sqlite_store *)store;
    struct database *database = self->database;
    database->busy_until = transaction->deadline;
    if (database_begin(database, true)) {
        overlay_begin(&self->overlay, load, database);
        /* Read under the lock, so that the order of times is the order of transactions. */
        transaction->decide(transaction, &self->overlay.records, clock_now());
        apply(&self->overlay, database);
        transaction->write_ahead(transaction, database, false);
        transaction->write_after(transaction, database);
    }
    if (database_commit(database)) {
        return STORE_DONE;
    }
    return database->error == SQLITE_BUSY ? STORE_BUSY : STORE_FAILED;
}

static bool list(struct store *store, enum record_space space, instant deadline, store_visitor *visit, void *context)
{
    struct database *database = ((struct sqlite_store *)store)->database;
    const char bounds[] = {(char)space, (char)(space + 1)};
    struct text from = {bounds, 1};
    struct text to = {bounds + 1, 1};
    database->busy_until = deadline;
    database_forget(database);
    sqlite3_stmt *rows = database_query(database, "list_records", SQL_WITH(SQL_BLOB(from), SQL_BLOB(to)));
    while (database_next(database, rows)) {
        visit(context, database_text(rows, 0), database_text(rows, 1), sqlite3_column_int64(rows, 2));
    }
    return database->error == SQLITE_OK;
}

static const char *fault(const struct store *store)
{
    return ((const struct sqlite_store *)store)->database->message;
}

static void close_store(struct store *store)
{
    overlay_free(&((struct sqlite_store *)store)->overlay);
    free(store);
}

struct store *store_open_sqlite(struct database *ledger)
{
    struct sqlite_store *self = calloc(1, sizeof *self);
    if (!self) {
        return NULL;
    }
    self->store = (struct store){transact, list, fault, close_store};
    self->database = ledger;
    return &self->store;
}

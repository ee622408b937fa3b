/* admin/rows/rows.h: reads and edits one row of any table of the catalog, under the same constraints and triggers as
 * the shell. A result table starts zeroed, and is to be freed whatever the result. */
#pragma once

#include "admin/changes.h"
#include "admin/operation.h"
#include "admin/result_table.h"
#include "admin/rows/fields.h"
#include "admin/rows/row_statement.h"

/* It only reads. */
bool rows_get(const char *directory, struct row_key key, struct result_table *row, struct refusal *refusal);

/* The same on a connection that is open. A failure of that is left in it. */
bool rows_fetch(struct database *database, struct row_key key, struct result_table *row, struct refusal *refusal);

/* One row to create, update or delete. Set the first group, and leave the rest zero. */
struct row_change {
    enum row_verb verb;
    struct row_key key;
    struct fields fields; /* they are converted in place */
    bool sets_fixed;      /* it comes from a subcommand, whose user could use the shell as well */

    /* The result. */
    struct result_table row;
    struct text secret; /* of a new token, to be shown this once; it lives as long as `row` */
    bool is_repeat;     /* the row was there already, and nothing was changed */

    /* A column that the table's `create` sets, and that no field can. */
    const char *extra_column;
    struct sql_value extra_value;
    sqlite3_stmt *compiled;
};

/* Writes policy.db, and records the change. A row that exists already, or that others depend on, is
 * refused as REFUSAL_CONFLICT. */
bool rows_change(const struct actor *actor, struct row_change *change, struct refusal *refusal);

/* Its three steps, for an operation that writes more in the same transaction. They record nothing. */
bool rows_open(struct database *policy, const char *directory, const char *queries);

/* Begins a transaction unless one is open. It can be repeated with other values in the same fields, and then reuses
 * `compiled`. Whoever does not end with rows_close finalizes that. */
bool rows_apply(struct database *policy, struct row_change *change, struct refusal *refusal);

/* Commits if `applied`, waits for the disk, and closes. */
bool rows_close(struct database *policy, struct row_change *change, bool applied, struct refusal *refusal);

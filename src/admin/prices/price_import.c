#include "admin/prices/price_import.h"

#include "admin/prices/listed_prices.h"
#include "admin/prices/price_queries.h"
#include "db/database_file.h"
#include "policy/policy.h"
#include "sql.h"

struct importer {
    const struct price_import *import;
    struct price_import_result *result;
    struct price_list list;
    struct database policy;
    int64_t last_old_row; /* those after it have been added */
};

static void skip_prices(struct importer *importer, struct text model, const char *reason, struct text prices)
{
    if (prices.size > 0) {
        RESULT_TABLE_ADD(&importer->result->skipped, model, text_of(reason), prices);
    }
}

void price_import_skip(struct price_import_result *result, struct text model, const char *reason)
{
    RESULT_TABLE_ADD(&result->skipped, model, text_of(reason), text_of(NULL));
    result->skipped_models++;
}

/* Skips the model if its entry cannot be used. Free the fields either way. */
static bool read_fields(struct importer *importer, struct text model, const struct price_entry *entry,
                        struct price_fields *fields)
{
    database_require_memory(&importer->policy, price_list_read_fields(entry, fields));
    if (fields->fault.size > 0) {
        price_import_skip(importer->result, model, buffer_string(&fields->fault));
    }
    return fields->fault.size == 0 && importer->policy.error == SQLITE_OK;
}

/* The row gets its prices later, with all the others. */
static void add_row(struct importer *importer, const struct price_entry *entry)
{
    struct database *policy = &importer->policy;
    struct sql_value name = SQL_TEXT(entry->name);
    struct sql_value upstream = SQL_TEXT(importer->import->upstream);
    if (entry->is_variant || database_number(policy, "has_model", SQL_WITH(name, upstream))) {
        return;
    }
    if (!price_list_is_plain_name(entry->name)) {
        price_import_skip(importer->result, entry->name, "its name cannot be a row's");
        return;
    }
    struct price_fields fields;
    if (read_fields(importer, entry->name, entry, &fields)) {
        database_run(policy, "add_model", SQL_WITH(name, upstream));
    }
    price_fields_free(&fields);
}

static void add_rows(struct importer *importer)
{
    struct price_list *list = &importer->list;
    bool *tried = arena_alloc(&list->arena, list->count, sizeof *tried);
    for (struct text rest = importer->import->add; rest.size > 0;) {
        struct text glob = arena_copy(&list->arena, text_trim(text_split(&rest, ',')));
        bool matched = glob.size == 0;
        for (size_t i = 0; i < list->count && !list->arena.failed; i += 1 + list->entries[i].rivals) {
            const struct price_entry *entry = &list->entries[i];
            if (sqlite3_strglob(glob.data, entry->name.data) == 0 || sqlite3_strglob(glob.data, entry->key.data) == 0) {
                if (!tried[i]) {
                    add_row(importer, entry);
                }
                matched = tried[i] = true;
            }
        }
        if (!matched) {
            price_import_skip(importer->result, glob, "no model of this provider matches it, so none is added");
        }
    }
    database_require_memory(&importer->policy, !list->arena.failed);
}

struct row {
    int64_t id;
    struct text name;
    bool has_prices;
    int64_t values[PRICE_COLUMNS]; /* as in price_fields */
};

static void set_prices(struct importer *importer, const struct row *row, const int64_t listed[PRICE_COLUMNS])
{
    struct price_import_result *result = importer->result;
    bool added = row->id > importer->last_old_row;
    bool changed = false;
    struct sql_value values[PRICE_MAX_OUTPUT + 1] = {[PRICE_MAX_OUTPUT] = SQL_NUMBER(row->id)};
    for (enum price_column column = 0; column < PRICE_MAX_OUTPUT; column++) {
        if (listed[column] != NO_LIMIT && listed[column] != row->values[column]) {
            changed = true;
            values[column] = SQL_NUMBER(listed[column]);
            price_queries_note_change(&result->changes, row->name, added ? "added" : "updated", column,
                                      row->values[column], listed[column]);
        }
    }
    if (changed) {
        database_run(&importer->policy, "set_prices", values, COUNT_OF(values));
    }
    result->added += added;
    result->updated += changed && !added;
    result->unchanged += !changed;
}

/* What the list lacks may have been entered by hand, so it stays. It may also be out of date, so it is named. */
static void name_kept_columns(struct importer *importer, const struct row *row, const int64_t listed[PRICE_COLUMNS])
{
    struct buffer names = {0};
    for (enum price_column column = 0; column < PRICE_MAX_OUTPUT; column++) {
        if (listed[column] == NO_LIMIT && row->values[column] != NO_LIMIT) {
            buffer_format(&names, "%s%s", names.size > 0 ? ", " : "", price_fields_column_name(column));
        }
    }
    skip_prices(importer, row->name, "not in the list, so kept", buffer_text(&names));
    database_require_memory(&importer->policy, !names.failed);
    buffer_free(&names);
}

static void name_rivals(struct importer *importer, const struct row *row, const struct price_entry *entry)
{
    struct price_fields own;
    database_require_memory(&importer->policy, price_fields_read(entry->json, &own));
    for (const struct price_entry *rival = entry + 1; rival <= entry + entry->rivals; rival++) {
        struct price_fields fields;
        database_require_memory(&importer->policy, price_fields_read(rival->json, &fields));
        if (memcmp(fields.values, own.values, sizeof fields.values) != 0) {
            skip_prices(importer, row->name, "a second entry that differs", rival->key);
        }
        price_fields_free(&fields);
    }
    price_fields_free(&own);
}

/* A guess replaces nothing. */
static void weigh_guess(struct importer *importer, const struct row *row, struct price_fields *fields)
{
    enum price_column column = fields->guessed;
    if (column != PRICE_COLUMNS && row->values[column] == NO_LIMIT) {
        skip_prices(importer, row->name, "not in the list, so a guessed value was set",
                    text_of(price_fields_column_name(column)));
    } else if (column != PRICE_COLUMNS) {
        fields->values[column] = row->values[column];
    }
}

static void update_row(struct importer *importer, const struct row *row, const struct price_entry *entry)
{
    struct price_fields fields;
    if (read_fields(importer, row->name, entry, &fields)) {
        skip_prices(importer, row->name, "no column can hold it", buffer_text(&fields.unmapped));
        skip_prices(importer, row->name, "not charged exactly", buffer_text(&fields.inexact));
        name_rivals(importer, row, entry);
        if (row->has_prices || row->id > importer->last_old_row) {
            name_kept_columns(importer, row, fields.values);
            weigh_guess(importer, row, &fields);
            set_prices(importer, row, fields.values);
        }
    }
    price_fields_free(&fields);
}

static void judge_glob(struct importer *importer, const struct row *row)
{
    struct sql_value upstream = SQL_TEXT(importer->import->upstream);
    if (row->has_prices) {
        price_import_skip(importer->result, row->name,
                          "this GLOB charges all its models alike; set its prices to NULL, and each gets its own");
    } else if (!database_number(&importer->policy, "opens_models", SQL_WITH(upstream, SQL_TEXT(row->name)))) {
        price_import_skip(importer->result, row->name, "this GLOB matches no model that has a price in the list");
    }
}

static void update_rows(struct importer *importer)
{
    sqlite3_stmt *rows =
        database_query(&importer->policy, "upstream_rows", SQL_WITH(SQL_TEXT(importer->import->upstream)));
    while (database_next(&importer->policy, rows)) {
        struct row row = {.id = column_number(rows, "models_rowid"),
                          .name = arena_copy(&importer->list.arena, column_text(rows, "name")),
                          .has_prices = column_flag(rows, "has_prices")};
        price_queries_read(rows, row.values);
        if (!database_require_memory(&importer->policy, row.name.data)) {
            continue;
        }
        const struct price_entry *entry = price_list_find(&importer->list, column_text(rows, "sent_name"));
        if (column_flag(rows, "is_glob")) {
            judge_glob(importer, &row);
        } else if (!entry) {
            price_import_skip(importer->result, row.name, "the list does not have it from this provider");
        } else {
            update_row(importer, &row, entry);
        }
    }
}

static bool read_list(struct importer *importer, struct refusal *refusal)
{
    const struct price_import *import = importer->import;
    struct price_list *list = &importer->list;
    sqlite3_stmt *row = database_query(&importer->policy, "upstream", SQL_WITH(SQL_TEXT(import->upstream)));
    if (!database_next(&importer->policy, row)) {
        return refuse(refusal, REFUSAL_NOT_FOUND, "upstream", "there is no upstream '%.*s'",
                      TEXT_ARGS(import->upstream));
    }
    const struct profile *profile = snapshot_profile_of(row, &list->arena);
    struct text provider =
        import->provider.data ? import->provider : arena_copy(&list->arena, column_text(row, "list_provider"));
    sqlite3_reset(row);
    if (price_list_read(import->list, provider.data ? provider : import->upstream, list, refusal)) {
        return true;
    }
    bool tries_profile = !provider.data && profile && profile->list_names && refusal->code == REFUSAL_NOT_FOUND;
    list->count = 0;
    return tries_profile && price_list_read(import->list, text_of(profile->name), list, refusal);
}

static bool import_list(struct importer *importer, struct refusal *refusal)
{
    const struct price_import *import = importer->import;
    struct price_import_result *result = importer->result;
    struct database *policy = &importer->policy;
    if (!read_list(importer, refusal) || !database_begin(policy, true)) {
        return false;
    }
    result_table_add_columns(&result->changes, "model change column old new");
    result_table_add_columns(&result->skipped, "model reason prices");
    importer->last_old_row = database_number(policy, "last_row", SQL_ALONE);
    listed_prices_replace(policy, import->upstream, &importer->list, result);
    database_run(policy, "note_list",
                 SQL_WITH(SQL_TEXT(import->upstream), SQL_TEXT(importer->list.provider), SQL_TEXT(import->url),
                          SQL_NUMBER(clock_now() / SECOND)));
    add_rows(importer);
    update_rows(importer);
    database_require_memory(&importer->policy, !result->changes.arena.failed && !result->skipped.arena.failed);
    return database_commit(policy);
}

bool price_import_run(const struct actor *actor, const struct price_import *import, struct price_import_result *result,
                      struct refusal *refusal)
{
    struct buffer queries = {0};
    price_queries_write(&queries);
    const char *sql = buffer_string(&queries);
    if (queries.failed) {
        buffer_free(&queries);
        return operation_fail_for_memory(refusal);
    }
    struct importer importer = {.import = import, .result = result};
    enum database_mode mode = import->dry_run ? DATABASE_SCRATCH : DATABASE_WRITE;
    bool done =
        database_open(&importer.policy, actor->directory, &policy_schema, sql, mode) && import_list(&importer, refusal);
    done = operation_close(&importer.policy, refusal) && done;
    arena_free(&importer.list.arena);
    buffer_free(&queries);
    if (done && !import->dry_run && result->added + result->updated + result->listed_changes > 0) {
        changes_record(actor, (struct text){0},
                       "import prices of %.*s: %lld added, %lld updated, %lld changed in the list",
                       TEXT_ARGS(import->upstream), (long long)result->added, (long long)result->updated,
                       (long long)result->listed_changes);
    }
    return done;
}

bool price_import_list_sources(const char *directory, struct result_table *sources, struct refusal *refusal)
{
    struct database policy;
    if (database_open(&policy, directory, &policy_schema, sql_price_queries, DATABASE_READ)) {
        result_table_add_query(sources, &policy, database_query(&policy, "lists", SQL_ALONE));
    }
    return operation_close(&policy, refusal);
}

void price_import_free(struct price_import_result *result)
{
    result_table_free(&result->changes);
    result_table_free(&result->skipped);
}

/* web/api/rows.c: the admin API's routes for the rows of a table. */
#include "web/api/routes.h"

#include "admin/machines.h"
#include "admin/rows/row_list.h"
#include "admin/tokens.h"
#include "admin/typed_time.h"

static struct row_key key_of(const struct admin_request *request)
{
    const struct table *table = request->route->table;
    return table->owner ? (struct row_key){table, request->parts[0], request->parts[1]}
                        : (struct row_key){table, .name = request->parts[0]};
}

/* An unknown owner is a wrong path, and not an empty list or a wrong field. */
static bool require_owner(struct admin_request *request)
{
    struct row_key user = {catalog_get("users"), .name = key_of(request).owner};
    struct result_table row = {0};
    bool exists = !user.name.data || rows_get(request->actor.directory, user, &row, &request->call->refusal);
    result_table_free(&row);
    return exists;
}

bool admin_read_limit(struct admin_request *request, int64_t *limit)
{
    struct text typed = text_trim(fields_text(&request->query, "limit"));
    *limit = 100;
    return !typed.data || (text_to_number(typed, limit) && *limit >= 1 && *limit <= ROWS_MOST_ON_PAGE) ||
           fields_refuse(TEXT("limit"), "takes a whole number from 1 to 1000", &request->call->refusal);
}

bool admin_read_offset(struct admin_request *request, int64_t *skipped)
{
    struct text after = fields_text(&request->query, "after");
    *skipped = 0;
    return !after.data || text_to_number(after, skipped) ||
           fields_refuse(TEXT("after"), "takes the `next` of the page before", &request->call->refusal);
}

void admin_write_page(struct admin_request *request, const struct result_table *rows, struct text next)
{
    json_open_object(&request->json, NULL);
    result_table_write_rows(rows, "data", &request->json);
    admin_end_page(request, next);
}

void admin_end_page(struct admin_request *request, struct text next)
{
    json_write_boolean(&request->json, "has_more", next.data != NULL);
    json_write_text(&request->json, "next", next);
    const struct admin_route *route = request->route;
    struct buffer gap = {0};
    if (request->call->service->redis_url &&
        (route->shape == SHAPE_USAGE || (route->table && route->table->is_in_state))) {
        machines_describe_gap(request->actor.directory, &gap);
    }
    if (gap.size > 0) {
        json_write_text(&request->json, "incomplete", buffer_text(&gap));
    }
    buffer_free(&gap);
    json_close_object(&request->json);
}

static bool read_query(struct admin_request *request, struct row_query *query)
{
    struct call *call = request->call;
    const struct fields *given = &request->query;
    *query =
        (struct row_query){.search = text_trim(fields_text(given, "search")), .after = fields_text(given, "after")};
    for (size_t i = 0; i < given->count; i++) {
        if (!tables_is_listed(request->route->query, given->items[i].name)) {
            fields_add(&query->filters, &call->arena, given->items[i]);
        }
    }
    return (!call->arena.failed || refuse_for_memory(&call->refusal)) && admin_read_limit(request, &query->limit) &&
           typed_time_read("since", fields_text(given, "since"), TENSE_PAST, &query->since, &call->refusal) &&
           typed_time_read_end("until", fields_text(given, "until"), &query->until, &call->refusal);
}

bool admin_list_rows(struct admin_request *request)
{
    struct row_query query;
    struct row_page page = {0};
    bool done = read_query(request, &query) && require_owner(request) &&
                rows_list(request->actor.directory, key_of(request), &query, &page, &request->call->refusal);
    if (done) {
        tables_extend(request->route->table, request->call->service, &page.rows);
        admin_write_page(request, &page.rows, page.next);
    }
    result_table_free(&page.rows);
    return done;
}

bool admin_serve_row(struct admin_request *request)
{
    struct row_change change = {request->route->verb, key_of(request), .fields = request->body};
    bool creates = change.verb == ROW_CREATE;
    bool done = (!creates || require_owner(request)) && rows_change(&request->actor, &change, &request->call->refusal);
    if (done) {
        request->status = creates && !change.is_repeat ? 201 : 200;
        tables_extend(change.key.table, request->call->service, &change.row);
        json_open_object(&request->json, NULL);
        result_table_write_row(&change.row, 0, &request->json);
        if (change.secret.data) {
            json_write_text(&request->json, change.key.table->secret, change.secret);
        }
        json_close_object(&request->json);
    }
    result_table_free(&change.row);
    return done;
}

bool admin_list_machines(struct admin_request *request)
{
    struct result_table machines = {0};
    bool done = machines_list(request->actor.directory, &machines, &request->call->refusal);
    if (done) {
        admin_write_page(request, &machines, (struct text){0});
    }
    result_table_free(&machines);
    return done;
}

bool admin_revoke_token(struct admin_request *request)
{
    struct token_selector selector = {0};
    struct result_table revoked = {0};
    struct refusal *refusal = &request->call->refusal;
    bool done = (text_to_number(request->parts[0], &selector.id) ||
                 refuse(refusal, REFUSAL_NOT_FOUND, "id", "a token is named by its id, which is a number")) &&
                tokens_revoke(&request->actor, &selector, &revoked, refusal);
    result_table_free(&revoked);
    return done && admin_serve_row(request); /* which reads the row */
}

bool admin_revoke_team_tokens(struct admin_request *request)
{
    struct result_table revoked = {0};
    bool done = tokens_revoke(&request->actor, &(struct token_selector){.team = request->parts[0]}, &revoked,
                              &request->call->refusal);
    if (done) {
        admin_write_page(request, &revoked, (struct text){0});
    }
    result_table_free(&revoked);
    return done;
}

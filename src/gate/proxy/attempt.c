#include "gate/proxy/attempt.h"

#include "base/stack.h"
#include "gate/cost.h"
#include "gate/proxy/client_headers.h"
#include "gate/response/response.h"
#include "gate/routing.h"
#include "protocol/echo/echo.h"
#include "protocol/request/form.h"

#include <inttypes.h>
#include <stdio.h>

/* After a stream's closing event, how long to wait for the end of the transfer, which lets its connection be reused. */
#define LINGER (200 * MILLISECOND)

/* How long a stream that has no output yet is kept from the client, if another attempt could follow and if not. */
#define LONG_PATIENCE (5 * SECOND)
#define SHORT_PATIENCE (500 * MILLISECOND)

enum { MOST_KEPT_BYTES = 1 << 20 };

struct attempt attempt_for(struct call *call, const struct model *model)
{
    const struct upstream *upstream = model->upstream;
    const char *url = upstream->is_echo ? NULL : snapshot_url(upstream->base_url);
    return (struct attempt){
        .call = call,
        .model = model,
        .api = routing_api(call, model),
        .pool = url ? connection_pools_find(call->service->pools, url, upstream->ca_file) : NULL,
        .relayed.quota = &call->answer_quota,
        .end = TRANSFER_UNSENT,
    };
}

static void open_reply(struct attempt *attempt)
{
    struct call *call = attempt->call;
    const struct transfer_head *head = &attempt->transfer.head;
    call->request.caller = call->caller.user;
    call->request.profile = attempt->model->upstream->profile;
    call->reply =
        reply_open(&call->request, attempt->api, head->status, text_of(head->content_type), &call->answer_quota);
    attempt->overflowed = !call->reply;
    if (call->reply && (call->request.stream || reply_is_stream(call->reply))) {
        attempt->transfer.wake_at = clock_steady() + attempt->patience;
    }
}

/* Opens the reply once the answer's head is there. False if there is none to feed. */
static bool has_reply(struct attempt *attempt)
{
    if (!attempt->call->reply && !attempt->overflowed && attempt->transfer.head.status != 0) {
        open_reply(attempt);
    }
    return attempt->call->reply != NULL;
}

static bool receive(struct transfer *transfer, struct text bytes)
{
    struct attempt *attempt = (struct attempt *)transfer;
    attempt->overflowed =
        !has_reply(attempt) || !reply_feed(attempt->call->reply, bytes, &attempt->relayed) || attempt->relayed.failed;
    attempt->unpaged_bytes += bytes.size;
    if (attempt->unpaged_bytes >= RESPONSE_PIECE_BYTES) {
        attempt->unpaged_bytes = 0;
        reply_page_out(attempt->call->reply);
    }
    return !attempt->overflowed;
}

void attempt_release(struct attempt *attempt)
{
    struct call *call = attempt->call;
    bool begins = !call->response.streaming && call->reply && reply_is_stream(call->reply);
    if (begins) {
        const struct transfer_head *head = &attempt->transfer.head;
        const char *sound_type = head->content_type[0] ? head->content_type : "application/octet-stream";
        response_begin_stream(call, head->status, reply_is_sound(call->reply) ? sound_type : "text/event-stream");
    }
    /* No failover can follow, and a stream may stay open for long. But libcurl may still be reading an upload. */
    if (begins && !attempt->transfer.form) {
        call_drop_request(call);
        stack_trim();
    }
    if (begins || attempt->relayed.size > 0) {
        response_send_events(call, buffer_text(&attempt->relayed));
        attempt->relayed.size = 0;
        buffer_page_out(&attempt->relayed);
    }
}

/* Whether the events so far are kept from the client, since an error may yet follow that costs nothing. */
static bool keeps_events(struct attempt *attempt, bool closed)
{
    struct transfer *transfer = &attempt->transfer;
    if (!attempt->call->reply) {
        return true;
    }
    if (transfer->wake_at != 0 && (attempt->call->response.streaming || clock_steady() >= transfer->wake_at)) {
        transfer->wake_at = 0;
    }
    return !attempt->call->response.streaming && !reply_is_under_way(attempt->call->reply) &&
           (closed || (transfer->wake_at != 0 && attempt->relayed.size < MOST_KEPT_BYTES));
}

/* Once a stream has begun, decides when it is next read, and keeps the client's connection alive. */
static void pace(struct attempt *attempt, bool sent_events)
{
    struct call *call = attempt->call;
    struct pacing *pacing = &attempt->pacing;
    instant now = clock_steady();
    instant comment_due = pacing_comment_due(pacing);
    if (sent_events) {
        duration merge = pacing_merge_time(call->caller.snapshot->settings.stream_merge, call->service->open_streams);
        pacing_note_events(pacing, now, merge, reply_progress(call->reply).ends_in_output);
    } else if (comment_due != 0 && now >= comment_due) {
        response_send_events(call, api_keep_alive(call->api));
        pacing_note_events(pacing, now, 0, false);
    } else {
        pacing_note_nothing(pacing, now);
    }
    attempt->transfer.resume_at = pacing->resume_at;
    attempt->transfer.wake_at = pacing_comment_due(pacing);
}

static void require_progress(struct attempt *attempt)
{
    struct reply_progress progress = reply_progress(attempt->call->reply);
    pacing_note_progress(&attempt->pacing, clock_steady(), progress.steps, progress.unfinished_bytes);
    attempt->transfer.timeout_at = pacing_deadline(&attempt->pacing, attempt->transfer.silence);
}

static void pass_on(struct transfer *transfer, bool client_left)
{
    struct attempt *attempt = (struct attempt *)transfer;
    struct call *call = attempt->call;
    bool closed = has_reply(attempt) && reply_is_closed(call->reply);
    call->client_gone |= client_left;
    bool has_events = attempt->relayed.size > 0;
    if (attempt->first_output == 0 && call->reply && reply_has_output(call->reply)) {
        attempt->first_output = number_max(clock_steady() - attempt->began, 1);
    }
    if (!keeps_events(attempt, closed)) {
        attempt_release(attempt);
    }
    if (call->response.streaming && !reply_is_sound(call->reply)) { /* a comment would be noise in it */
        pace(attempt, has_events);
    }
    if (call->reply) {
        require_progress(attempt);
    }
    duration grace = attempt->model->upstream->abort_grace;
    if (closed || (call->client_gone && grace != NO_LIMIT)) {
        transfer->cut_at = number_min(transfer->cut_at, clock_steady() + (closed ? LINGER : grace));
    }
}

static void add_headers(const struct attempt *attempt, const struct request_target *target, struct buffer *headers)
{
    const struct call *call = attempt->call;
    const struct upstream_api *native = call->api->native;
    if (attempt->api != native && attempt->api->header) {
        request_write_headers(&call->request, attempt->api, target, headers);
    } else if (!native || attempt->api == native) { /* they choose versions of the client's API */
        client_headers_forward(call->exchange, headers);
    }
}

static struct request_target target_of(const struct attempt *attempt)
{
    const struct call *call = attempt->call;
    struct request_target target = routing_target(call, attempt->model);
    target.output_limit =
        number_min(call->grant.output, cost_model_output(&call->cost, &call->measures, attempt->model));
    target.has_foreign_history = routing_is_foreign(call, attempt->model);
    return target;
}

static void echo(struct attempt *attempt, struct buffer *answer)
{
    struct transfer *transfer = &attempt->transfer;
    struct request_target target = target_of(attempt);
    const char *type = echo_answer(&attempt->call->request, attempt->api, &target, answer);
    if (!answer->failed) {
        transfer->head.status = 200;
        (void)snprintf(transfer->head.content_type, sizeof transfer->head.content_type, "%s", type);
        attempt->end = receive(transfer, buffer_text(answer)) ? TRANSFER_COMPLETE : TRANSFER_CUT;
        pass_on(transfer, false);
    }
}

static void post(struct attempt *attempt, struct buffer *body)
{
    struct call *call = attempt->call;
    const struct upstream *upstream = attempt->model->upstream;
    struct transfer *transfer = &attempt->transfer;
    struct credentials *credentials = &attempt->credentials;
    bool is_ready = attempt->pool && credentials_read(credentials, upstream);
    if (!attempt->pool) {
        buffer_add_string(&credentials->fault, "the variable that its base_url names is not set");
    } else if (is_ready) {
        struct request_target target = target_of(attempt);
        if (!call->request.bodiless.method) {
            request_write(&call->request, attempt->api, &target, body);
        }
        add_headers(attempt, &target, &credentials->headers);
        if (form_is_source(&call->request) && !body->failed) {
            transfer->form = form_to_send(&call->request, buffer_text(body));
            body->failed = !transfer->form;
        }
    }
    if (is_ready && !body->failed) {
        transfer->method = call->request.bodiless.method;
        transfer->path = transfer->method ? call->request.bodiless.path : attempt->api->path;
        transfer->query = call->request.bodiless.query;
        transfer->headers = &credentials->headers;
        transfer->body = body;
        transfer->silence = upstream->timeout;
        transfer->streams = call->request.stream;
        transfer->watch = call->request.stream && upstream->abort_grace != NO_LIMIT ? call->exchange->departure : -1;
        attempt->end = transfer_run(attempt->pool, transfer);
    } else if (credentials->fault.size > 0) {
        (void)snprintf(transfer->fault, sizeof transfer->fault, "%s", buffer_string(&credentials->fault));
    }
}

/* These two go to the ledger and the log, where the key must not appear even if the provider sends it back. */
static void withhold_key(struct attempt *attempt)
{
    char *kept[] = {attempt->transfer.head.request_id, attempt->summary.error_code.string};
    for (size_t i = 0; i < COUNT_OF(kept); i++) {
        if (credentials_are_quoted(&attempt->credentials, text_of(kept[i]))) {
            kept[i][0] = '\0';
        }
    }
}

/* A wait in an error's body counts as one in a header does. */
static void note_wait(struct attempt *attempt)
{
    struct transfer_head *head = &attempt->transfer.head;
    if (attempt->summary.wait > 0 && transfer_wait_asked(head, clock_now()) == 0) {
        head->retry_after[0] = '\0';
        (void)snprintf(head->retry_after_ms, sizeof head->retry_after_ms, "%" PRId64,
                       number_divide_up(attempt->summary.wait, MILLISECOND));
    }
}

void attempt_make(struct attempt *attempt, bool may_try_again)
{
    struct buffer bytes = {.quota = &attempt->call->quota};
    reply_close(attempt->call->reply);
    attempt->call->reply = NULL;
    attempt->patience = may_try_again ? LONG_PATIENCE : SHORT_PATIENCE;
    attempt->transfer =
        (struct transfer){.receive = receive, .pause = pass_on, .cut_at = NEVER, .fault = "out of memory"};
    attempt->began = clock_steady();
    if (attempt->model->upstream->is_echo) {
        echo(attempt, &bytes);
    } else {
        post(attempt, &bytes);
    }
    attempt->overflowed |= bytes.failed;
    buffer_free(&bytes);
    if (attempt->call->reply) {
        bool intact = attempt->end == TRANSFER_COMPLETE || reply_is_closed(attempt->call->reply);
        attempt->summary = reply_finish(attempt->call->reply, intact && !attempt->overflowed);
        reply_page_out(attempt->call->reply);
    }
    attempt->ended = clock_steady();
    if (attempt->first_output == 0 && attempt_is_whole(attempt)) {
        attempt->first_output = number_max(attempt->ended - attempt->began, 1);
    }
    withhold_key(attempt);
    note_wait(attempt);
}

bool attempt_is_whole(const struct attempt *attempt)
{
    return attempt->call->reply && attempt->summary.end == REPLY_WHOLE;
}

enum fault attempt_fault(const struct attempt *attempt)
{
    return attempt->end == TRANSFER_UNSENT ? FAULT_BUSY : attempt->summary.fault;
}

void attempt_free(struct attempt *attempt)
{
    credentials_free(&attempt->credentials);
    buffer_free(&attempt->relayed);
}

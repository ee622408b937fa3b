/* protocol/translate/prepare.c: has a request read into a conversation, which every attempt at a translated call is
 * then written from. Each API gives one codec for each side that it can take, in its own folder:
 *
 *     client_api.read_conversation ─▶ conversation ─▶ upstream_api.write_conversation
 *     client_api.answer_format     ◀─    answer    ◀─ upstream_api.read_answer
 *
 * The call is judged in the client's API and metered in the upstream's, so a translation only rewrites bytes. */
#include "base/digest.h"
#include "base/number.h"
#include "protocol/translate/conversation.h"

/* Reads the request, unless that has been done. NULL if memory ran out. */
static struct conversation *conversation_of(struct request *request, const struct upstream_api *upstream)
{
    struct request_details *details = request->details;
    if (details->conversation) {
        return details->conversation;
    }
    struct conversation *conversation = arena_alloc(details->arena, 1, sizeof *conversation);
    struct refusal *refusal = arena_alloc(details->arena, 1, sizeof *refusal);
    if (!conversation || !refusal) {
        return NULL;
    }
    conversation->source = (struct source){request, details->root, details->arena, upstream, refusal, false};
    conversation->input_estimate = number_max(request_measure(request).text_tokens, 1);
    conversation->created = clock_now() / SECOND;
    digest_random(conversation->answer_id, sizeof conversation->answer_id);
    request->api->read_conversation(conversation);
    int64_t added_bytes = conversation_finish(conversation);
    details->dense_bytes += conversation->source.refused ? 0 : added_bytes;
    details->conversation = conversation;
    return details->arena->failed ? NULL : conversation;
}

static bool can_carry(const struct conversation *conversation, const struct upstream_api *upstream,
                      struct refusal *refusal)
{
    if (conversation->source.refused) {
        *refusal = *conversation->source.refusal;
        return false;
    }
    struct source check = conversation->source;
    check.upstream = upstream;
    check.refusal = refusal;
    for (const struct turn *turn = conversation->first; turn && upstream->check_media; turn = turn->next) {
        for (const struct part *part = turn->parts.first; part; part = part->next) {
            if (part_is_media(part)) {
                upstream->check_media(part, &check);
            }
        }
    }
    return !check.refused;
}

/* The hold must cover the limit that is sent. Other APIs still get the client's own. */
static void make_room_for_limit(struct request *request, int64_t least_limit)
{
    request->details->least_limit = number_max(request->details->least_limit, least_limit);
    request->least_output = number_max(request->least_output, least_limit);
    if (request->asked_output != REQUEST_UNASKED && request->asked_output < least_limit) {
        request->details->low_limit = number_max(request->asked_output, 1);
        request->asked_output = least_limit;
    }
}

bool request_prepare_translation(struct request *request, const struct upstream_api *upstream, struct refusal *refusal)
{
    struct request_details *details = request->details;
    struct conversation *conversation = conversation_of(request, upstream);
    bool is_carried = conversation && can_carry(conversation, upstream, refusal);
    if (!conversation || details->arena->failed) {
        return refuse_for_memory(refusal);
    }
    if (!is_carried) {
        request->unfit_apis |= api_bit(upstream);
        return false;
    }
    make_room_for_limit(request, upstream->least_limit);
    details->sends_service_tier |= upstream->takes_openai_members && conversation->options.openai_members.size > 0;
    return true;
}

void request_forget_dropped(struct request *request)
{
    request->unbounded[UNBOUNDED_HOSTED_TOOLS] = NULL;
    request->hosted = (struct hosted_tools){0};
    request->compacts = false;
    request->priority &= request->details->sends_service_tier;
    request->reference_count = 0;
    request->least_output = request->details->least_limit;
}

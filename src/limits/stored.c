/* limits/stored.c: whose the responses and items are that a provider stores, and how large. */
#include "limits/steps.h"

#include "base/number.h"

#include <stdio.h>

#define STORED_LIFE (30 * DAY)

enum { STORED_KEY_BYTES = 21 };

/* The caller is part of the key, so another's id is simply not found. */
static struct digest stored_key(const struct books *books, struct text id)
{
    const struct account *caller = &books->accounts[books->accounts[0].member->id.kind == ACCOUNT_ADDRESS];
    struct digest key = digest_pair(caller->home.account, id);
    key.bytes[0] = SPACE_STORED;
    return key;
}

bool stored_recall(struct books *books, struct ticket *ticket)
{
    struct verdict *verdict = &ticket->verdict;
    size_t missing = 0;
    bool scattered = false;
    for (size_t i = 0; i < ticket->reference_count; i++) {
        struct digest key = stored_key(books, ticket->references[i]);
        struct text value =
            books->records->get(books->records, (struct text){(const char *)key.bytes, STORED_KEY_BYTES});
        missing += books->now - unpack_number(&value) >= STORED_LIFE;
        verdict->recalled_tokens = number_add(verdict->recalled_tokens, unpack_number(&value));
        struct text upstream = unpack_text(&value, PARTY_NAME_BYTES);
        scattered |= i > 0 && !text_is(upstream, verdict->recalled_upstream);
        (void)snprintf(verdict->recalled_upstream, sizeof verdict->recalled_upstream, "%.*s", TEXT_ARGS(upstream));
    }
    if (missing > 0) {
        return refuse(&verdict->refusal, REFUSAL_NOT_FOUND, NULL,
                      "The request refers to a response or item that you were not given here in the last 30 days. "
                      "Send its content instead.");
    }
    if (scattered) {
        return refuse(&verdict->refusal, REFUSAL_NOT_FOUND, NULL,
                      "The request refers to items that different providers store, and none has them all. "
                      "Send their content instead.");
    }
    return true;
}

void stored_remember(struct books *books, const struct ticket *ticket)
{
    const struct settlement *settlement = &ticket->settlement;
    for (size_t i = 0; i < settlement->stored_count; i++) {
        struct digest key = stored_key(books, settlement->stored[i].id);
        struct pack value = PACK_INTO(books->value);
        pack_number(&value, books->now);
        pack_number(&value, settlement->stored[i].tokens);
        pack_text(&value, settlement->upstream);
        books->records->put(books->records, (struct text){(const char *)key.bytes, STORED_KEY_BYTES}, packed(&value),
                            books->now + STORED_LIFE);
    }
}

/* cli/unban.c: `tollgate unban` lifts a ban and clears the score. */
#include "cli/commands.h"

#include "cli/subject.h"

#include <stdlib.h>

/* The banned addresses of one user. */
struct addresses {
    struct subject *subject;
    struct text *names;
    size_t count;
};

static void visit_ban(void *context, struct text key, struct text value, instant expires)
{
    (void)value;
    (void)expires;
    struct addresses *addresses = context;
    struct arena *arena = &addresses->subject->arena;
    key = text_from(key, 1);
    struct account_id id = account_unpack_id(&key);
    if (id.kind == ACCOUNT_ADDRESS && text_equal(id.owner, addresses->subject->caller.user)) {
        struct text name = arena_copy(arena, id.name);
        addresses->names = arena_extend(arena, addresses->names, addresses->count, sizeof name);
        if (!arena->failed) {
            addresses->names[addresses->count++] = name;
        }
    }
}

static bool pardon(struct subject *subject)
{
    if (!subject_run(subject, STEP_SENTENCE)) {
        return false;
    }
    subject_print(subject, " has no ban and a score of 0");
    return true;
}

static bool pardon_addresses(struct subject *subject)
{
    struct addresses addresses = {.subject = subject};
    bool done = state_list(subject->service->state, SPACE_BAN, visit_ban, &addresses) && !subject->arena.failed;
    for (size_t i = 0; i < addresses.count && done; i++) {
        subject->party.members[0].id = (struct account_id){ACCOUNT_ADDRESS, subject->caller.user, addresses.names[i]};
        done = pardon(subject);
    }
    return done;
}

static int unban(const struct invocation *invocation)
{
    struct subject subject;
    bool done = subject_open(&subject, invocation) && pardon(&subject) &&
                (subject.party.members[0].id.kind != ACCOUNT_USER || pardon_addresses(&subject));
    subject_close(&subject);
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command command_unban = {
    .name = "unban",
    .operands = "USER",
    .summary = "lift the ban of a user, an end user or an address, and clear its score",
    .options = {SUBJECT_OPTIONS},
    .run = unban,
};

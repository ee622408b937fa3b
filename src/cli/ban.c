/* cli/ban.c: `tollgate ban`. */
#include "cli/commands.h"

#include "cli/subject.h"

#include <stdlib.h>

static int ban(const struct invocation *invocation)
{
    int64_t seconds = 0;
    if (!command_number(invocation, "seconds", &seconds)) {
        return EXIT_USAGE;
    }
    struct subject subject;
    struct ticket *ticket = &subject.errand.ticket;
    bool done = subject_open(&subject, invocation);
    if (done) {
        ticket->sentence =
            seconds > 0 ? number_min(number_multiply(seconds, SECOND), CLOCK_LONGEST) : subject.party.ladder.ban;
        done = subject_run(&subject, STEP_SENTENCE);
    }
    if (done) {
        subject_print(&subject, " is banned until %s", clock_format(ticket->verdict.now + ticket->sentence).string);
    }
    subject_close(&subject);
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command command_ban = {
    .name = "ban",
    .operands = "USER",
    .summary = "ban a user, an end user or an address (ip:ADDRESS) for a time",
    .options = {{"seconds", "N", "for how long (default: settings.ban_seconds)"}, SUBJECT_OPTIONS},
    .run = ban,
};

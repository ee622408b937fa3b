#include "gate/audit.h"

#include "base/buffer.h"
#include "base/log.h"
#include "base/number.h"

#include <inttypes.h>
#include <stdio.h>

#define PERIOD (10 * SECOND)

/* In a period: enough from one source for fail2ban to act on, and no more in all than a disk will bear. */
enum { LINES_A_SOURCE = 20, LINES_IN_ALL = 1000 };

void audit_begin(struct audit *audit)
{
    pthread_mutex_init(&audit->lock, NULL);
}

static void end_period(struct audit *audit, instant now)
{
    for (size_t i = 0; i < COUNT_OF(audit->sources) && audit->lines > 0; i++) {
        struct audit_source *source = &audit->sources[i];
        if (source->events > LINES_A_SOURCE) {
            log_line("summary address=%s left_out=%" PRId64, source->address, source->events - LINES_A_SOURCE);
        }
        source->events = 0;
    }
    if (audit->unlisted > 0) {
        log_line("summary address=many left_out=%" PRId64, audit->unlisted);
    }
    audit->lines = audit->unlisted = 0;
    audit->period_ends = now + PERIOD;
}

static bool is_written(struct audit *audit, const struct audit_event *event)
{
    uint64_t hash = text_hash(text_of(event->address)) ^ text_hash(event->detail) * 3 ^ text_hash(event->user) * 5;
    struct audit_source *source = &audit->sources[hash % COUNT_OF(audit->sources)];
    /* A source keeps its place once it has something to summarise. */
    if (source->events == 0 || (source->hash != hash && source->events <= LINES_A_SOURCE)) {
        *source = (struct audit_source){.hash = hash};
        (void)snprintf(source->address, sizeof source->address, "%s", event->address);
    }
    if (source->hash == hash && source->events >= LINES_A_SOURCE) {
        source->events++;
        return false;
    }
    if (audit->lines >= LINES_IN_ALL) {
        audit->unlisted++;
        return false;
    }
    source->events += source->hash == hash;
    audit->lines++;
    return true;
}

void audit_write(struct audit *audit, const struct audit_event *event)
{
    audit_summarise(audit);
    pthread_mutex_lock(&audit->lock);
    bool written = is_written(audit, event);
    pthread_mutex_unlock(&audit->lock);
    if (!written) {
        return;
    }
    struct buffer rest = {0};
    (event->quoted ? buffer_add_json : buffer_add)(&rest, event->detail);
    buffer_add_string(&rest, " user=");
    buffer_add_json(&rest, event->user);
    if (event->end_user.data) {
        buffer_add_string(&rest, " end_user=");
        buffer_add_json(&rest, event->end_user);
    }
    log_line("%s request=%s address=%s %s=%s", event->what, event->request, event->address, event->label,
             buffer_string(&rest));
    buffer_free(&rest);
}

void audit_summarise(struct audit *audit)
{
    instant now = clock_steady();
    pthread_mutex_lock(&audit->lock);
    if (now >= audit->period_ends) {
        end_period(audit, now);
    }
    pthread_mutex_unlock(&audit->lock);
}

void audit_end(struct audit *audit)
{
    end_period(audit, 0);
}

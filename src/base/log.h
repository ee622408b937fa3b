/* base/log.h: lines on stderr. Control characters in them are replaced, so one call is always one line. */
#pragma once

#include "base/clock.h"

#include <stdatomic.h>

/* Starts every later line with the time. A service does this; a subcommand's errors read better without. */
void log_with_times(void);

void log_line(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Keeps a fault that every request meets from filling the log. Zero it to begin with. */
struct log_gate {
    _Atomic instant next;
};

/* True at most once in five seconds. */
bool log_due(struct log_gate *gate);

/* What errno says, safe in any thread. */
const char *log_reason(int error);

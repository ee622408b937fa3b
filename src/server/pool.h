/* server/pool.h: the FastCGI pool: one acceptor, and a thread for each connection. */
#pragma once

#include "server/listener.h"

#include <stddef.h>

#define POOL_DEFAULT_CALLS 4096

/* Call before the listener is opened: from then on SIGTERM and SIGINT wait for pool_run. */
void pool_hold_signals(void);

/* Serves until SIGTERM or SIGINT, then lets running calls finish. It closes the listener, and returns an exit status.
 */
int pool_run(struct listener *listener, const char *directory, size_t most_calls);

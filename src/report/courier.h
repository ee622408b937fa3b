/* report/courier.h: takes the alerts that wait in state.db to settings.alert_url. For one thread at a time; the
 * couriers of several processes share the work. */
#pragma once

#include "upstream/site.h"

struct courier;

/* Opens nothing yet. Both must outlast it. NULL if memory ran out. */
struct courier *courier_open(const char *directory, struct sites *sites);

/* Takes NULL. */
void courier_close(struct courier *courier);

/* Sends what is due, for a second or until a hook's timeout. With nothing due, it writes nothing.
 * `alert_url` is as the settings have it, and may be absent. */
void courier_deliver(struct courier *courier, struct text alert_url);

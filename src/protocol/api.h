/* protocol/api.h: the APIs that are served, and which upstream APIs their calls can go to.
 * To add an API, define it in a folder of its own and add it to a list in api.c. */
#pragma once

#include "protocol/client_api.h"
#include "protocol/upstream_api.h"

/* Each API in turn, and then NULL. */
const struct client_api *api_at(size_t index);

/* NULL if no API has this route. */
const struct client_api *api_find(struct text route);

/* The API that a decoded path and its query lead to, or NULL. Sets `*model` to the name in the path, if it has one. */
const struct client_api *api_of_url(struct text path, struct text query, struct text *model);

/* What keeps a silent stream of this API open. */
struct text api_keep_alive(const struct client_api *client);

/* The API that most calls use. */
const struct client_api *api_usual(void);

/* Whether an upstream with these `apis` speaks it. */
bool api_is_listed(const struct upstream_api *upstream, struct text apis);

/* An API in which `client`'s calls can be sent to an upstream that speaks `apis`, a list such as "chat,messages" that
 * is absent if it speaks all: the native one, or else one that they can be translated to. NULL if there is neither. */
const struct upstream_api *api_for_upstream(const struct client_api *client, struct text apis);

/* The one that this request is sent in: the native one unless the target's model refuses it there, or else the one that
 * loses least, among those that are not in its unfit_apis. */
const struct upstream_api *api_choose(const struct client_api *client, const struct request *request, struct text apis,
                                      const struct request_target *target);

/* Stands for an API that calls are translated to, in a set of them. */
unsigned api_bit(const struct upstream_api *upstream);

/* Some API that an upstream with these `apis` speaks. Never NULL. */
const struct upstream_api *api_any_spoken(struct text apis);

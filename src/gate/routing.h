/* gate/routing.h: chooses the rows of `models` that a call may go to, in call->routing. Each function returns false,
 * with a refusal, if it leaves none. A call that `simulate` replays has no service and no exchange. */
#pragma once

#include "gate/call.h"

/* Starts from all rows that serve the request's model and are open to its caller, in the order in which to try them. */
bool routing_find_model(struct call *call);

/* The same, and keeps those whose upstream speaks the call's API or one that it is translated to. On a route that is
 * not priced by tokens they must have its price, whatever the caller's budgets are. */
bool routing_choose(struct call *call);

/* The name that a row's upstream is sent. */
struct text routing_sent_model(const struct call *call, const struct model *model);

/* What a row's upstream is told, but for the output limit. */
struct request_target routing_target(const struct call *call, const struct model *model);

/* The API that the call is sent in to a row's upstream. NULL if there is none. */
const struct upstream_api *routing_api(const struct call *call, const struct model *model);

/* Puts those of the upstream first that made the request's reasoning, if there are any. With `binds` the call stays
 * with them even while they are busy. */
void routing_prefer_upstream(struct call *call, const char *upstream, bool binds);

/* Whether a row is another provider's or another maker's than that which gave the call's earlier answers. That is the
 * one that made its reasoning if this is known, and otherwise the one that the caller goes to while all are well. */
bool routing_is_foreign(const struct call *call, const struct model *model);

/* Whether the candidate after the one at `index` is a spare: one that may be used while that one is busy or cannot be
 * reached. */
bool routing_has_spare(const struct routing *routing, size_t index);

/* After screening. Keeps those that need no translation, and those for which the request can be translated. */
bool routing_prepare_translation(struct call *call);

/* Keeps those whose upstream counts tokens, if the first is one. Otherwise it returns false, with no refusal. */
bool routing_can_count(struct call *call);

/* Leaves out the first, which is busy or down. False, with no refusal, if it has no spare. */
bool routing_drop_first(struct call *call);

/* Leaves out all those of the first one's upstream. Another must be left. */
void routing_pass_over(struct call *call);

/* Whether a candidate is at this upstream. */
bool routing_has_upstream(const struct routing *routing, const char *upstream);

/* Keeps those of the upstream that stores what the request refers to. */
bool routing_pin_upstream(struct call *call, const char *upstream);

/* If a hosted tool runs a model, keeps those that are that model, or have its upstream and its prices. In the second
 * case it must be open to the caller too. */
bool routing_cover_tool_model(struct call *call);

/* Of those under a dollar budget, keeps the ones that have a price for all that the request could use. */
bool routing_require_prices(struct call *call);

/* After call->measures. Keeps those whose context the prompt may fit. */
bool routing_require_context(struct call *call);

/* For a request that calls no model: makes this upstream its one candidate. False with a refusal. */
bool routing_use_upstream(struct call *call, const char *name);

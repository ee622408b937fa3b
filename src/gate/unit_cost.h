/* gate/unit_cost.h: what a call holds and is charged when it is priced by the picture, the character, the minute, the
 * search unit or the call. Token budgets count such a call too, at fixed rates. */
#pragma once

#include "gate/proxy/attempt.h"

/* Sets call->cost and call->unit_basis, to cover every upstream in call->routing. */
void unit_cost_estimate(struct call *call, const struct request_size *size);

/* The usage of an attempt that is not free. False if it is only an estimate. */
bool unit_cost_usage(const struct attempt *attempt, struct usage *usage);

/* Whether tokens that the provider reports are charged, in place of the units. */
bool unit_cost_prices_tokens(const struct client_api *api, const struct model *model);

/* Whether its units are free besides, so that tokens which the provider does not report are estimated. */
bool unit_cost_prices_only_tokens(const struct client_api *api, const struct model *model);

/* Such tokens, marked as those of a picture or of sound. */
struct usage unit_cost_reported_tokens(enum unit unit, struct usage usage);

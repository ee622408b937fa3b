/* gate/gate.h: serves one request. */
#pragma once

#include "gate/exchange.h"
#include "gate/service.h"

/* It always answers. With `service` NULL, the answer is 503. */
void gate_serve(struct service *service, struct exchange *exchange);

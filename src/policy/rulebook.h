/* policy/rulebook.h: the compiled `rules` table, kept up to date without holding up a request. */
#pragma once

#include "screen/rules.h"

struct rulebook;

/* Opens a connection of its own, and compiles nothing yet. With `options` NULL, compiled rules are cached in
 * `directory` and skipped ones are logged. Logs why, and returns NULL, if it cannot. */
struct rulebook *rulebook_open(const char *directory, const struct rules_options *options);

/* Takes NULL. */
void rulebook_close(struct rulebook *rulebook);

/* Compiles the rules if they have changed, which can take seconds. For one thread at a time. On false it has logged
 * why, and the earlier rules stay. */
bool rulebook_refresh(struct rulebook *rulebook);

/* A reference for the caller to release; NULL until a refresh has worked. For any thread. */
struct rules *rulebook_rules(struct rulebook *rulebook);

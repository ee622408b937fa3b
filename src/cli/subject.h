/* cli/subject.h: the account that an operator names: a user, one of its end users or addresses, or a visitor. */
#pragma once

#include "cli/command.h"
#include "gate/service.h"
#include "state/errand.h"

/* The options that subject_open reads. */
// clang-format off
#define SUBJECT_OPTIONS \
    {"end-user", "NAME", "a person behind USER's token"}, \
    {"address", "ADDRESS", "one address of USER, whose tier has key_by = 'address'"}
// clang-format on

struct subject {
    struct service *service;
    struct arena arena;
    struct caller caller;
    struct address_key address;
    struct party party; /* its first member is the subject */
    struct errand errand;
};

/* Opens the service and looks up the first operand: a user's name, or ip:ADDRESS or a bare address for a visitor.
 * Logs why, and returns false, if it cannot. Close it either way. */
bool subject_open(struct subject *subject, const struct invocation *invocation);

/* Runs steps of subject->errand's ticket. A failure has been logged. */
bool subject_run(struct subject *subject, unsigned steps);

/* Prints the subject as party_describe does, and then the rest of a line. */
void subject_print(const struct subject *subject, const char *format, ...) __attribute__((format(printf, 2, 3)));

void subject_close(struct subject *subject);

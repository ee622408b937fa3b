/* cli/commands.h: the subcommands, in the order in which --help lists them. Each is defined in a file of its own. */
#pragma once

#include "cli/command.h"

#define COMMANDS(X)                                                                                                    \
    X(init)                                                                                                            \
    X(serve)                                                                                                           \
    X(check)                                                                                                           \
    X(token_add)                                                                                                       \
    X(ban)                                                                                                             \
    X(unban)                                                                                                           \
    X(screen)

#define COMMAND_DECLARE(name) extern const struct command command_##name;
COMMANDS(COMMAND_DECLARE)

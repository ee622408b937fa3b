/* cli/terminal.h: shows text that others chose, such as an end user's name, without letting it drive the terminal. */
#pragma once

#include "base/buffer.h"

/* Adds `text` with control characters, changes of direction and bytes that are not UTF-8 spelt out, as \x1b or \u202e.
 * Returns how many columns that takes. */
size_t terminal_add(struct buffer *out, struct text text);

/* Adds a formatted line in the same way, and its newline. */
void terminal_line(struct buffer *out, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Writes `out` to standard output and frees it. Logs, and returns false, if memory ran out while it was built. */
bool terminal_print(struct buffer *out);

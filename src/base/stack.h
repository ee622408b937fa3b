/* base/stack.h: the memory of a thread's stack. */
#pragma once

/* Gives the system back the pages that deeper calls have used. For a thread that is about to do little for long. It
 * does nothing on the main thread, whose stack has no fixed bounds. */
void stack_trim(void);

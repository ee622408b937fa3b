/* unit/unit.h: cmocka, and what every unit test needs beside it. */
#pragma once

#include "base/number.h"
#include "base/text.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* Declares a test that needs no fixture. */
#define TEST(name) static void name(__attribute__((unused)) void **fixture)

/* The next number below `bound` in the sequence that `seed` began, the same on every machine. */
int64_t random_below(uint64_t *seed, int64_t bound);

void assert_text_equal(struct text actual, const char *expected);

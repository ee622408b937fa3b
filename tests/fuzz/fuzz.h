/* fuzz/fuzz.h: the entry point that each fuzz target defines. A target reports a finding by aborting. */
#pragma once

#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

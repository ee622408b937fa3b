/* base/digest.h: hashes and random bytes. */
#pragma once

#include "base/text.h"

#include <openssl/sha.h>

struct digest {
    uint8_t bytes[32];
};

/* A SHA-256 in progress. It allocates nothing and cannot fail. */
struct digester {
    SHA256_CTX context;
};

void digest_begin(struct digester *digester);

/* Adds one field. Its length is hashed too, so that ("ab", "c") differs from ("a", "bc"). */
void digest_add(struct digester *digester, struct text field);

/* The same, and several times faster for a long field. Two that collide can be made on purpose, never by chance. */
void digest_add_quickly(struct digester *digester, struct text field);

struct digest digest_end(struct digester *digester);

struct digest digest_pair(struct text first, struct text second);

static inline struct text digest_text(const struct digest *digest)
{
    return (struct text){(const char *)digest->bytes, sizeof digest->bytes};
}

/* SHA3-256, as the sqlite3 shell's sha3() gives it. */
bool digest_token(struct text token, struct digest *digest);

/* Up to 256 bytes from the kernel, which cannot fail for so few. */
void digest_random(void *bytes, size_t size);

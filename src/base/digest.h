/* base/digest.h: hashes and random bytes. */
#pragma once

#include "base/text.h"

#include <openssl/sha.h>
#include <openssl/types.h>

struct digest {
    uint8_t bytes[32];
};

#define DIGEST_KEY_BYTES 32

struct keyed_hash {
    uint64_t words[2];
};

/* A Poly1305 in progress, which is several times faster than SHA-256 on long texts. Whoever knows the key, or has seen
 * two hashes under it, can make texts that collide. Nobody else can, and none do by chance. */
struct keyed_hasher {
    EVP_MAC_CTX *context; /* NULL once it has failed */
};

struct keyed_hasher digest_keyed_begin(const uint8_t key[static DIGEST_KEY_BYTES]);

/* Adds one field, with its length. */
void digest_keyed_add(struct keyed_hasher *hasher, struct text field);

/* Frees the hasher. False if memory ran out. */
bool digest_keyed_end(struct keyed_hasher *hasher, struct keyed_hash *hash);

/* A SHA-256 in progress. It cannot fail. */
struct digester {
    SHA256_CTX context;
};

void digest_begin(struct digester *digester);

/* Adds one field. Its length is hashed too, so that ("ab", "c") differs from ("a", "bc"). */
void digest_add(struct digester *digester, struct text field);

struct digest digest_end(struct digester *digester);

struct digest digest_pair(struct text first, struct text second);

static inline struct text digest_text(const struct digest *digest)
{
    return (struct text){(const char *)digest->bytes, sizeof digest->bytes};
}

/* SHA3-256, as the sqlite3 shell's sha3() gives it. */
bool digest_token(struct text token, struct digest *digest);

/* SHA-256, as LiteLLM stores its keys. `tokens.hash` may hold this in place of the other. */
struct digest digest_imported_token(struct text token);

/* Up to 256 bytes from the kernel, which cannot fail for so few. */
void digest_random(void *bytes, size_t size);

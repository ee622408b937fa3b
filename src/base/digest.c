/* OpenSSL 3 deprecates its plain SHA-256 calls for ones that allocate and lock, which cost more than a short hash. */
#define OPENSSL_SUPPRESS_DEPRECATED

#include "base/digest.h"

#include <endian.h>
#include <openssl/evp.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/random.h>

static EVP_MD *sha3;
static EVP_MAC *poly1305;

static void fetch_poly1305(void)
{
    poly1305 = EVP_MAC_fetch(NULL, "POLY1305", NULL);
}

static void drop_hasher(struct keyed_hasher *hasher)
{
    EVP_MAC_CTX_free(hasher->context);
    hasher->context = NULL;
}

struct keyed_hasher digest_keyed_begin(const uint8_t key[static DIGEST_KEY_BYTES])
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fetch_poly1305);
    struct keyed_hasher hasher = {poly1305 ? EVP_MAC_CTX_new(poly1305) : NULL};
    if (hasher.context && EVP_MAC_init(hasher.context, key, DIGEST_KEY_BYTES, NULL) != 1) {
        drop_hasher(&hasher);
    }
    return hasher;
}

void digest_keyed_add(struct keyed_hasher *hasher, struct text field)
{
    uint64_t size = htole64(field.size);
    if (hasher->context && (EVP_MAC_update(hasher->context, (const uint8_t *)&size, sizeof size) != 1 ||
                            EVP_MAC_update(hasher->context, (const uint8_t *)field.data, field.size) != 1)) {
        drop_hasher(hasher);
    }
}

bool digest_keyed_end(struct keyed_hasher *hasher, struct keyed_hash *hash)
{
    bool done = hasher->context && EVP_MAC_final(hasher->context, (uint8_t *)hash, &(size_t){0}, sizeof *hash) == 1;
    drop_hasher(hasher);
    return done;
}

void digest_begin(struct digester *digester)
{
    SHA256_Init(&digester->context);
}

void digest_add(struct digester *digester, struct text field)
{
    uint64_t size = htole64(field.size);
    SHA256_Update(&digester->context, &size, sizeof size);
    SHA256_Update(&digester->context, field.data, field.size);
}

struct digest digest_end(struct digester *digester)
{
    struct digest digest;
    SHA256_Final(digest.bytes, &digester->context);
    return digest;
}

struct digest digest_pair(struct text first, struct text second)
{
    struct digester digester;
    digest_begin(&digester);
    digest_add(&digester, first);
    digest_add(&digester, second);
    return digest_end(&digester);
}

static void fetch_sha3(void)
{
    sha3 = EVP_MD_fetch(NULL, "SHA3-256", NULL);
}

bool digest_token(struct text token, struct digest *digest)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fetch_sha3);
    return sha3 && EVP_Digest(token.data, token.size, digest->bytes, NULL, sha3, NULL) == 1;
}

struct digest digest_imported_token(struct text token)
{
    struct digester digester;
    digest_begin(&digester);
    SHA256_Update(&digester.context, token.data, token.size);
    return digest_end(&digester);
}

void digest_random(void *bytes, size_t size)
{
    /* OpenSSL's generator would keep state for each of thousands of threads. */
    if (getrandom(bytes, size, 0) != (ssize_t)size) {
        abort();
    }
}

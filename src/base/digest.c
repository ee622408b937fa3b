/* OpenSSL 3 deprecates its plain SHA-256 calls for ones that allocate and lock, which cost more than a short hash. */
#define OPENSSL_SUPPRESS_DEPRECATED

#include "base/digest.h"

#include <endian.h>
#include <openssl/evp.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/random.h>

enum { LONG_FIELD = 8192 };

static EVP_MD *sha3;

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

void digest_add_quickly(struct digester *digester, struct text field)
{
    static const char key[32] = "Any fixed key makes it a hash...";
    unsigned char tag[16];
    bool condensed =
        field.size >= LONG_FIELD && EVP_Q_mac(NULL, "POLY1305", NULL, NULL, NULL, key, sizeof key,
                                              (const unsigned char *)field.data, field.size, tag, sizeof tag, NULL);
    digest_add(digester, condensed ? (struct text){(const char *)tag, sizeof tag} : field);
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

void digest_random(void *bytes, size_t size)
{
    /* OpenSSL's generator would keep state for each of thousands of threads. */
    if (getrandom(bytes, size, 0) != (ssize_t)size) {
        abort();
    }
}

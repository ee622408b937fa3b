#include "upstream/trust.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <stdlib.h>

X509_STORE *trust_load(const char *ca_file)
{
    X509_STORE *trust = X509_STORE_new();
    if (!trust) {
        return NULL;
    }
    ca_file = ca_file ? ca_file : secure_getenv(X509_get_default_cert_file_env());
    /* The system's directory is read one certificate at a time as they are needed, which suits CGI too. */
    bool loaded = ca_file ? X509_STORE_load_file(trust, ca_file) == 1
                          : X509_LOOKUP_add_dir(X509_STORE_add_lookup(trust, X509_LOOKUP_hash_dir()), NULL,
                                                X509_FILETYPE_DEFAULT) == 1;
    if (!loaded) {
        ERR_clear_error();
        X509_STORE_free(trust);
        return NULL;
    }
    /* As libcurl does: an intermediate that is listed is trusted without its root. */
    X509_STORE_set_flags(trust, X509_V_FLAG_TRUSTED_FIRST | X509_V_FLAG_PARTIAL_CHAIN);
    return trust;
}

static CURLcode use_trust(CURL *easy, void *context, void *trust)
{
    (void)easy;
    return SSL_CTX_set1_verify_cert_store((SSL_CTX *)context, trust) == 1 ? CURLE_OK : CURLE_SSL_CACERT_BADFILE;
}

bool trust_apply(CURL *easy, X509_STORE *trust)
{
    return curl_easy_setopt(easy, CURLOPT_CAINFO, NULL) == CURLE_OK &&
           curl_easy_setopt(easy, CURLOPT_CAPATH, NULL) == CURLE_OK &&
           curl_easy_setopt(easy, CURLOPT_SSL_CTX_FUNCTION, use_trust) == CURLE_OK &&
           curl_easy_setopt(easy, CURLOPT_SSL_CTX_DATA, trust) == CURLE_OK;
}

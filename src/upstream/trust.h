/* upstream/trust.h: certificate stores that all connections share.
 * Left to itself, libcurl parses the system's bundle for each new connection: 35 ms and 1 MB. */
#pragma once

#include <curl/curl.h>
#include <openssl/x509_vfy.h>
#include <stdbool.h>

/* The certificates of a PEM file, or with NULL the system's. Free it with X509_STORE_free. NULL if it cannot. */
X509_STORE *trust_load(const char *ca_file);

/* Has a handle verify against `trust` alone, which must outlast it. */
bool trust_apply(CURL *easy, X509_STORE *trust);

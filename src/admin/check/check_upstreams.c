#include "admin/check/check_upstreams.h"

#include "admin/check/check_files.h"
#include "admin/check/check_probe.h"
#include "policy/caller.h"
#include "policy/credentials.h"
#include "upstream/address.h"
#include "upstream/trust.h"

static const char set_variable[] = "set it in the service's environment, and run this check with that environment";

static bool is_loopback(const char *host)
{
    return text_is_caseless(text_of(host), "localhost") || strcmp(host, "[::1]") == 0 ||
           text_starts(text_of(caller_address_key(host).string), "127.");
}

/* The URL that `written` stands for; NULL if there is none, or its variable is not set. */
static const char *resolve(struct checkup *checkup, const char *what, struct text written)
{
    const char *url = snapshot_url(written);
    if (written.data && !url) {
        check_report(checkup, SEVERITY_FAULT, set_variable, "%s is %s, and that variable is not set", what,
                     written.data);
    }
    return url;
}

/* The host is absent unless it is sound. */
static struct address check_url(struct checkup *checkup, const char *what, struct text written, struct arena *arena)
{
    const char *string = resolve(checkup, what, written);
    struct address url = address_read(string, arena);
    if (string && !url.host.data) {
        check_report(checkup, SEVERITY_FAULT, "write it as https://host/path, without spaces",
                     "%s is not an http or https URL", what);
    } else if (url.has_password && string == written.data) {
        check_report(checkup, SEVERITY_WARNING, "put the URL in a variable, and write env:NAME here",
                     "%s holds a password, which is so in policy.db and its backups", what);
    }
    return url;
}

/* Classifiers answer at the root of their server. */
static bool serves_classifier(const struct snapshot *snapshot, const struct upstream *upstream)
{
    for (size_t i = 0; i < snapshot->guard_count; i++) {
        const struct guard *guard = &snapshot->guards[i];
        if (guard->upstream == upstream && (guard->model.api == GUARD_PREDICT || guard->model.api == GUARD_CLASSIFY)) {
            return true;
        }
    }
    return false;
}

static void check_path(struct checkup *checkup, const char *what, struct text path, bool may_be_empty)
{
    static const char *const routes[] = {"/chat/completions", "/completions", "/embeddings", "/responses",
                                         "/messages",         "/moderations", "/predict",    "/classify"};
    while (path.size > 0 && path.data[path.size - 1] == '/') {
        path.size--;
    }
    if (path.size == 0 && !may_be_empty) {
        check_report(checkup, SEVERITY_WARNING, "add /v1, unless the server really answers at /chat/completions",
                     "%s has no path", what);
    }
    for (size_t i = 0; i < COUNT_OF(routes); i++) {
        if (path.size >= strlen(routes[i]) && text_is(text_from(path, path.size - strlen(routes[i])), routes[i])) {
            check_report(checkup, SEVERITY_WARNING, "take that off: each call adds its own route", "%s ends in %s",
                         what, routes[i]);
            return;
        }
    }
}

static void check_base_url(struct checkup *checkup, const struct snapshot *snapshot, const struct upstream *upstream)
{
    if (upstream->is_echo) {
        return;
    }
    struct arena arena = {0};
    const char *what = arena_format(&arena, "the base_url of the upstream '%s'", upstream->name.data);
    struct address url = check_url(checkup, what, upstream->base_url, &arena);
    if (url.host.data) {
        check_path(checkup, what, url.path, serves_classifier(snapshot, upstream));
        bool has_secret = upstream->key_env.data || upstream->key_file.data || url.has_password;
        if (has_secret && !url.uses_tls && !is_loopback(url.host.data)) {
            check_report(checkup, SEVERITY_WARNING, "use https://, unless you trust the network in between",
                         "the upstream '%s' is sent its key over plain http to another host", upstream->name.data);
        }
    }
    arena_free(&arena);
}

static void check_credentials(struct checkup *checkup, const struct upstream *upstream)
{
    struct credentials credentials = {0};
    if (!credentials_read(&credentials, upstream)) {
        const char *fault = buffer_string(&credentials.fault);
        bool lacks_key = (upstream->key_env.data || upstream->key_file.data) && credentials.key.size == 0;
        check_report(checkup, SEVERITY_FAULT,
                     lacks_key && upstream->key_file.data
                         ? "put the key alone in that file, and let the service's user read it"
                         : set_variable,
                     "the upstream '%s' %s: %.*s", upstream->name.data, lacks_key ? "has no key" : "cannot be called",
                     (int)strcspn(fault, ";"), fault);
    }
    credentials_free(&credentials);
    if (upstream->key_file.data) {
        check_key_file(checkup, upstream->key_file.data);
    }
    for (size_t i = 0; i < upstream->header_count; i++) {
        const struct upstream_header *header = &upstream->headers[i];
        bool is_secret = strcasestr(header->name.data, "auth") || strcasestr(header->name.data, "key") ||
                         strcasestr(header->name.data, "token") || strcasestr(header->name.data, "secret");
        if (is_secret && snapshot_url(header->value) == header->value.data) {
            check_report(
                checkup, SEVERITY_WARNING, "put the value in a variable, and write env:NAME here",
                "the header %s of the upstream '%s' looks like a secret, which is so in policy.db and its backups",
                header->name.data, upstream->name.data);
        }
    }
}

static void check_ca_file(struct checkup *checkup, const struct upstream *upstream)
{
    struct trust *trust = trust_open(upstream->ca_file.data);
    X509_STORE *certificates = trust ? trust_current(trust) : NULL;
    if (certificates) {
        check_service_can_read(checkup, upstream->ca_file.data);
    } else {
        check_report(checkup, SEVERITY_FAULT, "name a readable PEM file, or set ca_file to NULL for the system's",
                     "no certificate can be read from %s, the ca_file of the upstream '%s'", upstream->ca_file.data,
                     upstream->name.data);
    }
    X509_STORE_free(certificates);
    trust_close(trust);
}

void check_upstream(struct checkup *checkup, const struct snapshot *snapshot, const struct upstream *upstream)
{
    size_t faults = checkup->counts[SEVERITY_FAULT];
    check_base_url(checkup, snapshot, upstream);
    check_credentials(checkup, upstream);
    if (upstream->ca_file.data) {
        check_ca_file(checkup, upstream);
    }
    if (checkup->probes && !upstream->is_echo && checkup->counts[SEVERITY_FAULT] == faults) {
        check_probe(checkup, snapshot, upstream);
    }
}

void check_upstreams(struct checkup *checkup, const struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->upstream_count; i++) {
        check_upstream(checkup, snapshot, &snapshot->upstreams[i]);
    }
    for (size_t i = 0; i < snapshot->guard_count; i++) {
        const struct guard *guard = &snapshot->guards[i];
        if (guard->upstream && guard->upstream->is_echo) {
            check_report(checkup, SEVERITY_FAULT, "name an upstream that serves the guard model",
                         "the guard '%s' is on the upstream '%s', which is echo: and gives no verdicts",
                         guard->name.data, guard->upstream->name.data);
        }
    }
    struct arena arena = {0};
    check_url(checkup, "settings.alert_url", snapshot->settings.alert_url, &arena);
    arena_free(&arena);
    resolve(checkup, "settings.redis_url", snapshot->settings.redis_url);
}

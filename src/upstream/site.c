#include "upstream/site.h"

#include "base/arena.h"
#include "base/number.h"
#include "upstream/trust.h"

#include <linux/sockios.h>
#include <pthread.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define IDLE_LIFE (15 * SECOND)
#define DOWN_FOR (10 * SECOND)

/* Each idle handle keeps three descriptors. */
enum { MOST_IDLE = 128, CONNECT_SECONDS = 10 };

/* More than the alerts that TLS sends as it closes, and less than the head of any request. */
enum { FAREWELL_BYTES = 100 };

struct site {
    struct site *next;
    struct sites *sites;
    struct text url, base, ca_file;
    const char *query;
    bool secure, is_openai;
    _Atomic instant down_until;
    X509_STORE *trust;   /* under the lock, as is the next */
    struct handle *idle; /* the most recently used first */
};

struct sites {
    pthread_mutex_t lock;
    struct arena arena;
    struct site *first;
    size_t idle_count;
    X509_STORE *system_trust;
};

struct sites *sites_open(void)
{
    struct sites *sites = calloc(1, sizeof *sites);
    if (!sites || curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) {
        free(sites);
        return NULL;
    }
    pthread_mutex_init(&sites->lock, NULL);
    return sites;
}

static void free_handles(struct handle *handle)
{
    while (handle) {
        struct handle *next = handle->next;
        curl_easy_cleanup(handle->easy);
        curl_multi_cleanup(handle->multi);
        free(handle);
        handle = next;
    }
}

void sites_close(struct sites *sites)
{
    if (!sites) {
        return;
    }
    for (struct site *site = sites->first; site; site = site->next) {
        free_handles(site->idle);
        X509_STORE_free(site->trust);
    }
    X509_STORE_free(sites->system_trust);
    arena_free(&sites->arena);
    free(sites);
    curl_global_cleanup();
}

void sites_trim(struct sites *sites)
{
    instant oldest = clock_steady() - IDLE_LIFE;
    struct handle *stale = NULL;
    pthread_mutex_lock(&sites->lock);
    for (struct site *site = sites->first; site; site = site->next) {
        for (struct handle **link = &site->idle; *link;) {
            struct handle *handle = *link;
            if (handle->idle_since > oldest) {
                link = &handle->next;
                continue;
            }
            *link = handle->next;
            handle->next = stale;
            stale = handle;
            sites->idle_count--;
        }
    }
    pthread_mutex_unlock(&sites->lock);
    free_handles(stale);
}

static bool has_openai_host(const char *url)
{
    static const char *const domains[] = {".openai.com", ".azure.com", ".azure.us", ".azure.cn", ".azure-api.net"};
    CURLU *parts = curl_url();
    char *host = NULL;
    bool found = false;
    if (parts && curl_url_set(parts, CURLUPART_URL, url, 0) == CURLUE_OK &&
        curl_url_get(parts, CURLUPART_HOST, &host, 0) == CURLUE_OK) {
        for (size_t i = 0; i < COUNT_OF(domains); i++) {
            size_t size = strlen(domains[i]);
            found |= strlen(host) > size && strcasecmp(host + strlen(host) - size, domains[i]) == 0;
        }
    }
    curl_free(host);
    curl_url_cleanup(parts);
    return found;
}

static struct site *add_site(struct sites *sites, const char *base_url, struct text ca_file)
{
    struct site *site = arena_alloc(&sites->arena, 1, sizeof *site);
    struct text url = arena_copy(&sites->arena, text_of(base_url));
    struct text file = arena_copy(&sites->arena, ca_file);
    if (!site || !url.data || file.size != ca_file.size) {
        return NULL;
    }
    struct text base = {url.data, strcspn(url.data, "?")};
    *site = (struct site){.next = sites->first, .sites = sites, .url = url, .base = base, .ca_file = file};
    while (site->base.size > 0 && base.data[site->base.size - 1] == '/') {
        site->base.size--;
    }
    site->query = url.data + base.size;
    site->secure = strncasecmp(base_url, "https:", strlen("https:")) == 0;
    site->is_openai = has_openai_host(base_url);
    sites->first = site;
    return site;
}

struct site *sites_find(struct sites *sites, const char *base_url, struct text ca_file)
{
    pthread_mutex_lock(&sites->lock);
    struct site *site = sites->first;
    while (site && !(text_is(site->url, base_url) && text_equal(site->ca_file, ca_file))) {
        site = site->next;
    }
    site = site ? site : add_site(sites, base_url, ca_file);
    pthread_mutex_unlock(&sites->lock);
    return site;
}

struct text site_base(const struct site *site)
{
    return site->base;
}

const char *site_query(const struct site *site)
{
    return site->query;
}

bool site_is_openai(const struct site *site)
{
    return site->is_openai;
}

/* A peer that had closed before our request arrived acknowledges none of it. A reset says nothing either way: it also
 * comes from a peer that fails in the middle of a call. */
static int close_socket(void *context, curl_socket_t socket)
{
    struct handle *handle = context;
    int unacknowledged = 0;
    if (handle->closed_at == 0) {
        ioctl(socket, SIOCOUTQ, &unacknowledged);
        handle->closed_at = clock_steady();
        handle->delivered = unacknowledged < FAREWELL_BYTES;
    }
    return close(socket);
}

static struct handle *new_handle(const struct site *site, X509_STORE *trust)
{
    struct handle *handle = calloc(1, sizeof *handle);
    if (!handle) {
        return NULL;
    }
    CURL *easy = handle->easy = curl_easy_init();
    handle->multi = curl_multi_init();
    /* Only the lower-case variable, since under CGI a caller's headers become upper-case ones. */
    const char *proxy = site->secure ? secure_getenv("https_proxy") : NULL;
    if (!easy || !handle->multi || curl_easy_setopt(easy, CURLOPT_PROXY, proxy ? proxy : "") != CURLE_OK ||
        (trust && !trust_apply(easy, trust))) {
        free_handles(handle);
        return NULL;
    }
    curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, site->secure ? "https" : "http");
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    if (!site->secure) {
        /* Local model servers close a connection that has been idle for five seconds. A call that arrives just then
         * looks as if it had been read, and cannot be sent again. Without TLS a new connection costs little. */
        curl_easy_setopt(easy, CURLOPT_MAXAGE_CONN, 3L);
    }
    curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    curl_easy_setopt(easy, CURLOPT_CLOSESOCKETFUNCTION, close_socket);
    curl_easy_setopt(easy, CURLOPT_CLOSESOCKETDATA, handle);
    return handle;
}

/* Under the lock. A file that cannot be read now is tried again by the next call. */
static X509_STORE *trust_of(struct site *site)
{
    X509_STORE **trust = site->ca_file.data ? &site->trust : &site->sites->system_trust;
    if (!*trust) {
        *trust = trust_load(site->ca_file.data);
    }
    return *trust;
}

struct handle *site_take_handle(struct site *site, const char **fault)
{
    struct sites *sites = site->sites;
    pthread_mutex_lock(&sites->lock);
    struct handle *handle = site->idle;
    if (handle) {
        site->idle = handle->next;
        sites->idle_count--;
    }
    X509_STORE *trust = site->secure ? trust_of(site) : NULL;
    pthread_mutex_unlock(&sites->lock);
    if (site->secure && !trust) {
        *fault = "its ca_file cannot be read, or holds no PEM certificate";
        return NULL;
    }
    *fault = "out of memory or of file descriptors";
    return handle ? handle : new_handle(site, trust);
}

void site_return_handle(struct site *site, struct handle *handle)
{
    struct sites *sites = site->sites;
    handle->idle_since = clock_steady();
    pthread_mutex_lock(&sites->lock);
    bool kept = sites->idle_count < MOST_IDLE;
    handle->next = kept ? site->idle : NULL;
    if (kept) {
        site->idle = handle;
        sites->idle_count++;
    }
    pthread_mutex_unlock(&sites->lock);
    if (!kept) {
        free_handles(handle);
    }
}

void site_mark(struct site *site, bool reachable)
{
    site->down_until = reachable ? 0 : clock_steady() + DOWN_FOR;
}

bool site_is_down(struct site *site)
{
    instant until = site->down_until;
    return until != 0 && clock_steady() < until;
}

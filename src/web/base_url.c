#include "web/base_url.h"

static bool is_loopback(struct text host)
{
    struct text name = host;
    name = text_skip(&name, "[") ? text_split(&name, ']') : text_split(&name, ':');
    return text_is(name, "localhost") || network_is_listed(network_read(name), TEXT("127.0.0.0/8 ::1"));
}

/* A web server that does not say is taken to have TLS, as one that receives tokens should. */
static bool is_https(const struct exchange *exchange, struct text host)
{
    struct text scheme = exchange_variable(exchange, "REQUEST_SCHEME");
    return text_starts(exchange_variable(exchange, "HTTP_X_FORWARDED_PROTO"), "https") ||
           text_is_caseless(exchange_variable(exchange, "HTTPS"), "on") ||
           (scheme.data ? text_is_caseless(scheme, "https") : !is_loopback(host));
}

const char *base_url_of(struct call *call)
{
    const struct settings *settings = &call->caller.snapshot->settings;
    struct text prefix = settings->mount_prefix;
    struct text given = settings->public_url;
    if (given.data) {
        struct text rest = given;
        text_split(&rest, '/');
        text_skip(&rest, "/"); /* or the host of http://llm would pass for the prefix /llm */
        bool has_prefix = rest.size >= prefix.size && text_equal(text_from(rest, rest.size - prefix.size), prefix);
        return arena_format(&call->arena, "%s%s", given.data, has_prefix ? "" : prefix.data);
    }
    struct text host = exchange_variable(call->exchange, "HTTP_HOST");
    if (!text_is_identifier(text_from(host, strspn(host.data ? host.data : "", "[:")), ".-_:]")) {
        host = TEXT("localhost");
    }
    return arena_format(&call->arena, "%s://%.*s%s", is_https(call->exchange, host) ? "https" : "http", TEXT_ARGS(host),
                        prefix.data);
}

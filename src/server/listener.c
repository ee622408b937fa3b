#include "server/listener.h"

#include "base/log.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

/* With a short backlog, nginx turns a burst into 502s at once. */
enum { BACKLOG = 4096, SYSTEMD_SOCKET = 3 };

static bool is_stale(const struct sockaddr_un *address)
{
    struct stat file;
    if (lstat(address->sun_path, &file) != 0 || !S_ISSOCK(file.st_mode)) {
        return false;
    }
    int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool stale = connect(probe, (const struct sockaddr *)address, sizeof *address) != 0 && errno == ECONNREFUSED;
    close(probe);
    return stale;
}

static const char *bind_path(struct listener *listener, const char *path, mode_t mode)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (*path == '\0' || strlen(path) >= sizeof address.sun_path) {
        return "the path must have 1 to 107 bytes";
    }
    memcpy(address.sun_path, path, strlen(path));
    if (is_stale(&address)) {
        unlink(path);
    }
    struct stat file;
    listener->socket = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (bind(listener->socket, (struct sockaddr *)&address, sizeof address) != 0 || chmod(path, mode) != 0 ||
        stat(path, &file) != 0) {
        return log_reason(errno);
    }
    listener->path = path;
    listener->inode = file.st_ino;
    return NULL;
}

static const char *bind_port(struct listener *listener, const char *address)
{
    const char *colon = strrchr(address, ':');
    int64_t port = 0;
    if (!colon || colon == address || !text_to_number(text_of(colon + 1), &port) || port < 1 || port > UINT16_MAX) {
        return "write it as unix:PATH or HOST:PORT, such as 127.0.0.1:9000";
    }
    int brackets = address[0] == '[' && colon[-1] == ']';
    char host[NI_MAXHOST];
    (void)snprintf(host, sizeof host, "%.*s", (int)(colon - address) - 2 * brackets, address + brackets);
    struct addrinfo *found = NULL;
    int error = getaddrinfo(host, colon + 1, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (error != 0) {
        return gai_strerror(error);
    }
    listener->socket = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    setsockopt(listener->socket, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    const char *fault = bind(listener->socket, found->ai_addr, found->ai_addrlen) == 0 ? NULL : log_reason(errno);
    freeaddrinfo(found);
    return fault;
}

bool listener_open(struct listener *listener, const char *address, mode_t mode)
{
    *listener = (struct listener){.socket = -1};
    const char *fault = text_starts(text_of(address), "unix:") ? bind_path(listener, address + strlen("unix:"), mode)
                                                               : bind_port(listener, address);
    if (!fault && listen(listener->socket, BACKLOG) != 0) {
        fault = log_reason(errno);
    }
    if (fault) {
        log_line("cannot listen on %s: %s", address, fault);
        listener_close(listener);
    }
    return !fault;
}

bool listener_inherit(struct listener *listener)
{
    int64_t addressee = 0;
    text_to_number(text_of(secure_getenv("LISTEN_PID")), &addressee);
    *listener = (struct listener){.socket = addressee == getpid() ? SYSTEMD_SOCKET : STDIN_FILENO, .inherited = true};
    int listens = 0;
    getsockopt(listener->socket, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){sizeof listens});
    /* Another process that shares it may take a connection first, and accept must not wait for the next. */
    return listens && fcntl(listener->socket, F_SETFL, O_NONBLOCK) == 0;
}

void listener_withdraw(struct listener *listener)
{
    struct stat file;
    if (listener->path && stat(listener->path, &file) == 0 && file.st_ino == listener->inode) {
        unlink(listener->path);
    }
    listener->path = NULL;
}

void listener_close(struct listener *listener)
{
    listener_withdraw(listener);
    if (listener->socket >= 0) {
        close(listener->socket);
    }
    listener->socket = -1;
}

/* server/listener.h: the socket that the web server connects to. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct listener {
    int socket;
    const char *path; /* of a Unix socket that we made, else NULL */
    ino_t inode;
    bool inherited;
};

/* Listens on "unix:PATH" or "HOST:PORT", replacing a stale Unix socket. `address` must outlast the listener. Logs why,
 * and returns false, if it cannot. */
bool listener_open(struct listener *listener, const char *address, mode_t mode);

/* Takes the socket that systemd, spawn-fcgi or the web server passed. False if there is none. */
bool listener_inherit(struct listener *listener);

/* Removes the Unix socket's name, so that no more connections arrive and a successor can take it. */
void listener_withdraw(struct listener *listener);

/* An inherited socket is left as it is, for the process that follows. */
void listener_close(struct listener *listener);

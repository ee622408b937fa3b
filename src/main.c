/* main.c: a CGI request or a subcommand. */
#include "cli/command.h"
#include "server/cgi.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <unistd.h>

/* Process managers may leave these closed, and a log line must never land in a file that took the number. */
static void open_standard_descriptors(void)
{
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++) {
        if (fcntl(descriptor, F_GETFD) < 0) {
            open("/dev/null", O_RDWR);
        }
    }
}

int main(int count, char **arguments)
{
    open_standard_descriptors();
    /* Counting its memory would make SQLite take a lock for every allocation. */
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    /* Web servers turn a query string into arguments, so under CGI they are the caller's and are never read. */
    if (secure_getenv("GATEWAY_INTERFACE")) {
        return cgi_run(command_default_directory());
    }
    return command_main(count, arguments);
}

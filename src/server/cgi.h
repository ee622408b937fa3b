/* server/cgi.h: serves one request as a plain CGI program. */
#pragma once

/* Returns an exit status. */
int cgi_run(const char *directory);

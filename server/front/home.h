/* What a person finds at the daemon's address: a short usage, or the page of clients/web. */
#ifndef RELAXD_HOME_H
#define RELAXD_HOME_H

#include "front/routes.h"

#define CONTENT_HTML "text/html; charset=utf-8"
/* Trusted Types leave the page no way to turn a string, such as a model's name, into markup. */
#define PAGE_POLICY                                                                                \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "                    \
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "            \
    "require-trusted-types-for 'script'; trusted-types 'none'"

route_server serve_home, serve_page_file;

#endif

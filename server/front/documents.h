/* The files of server/documents/, which the build puts into the program. */
#ifndef RELAXD_DOCUMENTS_H
#define RELAXD_DOCUMENTS_H

#include "front/routes.h"

route_server serve_openapi, serve_module_schema;

#endif

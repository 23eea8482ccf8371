/* The files of server/documents/, which the build puts into the program. */
#ifndef RELAXD_DOCUMENTS_H
#define RELAXD_DOCUMENTS_H

#include "front/routes.h"

void answer_openapi(struct front *daemon, answer *out);
void answer_module_schema(struct front *daemon, answer *out);

#endif

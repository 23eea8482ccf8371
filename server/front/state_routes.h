/* What the front answers about states by itself. */
#ifndef RELAXD_STATE_ROUTES_H
#define RELAXD_STATE_ROUTES_H

#include "front/routes.h"

route_server serve_state, serve_state_deletion;

/* Cuts off a path where a state's id may follow, even in a mistyped route, so that it can be
 * logged.
 */
void hide_state_id(char *path, size_t capacity);

#endif

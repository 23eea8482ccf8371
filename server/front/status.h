/* What the daemon says of itself: whether it lives, whether it is ready, and what it is. */
#ifndef RELAXD_STATUS_H
#define RELAXD_STATUS_H

#include "front/routes.h"

route_server serve_health, serve_readiness, serve_protocol_metadata;

#endif

/* The table of routes. */
#ifndef RELAXD_ROUTES_H
#define RELAXD_ROUTES_H

#include "front/access.h"
#include "pool/job.h"
#include "relax/limits.h"

struct exchange;

/* Gives an exchange its answer. */
typedef void route_server(struct exchange *current);

typedef struct route {
    const char *method;
    /* `{version}` is a model's version, and any other `{placeholder}` becomes the job's target. In
     * /v2 each stands for one part of the path, and elsewhere for all the rest. */
    const char *path;
    permission needs;
    /* Either the action that a worker performs, with the lane that it waits in, */
    const char *action;
    lane lane;
    /* or a function that answers at once, on the loop, even while the daemon drains. */
    route_server *serve;
} route;

extern const route routes[];
extern const size_t route_count;

typedef struct route_match {
    const route *route; /* NULL if there is none */
    char target[2 * RX_MAX_NAME_LENGTH];
    char version[32];
    char allowed[48]; /* the methods that the path does have */
} route_match;

/* Whether the path belongs to the Open Inference Protocol. */
bool is_protocol_path(const char *path);
void route_find(const char *method, const char *path, route_match *out);

#endif

#include "front/routes.h"

#include <string.h>

#include "front/documents.h"
#include "front/front.h"
#include "front/home.h"

static void answer_health(front *daemon, answer *out) {
    (void)daemon;
    static const char healthy[] = "{\"ok\":true,\"diagnostics\":[]}";
    if (out->as_text)
        answer_text(out, "ok\n");
    else
        answer_bytes(out, 200, CONTENT_JSON, healthy, strlen(healthy));
}

static void answer_readiness(front *daemon, answer *out) {
    if (daemon->phase != PHASE_SERVING)
        answer_failure(out, FAILURE_DRAINING, "the daemon is shutting down");
    else if (pool_measure(daemon->workers).serving == 0)
        answer_failure(out, FAILURE_NO_WORKER, "no worker is up");
    else
        answer_health(daemon, out);
}

/* The first that matches is taken. */
const route routes[] = {
    {"POST", "/v1/infer", PERMISSION_READ, "infer", LANE_CHECK},
    {"POST", "/v1/run", PERMISSION_READ, "run", LANE_RUN},
    {"POST", "/v1/legalize", PERMISSION_READ, "legalize", LANE_CHECK},
    {"POST", "/v1/transform", PERMISSION_READ, "transform", LANE_CHECK},
    {"GET", "/v1/ops", PERMISSION_READ, "ops", LANE_CHECK},
    {"GET", "/v1/passes", PERMISSION_READ, "passes", LANE_CHECK},
    {"GET", "/v1/models", PERMISSION_READ, "list", LANE_CHECK},
    {"POST", "/v1/models", PERMISSION_WRITE, "upload", LANE_RUN},
    {"GET", "/v1/models/{model}", PERMISSION_READ, "describe", LANE_CHECK},
    {"PUT", "/v1/models/{model}", PERMISSION_WRITE, "put", LANE_RUN},
    {"DELETE", "/v1/models/{model}", PERMISSION_WRITE, "delete", LANE_CHECK},
    {"GET", "/healthz", PERMISSION_NONE, .answer = answer_health},
    {"GET", "/readyz", PERMISSION_NONE, .answer = answer_readiness},
    {"GET", "/metrics", PERMISSION_READ, .answer = answer_metrics},
    {"GET", "/openapi.json", PERMISSION_NONE, .answer = answer_openapi},
    {"GET", "/module.schema.json", PERMISSION_NONE, .answer = answer_module_schema},
    {"GET", "/", PERMISSION_NONE, .serve = serve_home},
    {"GET", "/web/{file}", PERMISSION_NONE, .serve = serve_page_file},
};

const size_t route_count = COUNT_OF(routes);

static bool path_matches(const char *pattern, const char *path, route_match *out) {
    const char *placeholder = strchr(pattern, '{');
    if (!placeholder) {
        out->target[0] = '\0';
        return strcmp(pattern, path) == 0;
    }
    size_t before = (size_t)(placeholder - pattern);
    const char *ending = placeholder + strcspn(placeholder, "}") + 1;
    size_t length = strlen(path);
    if (length <= before + strlen(ending) || strncmp(pattern, path, before) != 0 ||
        strcmp(path + length - strlen(ending), ending) != 0)
        return false;
    snprintf(out->target, sizeof out->target, "%.*s", (int)(length - before - strlen(ending)),
             path + before);
    return true;
}

void route_find(const char *method, const char *path, route_match *out) {
    out->route = NULL;
    out->allowed[0] = '\0';
    if (strcmp(method, "HEAD") == 0)
        method = "GET";
    for (size_t i = 0; i < route_count; i++) {
        if (!path_matches(routes[i].path, path, out))
            continue;
        if (strcmp(routes[i].method, method) == 0) {
            out->route = &routes[i];
            return;
        }
        size_t used = strlen(out->allowed);
        if (!strstr(out->allowed, routes[i].method))
            snprintf(out->allowed + used, sizeof out->allowed - used, "%s%s", used ? ", " : "",
                     routes[i].method);
    }
}

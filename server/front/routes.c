#include "front/routes.h"

#include <stdio.h>
#include <string.h>

#include "front/documents.h"
#include "front/home.h"
#include "front/metrics.h"
#include "front/state_routes.h"
#include "front/status.h"

/* The first that matches is taken. */
const route routes[] = {
    {"POST", "/v1/infer", PERMISSION_READ, "infer", LANE_CHECK},
    {"POST", "/v1/run", PERMISSION_READ, "run", LANE_RUN},
    {"POST", "/v1/export", PERMISSION_READ, "export", LANE_RUN},
    {"POST", "/v1/legalize", PERMISSION_READ, "legalize", LANE_CHECK},
    {"POST", "/v1/transform", PERMISSION_READ, "transform", LANE_CHECK},
    {"GET", "/v1/ops", PERMISSION_READ, "ops", LANE_CHECK},
    {"GET", "/v1/passes", PERMISSION_READ, "passes", LANE_CHECK},
    {"GET", "/v1/models", PERMISSION_READ, "list", LANE_CHECK},
    {"POST", "/v1/models", PERMISSION_WRITE, "upload", LANE_STORE},
    {"GET", "/v1/models/{model}", PERMISSION_READ, "describe", LANE_CHECK},
    {"PUT", "/v1/models/{model}", PERMISSION_WRITE, "put", LANE_STORE},
    {"DELETE", "/v1/models/{model}", PERMISSION_WRITE, "delete", LANE_STORE},
    {"POST", "/v1/states", PERMISSION_READ, "state", LANE_CHECK},
    {"GET", "/v1/states/{state}", PERMISSION_READ, .serve = serve_state},
    {"DELETE", "/v1/states/{state}", PERMISSION_READ, .serve = serve_state_deletion},
    {"GET", "/healthz", PERMISSION_NONE, .serve = serve_health},
    {"GET", "/readyz", PERMISSION_NONE, .serve = serve_readiness},
    {"GET", "/metrics", PERMISSION_READ, .serve = serve_metrics},
    {"GET", "/openapi.json", PERMISSION_NONE, .serve = serve_openapi},
    {"GET", "/module.schema.json", PERMISSION_NONE, .serve = serve_module_schema},
    {"GET", "/", PERMISSION_NONE, .serve = serve_home},
    {"GET", "/web/{file}", PERMISSION_NONE, .serve = serve_page_file},
    {"GET", "/v2", PERMISSION_READ, .serve = serve_protocol_metadata},
    {"GET", "/v2/health/live", PERMISSION_NONE, .serve = serve_health},
    {"GET", "/v2/health/ready", PERMISSION_NONE, .serve = serve_readiness},
    {"POST", "/v2/repository/index", PERMISSION_READ, "v2-index", LANE_CHECK},
    {"GET", "/v2/models/stats", PERMISSION_READ, STATISTICS_ACTION, LANE_CHECK},
    {"POST", "/v2/models/{model}/infer", PERMISSION_READ, "v2-infer", LANE_RUN},
    {"GET", "/v2/models/{model}", PERMISSION_READ, "v2-metadata", LANE_CHECK},
    {"GET", "/v2/models/{model}/ready", PERMISSION_READ, "v2-ready", LANE_CHECK},
    {"GET", "/v2/models/{model}/config", PERMISSION_READ, "v2-config", LANE_CHECK},
    {"GET", "/v2/models/{model}/stats", PERMISSION_READ, STATISTICS_ACTION, LANE_CHECK},
    {"POST", "/v2/models/{model}/versions/{version}/infer", PERMISSION_READ, "v2-infer", LANE_RUN},
    {"GET", "/v2/models/{model}/versions/{version}", PERMISSION_READ, "v2-metadata", LANE_CHECK},
    {"GET", "/v2/models/{model}/versions/{version}/ready", PERMISSION_READ, "v2-ready", LANE_CHECK},
    {"GET", "/v2/models/{model}/versions/{version}/config", PERMISSION_READ, "v2-config",
     LANE_CHECK},
    {"GET", "/v2/models/{model}/versions/{version}/stats", PERMISSION_READ, STATISTICS_ACTION,
     LANE_CHECK},
};

const size_t route_count = COUNT_OF(routes);

bool is_protocol_path(const char *path) {
    size_t length = strlen(PROTOCOL_PATH);
    return strncmp(path, PROTOCOL_PATH, length) == 0 && (!path[length] || path[length] == '/');
}

static bool path_matches(const char *pattern, const char *path, route_match *out) {
    /* The store refuses a name with a slash by saying what names are, which helps more than 404. */
    const char *separators = is_protocol_path(pattern) ? "/" : "";
    out->target[0] = out->version[0] = '\0';
    for (const char *placeholder; (placeholder = strchr(pattern, '{')) != NULL;) {
        size_t before = (size_t)(placeholder - pattern);
        if (strncmp(pattern, path, before) != 0)
            return false;
        path += before;
        int length = (int)strcspn(path, separators);
        if (length == 0)
            return false;
        if (strncmp(placeholder, "{version}", strlen("{version}")) != 0)
            snprintf(out->target, sizeof out->target, "%.*s", length, path);
        else
            snprintf(out->version, sizeof out->version, "%.*s", length, path);
        path += length;
        pattern = strchr(placeholder, '}') + 1;
    }
    return strcmp(pattern, path) == 0;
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

/* Who may do what: bearer tokens, and the checks that keep other web pages from using the daemon.
 */
#ifndef RELAXD_ACCESS_H
#define RELAXD_ACCESS_H

#include "common/answer.h"
#include "common/options.h"

typedef enum permission {
    PERMISSION_NONE, /* probes and descriptions */
    PERMISSION_READ, /* everything that leaves the store as it is */
    PERMISSION_WRITE,
} permission;

typedef struct access_rules {
    const options *settings;
    struct token *tokens;
    size_t token_count;
} access_rules;

/* A request's headers, each NULL if absent. */
typedef struct credentials {
    const char *authorization;
    const char *origin;
    const char *host;
} credentials;

/* Says what is wrong if it fails. Free the rules in either case. */
bool access_load(access_rules *out, const options *settings);
void access_free(access_rules *rules);

/* False, with the refusal in `out`, unless the request may go on. */
bool access_check(const access_rules *rules, credentials given, permission needed, answer *out);

#endif

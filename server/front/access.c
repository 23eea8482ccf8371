#include "front/access.h"

#include <arpa/inet.h>
#include <errno.h>
#include <gnutls/crypto.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define BLANKS " \t\r\n"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define READ_ONLY "read-only"

/* Only digests are kept and compared, so timing tells nothing of a token, not even its length. */
typedef struct token {
    unsigned char digest[32];
    permission grants;
} token;

static bool digest_token(const char *text, token *out) {
    return gnutls_hash_fast(GNUTLS_DIG_SHA256, text, strlen(text), out->digest) == 0;
}

static bool is_ascii(const char *text) {
    while (*text && (unsigned char)*text < 0x80)
        text++;
    return !*text;
}

/* A line is blank, a comment, or a token, which "read-only" may follow. */
static bool add_line(access_rules *rules, char *line, size_t number) {
    const char *path = rules->settings->token_file;
    if (strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        line += strlen(BYTE_ORDER_MARK);
    char *rest = NULL;
    const char *secret = strtok_r(line, BLANKS, &rest);
    if (!secret || *secret == '#')
        return true;
    /* Either mistake would make a token that anyone can guess. */
    if (strcmp(secret, READ_ONLY) == 0)
        return complain("%s:%zu: there is no token before '" READ_ONLY "'", path, number);
    if (!is_ascii(secret))
        return complain("%s:%zu: a token must be ASCII, in a file that is not UTF-16", path,
                        number);
    const char *kind = strtok_r(NULL, BLANKS, &rest);
    bool read_only = kind && strcmp(kind, READ_ONLY) == 0;
    const char *extra = read_only ? strtok_r(NULL, BLANKS, &rest) : kind;
    if (extra && *extra != '#')
        return complain("%s:%zu: only 'read-only' or a # comment may follow a token", path, number);
    token *tokens = reallocarray(rules->tokens, rules->token_count + 1, sizeof *tokens);
    if (!tokens)
        return complain("%s: out of memory", path);
    rules->tokens = tokens;
    token *added = &tokens[rules->token_count++];
    added->grants = read_only ? PERMISSION_READ : PERMISSION_WRITE;
    return digest_token(secret, added) || complain("SHA-256 is not available");
}

bool access_load(access_rules *out, const options *settings) {
    *out = (access_rules){.settings = settings};
    if (!settings->token_file)
        return true;
    FILE *file = fopen(settings->token_file, "re");
    if (!file)
        return complain("--token-file %s: %s", settings->token_file, strerror(errno));
    char *line = NULL;
    size_t capacity = 0;
    bool ok = true;
    for (size_t number = 1; ok && getline(&line, &capacity, file) >= 0; number++)
        ok = add_line(out, line, number);
    free(line);
    fclose(file);
    return ok && (out->token_count || complain("%s holds no token", settings->token_file));
}

void access_free(access_rules *rules) {
    free(rules->tokens);
}

static permission granted_by(const access_rules *rules, const char *authorization) {
    static const char scheme[] = "Bearer ";
    if (!authorization || strncasecmp(authorization, scheme, strlen(scheme)) != 0)
        return PERMISSION_NONE;
    const char *secret = authorization + strlen(scheme);
    token given;
    if (!digest_token(secret + strspn(secret, " "), &given))
        return PERMISSION_NONE;
    permission granted = PERMISSION_NONE;
    for (size_t i = 0; i < rules->token_count; i++)
        if (gnutls_memcmp(given.digest, rules->tokens[i].digest, sizeof given.digest) == 0)
            granted = rules->tokens[i].grants;
    return granted;
}

static bool check_token(const access_rules *rules, const char *authorization, permission needed,
                        answer *out) {
    permission granted = granted_by(rules, authorization);
    if (granted == PERMISSION_NONE)
        answer_failure(out, FAILURE_UNAUTHORIZED, "%s",
                       authorization ? "the bearer token is not one of the daemon's"
                                     : "this route needs the header 'Authorization: Bearer TOKEN'");
    else if (granted < needed)
        answer_failure(out, FAILURE_READ_ONLY, "a read-only token cannot change stored models");
    return granted >= needed;
}

/* ---- Other web pages ---- */

static bool is_listed(const char *list, const char *name) {
    while (list && *list) {
        size_t length = strcspn(list, ", ");
        if ((length == 1 && *list == '*') ||
            (length == strlen(name) && strncasecmp(list, name, length) == 0))
            return true;
        list += length + strspn(list + length, ", ");
    }
    return false;
}

/* A page can point a name of its own at this daemon, and so become its origin. It cannot do that
 * with a numeric address or with localhost. */
static bool is_our_host(const options *settings, const char *host) {
    bool bracketed = *host == '[';
    const char *start = host + bracketed;
    char name[256];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(start, bracketed ? "]" : ":"), start);
    struct in6_addr address;
    return inet_pton(bracketed ? AF_INET6 : AF_INET, name, &address) == 1 ||
           strcasecmp(name, "localhost") == 0 || strcasecmp(name, settings->host) == 0 ||
           is_listed(settings->allow_hosts, name);
}

/* The scheme is not compared, since a proxy in front may have ended TLS. */
static bool is_same_origin(const char *origin, const char *host) {
    const char *separator = strstr(origin, "://");
    return host && separator && strcasecmp(separator + strlen("://"), host) == 0;
}

bool access_check(const access_rules *rules, credentials given, permission needed, answer *out) {
    if (given.origin && !is_same_origin(given.origin, given.host)) {
        answer_failure(out, FAILURE_FOREIGN_ORIGIN,
                       "a web page of another origin, '%.200s', may not use this daemon",
                       given.origin);
        return false;
    }
    if (needed == PERMISSION_NONE)
        return true;
    if (rules->token_count)
        return check_token(rules, given.authorization, needed, out);
    if (!given.host || is_our_host(rules->settings, given.host))
        return true;
    answer_failure(out, FAILURE_FOREIGN_HOST,
                   "without tokens, the daemon answers to the host '%.200s' only if --allow-hosts "
                   "lists that name",
                   given.host);
    return false;
}

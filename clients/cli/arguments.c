#include "arguments.h"

#include <getopt.h>
#include <stdlib.h>
#include <unistd.h>

/* Keeps our numbers apart from the characters that getopt_long returns. */
enum { FIRST_FLAG = 256 };

static const struct {
    const char *name, *value;
    int commands;
    const char *option, *help;
} flags[] = {
#define FLAG(constant, ...) {__VA_ARGS__},
#include "flags.def"
#undef FLAG
};

arguments parse_arguments(int command, int count, char **words) {
    arguments given = {0};
    struct option known[FLAG_COUNT + 1] = {{0}};
    for (int i = 0, used = 0; i < FLAG_COUNT; i++) {
        given.values[i] = json_array();
        if (flags[i].commands & command)
            known[used++] =
                (struct option){flags[i].name, flags[i].value ? required_argument : no_argument,
                                NULL, FIRST_FLAG + i};
    }
    for (int found; (found = getopt_long(count, words, ":h", known, NULL)) != -1;) {
        if (found == ':')
            die("%s needs a value", words[optind - 1]);
        if (found == '?')
            die("`%s` does not take %s; see `relaxctl %s --help`", words[0],
                optopt && optopt < FIRST_FLAG ? formatted("-%c", optopt) : words[optind - 1],
                words[0]);
        int which = found == 'h' ? FLAG_HELP : found - FIRST_FLAG;
        append_text(given.values[which], flags[which].value ? optarg : "true");
    }
    given.operands = words + optind;
    given.operand_count = count - optind;
    return given;
}

void print_flags(FILE *out, int commands) {
    for (int i = 0; i < FLAG_COUNT; i++)
        if (flags[i].commands & commands)
            fprintf(out, "  --%-18s  %s\n",
                    formatted("%s %s", flags[i].name, flags[i].value ? flags[i].value : ""),
                    flags[i].help);
}

const char *flag_value(const arguments *given, flag which) {
    const cJSON *values = given->values[which];
    return cJSON_GetStringValue(cJSON_GetArrayItem(values, cJSON_GetArraySize(values) - 1));
}

const char *flag_or_variable(const arguments *given, flag which, const char *variable) {
    const char *value = flag_value(given, which);
    value = value ? value : getenv(variable);
    return value && *value ? value : NULL;
}

const char *option_of(flag which) {
    return flags[which].option;
}

const char *split_pair(flag which, const char *pair, const char **out_name) {
    const char *sign = strchr(pair, '=');
    if (!sign || sign == pair || !sign[1])
        die("--%s takes NAME=VALUE, not `%s`", flags[which].name, pair);
    *out_name = formatted("%.*s", (int)(sign - pair), pair);
    return sign + 1;
}

bool wants_json(const arguments *given) {
    const char *format = flag_value(given, FLAG_FORMAT);
    if (format && !same(format, "text") && !same(format, "json"))
        die("--format is text or json here, not `%s`", format);
    return same(format, "json");
}

bool wants_color(const arguments *given, FILE *out) {
    const char *when = flag_value(given, FLAG_COLOR), *refusal = getenv("NO_COLOR");
    if (same(when, "always") || same(when, "never"))
        return same(when, "always");
    if (when && !same(when, "auto"))
        die("--color is always, never or auto, not `%s`", when);
    return isatty(fileno(out)) && !(refusal && *refusal) && !same(getenv("TERM"), "dumb");
}

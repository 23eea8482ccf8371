/* The command line. */
#ifndef RELAXCTL_ARGUMENTS_H
#define RELAXCTL_ARGUMENTS_H

#include "support.h"

#define DEFAULT_URL "http://127.0.0.1:8080"

enum {
    CHECK = 1 << 0,
    DIFF = 1 << 1,
    RUN = 1 << 2,
    LEGALIZE = 1 << 3,
    TRANSFORM = 1 << 4,
    PUSH = 1 << 5,
    MODELS = 1 << 6,
    OPS = 1 << 7,
    INFER = 1 << 8,
    EXPORT = 1 << 11,
    INIT = 1 << 12,
    STATE = 1 << 14,
    WITH_MODEL = STATE | CHECK | DIFF | INFER | RUN | LEGALIZE | TRANSFORM | PUSH | EXPORT,
    ANY_COMMAND = WITH_MODEL | MODELS | OPS | INIT,
};

typedef enum flag {
#define FLAG(constant, ...) FLAG_##constant,
#include "flags.def"
#undef FLAG
    FLAG_COUNT
} flag;

typedef struct arguments {
    char **operands;
    int operand_count;
    cJSON *values[FLAG_COUNT]; /* for each flag, an array of what was given for it */
} arguments;

/* `words` starts with the name of the command. */
arguments parse_arguments(int command, int count, char **words);
void print_flags(FILE *out, int commands);

/* The last value of a flag, or NULL. One that takes no value has "true". */
const char *flag_value(const arguments *given, flag which);
/* The same, or else that of a variable, unless that is empty. */
const char *flag_or_variable(const arguments *given, flag which, const char *variable);
/* The option of a request that a flag stands for, or NULL. */
const char *option_of(flag which);
/* Gives the VALUE of NAME=VALUE. */
const char *split_pair(flag which, const char *pair, const char **out_name);

/* Whether --format is json. Anything but that and text is refused. */
bool wants_json(const arguments *given);
bool wants_color(const arguments *given, FILE *out);

#endif

/* relaxctl: the command-line client of relaxd. */
#include <limits.h>

#include "commands.h"
#include "files.h"

static const struct command {
    const char *name;
    int bit;
    outcome (*perform)(const session *);
    int fewest, most;
    const char *operands, *summary, *example;
} commands[] = {
    {"check", CHECK, command_check, 0, INT_MAX, "[MODEL]...",
     "prove models well-shaped, or find sizes at which they are not",
     "model.onnx --assume '1 <= seq <= 512' --strict --report sarif=shapes.sarif"},
    {"init", INIT, command_init, 0, INT_MAX, "[MODEL]...",
     "write a project file, so that a bare `relaxctl check` checks a repository", "models/*.onnx"},
    {"diff", DIFF, command_diff, 2, 2, "OLD NEW", "compare inputs, outputs, requirements and cost",
     "model:production new.onnx"},
    {"infer", INFER, command_infer, 1, 1, "MODEL", "show a model with the shape of each binding",
     "model.onnx --shape 'input_ids=int64[1, seq]'"},
    {"run", RUN, command_run, 1, 1, "MODEL", "run a model",
     "model.onnx --input input_ids=ids.npy --output logits.npy"},
    {"legalize", LEGALIZE, command_legalize, 1, 1, "MODEL", "rewrite a model to primitives",
     "model.onnx --output primitives.json"},
    {"transform", TRANSFORM, command_transform, 1, 1, "MODEL", "apply passes to a model",
     "loss.json --pass '{\"name\": \"gradient\", \"wrt\": [\"w\"]}'"},
    {"export", EXPORT, command_export, 1, 1, "MODEL", "compile a model to a C library",
     "model.onnx --local --assume 'batch <= 8' --output model/"},
    {"push", PUSH, command_push, 1, 1, "MODEL", "store a model in the daemon, and print its id",
     "model.onnx --name production"},
    {"models", MODELS, command_models, 0, 1, "[NAME]",
     "list the stored models, or describe or delete one", "production"},
    {"state", STATE, command_state, 1, 1, "MODEL",
     "make a state and print its id, or describe, copy or delete one",
     "model:chat --carry 'present.*=past_key_values.*'"},
    {"ops", OPS, command_ops, 0, INT_MAX, "[NAME]...", "list the operators, or describe some",
     "nn.conv2d --local"},
};

static const char notes[] =
    "\nA MODEL is an ONNX file, a module in JSON or as a printed program, - for standard input,\n"
    "model:NAME for a stored one, or state:ID for that of a state.\n"
    "Flags that take a PAIR, a CONDITION or a PASS may repeat.\n"
    "The exit code is 0 when all is well, 1 when a model has errors or breaks an interface,\n"
    "and 2 when the work could not be done.\n";

static void print_overview(FILE *out) {
    fputs("Usage: relaxctl COMMAND [FLAG]... [OPERAND]...\n\nCommands:\n", out);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(out, "  %-20s  %s\n", formatted("%s %s", commands[i].name, commands[i].operands),
                commands[i].summary);
    fputs("\nFlags (`relaxctl COMMAND --help` lists those of one command):\n", out);
    print_flags(out, ANY_COMMAND);
    fputs(notes, out);
}

static void print_help(const struct command *command) {
    printf("Usage: relaxctl %s [FLAG]... %s\n  %s\n\nExample:\n  relaxctl %s %s\n\nFlags:\n",
           command->name, command->operands, command->summary, command->name, command->example);
    print_flags(stdout, command->bit);
    fputs(notes, stdout);
}

static outcome perform(const struct command *command, int count, char **words) {
    arguments given = parse_arguments(command->bit, count, words);
    if (flag_value(&given, FLAG_HELP)) {
        print_help(command);
        return OUTCOME_FINE;
    }
    if (given.operand_count < command->fewest || given.operand_count > command->most)
        die("usage: relaxctl %s [FLAG]... %s", command->name, command->operands);
    /* A repository is checked where it is, unless a daemon is named. */
    bool is_of_project = command->bit == INIT || (command->bit == CHECK && !given.operand_count);
    if (is_of_project && !flag_or_variable(&given, FLAG_URL, "RELAXCTL_URL"))
        append_text(given.values[FLAG_LOCAL], "true");
    session self = open_session(&given);
    return command->perform(&self);
}

static outcome dispatch(int count, char **words) {
    if (count < 1) {
        print_overview(stderr);
        return OUTCOME_TROUBLE;
    }
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (same(words[0], commands[i].name))
            return perform(&commands[i], count, words);
    if (same(words[0], "--version"))
        printf("relaxctl %s\n", rx_version());
    else if (same(words[0], "--help") || same(words[0], "-h") || same(words[0], "help"))
        print_overview(stdout);
    else
        die("there is no command `%s`; see `relaxctl --help`", words[0]);
    return OUTCOME_FINE;
}

int main(int argc, char **argv) {
    outcome result = dispatch(argc - 1, argv + 1);
    close_output(stdout, NULL);
    scope_close(0);
    return (int)result;
}

/* Inside the builder of modules. What is named rx_try_* reports its errors and gives NULL; the rest
 * report and throw. */
#ifndef RX_FORMATS_MODULE_FUNCTION_READER_H
#define RX_FORMATS_MODULE_FUNCTION_READER_H

#include "formats/module/module.h"
#include "formats/module/type.h"

typedef struct rx_module_reader rx_module_reader;

typedef struct rx_variable {
    const rx_json *definition;
    rx_node *node; /* NULL if it has an error */
    bool visible;  /* false once its branch or loop has ended */
} rx_variable;

typedef struct rx_function_reader {
    rx_type_reader types; /* first, so that its callback can find the rest */
    rx_builder b;
    rx_module_reader *module;
    const rx_json *json;
    int *depth; /* of expressions, through all the functions that are being read */
    rx_table variables;
    RX_VECTOR(const char *) names; /* of the variables, in order */
    const char *binding;           /* that is being read, or NULL */
    size_t failed_bindings;
    bool lost_a_name; /* so an unknown variable may be that parameter or binding */
} rx_function_reader;

/* The function that `name` names, which is read now if it has not been. */
rx_function *rx_read_callee(rx_function_reader *reader, const rx_json *name);

/* Runs `action` with an origin at `json`. False if it failed. */
bool rx_attempt_at(rx_function_reader *reader, const rx_json *json, rx_action *action,
                   void *argument);

rx_node *rx_read_variable(const rx_type_reader *types, const rx_json *name);
/* Makes `name`, a string, stand for `node`. Where that is NULL, its uses fail in silence, as do
 * those of the symbols in `pattern`, which may be NULL. */
void rx_define_variable(rx_function_reader *reader, const rx_json *name, rx_node *node,
                        const rx_json *pattern);
/* Reports a name that is taken, and returns whether it is free. */
bool rx_check_new_name(rx_function_reader *reader, const rx_json *name);

/* The `body` and the `return` of a function, a branch or a loop. */
rx_node *rx_try_block(rx_function_reader *reader, const rx_json *json);
rx_node *rx_try_expression(rx_function_reader *reader, const rx_json *json);
/* An expression that may have the keys of a binding too. */
rx_node *rx_read_form(rx_function_reader *reader, const rx_json *json, bool is_binding);
/* The items of an array, or none for NULL. Throws after trying them all. */
rx_nodes rx_read_expressions(rx_function_reader *reader, const rx_json *array);

rx_node *rx_read_operator_call(rx_function_reader *reader, const rx_json *json);
rx_node *rx_read_branch(rx_function_reader *reader, const rx_json *json);
rx_node *rx_read_loop(rx_function_reader *reader, const rx_json *json);
rx_node *rx_read_shape(rx_function_reader *reader, const rx_json *dims);
/* A number, a bool or a dimension. With an unknown `dtype`: bool, int64 or float64. */
rx_node *rx_read_prim(rx_function_reader *reader, const rx_json *json, rx_dtype dtype);
/* Whether it is a number, a bool, or a non-finite name that no variable has. */
bool rx_is_bare_scalar(const rx_function_reader *reader, const rx_json *json);
rx_attrs rx_read_attrs(rx_function_reader *reader, const rx_op *op, const rx_json *json);

#endif

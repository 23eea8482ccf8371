/* Inside the reader, which gives Python's syntax the meaning that it has to TVM. */
#ifndef RX_FORMATS_TVMSCRIPT_SCRIPT_H
#define RX_FORMATS_TVMSCRIPT_SCRIPT_H

#include "formats/tvmscript/python.h"
#include "syntax/build.h"
#include "tensor/tensor.h"

typedef enum rx_meaning_kind {
    RX_MEANS_VARIABLE, /* of a Relax function */
    RX_MEANS_SYMBOL,
    RX_MEANS_EXPRESSION, /* `node` stands for it, as after `N = 128` */
    RX_MEANS_MODULE,
    RX_MEANS_FUNCTION, /* one that is defined inside another */
    RX_MEANS_BUFFER,
    RX_MEANS_SCALAR, /* of a PrimFunc */
} rx_meaning_kind;

/* What a Python name stands for. */
typedef struct rx_meaning {
    rx_meaning_kind kind;
    const char *name;  /* in the module, where it is unique in its function */
    const rx_py *node; /* the type of a variable or a function, if it is written */
    bool is_prim;      /* a variable that is a scalar */
    bool is_mutable;   /* a scalar that can be assigned again */
    bool is_mentioned; /* a symbol that a dimension has had, so that it is bound */
    /* What a scalar is another name for, or NULL. */
    const rx_syntax *value;
    const rx_syntax *start; /* of a loop's counter */
    /* For a buffer that is a view of the one called `name`: where it starts on each axis. */
    RX_VECTOR(const rx_syntax *) offsets;
    RX_VECTOR(const struct rx_meaning *) captures; /* of a function */

    const char *spelling;
    struct rx_meaning *hidden; /* what that meant before */
} rx_meaning;

typedef struct rx_script {
    rx_tree tree;
    rx_py_parser parser;
    rx_arena *arena;
    rx_table globals; /* each function's definition, by name */
    rx_table formulas;
    const rx_py *global_infos;
    struct rx_tvm *metadata; /* the constants, if the script has them */
    rx_json *functions;
    size_t steps;
    bool lacks_weights;

    rx_table meanings;
    RX_VECTOR(rx_meaning *) defined;

    /* These start afresh with each global function. */
    const char *function_name;
    bool is_prim_func;
    bool has_untyped_weight;    /* the binding that is being read */
    bool distrusts_annotations; /* from a call on that TVM is known to infer wrongly */
    size_t inner_function_count;
    rx_table taken_names, symbol_names;
    int depth;
} rx_script;

/* ---- Errors and limits ---- */

_Noreturn void rx_script_fail(rx_script *s, const rx_py *node, rx_code code, const char *format,
                              ...) RX_PRINTF(4, 5);
/* `role` is "a statement", for instance. */
_Noreturn void rx_script_unread(rx_script *s, const rx_py *node, const char *role);
/* Every recursion goes through these two, which bound its depth and its total work. The first
 * also says that the values that are made next come from `node`. */
void rx_script_enter(rx_script *s, const rx_py *node);
void rx_script_leave(rx_script *s);

/* ---- Names ---- */

rx_meaning *rx_script_meaning(const rx_script *s, const rx_py *node);
/* It lasts until the scope that is open now ends, and has no `name` yet. */
rx_meaning *rx_script_define(rx_script *s, const char *spelling, rx_meaning_kind kind);
/* The same with a name of its own, for a target that must be a plain name. */
rx_meaning *rx_script_declare(rx_script *s, const rx_py *target, rx_meaning_kind kind);
/* `scope` is what `defined.count` was when it began. */
void rx_script_end_scope(rx_script *s, size_t scope);
const char *rx_script_unique_name(rx_script *s, const char *hint, bool is_in_expressions);
/* The symbol of that spelling, which its first mention declares. */
rx_meaning *rx_script_symbol(rx_script *s, const char *spelling);
/* Whether it is like `n, m = T.int64(), T.int64()`, which says nothing that a use does not. */
bool rx_script_declares_symbols(rx_script *s, const rx_py *statement);
/* What a name for an expression stands for; any other node as it is. Takes NULL. */
const rx_py *rx_script_resolve(rx_script *s, const rx_py *node);

/* ---- Arguments and literals. Each reports and throws where the script has another form. ---- */

/* Puts the arguments of `call`, resolved, in the order of `names`. Those that are left out or None
 * are NULL, which the first `required` may not be. */
void rx_script_arguments(rx_script *s, const rx_py *call, const char *const *names, size_t required,
                         const rx_py **out);
/* NULL if the call, which may be a bare name, has no such keyword. */
const rx_py *rx_script_keyword(rx_script *s, const rx_py *call, const char *name);
/* The items of a list; anything else is a list of one. */
rx_py_list rx_script_items(rx_script *s, const rx_py *node);
const char *rx_script_string(rx_script *s, const rx_py *node);
int64_t rx_script_integer(rx_script *s, const rx_py *node);
/* Of a string or of `T.float32`. NULL for NULL and for "void". */
const char *rx_script_dtype(rx_script *s, const rx_py *node);
/* The dtype in a name such as `T.float32`, or NULL. */
const char *rx_dtype_in_name(const char *name);
/* The number that TVM prints as the string "inf", "-inf" or "nan"; otherwise NULL. */
rx_json *rx_script_non_finite(rx_script *s, const char *word);
/* A number or a bool, bare or in `float()` or `T.float32()`; otherwise NULL. */
rx_json *rx_script_literal(rx_script *s, const rx_py *node);

/* ---- Translation ---- */

/* A scalar expression of a PrimFunc, and an element of a buffer there. */
const rx_syntax *rx_script_scalar(rx_script *s, const rx_py *node);
const rx_syntax *rx_script_dim_syntax(rx_script *s, const rx_py *node);
rx_json *rx_script_dim(rx_script *s, const rx_py *node);
rx_json *rx_script_dims(rx_script *s, const rx_py *list);

rx_json *rx_script_type(rx_script *s, const rx_py *node);
/* Of a call that describes a buffer after `skipped` other arguments, which is 0 or 1. */
void rx_script_buffer_arguments(rx_script *s, const rx_py *call, size_t skipped,
                                const rx_py **out_shape, const char **out_dtype);
rx_json *rx_script_buffer_type(rx_script *s, const rx_py *call, size_t skipped);
rx_json *rx_script_attribute(rx_script *s, const char *name, const rx_py *value);

rx_json *rx_script_expression(rx_script *s, const rx_py *node);
/* Whether a Relax expression is arithmetic on numbers and symbols. */
bool rx_script_is_scalar(rx_script *s, const rx_py *node);
/* Adds to `args` the values that an inner function captures. */
void rx_script_add_captures(rx_script *s, rx_json *args, const rx_meaning *function);
/* The definition that `cls.f` names, or NULL. */
const rx_py *rx_script_global(rx_script *s, const rx_py *node);
/* A call whose name starts with `R.` or `relaxd.`, and which is no constant or cast. */
rx_json *rx_script_operator_call(rx_script *s, const rx_py *call);

rx_json *rx_script_constant(rx_script *s, const rx_py *call);
/* relaxd.weight(shape, dtype, base64), which is absent without the last. */
rx_json *rx_script_weight(rx_script *s, const rx_py *call);
bool rx_script_is_metadata(const rx_script *s, const rx_py *node);
/* `type` is what the constant is known to have, or NULL. */
rx_json *rx_script_metadata_constant(rx_script *s, const rx_py *node, const rx_py *type);

/* Both add the function to the module. */
void rx_script_relax_function(rx_script *s, const rx_py *definition);
void rx_script_prim_func(rx_script *s, const rx_py *definition);

/* An expression such as {"global": "f"}. */
static inline rx_json *rx_script_named(rx_script *s, const char *key, const char *name) {
    return rx_tree_wrap(key, rx_tree_string(&s->tree, name));
}

#endif

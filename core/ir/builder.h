/* Readers and passes make nodes through a builder, which checks and infers each as it is made.
 *
 * A function that finds an error reports it at `origin` and throws, so callers never see a failed
 * node. A reader wraps each binding in rx_build_attempt, remembers the names that failed, and calls
 * rx_abandon() where one is used: every independent error is then reported, and no follow-on. */
#ifndef RX_IR_BUILDER_H
#define RX_IR_BUILDER_H

#include "ir/op.h"

/* Picks a side wherever a rank depends on a condition, while a check goes through the cases. */
typedef struct rx_supposition {
    const rx_cond *(*decide)(void *argument, const rx_cond *condition);
    void *argument;
} rx_supposition;

struct rx_builder {
    rx_module *module;
    rx_arena *arena;
    rx_dims *dims;
    rx_diagnostics *diagnostics;
    const rx_origin *origin; /* given to new nodes, so it must live as long as the module */
    rx_function *function;
    rx_block *block;
    struct rx_scope *scope;
    const rx_node *call; /* the call being inferred, which messages name */
    bool lowering;       /* a pass is at work, so the user has had every note and warning */
    const rx_supposition *supposition; /* NULL in a function that may run */
};

typedef struct rx_nodes {
    rx_node *const *items;
    size_t count;
} rx_nodes;

#define RX_ARGS(...) ((rx_nodes){(rx_node *[]){__VA_ARGS__}, RX_LENGTH(rx_node *, __VA_ARGS__)})
#define RX_NO_ARGS ((rx_nodes){0})

/* A builder at the end of `function`, which must be new. Use one builder for each function. */
rx_builder rx_builder_for(rx_module *module, rx_function *function, rx_diagnostics *diagnostics);

/* rx_attempt at `origin`, after which the builder is back in the block that it was in. */
bool rx_build_attempt(rx_builder *b, const rx_origin *origin, rx_action *action, void *argument);

/* ---- Functions ---- */

/* Binds the symbols that stand alone in `pattern`. */
rx_node *rx_add_param(rx_builder *b, const char *name, const rx_type *pattern);
/* Reports symbols that no parameter binds, without throwing. `declared_result` may be NULL; with
 * it, the function can be called before it is finished, and so by itself. */
void rx_end_params(rx_builder *b, const rx_type *declared_result);
/* Checks `result` against the declared result, and gives the function its type. */
void rx_end_function(rx_builder *b, rx_node *result);

/* Gives `node` the user's name, which is copied, and lists it in the function's bindings. Returns
 * an alias if it has a name already. An integer prim becomes a symbol of that name too. Keeping
 * names unique and looking them up is the reader's job. */
rx_node *rx_bind_name(rx_builder *b, rx_node *node, const char *name);

/* ---- Symbols ---- */

/* What `name` stands for here; failing that, a new symbol with `flags` that is not yet bound.
 * Whatever uses it before a parameter or a match_cast binds it reports an error. */
const rx_dim *rx_symbol(rx_builder *b, const char *name, unsigned flags);
/* NULL unless `name` is bound here. */
const rx_dim *rx_find_symbol(const rx_builder *b, const char *name);
/* Text to a dimension or a condition, by way of rx_symbol. "?" gives NULL, as patterns want. */
const rx_dim *rx_parse_dim(rx_builder *b, const char *text);
const rx_cond *rx_parse_cond(rx_builder *b, const char *text);

static inline const rx_dim *rx_int(rx_builder *b, int64_t value) {
    return rx_dim_int(b->dims, value);
}

/* ---- Values ---- */

/* The description is copied and the data is borrowed. */
rx_node *rx_build_const(rx_builder *b, const rx_tensor *tensor);
rx_node *rx_build_shape(rx_builder *b, int rank, const rx_dim *const *values);
/* An integer prim, or a bool whose value is 0 or 1. */
rx_node *rx_build_prim(rx_builder *b, rx_dtype dtype, const rx_dim *value);
rx_node *rx_build_float_prim(rx_builder *b, rx_dtype dtype, double value);
rx_node *rx_build_string(rx_builder *b, const char *string);
rx_node *rx_build_dtype(rx_builder *b, rx_dtype dtype);
rx_node *rx_build_null(rx_builder *b);
/* The function must have its `type`. */
rx_node *rx_build_global(rx_builder *b, rx_function *function);
rx_node *rx_build_extern(rx_builder *b, const char *name);
rx_node *rx_build_tuple(rx_builder *b, rx_nodes fields);
rx_node *rx_build_get(rx_builder *b, rx_node *tuple, int64_t index);

/* ---- Calls and casts ---- */

typedef struct rx_call_parts {
    rx_nodes args; /* NULL stands for an optional argument that is left out */
    rx_attrs attrs;
    const rx_type *const *sinfo_args; /* patterns */
    size_t sinfo_count;
} rx_call_parts;

rx_node *rx_build_op(rx_builder *b, const rx_op *op, rx_call_parts parts);
/* `declared_result` (a pattern, or NULL) is the result of a callee that is extern or opaque. */
rx_node *rx_build_call(rx_builder *b, rx_node *callee, rx_nodes args,
                       const rx_type *declared_result);
/* Checks arguments against a function's type, and gives the pattern of its result. */
const rx_type *rx_infer_call(rx_builder *b, const rx_type *callee, const char *callee_name,
                             rx_nodes args);

/* Binds the new symbols that stand alone in `pattern`. What cannot be checked now is checked at run
 * time, and the result has all that either `value` or `pattern` knows. */
rx_node *rx_build_match_cast(rx_builder *b, rx_node *value, const rx_type *pattern);
/* The same for a declared struct info, which binds nothing. Returns `value` if that knows as much.
 */
rx_node *rx_build_annotation(rx_builder *b, rx_node *value, const rx_type *pattern);

/* ---- Control flow ---- */

/* Builds the nodes of branch 0 (then) or 1 (else), and returns its result. */
typedef rx_node *rx_build_branch(rx_builder *b, void *argument, int branch);
rx_node *rx_build_if(rx_builder *b, rx_node *condition, rx_build_branch *build, void *argument);

/* Builds a loop's body from its parameters: the iteration as an int64 scalar tensor, then the
 * carried values. Returns a tuple: whether to go on (a scalar bool), the next carried values, then
 * the tensors to collect. It is called again, with less precise parameters, for as long as the
 * carried values do not keep their types; the nodes, names and warnings of earlier calls are gone.
 */
typedef rx_node *rx_build_body(rx_builder *b, void *argument, rx_nodes params);
/* Runs at most `limit` times (an integer scalar or the null value), and not at all unless
 * `condition` (a scalar bool) holds. The node's arguments are these two, then `carried`. Its result
 * is a tuple of the last carried values, then each collected tensor stacked on a new first axis. */
rx_node *rx_build_loop(rx_builder *b, rx_node *limit, rx_node *condition, rx_nodes carried,
                       rx_build_body *build, void *argument);

/* ---- Requirements and errors ---- */

/* States that `condition` must hold; the message says what is wrong where it does not, and is only
 * formatted if needed. One that is plainly false is an error at once. Any other that is not plainly
 * true becomes a check node, which the prover judges and every run tests. */
#define RX_REQUIRE(b, condition, code, ...)                                                        \
    do {                                                                                           \
        const rx_cond *required_ = (condition);                                                    \
        if (!rx_is_established(b, required_))                                                      \
            rx_add_check(b, required_, code, __VA_ARGS__);                                         \
    } while (0)

/* Whether it is plainly true, or an earlier check on every path to here has required it. */
bool rx_is_established(const rx_builder *b, const rx_cond *condition);
void rx_add_check(rx_builder *b, const rx_cond *condition, rx_code code, const char *format, ...)
    RX_PRINTF(4, 5);

/* For a condition on which a rank depends: true or false if the builder is to suppose so, and
 * otherwise the condition itself. */
const rx_cond *rx_decided(rx_builder *b, const rx_cond *condition);

/* Both put the operator's name before the message. `inside` is NULL, or from rx_at_arg or
 * rx_at_attr. rx_complain returns, so that a hint or a milder severity can be added. */
_Noreturn void rx_fail(rx_builder *b, const char *inside, rx_code code, const char *format, ...)
    RX_PRINTF(4, 5);
rx_diagnostic *rx_complain(rx_builder *b, const char *inside, rx_code code, const char *format, ...)
    RX_PRINTF(4, 5);
const char *rx_at_arg(rx_builder *b, size_t index);
const char *rx_at_attr(rx_builder *b, const char *name);

/* For messages: "`x` (float32[n, 4])", or the type alone of a node without a name. */
const char *rx_describe(rx_builder *b, const rx_node *node);
/* "argument `data` (`x`: float32[n, 4])" */
const char *rx_describe_arg(rx_builder *b, const rx_node *call, size_t index);
/* "4 (axis 1 of `y`, from parameter `x`)": an extent, and where it came from. */
const char *rx_describe_extent(rx_builder *b, const rx_node *tensor, int axis);

#endif

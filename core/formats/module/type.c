#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "dim/parse.h"
#include "formats/json/scan.h"
#include "formats/json/values.h"
#include "formats/module/type.h"
#include "syntax/syntax.h"

#define WANTED_FORM "an object, or a string such as \"float32[n, 4]\""

typedef enum dim_role {
    USED,   /* all its symbols are bound */
    EXTENT, /* in a pattern, where it may bind a symbol */
    VALUE,  /* the same, and the symbol may be negative */
    CONDITION,
} dim_role;

typedef struct dim_text {
    rx_builder *b;
    const char *text;
    const rx_syntax *tree; /* in place of `text` */
    dim_role role;
    const rx_dim *dim;
} dim_text;

static const rx_dim *symbol_named(void *b, const char *name) {
    return rx_symbol(b, name, 0);
}

static void parse_dim_text(void *argument) {
    dim_text *job = argument;
    if (job->tree)
        job->dim = rx_dim_of_tree(job->b->dims, job->tree, symbol_named, job->b);
    else if (job->role == CONDITION)
        job->dim = rx_parse_cond(job->b, job->text);
    else if (job->role == VALUE && rx_is_symbol_name(job->text))
        job->dim = rx_symbol(job->b, job->text, RX_SYMBOL_SIGNED);
    else
        job->dim = rx_parse_dim(job->b, job->text);
}

static void abandon_if_lost(const rx_type_reader *reader, const rx_dim *dim) {
    rx_dim_list symbols = {0};
    rx_dim_collect_symbols(dim, reader->json.arena, &symbols);
    for (size_t i = 0; i < symbols.count; i++) {
        const char *name = symbols.items[i]->name;
        if (rx_table_get(&reader->lost_symbols, name) && !rx_find_symbol(reader->b, name))
            rx_abandon();
    }
}

/* `text` is the value `at`, or a part of it; NULL where that is a tree. */
static const rx_dim *parse_dim(const rx_type_reader *reader, const rx_json *at, const char *text,
                               dim_role role) {
    dim_text job = {reader->b, text, text ? NULL : at->infix, role};
    rx_origin origin = reader->json.within ? *reader->json.within : (rx_origin){0};
    origin.source = &at->document->source;
    origin.item = at;
    if (!rx_attempt(reader->json.diagnostics, &origin, parse_dim_text, &job))
        rx_abandon();
    bool may_bind = role == EXTENT || role == VALUE;
    if (!job.dim && !may_bind)
        rx_json_fail(&reader->json, at, "`?` stands for a dimension only in struct info");
    if (job.dim && reader->lost_symbols.count && !(may_bind && job.dim->kind == RX_DIM_SYMBOL))
        abandon_if_lost(reader, job.dim);
    return job.dim;
}

static const rx_dim *read_dim(const rx_type_reader *reader, const rx_json *json, dim_role role) {
    int64_t value;
    if (rx_json_to_int(json, &value))
        return rx_int(reader->b, value);
    if (json->kind == RX_JSON_NULL && role != USED)
        return NULL;
    if (json->kind != RX_JSON_STRING)
        rx_json_expected(&reader->json, json, "a dimension: an integer, or a string such as \"n\"");
    if (json->form != RX_JSON_INFIX)
        return parse_dim(reader, json, rx_json_string(json), role);
    return parse_dim(reader, json, json->infix->kind == RX_SYNTAX_NAME ? json->infix->name : NULL,
                     role);
}

static void check_rank(const rx_type_reader *reader, const rx_json *at, int64_t rank) {
    if (rank <= RX_MAX_RANK)
        return;
    rx_json_complain(&reader->json, at, RX_CODE_LIMIT_EXCEEDED, "a shape has at most %d dimensions",
                     RX_MAX_RANK);
    rx_abandon();
}

static int read_dims(const rx_type_reader *reader, const rx_json *json, dim_role role,
                     const rx_dim **out_dims) {
    check_rank(reader, json, (int64_t)rx_json_expect(&reader->json, json, RX_JSON_ARRAY)->count);
    RX_JSON_EACH (item, json)
        out_dims[item->index] = read_dim(reader, item, role);
    return (int)json->count;
}

int rx_json_read_dims(const rx_type_reader *reader, const rx_json *json, const rx_dim **out_dims) {
    return read_dims(reader, json, USED, out_dims);
}

const rx_dim *rx_json_read_dim(const rx_type_reader *reader, const rx_json *json) {
    return read_dim(reader, json, USED);
}

const rx_cond *rx_json_read_condition(const rx_type_reader *reader, const rx_json *json) {
    return parse_dim(reader, json, rx_json_expect_string(&reader->json, json), CONDITION);
}

/* ---- Tensors and shapes ---- */

static rx_type *new_tensor_type(const rx_type_reader *reader, const rx_json *at, rx_dtype dtype,
                                int rank, const rx_dim *const *shape) {
    for (int axis = 0; shape && axis < rank; axis++) {
        if (!shape[axis] || !rx_dim_is_int(shape[axis]) || shape[axis]->value >= 0)
            continue;
        rx_diagnostic *error =
            rx_json_complain(&reader->json, at, RX_CODE_INVALID_DIMENSION,
                             "axis %d has the negative extent %" PRId64, axis, shape[axis]->value);
        error->hint = "for an extent that is not fixed, write a symbol such as `n`, or `?`";
        rx_abandon();
    }
    return rx_tensor_type(reader->b->arena, dtype, rank, shape);
}

static const char *trimmed(rx_arena *arena, const char *start, const char *end) {
    start = rx_json_skip_blanks(start, end);
    while (end > start && isspace((unsigned char)end[-1]))
        end--;
    return rx_string_copy(arena, start, (size_t)(end - start));
}

/* The next comma outside parentheses, or `end`. */
static const char *item_end(const char *at, const char *end) {
    for (int depth = 0; at < end && (depth > 0 || *at != ','); at++)
        depth += (*at == '(') - (*at == ')');
    return at;
}

/* "float32[n, 4]" */
static const rx_type *read_short_form(const rx_type_reader *reader, const rx_json *json) {
    rx_arena *arena = reader->b->arena;
    const char *text = rx_json_string(json);
    const char *open = strchr(text, '['), *close = strrchr(text, ']');
    if (!open || !close || close < open || close[1 + strspn(close + 1, " \t\r\n")] != '\0')
        rx_json_expected(&reader->json, json, WANTED_FORM);
    const char *name = trimmed(arena, text, open);
    rx_dtype dtype =
        strcmp(name, "?") == 0 ? RX_DTYPE_UNKNOWN : rx_json_dtype_named(&reader->json, json, name);
    if (strcmp(trimmed(arena, open + 1, close), "...") == 0)
        return rx_tensor_type(arena, dtype, RX_UNKNOWN_RANK, NULL);
    const rx_dim *shape[RX_MAX_RANK];
    int rank = 0;
    for (const char *at = open + 1; rx_json_skip_blanks(at, close) < close; rank++) {
        const char *end = item_end(at, close);
        check_rank(reader, json, rank + 1);
        shape[rank] = parse_dim(reader, json, trimmed(arena, at, end), EXTENT);
        at = end < close ? end + 1 : end;
    }
    return new_tensor_type(reader, json, dtype, rank, shape);
}

/* The rank that `ndim` gives, which must agree with the `counted` one unless that is unknown. */
static int read_rank(const rx_type_reader *reader, const rx_json *json, int counted) {
    const rx_json *ndim = rx_json_given(json, "ndim");
    int64_t rank = ndim ? rx_json_expect_int(&reader->json, ndim) : RX_UNKNOWN_RANK;
    if (rank == RX_UNKNOWN_RANK)
        return counted;
    if (rank < 0)
        rx_json_expected(&reader->json, ndim, "at least 0");
    check_rank(reader, ndim, rank);
    if (counted != RX_UNKNOWN_RANK && rank != counted)
        rx_json_fail(&reader->json, ndim, "`ndim` is %" PRId64 ", but the shape has %d dimensions",
                     rank, counted);
    return (int)rank;
}

static rx_dtype read_optional_dtype(const rx_type_reader *reader, const rx_json *json) {
    const rx_json *dtype = rx_json_given(json, "dtype");
    return dtype ? rx_json_read_dtype(&reader->json, dtype) : RX_DTYPE_UNKNOWN;
}

static rx_type *shaped_by_variable(const rx_type_reader *reader, const rx_json *json,
                                   rx_dtype dtype) {
    const rx_json *name = rx_json_get(json, "shape");
    if (!reader->variable)
        rx_json_expected(&reader->json, name, "an array of dimensions");
    const rx_node *variable = reader->variable(reader, name);
    const rx_type *shape = variable->type;
    if (shape->kind != RX_TYPE_SHAPE)
        rx_json_fail(&reader->json, name, "`%s` is %s, not a shape", rx_json_string(name),
                     rx_type_string(reader->b->arena, shape));
    rx_type *type = rx_tensor_type(reader->b->arena, dtype, read_rank(reader, json, shape->rank),
                                   rx_has_rank(shape) ? shape->shape : NULL);
    if (!rx_has_rank(type))
        type->shape_variable = variable;
    return type;
}

static void read_known_elements(const rx_type_reader *reader, const rx_json *json, rx_type *type) {
    int64_t count = rx_static_count(type);
    if (rx_json_expect(&reader->json, json, RX_JSON_ARRAY)->count != (size_t)count ||
        count > RX_MAX_TRACKED_VALUES || !rx_dtype_is(type->dtype, RX_INTEGERS | RX_BOOLS))
        rx_json_fail(&reader->json, json,
                     "`values` must list every element of an integer tensor with at most %d",
                     RX_MAX_TRACKED_VALUES);
    type->values = RX_NEW_ARRAY(reader->b->arena, const rx_dim *, json->count);
    RX_JSON_EACH (item, json)
        if (!(type->values[item->index] = read_dim(reader, item, VALUE)))
            rx_json_expected(&reader->json, item, "an integer or a symbol");
}

static const rx_type *read_tensor_type(const rx_type_reader *reader, const rx_json *json) {
    rx_dtype dtype = read_optional_dtype(reader, json);
    const rx_json *shape = rx_json_given(json, "shape"), *device = rx_json_given(json, "vdevice");
    rx_type *type;
    if (rx_json_is(shape, RX_JSON_STRING)) {
        type = shaped_by_variable(reader, json, dtype);
    } else {
        const rx_dim *dims[RX_MAX_RANK] = {0};
        int counted = shape ? read_dims(reader, shape, EXTENT, dims) : RX_UNKNOWN_RANK;
        type = new_tensor_type(reader, shape, dtype, read_rank(reader, json, counted),
                               shape ? dims : NULL);
    }
    if (device)
        type->vdevice =
            rx_format(reader->b->arena, "%s", rx_json_expect_string(&reader->json, device));
    if (rx_json_given(json, "values"))
        read_known_elements(reader, rx_json_get(json, "values"), type);
    return type;
}

static const rx_type *read_shape_type(const rx_type_reader *reader, const rx_json *json) {
    const rx_json *values = rx_json_given(json, "values");
    const rx_dim *dims[RX_MAX_RANK];
    int counted = values ? read_dims(reader, values, EXTENT, dims) : RX_UNKNOWN_RANK;
    return rx_shape_type(reader->b->arena, read_rank(reader, json, counted), values ? dims : NULL);
}

/* ---- The other kinds ---- */

static const rx_type *read_prim_type(const rx_type_reader *reader, const rx_json *json) {
    rx_dtype dtype = rx_json_read_dtype(
        &reader->json, rx_json_require(&reader->json, json, "dtype", "prim struct info"));
    const rx_json *value = rx_json_given(json, "value");
    if (value && !rx_dtype_is(dtype, RX_INTEGERS | RX_BOOLS))
        rx_json_fail(&reader->json, value, "only an integer or bool prim can state its `value`");
    return rx_prim_type(reader->b->arena, dtype, value ? read_dim(reader, value, VALUE) : NULL);
}

static const rx_type *const *read_types(const rx_type_reader *reader, const rx_json *json) {
    const rx_type **types = RX_NEW_ARRAY(reader->b->arena, const rx_type *,
                                         rx_json_expect(&reader->json, json, RX_JSON_ARRAY)->count);
    RX_JSON_EACH (item, json)
        types[item->index] = rx_json_read_type(reader, item);
    return types;
}

static const rx_type *read_tuple_type(const rx_type_reader *reader, const rx_json *json) {
    const rx_json *fields = rx_json_require(&reader->json, json, "fields", "tuple struct info");
    return rx_tuple_type(reader->b->arena, read_types(reader, fields), fields->count);
}

static const rx_type *read_func_type(const rx_type_reader *reader, const rx_json *json) {
    const rx_json *params = rx_json_given(json, "params"), *result = rx_json_given(json, "return");
    const rx_json *pure = rx_json_given(json, "pure");
    const rx_type *const *param_types = params ? read_types(reader, params) : NULL;
    rx_type *type = rx_func_type(reader->b->arena, param_types, params ? params->count : 0,
                                 result ? rx_json_read_type(reader, result) : rx_object_type(),
                                 !pure || rx_json_expect_bool(&reader->json, pure));
    type->any_params = !params;
    return type;
}

static const rx_type *read_dtensor_type(const rx_type_reader *reader, const rx_json *json) {
    const rx_json_reader *form = &reader->json;
    const char *what = "dtensor struct info";
    const rx_json *tensor = rx_json_require(form, json, "tensor", what);
    const rx_json *mesh = rx_json_require(form, json, "mesh", what);
    const rx_json *placement = rx_json_require(form, json, "placement", what);
    rx_type *type = rx_type_copy(reader->b->arena, rx_json_read_type(reader, tensor));
    if (type->kind != RX_TYPE_TENSOR)
        rx_json_fail(form, tensor, "`tensor` must be the struct info of a tensor");
    rx_distribution *distribution = RX_NEW(reader->b->arena, rx_distribution);
    check_rank(reader, mesh, (int64_t)rx_json_expect(form, mesh, RX_JSON_ARRAY)->count);
    distribution->mesh_rank = (int)mesh->count;
    RX_JSON_EACH (extent, mesh)
        if ((distribution->mesh[extent->index] = rx_json_expect_int(form, extent)) < 1)
            rx_json_expected(form, extent, "at least 1");
    if (!rx_parse_placement(rx_json_expect_string(form, placement), type->rank, distribution))
        rx_json_expected(form, placement,
                         "`R`, or `S[axis]` with an axis of the tensor, for each axis of the mesh");
    type->kind = RX_TYPE_DTENSOR;
    type->distribution = distribution;
    return type;
}

static const struct {
    const char *kind, *what;
    const rx_type *(*read)(const rx_type_reader *reader, const rx_json *json);
    const char *keys[7];
} kinds[] = {
    {"tensor",
     "tensor struct info",
     read_tensor_type,
     {"kind", "dtype", "ndim", "shape", "vdevice", "values"}},
    {"shape", "shape struct info", read_shape_type, {"kind", "ndim", "values"}},
    {"prim", "prim struct info", read_prim_type, {"kind", "dtype", "value"}},
    {"tuple", "tuple struct info", read_tuple_type, {"kind", "fields"}},
    {"func", "func struct info", read_func_type, {"kind", "params", "return", "pure"}},
    {"dtensor", "dtensor struct info", read_dtensor_type, {"kind", "tensor", "mesh", "placement"}},
    {"object", "object struct info", NULL, {"kind"}},
};

const rx_type *rx_json_read_type(const rx_type_reader *reader, const rx_json *json) {
    if (json->kind == RX_JSON_STRING)
        return read_short_form(reader, json);
    if (json->kind != RX_JSON_OBJECT)
        rx_json_expected(&reader->json, json, WANTED_FORM);
    const rx_json *kind = rx_json_given(json, "kind");
    rx_suggestion nearest = {.wanted =
                                 kind ? rx_json_expect_string(&reader->json, kind) : "tensor"};
    for (size_t i = 0; i < RX_COUNT_OF(kinds); i++) {
        if (strcmp(kinds[i].kind, nearest.wanted) != 0)
            continue;
        rx_json_expect_object(&reader->json, json, kinds[i].keys, kinds[i].what);
        return kinds[i].read ? kinds[i].read(reader, json) : rx_object_type();
    }
    for (size_t i = 0; i < RX_COUNT_OF(kinds); i++)
        rx_suggest(&nearest, kinds[i].kind);
    rx_diagnostic *error = rx_json_complain(&reader->json, kind, reader->json.code,
                                            "unknown kind of struct info `%s`", nearest.wanted);
    if (!rx_hint_nearest(reader->json.diagnostics, error, &nearest))
        error->hint = "the kinds are tensor, shape, prim, tuple, func, dtensor and object";
    rx_abandon();
}

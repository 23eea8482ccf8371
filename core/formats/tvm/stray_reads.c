#include "formats/tvm/stray_reads.h"

#include <string.h>

#include "syntax/build.h"
#include "tensor/tensor.h"

/* What a guard counts for against the limit of the module's size. */
#define GUARD_BYTES 2048

typedef struct buffer {
    const rx_json *shape; /* NULL unless it can be used in an expression */
    const rx_json *list;  /* the statements that allocate it; NULL for a parameter */
    size_t order;         /* among the buffers */
    bool holds_integers;
    size_t stores;
    const rx_json *store; /* the last */
    bool is_chosen;       /* a `select` has an element of it as a choice */
    bool is_irregular;    /* it is allocated twice, or indexed by what is loaded */

    /* Of a gather that is chosen from. */
    const char *indices; /* the name of the buffer that keeps them */
    const char *source;
    const rx_syntax *extent; /* of the axis of the source that they are for */
    size_t axis, source_rank;
} buffer;

typedef struct rewriter {
    rx_tree *tree;
    rx_arena *arena;
    rx_table buffers; /* by name */
    const rx_table *names;
} rewriter;

/* ---- Expressions ---- */

static bool is_select(const rx_syntax *tree) {
    return tree->kind == RX_SYNTAX_CALL && strcmp(tree->name, "select") == 0 &&
           rx_syntax_operand_count(tree) == 3;
}

static bool is_pair(const rx_syntax *tree, rx_infix infix) {
    return tree->kind == RX_SYNTAX_CHAIN && tree->first->next->infix == infix &&
           !tree->first->next->next;
}

static bool has_load(const rx_syntax *tree) {
    bool found = tree->kind == RX_SYNTAX_INDEX;
    for (const rx_syntax *operand = tree->first; operand && !found; operand = operand->next)
        found = has_load(operand);
    return found;
}

static const rx_syntax *without_casts(const rx_syntax *tree) {
    while (tree->kind == RX_SYNTAX_CALL && rx_dtype_named(tree->name) != RX_DTYPE_UNKNOWN)
        tree = tree->first;
    return tree;
}

static bool is_zero(const rx_syntax *tree) {
    tree = without_casts(tree);
    return tree->kind == RX_SYNTAX_REAL ? tree->real == 0
                                        : tree->kind == RX_SYNTAX_INTEGER && tree->integer == 0;
}

/* The trees are the reader's own, which has not handed them on yet. */
static void replace(const rx_syntax *tree, const rx_syntax *by) {
    rx_syntax changed = *by;
    changed.infix = tree->infix;
    changed.next = tree->next;
    *(rx_syntax *)tree = changed;
}

static const rx_syntax *member(const rx_json *statement, const char *key) {
    return rx_json_get(statement, key)->infix;
}

static const rx_syntax *extent_in(const rewriter *r, const rx_json *dim) {
    return dim->form == RX_JSON_INFIX ? dim->infix : rx_syntax_integer(r->arena, dim->integer);
}

static const rx_syntax *is_inside(const rewriter *r, const rx_syntax *index,
                                  const rx_syntax *extent) {
    const rx_syntax *low =
        rx_syntax_join(r->arena, rx_syntax_integer(r->arena, 0), RX_INFIX_LESS_EQUAL, index);
    return rx_syntax_join(r->arena, low, RX_INFIX_AND,
                          rx_syntax_join(r->arena, index, RX_INFIX_LESS, extent));
}

/* NULL unless `tree` is an element of a buffer. */
static buffer *buffer_of(const rewriter *r, const rx_syntax *tree) {
    return tree->kind == RX_SYNTAX_INDEX ? rx_table_get(&r->buffers, tree->name) : NULL;
}

/* The same, for one whose extents are known and fit the indices. */
static const buffer *shaped_buffer_of(const rewriter *r, const rx_syntax *tree) {
    const buffer *found = buffer_of(r, tree);
    return found && found->shape && found->shape->count == rx_syntax_operand_count(tree) ? found
                                                                                         : NULL;
}

/* ---- What the function does with each buffer ---- */

/* An extent is written out again wherever it is tested, so it must be short and never change. */
static bool is_repeatable(const rx_syntax *tree, int *budget) {
    bool sound = --*budget >= 0 && tree->kind != RX_SYNTAX_INDEX;
    for (const rx_syntax *operand = tree->first; operand && sound; operand = operand->next)
        sound = is_repeatable(operand, budget);
    return sound;
}

/* `type` is a parameter's struct info, or an `alloc`. */
static void declare(rewriter *r, const char *name, const rx_json *type, const rx_json *list) {
    enum { MOST_NODES = 256 };
    buffer *earlier = rx_table_get(&r->buffers, name);
    if (earlier) {
        earlier->is_irregular = true;
        earlier->shape = NULL;
        return;
    }
    const rx_json *shape = rx_json_get(type, "shape");
    const char *dtype = rx_json_string(rx_json_get(type, "dtype"));
    int budget = MOST_NODES;
    bool is_usable = rx_json_is(shape, RX_JSON_ARRAY);
    RX_JSON_EACH (dim, shape)
        is_usable &= dim->form != RX_JSON_INFIX || is_repeatable(dim->infix, &budget);
    buffer *own = RX_NEW(r->arena, buffer);
    *own = (buffer){is_usable ? shape : NULL, list, r->buffers.count,
                    dtype && rx_dtype_is(rx_dtype_named(dtype), RX_INTEGERS)};
    rx_table_set(&r->buffers, r->arena, name, own);
}

/* Returns whether it has a load. */
static bool survey_expression(rewriter *r, const rx_syntax *tree) {
    bool loads = false;
    for (const rx_syntax *operand = tree->first; operand; operand = operand->next) {
        loads |= survey_expression(r, operand);
        buffer *choice = is_select(tree) && operand != tree->first ? buffer_of(r, operand) : NULL;
        if (choice)
            choice->is_chosen = true;
    }
    buffer *loaded = buffer_of(r, tree);
    if (loaded)
        loaded->is_irregular |= loads;
    return loads || tree->kind == RX_SYNTAX_INDEX;
}

static void survey(rewriter *r, const rx_json *json) {
    if (json->form == RX_JSON_INFIX)
        survey_expression(r, json->infix);
    if (rx_json_get(json, "alloc"))
        declare(r, rx_json_string(rx_json_get(json, "alloc")), json, json->parent);
    buffer *target = rx_json_get(json, "set") ? buffer_of(r, member(json, "set")) : NULL;
    if (target) {
        target->stores++;
        target->store = json;
    }
    RX_JSON_EACH (item, json)
        survey(r, item);
}

/* ---- A gather that is chosen from ---- */

/* Its source is indexed by what is loaded, so it is never such a buffer itself. */
static void recognize_gather(rewriter *r, buffer *kept, const char *name) {
    if (!kept->list || kept->stores != 1 || !kept->is_chosen || kept->is_irregular || !kept->shape)
        return;
    const rx_syntax *load = member(kept->store, "value");
    const buffer *source = shaped_buffer_of(r, load);
    /* The source must be in scope wherever the copy is. */
    if (!source || (source->list && (source->list != kept->list || source->order >= kept->order)))
        return;
    const rx_json *dim = rx_json_first(source->shape);
    for (const rx_syntax *index = load->first; index && !has_load(index); index = index->next)
        dim = rx_json_next(dim);
    if (!dim)
        return;
    kept->source = load->name;
    kept->extent = extent_in(r, dim);
    kept->axis = dim->index;
    kept->source_rank = source->shape->count;
    kept->indices = rx_format(r->arena, "%s_index", name);
    while (rx_table_get(r->names, kept->indices))
        kept->indices = rx_format(r->arena, "%s_", kept->indices);
}

static const rx_syntax *index_beside(const rewriter *r, const buffer *kept,
                                     const rx_syntax *element) {
    rx_syntax *index = rx_syntax_named(r->arena, RX_SYNTAX_INDEX, kept->indices);
    index->first = element->first;
    return index;
}

static void add_index_buffer(rewriter *r, rx_json *list, const buffer *kept) {
    rx_json *alloc = rx_tree_add(list, rx_tree_object(r->tree));
    rx_tree_set_string(alloc, "alloc", kept->indices);
    rx_tree_set_string(alloc, "dtype", "int64");
    rx_json *shape = rx_tree_set(alloc, "shape", rx_tree_array(r->tree));
    RX_JSON_EACH (dim, kept->shape)
        rx_tree_add(shape, rx_tree_infix(r->tree, dim->infix));
}

/* Adds the store of the index, which goes before `store`. */
static void guard_copy(rewriter *r, rx_json *list, const buffer *kept, const rx_json *store) {
    const rx_syntax *load = member(store, "value"), *index = load->first;
    const rx_syntax *slot = index_beside(r, kept, member(store, "set"));
    for (size_t axis = 0; axis < kept->axis; axis++)
        index = index->next;
    rx_json *keep = rx_tree_add(list, rx_tree_wrap("set", rx_tree_infix(r->tree, slot)));
    rx_tree_set(keep, "value",
                rx_tree_infix(r->tree, RX_COPY_ARRAY(r->arena, rx_syntax, index, 1)));
    replace(index, slot);
    replace(load, rx_syntax_select(r->arena, is_inside(r, slot, kept->extent), load,
                                   rx_syntax_integer(r->arena, 0)));
}

/* An element that was not copied is read from the source after all, which fails. */
static void guard_uses(rewriter *r, const rx_syntax *tree) {
    for (const rx_syntax *operand = tree->first; operand; operand = operand->next)
        guard_uses(r, operand);
    const buffer *kept = buffer_of(r, tree);
    if (!kept || !kept->indices)
        return;
    rx_tree_charge(r->tree, GUARD_BYTES);
    const rx_syntax *slot = index_beside(r, kept, tree);
    rx_syntax *stray = rx_syntax_named(r->arena, RX_SYNTAX_INDEX, kept->source);
    for (size_t axis = 0; axis < kept->source_rank; axis++)
        rx_syntax_add(r->arena, stray, axis == kept->axis ? slot : rx_syntax_integer(r->arena, 0));
    replace(tree, rx_syntax_select(r->arena, is_inside(r, slot, kept->extent), tree, stray));
}

/* ---- A sum over matches ---- */

static bool is_entry_for(const rewriter *r, const rx_syntax *entry, const rx_syntax *value) {
    entry = without_casts(entry);
    const buffer *table = buffer_of(r, entry);
    return table && table->list && table->holds_integers && rx_syntax_equal_operands(entry, value);
}

/* The part of `condition` that compares the entry for `value` with a position, or NULL. */
static const rx_syntax *find_match(const rewriter *r, const rx_syntax *condition,
                                   const rx_syntax *value) {
    if (!is_pair(condition, RX_INFIX_AND) && !is_pair(condition, RX_INFIX_EQUAL))
        return NULL;
    const rx_syntax *left = condition->first, *right = left->next;
    if (right->infix == RX_INFIX_AND) {
        const rx_syntax *match = find_match(r, right, value);
        return match ? match : find_match(r, left, value);
    }
    bool matches = (is_entry_for(r, left, value) && !has_load(right)) ||
                   (is_entry_for(r, right, value) && !has_load(left));
    return matches ? condition : NULL;
}

static void guard_sum(rewriter *r, const rx_json *store) {
    const rx_syntax *sum = member(store, "value");
    if (!is_pair(sum, RX_INFIX_ADD) || !rx_syntax_equal(sum->first, member(store, "set")))
        return;
    const rx_syntax *term = sum->first->next;
    if (!is_select(term) || !is_zero(term->first->next->next))
        return;
    const rx_syntax *value = term->first->next;
    const buffer *values = shaped_buffer_of(r, value);
    const rx_syntax *match = values ? find_match(r, term->first, value) : NULL;
    if (!match)
        return;
    rx_tree_charge(r->tree, GUARD_BYTES);
    const rx_syntax *index = value->first;
    RX_JSON_EACH (dim, values->shape) {
        replace(match, rx_syntax_join(r->arena, is_inside(r, index, extent_in(r, dim)),
                                      RX_INFIX_AND, match));
        index = index->next;
    }
}

/* ---- Statements ---- */

static void rewrite_list(rewriter *r, rx_json *list);

static void rewrite_part(rewriter *r, const rx_json *part) {
    if (strcmp(part->key, "set") == 0) {
        for (const rx_syntax *index = part->infix->first; index; index = index->next)
            guard_uses(r, index);
    } else if (strcmp(part->key, "shape") == 0) {
        RX_JSON_EACH (extent, part)
            guard_uses(r, extent->infix);
    } else if (part->form == RX_JSON_INFIX) {
        guard_uses(r, part->infix);
    } else if (part->kind == RX_JSON_ARRAY) {
        rewrite_list(r, (rx_json *)part);
    }
}

static void rewrite_statement(rewriter *r, rx_json *list, rx_json *statement) {
    const char *allocated = rx_json_string(rx_json_get(statement, "alloc"));
    const rx_json *target = rx_json_get(statement, "set");
    const buffer *kept = target ? buffer_of(r, target->infix) : NULL;
    RX_JSON_EACH (part, statement)
        rewrite_part(r, part);
    r->tree->place = statement->start;
    if (allocated) {
        buffer *own = rx_table_get(&r->buffers, allocated);
        if (own->indices)
            add_index_buffer(r, list, own);
    } else if (kept && kept->indices) {
        guard_copy(r, list, kept, statement);
    } else if (target) {
        guard_sum(r, statement);
    }
    rx_tree_add(list, statement);
}

static void rewrite_list(rewriter *r, rx_json *list) {
    for (rx_json *statement = rx_tree_take_items(list), *next; statement; statement = next) {
        next = (rx_json *)statement->next;
        rewrite_statement(r, list, statement);
    }
}

void rx_avoid_stray_reads(rx_tree *tree, rx_json *function, const rx_table *names) {
    rewriter r = {tree, tree->document.arena, .names = names};
    RX_JSON_EACH (param, rx_json_get(function, "params"))
        declare(&r, rx_json_string(rx_json_get(param, "name")), rx_json_get(param, "struct_info"),
                NULL);
    rx_json *body = (rx_json *)rx_json_get(function, "body");
    survey(&r, body);
    for (size_t i = 0; i < r.buffers.capacity; i++)
        if (r.buffers.entries[i].key)
            recognize_gather(&r, r.buffers.entries[i].value, r.buffers.entries[i].key);
    rewrite_list(&r, body);
}

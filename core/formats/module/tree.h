/* The syntax tree of a module, for the readers of notations other than JSON.
 *
 * It has the shape that docs/modules.md describes, so its paths are those of the equivalent JSON,
 * but it is made of values and never of text. A reader says only what its source spells. Names,
 * scopes, literals, attributes and every check are left to module/module.h. */
#ifndef RX_FORMATS_MODULE_TREE_H
#define RX_FORMATS_MODULE_TREE_H

#include "formats/json/json.h"

typedef struct rx_tree {
    rx_json_document document; /* first, so that each value leads back here */
    /* The `start` of the values that are made next: an offset into the text, or whatever else the
     * reader's own `locate` understands. */
    size_t place;
    size_t count;           /* of values */
    size_t size;            /* about what they would take as JSON, constants aside */
    size_t limit;           /* on `size`, or 0 for none */
    const char *limit_name; /* the constant that a message names */
} rx_tree;

/* `text` is what places are offsets into, and may be empty. */
rx_tree rx_tree_for(rx_arena *arena, rx_bytes text);
/* Counts what a reader adds to the tree by itself against `limit`. */
void rx_tree_charge(rx_tree *tree, size_t size);
/* Reports a repeated key, or more nesting than a module may have, and throws. */
const rx_json *rx_tree_finish(const rx_json *module, rx_diagnostics *diagnostics);

/* ---- Values. What they point to is borrowed, and must live as long as the tree. ---- */

rx_json *rx_tree_null(rx_tree *tree);
rx_json *rx_tree_bool(rx_tree *tree, bool value);
rx_json *rx_tree_int(rx_tree *tree, int64_t value);
/* A number as JSON spells it, which is copied. It is rounded only once its dtype is known. */
rx_json *rx_tree_number(rx_tree *tree, rx_bytes spelling);
/* NULL gives NULL. */
rx_json *rx_tree_string(rx_tree *tree, const char *string);
/* A dimension, or an expression of a loop-level function. */
rx_json *rx_tree_infix(rx_tree *tree, const struct rx_syntax *infix);
/* The content of a `const`. */
rx_json *rx_tree_tensor(rx_tree *tree, const struct rx_tensor *tensor);
/* The text from `place` to `end`, which rx_json_skip_bulk_array has passed over. */
rx_json *rx_tree_bulk(rx_tree *tree, size_t end, size_t count);
/* A deep copy of a value that was parsed. */
rx_json *rx_tree_copy(rx_tree *tree, const rx_json *value);

/* ---- Containers. A value goes into only one; NULL is left out. Each returns the value. ---- */

rx_json *rx_tree_array(rx_tree *tree);
rx_json *rx_tree_object(rx_tree *tree);
rx_json *rx_tree_add(rx_json *array, rx_json *item);
rx_json *rx_tree_set(rx_json *object, const char *key, rx_json *value);
rx_json *rx_tree_set_string(rx_json *object, const char *key, const char *string);
/* For a key that the user wrote: `name` is a string, which has a place of its own. */
rx_json *rx_tree_set_named(rx_json *object, const rx_json *name, rx_json *value);

/* Empties an array and returns its first item. Each leads to the next until it is added again. */
rx_json *rx_tree_take_items(rx_json *array);
/* A new object that holds `value`, and stands where that does. */
rx_json *rx_tree_wrap(const char *key, rx_json *value);
/* Gives a binding, which has its `let` and any `struct_info`, the expression that it binds. */
void rx_tree_bind(rx_json *binding, rx_json *expression);

#endif

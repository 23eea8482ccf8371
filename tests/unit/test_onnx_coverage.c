/* Keeps docs/onnx-operators.md true to the table of converters. With UPDATE_DOCS set in the
 * environment, it writes the page instead. */
#include <stdio.h>
#include <stdlib.h>

#include "formats/onnx/schema.h"
#include "testing.h"

static const char page_path[] = "docs/onnx-operators.md";

typedef struct converter_list {
    rx_arena *arena;
    RX_VECTOR(onnx_converter) entries;
} converter_list;

static bool collect(void *argument, const onnx_converter *converter) {
    converter_list *list = argument;
    RX_PUSH(list->arena, &list->entries, *converter);
    return false;
}

static int by_op_type(const void *a, const void *b) {
    return strcasecmp(((const onnx_converter *)a)->op_type, ((const onnx_converter *)b)->op_type);
}

static void add_domain(rx_text *page, const char *title, const char *domain) {
    converter_list list = {page->arena};
    rx_onnx_search_converters(domain, collect, &list);
    qsort(list.entries.items, list.entries.count, sizeof(onnx_converter), by_op_type);
    rx_text_printf(page, "\n## %s\n\n| Operator | Supported | Limits |\n|---|---|---|\n", title);
    for (size_t i = 0; i < list.entries.count; i++) {
        const onnx_converter *entry = &list.entries.items[i];
        assert_true(i == 0 || by_op_type(entry - 1, entry) != 0);
        assert_true(entry->convert || entry->note);
        if (entry->convert && !rx_onnx_find_schema(domain, entry->op_type))
            fail_msg("%s has no row in schemas.def", entry->op_type);
        rx_text_printf(page, "| %s | %s | %s%s|\n", entry->op_type, entry->convert ? "yes" : "no",
                       entry->note ? entry->note : "", entry->note ? " " : "");
    }
}

static void the_page_lists_every_converter(void) {
    rx_arena arena = {0};
    rx_text page = {.arena = &arena};
    rx_text_add(&page,
                "# ONNX operators\n\n"
                "[onnx.md](onnx.md) says how files are read. This page is generated from the "
                "table of converters by\n`UPDATE_DOCS=1 make unit-tests`.\n");
    add_domain(&page, "The default domain", "");
    add_domain(&page, "ai.onnx.ml", "ai.onnx.ml");
    add_domain(&page, "com.microsoft", "com.microsoft");

    bool updates = getenv("UPDATE_DOCS") != NULL;
    FILE *file = fopen(page_path, updates ? "w" : "r");
    assert_non_null(file);
    char *stored = rx_arena_alloc(&arena, page.length + 2, 1);
    size_t length =
        updates ? fwrite(page.data, 1, page.length, file) : fread(stored, 1, page.length + 1, file);
    assert_int_equal(fclose(file), 0);
    bool current = length == page.length && (updates || memcmp(stored, page.data, length) == 0);
    rx_arena_free(&arena);
    if (!current)
        fail_msg("%s is stale: run `UPDATE_DOCS=1 make unit-tests`", page_path);
}

int main(void) {
    const struct CMUnitTest tests[] = {RX_TEST(the_page_lists_every_converter)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

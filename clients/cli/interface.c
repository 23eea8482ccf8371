#include "interface.h"

#define FORMAT_NAME "relaxd-interface"
enum { FORMAT_VERSION = 1 };

/* The values that a result is known to have are not a promise to callers. */
static void forget_values(cJSON *type) {
    if (!same(text_member(type, "kind"), "shape"))
        cJSON_DeleteItemFromObjectCaseSensitive(type, "values");
    cJSON_DeleteItemFromObjectCaseSensitive(type, "value");
    cJSON *field;
    cJSON_ArrayForEach (field, member(type, "fields"))
        forget_values(field);
}

static void add_output(cJSON *outputs, const char *name, const cJSON *type) {
    cJSON *output = append_object(outputs);
    set_text(output, "name", name);
    set_copy(output, "struct_info", type);
    forget_values(member(output, "struct_info"));
}

static void add_outputs(cJSON *outputs, const cJSON *function) {
    const cJSON *names = member(function, "outputs"), *result = member(function, "return");
    if (cJSON_GetArraySize(names) < 2) {
        const char *name = cJSON_GetStringValue(cJSON_GetArrayItem(names, 0));
        add_output(outputs, name ? name : "result", result);
        return;
    }
    const cJSON *name, *field = cJSON_GetArrayItem(member(result, "fields"), 0);
    cJSON_ArrayForEach (name, names) {
        add_output(outputs, cJSON_GetStringValue(name), field);
        field = field ? field->next : NULL;
    }
}

cJSON *interface_of(const cJSON *reply, const char *name) {
    const cJSON *function = member(member(reply, "functions"), name), *requirement;
    if (!member(function, "return"))
        return NULL;
    cJSON *interface = json_object();
    set_text(interface, "format", FORMAT_NAME);
    cJSON_AddNumberToObject(interface, "version", FORMAT_VERSION);
    set_copy(interface, "inputs", member(function, "params"));
    add_outputs(cJSON_AddArrayToObject(interface, "outputs"), function);
    /* What follows from the names of dimensions is in the inputs' types already. */
    cJSON *assumed = cJSON_AddArrayToObject(interface, "assumed");
    const cJSON *condition;
    cJSON_ArrayForEach (condition, member(reply, "assumed"))
        if (!lists_text(member(reply, "assumed_from_names"), cJSON_GetStringValue(condition)))
            append_text(assumed, cJSON_GetStringValue(condition));
    set_copy(interface, "assumed_from_file", member(reply, "assumed_from_file"));
    cJSON *conditions = cJSON_AddArrayToObject(interface, "requires");
    cJSON_ArrayForEach (requirement, member(function, "requires"))
        append_text(conditions, text_member(requirement, "condition"));
    set_copy(interface, "cost", member(function, "cost"));
    return interface;
}

static bool is_named_type(const cJSON *item) {
    return text_member(item, "name") && text_member(member(item, "struct_info"), "kind");
}

static bool is_condition(const cJSON *item) {
    return cJSON_IsString(item);
}

static void expect_list(const char *path, const cJSON *interface, const char *key,
                        bool (*is_item)(const cJSON *)) {
    const cJSON *item, *list = member(interface, key);
    bool sound = cJSON_IsArray(list);
    cJSON_ArrayForEach (item, list)
        sound &= is_item(item);
    if (!sound)
        die("the `%s` of the interface %s are damaged; record it again with --save", key, path);
}

cJSON *read_interface(const char *path, rx_bytes content) {
    /* A model may be far too large to be searched, let alone parsed. */
    enum { LARGEST = 16 << 20 };
    if (content.size > LARGEST ||
        !memmem(content.data, content.size, FORMAT_NAME, strlen(FORMAT_NAME)))
        return NULL;
    cJSON *interface = json_parse(content);
    if (!same(text_member(interface, "format"), FORMAT_NAME))
        return NULL;
    if (int_member(interface, "version") != FORMAT_VERSION)
        die("the interface %s has version %lld, and this relaxctl reads version %d", path,
            int_member(interface, "version"), FORMAT_VERSION);
    expect_list(path, interface, "inputs", is_named_type);
    expect_list(path, interface, "outputs", is_named_type);
    expect_list(path, interface, "assumed", is_condition);
    expect_list(path, interface, "requires", is_condition);
    return interface;
}

const cJSON *find_named(const cJSON *list, const char *name, int *out_position) {
    const cJSON *item;
    int position = 0;
    cJSON_ArrayForEach (item, list) {
        if (same(text_member(item, "name"), name))
            break;
        position++;
    }
    if (out_position)
        *out_position = position;
    return item;
}

const cJSON *dims_of(const cJSON *type) {
    const cJSON *dims = member(type, same(text_member(type, "kind"), "shape") ? "values" : "shape");
    return cJSON_IsArray(dims) ? dims : NULL;
}

const char *dim_text(const cJSON *dim) {
    if (cJSON_IsNumber(dim))
        return formatted("%.0f", dim->valuedouble);
    return cJSON_IsString(dim) ? dim->valuestring : "?";
}

static const char *list_text(const cJSON *list, const char *(*text_of)(const cJSON *)) {
    buffer *out = buffer_new();
    const cJSON *item;
    cJSON_ArrayForEach (item, list) {
        buffer_add(out, item == list->child ? "" : ", ");
        buffer_add(out, text_of(item));
    }
    return out->data;
}

const char *type_text(const cJSON *type) {
    const char *kind = text_or_empty(type, "kind"), *dtype = text_member(type, "dtype");
    const char *device = text_member(type, "vdevice");
    if (same(kind, "tensor") || same(kind, "shape"))
        return formatted("%s[%s]%s%s", dtype ? dtype : kind,
                         dims_of(type) ? list_text(dims_of(type), dim_text) : "...",
                         device ? " on " : "", device ? device : "");
    if (same(kind, "tuple"))
        return formatted("(%s)", list_text(member(type, "fields"), type_text));
    if (same(kind, "prim") && dtype)
        return formatted("prim[%s]", dtype);
    if (same(kind, "dtensor"))
        return formatted("%s as %s over [%s]", type_text(member(type, "tensor")),
                         text_or_empty(type, "placement"),
                         list_text(member(type, "mesh"), dim_text));
    if (same(kind, "func"))
        return formatted("fn(%s) -> %s", list_text(member(type, "params"), type_text),
                         type_text(member(type, "return")));
    return kind;
}

/* The commands that send one request and show its reply. */
#include "commands.h"

#include <unistd.h>

#include "escape.h"
#include "files.h"
#include "interface.h"
#include "model.h"
#include "npy_folder.h"
#include "report.h"

/* Sends the request for a reply in `format`. What is wrong goes to standard error. */
static outcome ask_for(const session *self, request *asked, const char *format, response *out) {
    add_option(asked, "format", format);
    *out = send_request(self, asked);
    if (out->status != 200 && !is_json(out))
        fputs(visible_lines(out->body), stderr);
    print_diagnostics(self, diagnostics_of(out));
    if (out->status != 400 || is_json(out))
        return outcome_of(self, asked, out);
    /* Only JSON tells whether the model was malformed or an option. Such a request has no effect.
     */
    cJSON_DeleteItemFromObjectCaseSensitive(asked->options, "format");
    add_option(asked, "format", "json");
    response as_json = send_request(self, asked);
    return outcome_of(self, asked, &as_json);
}

outcome show_reply(const session *self, request *asked) {
    response answer;
    outcome result = ask_for(self, asked, wants_json(self->given) ? "json" : "text", &answer);
    if (result != OUTCOME_FINE && !wants_json(self->given))
        return result;
    fputs(is_json(&answer) ? well_formed(answer.body) : visible_lines(answer.body), stdout);
    if (answer.body.size && ((const char *)answer.body.data)[answer.body.size - 1] != '\n')
        putchar('\n');
    return result;
}

static outcome save_shapes(const session *self, request *asked) {
    response answer;
    outcome result = ask_for(self, asked, "onnx", &answer);
    if (result == OUTCOME_FINE)
        write_file(flag_value(self->given, FLAG_OUTPUT), answer.body);
    return result;
}

outcome command_infer(const session *self) {
    request asked = new_request("POST", "infer");
    add_model(self, &asked, self->given->operands[0]);
    if (flag_value(self->given, FLAG_OUTPUT))
        return save_shapes(self, &asked);
    if (!same(flag_value(self->given, FLAG_FORMAT), "dot"))
        return show_reply(self, &asked);
    response answer;
    outcome result = ask_for(self, &asked, "dot", &answer);
    if (result == OUTCOME_FINE)
        fputs(visible_lines(answer.body), stdout);
    return result;
}

static void add_input(request *out, const char *pair) {
    if (!strchr(pair, '=')) {
        /* One tensor file alone may name its inputs itself. */
        add_part(out, "", read_file(pair));
        return;
    }
    const char *name, *value = split_pair(FLAG_INPUT, pair, &name);
    bool is_literal = access(value, F_OK) != 0 && !ends_with(value, ".npy") &&
                      !ends_with(value, ".json") && json_parse(bytes_of(value));
    add_part(out, ordinary_part_name(name), is_literal ? bytes_of(value) : read_file(value));
}

outcome command_run(const session *self) {
    const arguments *given = self->given;
    request asked = new_request("POST", "run");
    add_model(self, &asked, given->operands[0]);
    const cJSON *input;
    cJSON_ArrayForEach (input, given->values[FLAG_INPUT])
        add_input(&asked, input->valuestring);
    if (flag_value(given, FLAG_RANDOM))
        add_option(&asked, "inputs", "random");

    const char *path = flag_value(given, FLAG_OUTPUT);
    if (!path)
        return show_reply(self, &asked);
    bool is_npy = ends_with(path, ".npy"), is_folder = ends_with(path, "/");
    if (!is_npy && !is_folder && !ends_with(path, ".safetensors"))
        die("--output is FILE.npy, FILE.safetensors or FOLDER/, not `%s`", path);
    if (flag_value(given, FLAG_TRACE) || flag_value(given, FLAG_PROFILE) ||
        flag_value(given, FLAG_COMPARE))
        die("a tensor file has no room for --trace, --profile or --compare; leave out --output");
    response answer;
    outcome result = ask_for(self, &asked, is_npy ? "npy" : "safetensors", &answer);
    if (result == OUTCOME_FINE && is_folder)
        write_npy_folder(path, answer.body);
    else if (result == OUTCOME_FINE)
        write_file(path, answer.body);
    return result;
}

static outcome rewrite_model(const session *self, request *asked) {
    add_model(self, asked, self->given->operands[0]);
    const char *path = flag_value(self->given, FLAG_OUTPUT);
    if (!path)
        return show_reply(self, asked);
    response answer;
    outcome result = ask_for(self, asked, "json", &answer);
    if (result == OUTCOME_FINE)
        write_file(path, raw_member(answer.body, "module"));
    return result;
}

outcome command_legalize(const session *self) {
    request asked = new_request("POST", "legalize");
    return rewrite_model(self, &asked);
}

outcome command_transform(const session *self) {
    request asked = new_request("POST", "transform");
    cJSON *passes = json_array();
    const cJSON *pass;
    cJSON_ArrayForEach (pass, self->given->values[FLAG_PASS]) {
        if (pass->valuestring[0] != '{')
            set_text(append_object(passes), "name", pass->valuestring);
        else if (json_parse(bytes_of(pass->valuestring)))
            cJSON_AddItemToArray(passes, cJSON_CreateRaw(pass->valuestring));
        else
            die("--pass `%s` is not JSON", pass->valuestring);
    }
    if (passes->child)
        add_option(&asked, "passes", json_compact(passes));
    else if (!self->envelope.data)
        die("`transform` needs a --pass");
    return rewrite_model(self, &asked);
}

static const char *model_route(const char *name) {
    return name ? formatted("models/%s", uri_encoded(name, "")) : "models";
}

outcome command_push(const session *self) {
    const char *name = flag_value(self->given, FLAG_NAME);
    request asked = new_request(name ? "PUT" : "POST", model_route(name));
    asked.if_match = flag_value(self->given, FLAG_IF_MATCH);
    if (asked.if_match && !name)
        die("--if-match needs --name");
    add_model(self, &asked, self->given->operands[0]);
    if (wants_json(self->given))
        return show_reply(self, &asked);
    response answer;
    outcome result = ask_for(self, &asked, "json", &answer);
    if (result == OUTCOME_FINE)
        printf("%s\n", visible(text_or_empty(json_parse(answer.body), "id")));
    return result;
}

outcome command_models(const session *self) {
    const char *name = self->given->operand_count ? self->given->operands[0] : NULL;
    bool deletes = flag_value(self->given, FLAG_DELETE);
    if (deletes && !name)
        die("--delete needs a name or an id");
    request asked = new_request(deletes ? "DELETE" : "GET", model_route(name));
    return show_reply(self, &asked);
}

static void print_operator(const cJSON *op) {
    static const char *const lists[] = {"args", "attrs"};
    printf("%s: %s\n", visible(text_or_empty(op, "name")), visible(text_or_empty(op, "doc")));
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        const cJSON *item, *detail;
        cJSON_ArrayForEach (item, member(op, lists[i])) {
            printf("  %-4s %-20s", i ? "attr" : "arg", visible(text_or_empty(item, "name")));
            cJSON_ArrayForEach (detail, item)
                if (detail->string && !same(detail->string, "name"))
                    printf(" %s",
                           visible(formatted("%s=%s", detail->string, json_compact(detail))));
            putchar('\n');
        }
    }
}

outcome command_ops(const session *self) {
    const arguments *given = self->given;
    request asked = new_request("GET", "ops");
    if (given->operand_count == 0)
        return show_reply(self, &asked);
    bool as_json = wants_json(given);
    response answer;
    outcome result = ask_for(self, &asked, "json", &answer);
    cJSON *reply = json_parse(answer.body), *chosen = json_array();
    for (int i = 0; i < given->operand_count && result == OUTCOME_FINE; i++) {
        const cJSON *op = find_named(member(reply, "ops"), given->operands[i], NULL);
        if (!op)
            die("there is no operator `%s`; `relaxctl ops` lists them", given->operands[i]);
        cJSON_AddItemToArray(chosen, cJSON_Duplicate(op, true));
        if (!as_json)
            print_operator(op);
    }
    if (as_json) {
        cJSON_DeleteItemFromObjectCaseSensitive(reply, "ops");
        set_copy(reply, "ops", chosen);
        json_print(stdout, reply);
    }
    return result;
}

#include "symbols.h"

#include <ctype.h>

#include "interface.h"

static size_t word_length(const char *text) {
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_' ||
           (unsigned char)text[length] >= 0x80)
        length++;
    return length;
}

static bool is_word(const char *text) {
    return *text && !text[word_length(text)];
}

bool is_symbol(const char *text) {
    static const char *const keywords[] = {"and", "or", "not", "True", "False"};
    for (size_t i = 0; i < COUNT_OF(keywords); i++)
        if (same(text, keywords[i]))
            return false;
    return is_word(text) && !isdigit((unsigned char)*text);
}

/* Takes a word, or one other character, off the text. */
static const char *next_token(const char **text, bool *out_is_symbol) {
    size_t length = word_length(*text) ? word_length(*text) : 1;
    const char *token = formatted("%.*s", (int)length, *text);
    *text += length;
    bool is_called = (*text)[strspn(*text, " ")] == '(';
    *out_is_symbol = is_symbol(token) && !is_called;
    return token;
}

void collect_symbols(const char *text, cJSON *symbols) {
    for (bool symbol; *text;) {
        const char *token = next_token(&text, &symbol);
        if (symbol && !lists_text(symbols, token))
            append_text(symbols, token);
    }
}

const char *substituted(const char *text, const cJSON *meanings) {
    if (text_member(meanings, text))
        return text_member(meanings, text);
    buffer *out = buffer_new();
    for (bool symbol; *text;) {
        const char *token = next_token(&text, &symbol);
        const char *meaning = symbol ? text_member(meanings, token) : NULL;
        buffer_add(out, !meaning ? token : is_word(meaning) ? meaning : formatted("(%s)", meaning));
    }
    return out->data;
}

/* A function that has the symbols and requires the claim, under the premises as assumptions. */
static const cJSON *question(const cJSON *premises, const char *claim) {
    cJSON *envelope = json_object(), *symbols = json_array();
    cJSON *module = cJSON_AddObjectToObject(envelope, "module");
    cJSON *main = cJSON_AddObjectToObject(cJSON_AddObjectToObject(module, "functions"), "main");
    cJSON *params = cJSON_AddArrayToObject(main, "params");
    set_text(append_object(cJSON_AddArrayToObject(main, "body")), "require", claim);
    cJSON_AddArrayToObject(cJSON_AddObjectToObject(main, "return"), "tuple");

    const cJSON *item;
    collect_symbols(claim, symbols);
    cJSON_ArrayForEach (item, premises)
        collect_symbols(item->valuestring, symbols);
    /* A comparison with 0 lifts the prover's own assumption that a symbol is at least 1. */
    buffer *from_zero = buffer_new();
    buffer_add(from_zero, "0 >= 0");
    cJSON_ArrayForEach (item, symbols) {
        cJSON *param = append_object(params);
        set_text(param, "name", formatted("with.%s", item->valuestring));
        set_text(param, "struct_info", formatted("bool[%s]", item->valuestring));
        buffer_add(from_zero, formatted(" and %s >= 0", item->valuestring));
    }
    set_copy(envelope, "assume", premises);
    append_text(member(envelope, "assume"), from_zero->data);
    return envelope;
}

static const char *failure_text(const cJSON *counterexample) {
    buffer *out = buffer_new();
    const cJSON *value;
    cJSON_ArrayForEach (value, counterexample)
        buffer_add(out,
                   formatted("%s%s = %s", out->size ? ", " : "", value->string, dim_text(value)));
    return out->size ? formatted("fails for %s", out->data) : "does not hold";
}

proof prove(const session *self, const cJSON *premises, const char *claim) {
    request asked = new_request("POST", "infer");
    add_part(&asked, NULL, bytes_of(json_compact(question(premises, claim))));
    response answer = send_request(self, &asked);
    const cJSON *main = member(member(json_parse(answer.body), "functions"), "main");
    const cJSON *open = cJSON_GetArrayItem(member(main, "requires"), 0);
    const cJSON *complaint = cJSON_GetArrayItem(diagnostics_of(&answer), 0);
    if (same(text_member(open, "status"), "refuted"))
        return (proof){OUTCOME_ERRORS, failure_text(member(open, "counterexample"))};
    /* A claim that is false on its face is an error of the function, not a requirement. */
    if (same(text_member(complaint, "code"), "assertion-failed"))
        return (proof){OUTCOME_ERRORS, "does not hold"};
    if (open || same(text_member(complaint, "code"), "requirement-unproved"))
        return (proof){OUTCOME_ERRORS, "could not be proved"};
    if (answer.status == 200 && main)
        return (proof){OUTCOME_FINE};
    return (proof){OUTCOME_TROUBLE,
                   formatted("could not be judged: %s", text_or_empty(complaint, "message"))};
}

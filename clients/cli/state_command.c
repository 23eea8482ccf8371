/* `relaxctl state`: makes a state, or describes, copies or deletes one. */
#include "commands.h"
#include "escape.h"
#include "model.h"

static outcome make_state(const session *self, const char *operand) {
    request asked = new_request("POST", "states");
    add_model(self, &asked, operand);
    return show_reply(self, &asked);
}

outcome command_state(const session *self) {
    const char *operand = self->given->operands[0], *id = state_named_by(operand);
    bool copies = flag_value(self->given, FLAG_COPY),
         deletes = flag_value(self->given, FLAG_DELETE);
    if (!id && !stored_name(operand))
        die("`state` takes state:ID, or model:NAME for a model that `push` has stored");
    if ((copies && deletes) || (!id && (copies || deletes)))
        die("one of --copy and --delete goes with state:ID");
    if (!id || copies)
        return make_state(self, operand);
    request asked =
        new_request(deletes ? "DELETE" : "GET", formatted("states/%s", uri_encoded(id, "")));
    return show_reply(self, &asked);
}

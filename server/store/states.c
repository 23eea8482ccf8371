/* Whether each model has its weights. An id stands for one content, so a note never goes stale, and
 * one that is lost or cannot be written only costs reading the model again. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "common/files.h"
#include "store/directory.h"

typedef struct note {
    char name[RX_ID_SIZE + 8];
} note;

static note note_of(const char *id, model_state state) {
    note made;
    snprintf(made.name, sizeof made.name, "%s.%s", id, state == MODEL_READY ? "ready" : "absent");
    return made;
}

model_state store_state(const store *models, const char *id) {
    for (model_state state = MODEL_READY; state <= MODEL_LACKS_WEIGHTS; state++)
        if (faccessat(models->states, note_of(id, state).name, F_OK, 0) == 0)
            return state;
    return MODEL_UNREAD;
}

void store_note_state(store *models, const char *id, model_state state) {
    close_quietly(openat(models->states, note_of(id, state).name,
                         O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666));
    /* The model may have been deleted while it was read. */
    if (faccessat(models->models, id, F_OK, 0) != 0)
        remove_state(models, id);
}

void remove_state(const store *models, const char *id) {
    for (model_state state = MODEL_READY; state <= MODEL_LACKS_WEIGHTS; state++)
        unlinkat(models->states, note_of(id, state).name, 0);
}

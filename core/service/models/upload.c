/* A model that comes alone is stored as its own bytes, so its id is the SHA-256 of the file. One
 * that comes with options, weights or external data is stored with them in a container. */
#include <stdlib.h>
#include <string.h>

#include "formats/json/writer.h"
#include "formats/text/text.h"
#include "service/checks/inspect.h"
#include "service/models/absent_weights.h"

static int compare_names(const void *a, const void *b) {
    return strcmp(((const rx_part *)a)->name, ((const rx_part *)b)->name);
}

/* In the order of their names, so that the id does not depend on the order of the upload. */
static rx_parts external_files(rx_job *job) {
    const rx_table *files = &job->pipeline.model->external_files;
    rx_parts parts = {0};
    for (size_t i = 0; i < files->capacity; i++) {
        const rx_part *part = files->entries[i].value;
        if (!part)
            continue;
        const char *name = files->entries[i].key;
        if (rx_is_reserved_part(name))
            name = rx_format(&job->arena, "./%s", name);
        RX_PUSH(&job->arena, &parts, (rx_part){.name = name, .content = part->content});
    }
    if (parts.count)
        qsort(parts.items, parts.count, sizeof *parts.items, compare_names);
    return parts;
}

static rx_pieces stored_form(rx_job *job) {
    rx_arena *arena = &job->arena;
    rx_parts parts = external_files(job);
    rx_bytes options = rx_stored_envelope(&job->arena, &job->options);
    if (options.size)
        RX_PUSH(arena, &parts, (rx_part){.name = "request", .content = options});
    if (job->bundle.weights.data)
        RX_PUSH(arena, &parts, (rx_part){.name = "weights", .content = job->bundle.weights});
    if (parts.count == 0)
        return (rx_pieces){&job->bundle.module, 1};
    RX_PUSH(arena, &parts, (rx_part){.name = "module", .content = job->bundle.module});
    return rx_write_container(arena, parts);
}

static void load(rx_job *job) {
    rx_read_step(&job->pipeline);
    rx_check_step(&job->pipeline);
}

static void reject_absent_weights(rx_job *job) {
    rx_reject_absent_weights(&job->space, job->pipeline.model, &job->options.claims.allow);
}

static void describe(rx_job *job) {
    load(job);
    rx_find_absent_weights(job->pipeline.model);
    rx_prepare_to_show(job->pipeline.model);
}

static void upload(rx_job *job) {
    const rx_store *store = &job->service->store;
    bool adds_nothing = !rx_stored_envelope(&job->arena, &job->options).size &&
                        !job->bundle.weights.data && job->bundle.files.count == 0;
    if (job->options.reading.model.given &&
        adds_nothing) { /* it is stored already, and may get a name */
        load(job);
        reject_absent_weights(job);
        rx_prepare_to_show(job->pipeline.model);
        return;
    }
    if (job->bundle.format == RX_NO_MODULE)
        rx_throw(RX_CODE_INVALID_REQUEST, "an upload needs a module or an ONNX file in its body");
    if (!store->save)
        rx_throw(RX_CODE_STORE_FAILURE, "this service has no store");
    rx_infer_model(&job->pipeline);
    reject_absent_weights(job);
    rx_prepare_to_show(job->pipeline.model);
    rx_stop_on_error(&job->space);
    rx_pieces pieces = stored_form(job);
    char id[RX_ID_SIZE];
    if (store->save(store->user, pieces.items, pieces.count, id) != RX_OK)
        rx_throw(RX_CODE_STORE_FAILURE, "the model could not be stored");
    memcpy(job->pipeline.source.id, id, sizeof id);
}

static void put_signatures(rx_job *job, rx_text *out) {
    rx_put_functions(job, out, false);
}

static void print_signatures(rx_job *job, rx_text *out) {
    const rx_module *module = rx_job_module(job);
    if (!module || !*job->pipeline.source.id)
        return;
    rx_text_printf(out, "id %s\n", job->pipeline.source.id);
    for (size_t i = 0; i < module->functions.count; i++)
        rx_print_signature(out, module->functions.items[i]);
}

const rx_service_action rx_upload_action = {"upload", upload, put_signatures, print_signatures};
const rx_service_action rx_describe_action = {"describe", describe, put_signatures,
                                              print_signatures, rx_put_graph};

/* A module as a request has it read: from the body or the store, and under the request's options.
 */
#ifndef RX_SERVICE_MODELS_MODEL_H
#define RX_SERVICE_MODELS_MODEL_H

#include "formats/reader.h"
#include "host/run.h"
#include "relax/service.h"
#include "service/requests/bundle.h"
#include "service/requests/options.h"

typedef struct rx_model {
    /* Holds the module. A stored model has its own, so that it can outlive the request: what the
     * module keeps of the request's options must be copied here. */
    rx_arena *arena;
    rx_module *module;  /* NULL where nothing could be made of the input */
    rx_function *entry; /* NULL where the module has no `main`, and the request names no other */
    rx_string_option entry_name; /* as it was asked for; borrowed from the request that read it */
    rx_options stored;           /* what was uploaded with it, and holds for this entry */
    /* The parts that it took as external data, by the names that it has for them. */
    rx_table external_files;
    rx_table missing_files; /* the names of external data that no part had */
    bool lacks_weights;     /* known only to the actions on the store */
    bool borrows_request;   /* a stored model that took external data from the request */
    struct rx_replacements
        *replacements; /* NULL unless `shapes` replace what `assume` was stored for */
    struct rx_verdict *verdict;
    struct rx_outputs *outputs; /* NULL unless some are carried or indexed */

    /* For runs. */
    rx_program *program;
    struct rx_row_layout *row_layout; /* NULL until runs of it are first joined */
    rx_dim_list conditions;           /* that the entry requires of its symbols before any branch */

    /* For the cache. */
    rx_arena own_arena;
    rx_store *store;
    char id[RX_ID_SIZE];
    rx_bytes content, shared_weights; /* both lent by the store */
    bool was_offered;                 /* for sharing */
    const char *key;
    RX_VECTOR(rx_diagnostic *) warnings; /* from reading and compiling, repeated for each run */
    bool cached, in_use;
    struct rx_model *next;
} rx_model;

/* What to read. */
typedef struct rx_model_source {
    rx_arena *arena; /* holds the bundle, and will hold a model that is not stored */
    const rx_bundle *bundle;
    rx_store *store;
    const rx_reading_options *options;
    const rx_corrections *corrections; /* NULL unless the model is read to be run */
    bool has_body;
    bool carries;        /* the outputs that `carry` names go to a state */
    bool opens_indices;  /* the numbers in the indices of `outputs` may be left to each run */
    bool needs_entry;    /* for another reason than these options */
    char id[RX_ID_SIZE]; /* of the stored model, or empty */
} rx_model_source;

/* Sets `id` if the source names a stored model. Throws unless it has that or a module. */
void rx_identify_model(const rx_call_space *space, rx_model_source *source);
/* Reads an identified source. Errors in the module are reported, not thrown. `*out` is to be
 * released after a throw too. */
void rx_read_model(const rx_call_space *space, const rx_model_source *source, rx_model **out);
/* Throws unless the model has an entry. */
void rx_require_entry(const rx_call_space *space, const rx_model *model);
/* Those of a request's `files` that the model did not take as external data. */
rx_parts rx_unused_files(rx_arena *arena, const rx_model *model, rx_parts files);
void rx_reject_unused_files(const rx_call_space *space, const rx_model *model, rx_parts files);
/* Releases a stored model that is not in the cache. */
void rx_release_model(rx_model *model);

/* ---- The cache of compiled stored models ---- */

/* The one under `key`, now in use; or NULL. */
rx_model *rx_cache_fetch(rx_service *service, const char *key);
/* Keeps the model and its warnings if it fits, and lets go of those that were used longest ago. */
void rx_cache_keep(rx_service *service, rx_model *model, const char *key,
                   const rx_diagnostics *warnings);
void rx_repeat_warnings(const rx_model *model, rx_diagnostics *diagnostics);
/* Ends the use of a model, which may be NULL, and releases it unless it is cached. */
void rx_cache_give_back(rx_service *service, rx_model *model);
void rx_cache_trim(rx_service *service, size_t bytes);

#endif

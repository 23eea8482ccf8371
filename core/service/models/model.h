/* A module as a request has it read: from the body or the store, and under the request's options.
 */
#ifndef RX_SERVICE_MODELS_MODEL_H
#define RX_SERVICE_MODELS_MODEL_H

#include "formats/parts.h"
#include "host/run.h"
#include "relax/service.h"
#include "service/requests/options.h"

struct rx_job;

typedef struct rx_model {
    /* Holds the module. A stored model has its own, so that it can outlive the request: what the
     * module keeps of the request's options must be copied here. */
    rx_arena *arena;
    rx_module *module;  /* NULL where nothing could be made of the input */
    rx_function *entry; /* NULL where the module has no `main`, and the request names no other */
    rx_options stored;  /* what was uploaded with it, and holds for this entry */
    /* The parts that it took as external data, by the names that it has for them. */
    rx_table external_files;
    rx_table missing_files; /* the names of external data that no part had */
    bool lacks_weights;     /* known only to the actions on the store */
    bool borrows_request;   /* a stored model that took external data from the request */
    struct rx_replacements
        *replacements; /* NULL unless `shapes` replace what `assume` was stored for */
    struct rx_verdict *verdict;

    /* For runs. */
    rx_program *program;
    rx_dim_list conditions; /* that the entry requires of its symbols before any branch */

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

/* Sets the job's `id` if it names a stored model. Throws unless it has that or a module. */
void rx_identify_model(struct rx_job *job);
/* For an action that takes neither. */
void rx_reject_module(struct rx_job *job);
/* Reads the identified module into the job's `model`, and judges it. Errors in the module are
 * reported, not thrown. */
void rx_load_model(struct rx_job *job);
/* Throws unless the model has an entry. */
void rx_require_entry(struct rx_job *job);
/* The parts of the request that the model did not take as external data. */
rx_parts rx_unused_files(struct rx_job *job);
void rx_reject_unused_files(struct rx_job *job);
/* Releases a stored model that is not in the cache. */
void rx_release_model(rx_model *model);

/* ---- The cache of compiled stored models ---- */

/* Makes the one under `key` the job's model, and repeats its warnings. False if there is none. */
bool rx_cache_fetch(struct rx_job *job, const char *key);
/* Keeps the job's model if it fits, and lets go of those that were used longest ago. */
void rx_cache_keep(struct rx_job *job, const char *key);
/* Ends the job's use of its model, if it has one, and releases that unless it is cached. */
void rx_cache_give_back(struct rx_job *job);
void rx_cache_trim(rx_service *service, size_t bytes);

#endif

/* The four steps of a model: read, check, compile and run. The HTTP actions and the C API both take
 * them, and each step hands what lies below it only the options that it needs. */
#ifndef RX_SERVICE_PIPELINE_H
#define RX_SERVICE_PIPELINE_H

#include "service/checks/verdict.h"
#include "service/models/model.h"
#include "service/resources.h"
#include "service/runs/corrections.h"
#include "service/runs/run.h"

typedef struct rx_pipeline {
    const rx_call_space *space;
    rx_service *service;
    rx_model_source source;
    const rx_claim_options *claims;
    const rx_debug_options *debugging;
    rx_purpose purpose;
    /* Lets a stored model be kept once it is compiled: see rx_compilation_key. May be NULL. */
    const char *compilation_key;
    const char *open_key;    /* NULL, or the key for all numbers in the indices of `outputs` */
    rx_corrector *corrector; /* NULL where a run may not have the model read again */

    rx_model *model;                  /* from the first step on, even if that fails */
    rx_run_report *report;            /* of a run that has begun */
    const struct rx_export *exported; /* of an export that has succeeded */
} rx_pipeline;

/* Everything is borrowed. `lasting` holds a model that is not stored, and its corrections. */
rx_pipeline rx_pipeline_for(rx_service *service, const rx_call_space *space, rx_arena *lasting,
                            const rx_bundle *bundle, const rx_options *options);
/* Gives up the model. */
void rx_end_pipeline(rx_pipeline *pipeline);

/* These two report the errors in a module, and do not throw them. */
void rx_read_step(rx_pipeline *pipeline);
void rx_check_step(rx_pipeline *pipeline);
/* Both, and a report of each part of the request that the model had no use for. */
void rx_infer_model(rx_pipeline *pipeline);

/* Compiles the model's entry, which uses its module up. Throws after any error. */
void rx_compile_step(rx_pipeline *pipeline);

/* What the caller of a run brings to it. */
typedef struct rx_caller {
    rx_run_settings settings;
    void *argument;
    /* For each rank, a value for each parameter. It is asked anew for each reading of the model. */
    rx_rank_inputs (*gather_inputs)(void *argument);
    /* May be NULL. Throws to refuse the work before it is done. `inputs` is NULL where the entry
     * has none, so that compiling would do the work. */
    void (*approve)(void *argument, rx_rank_inputs inputs);
    /* May be NULL. Gives the report its result in place of a run, or throws. */
    void (*run_instead)(void *argument, const rx_run_settings *settings, rx_value *const *inputs);
} rx_caller;

/* Takes the steps before it unless there is a compiled model, and takes them again where the run
 * calls for corrections. Throws unless the report has a result. */
void rx_run_step(rx_pipeline *pipeline, const rx_caller *caller);

#endif

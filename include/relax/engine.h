/* One module inside your own process: read it, transform it, compile it once and run it on tensors
 * in memory. Use an engine from one thread at a time; separate engines are independent. */
#ifndef RELAX_ENGINE_H
#define RELAX_ENGINE_H

#include "relax/external.h"
#include "relax/service.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct rx_engine rx_engine;

/* Returns NULL when out of memory. */
RX_API rx_engine *rx_engine_new(void);
RX_API void rx_engine_free(rx_engine *engine);
/* As rx_service_set. */
RX_API rx_status rx_engine_set(rx_engine *engine, rx_setting setting, int64_t value);

/* The errors and warnings of the latest of the calls below, laid out for a terminal, or "". Valid
 * until the next of them. */
RX_API const char *rx_engine_diagnostics(const rx_engine *engine);

/* Replaces the engine's module. `content`, which is copied, is what /v1/infer takes as a body: a
 * module in any format, an ONNX file, or an envelope with options such as `shapes`. */
RX_API rx_status rx_engine_read(rx_engine *engine, rx_bytes content);
/* `passes` is the JSON of the envelope's field of that name. A pass that fails leaves no module. */
RX_API rx_status rx_engine_transform(rx_engine *engine, const char *passes);
/* The module as JSON, valid until the next call on the engine. */
RX_API rx_status rx_engine_write(rx_engine *engine, rx_bytes *out_json);

/* Gives the module that was read the envelope's `precision`: "bfloat16", "int8" or "int4", or NULL
 * for none. It lets products round their operands, and so changes results. */
RX_API rx_status rx_engine_set_precision(rx_engine *engine, const char *precision);

/* NULL stands for the envelope's `function`, or `main`. This uses the module up: afterwards the
 * engine can only run, or read another. */
RX_API rx_status rx_engine_compile(rx_engine *engine, const char *function);
/* `args` has one value for each parameter, and is neither changed nor kept. The result stays valid
 * until the next run has returned, so it can be an argument of that run; a read ends it too. */
RX_API rx_status rx_engine_run(rx_engine *engine, const rx_any *args, size_t count,
                               rx_any *out_result);
/* The same, but the run may overwrite each tensor that `donated`, NULL or a flag for each argument,
 * marks, and its result may lie there. No other argument may share that memory. It stays the
 * caller's to free, and after a failure its contents are undefined. */
RX_API rx_status rx_engine_run_donating(rx_engine *engine, const rx_any *args, size_t count,
                                        const bool *donated, rx_any *out_result);

/* ---- States, for a module that was read with `carry` in its envelope ---- */

/* The tensors that are carried from one run to the next. It may outlive its engine, and serves any
 * engine that has read the same. Use it from one thread at a time. */
typedef struct rx_state rx_state;

/* For a compiled module. The state may hold RX_SETTING_TENSOR_BYTES. */
RX_API rx_status rx_engine_new_state(rx_engine *engine, rx_state **out_state);
/* As rx_engine_run, but the carried outputs go to `state` and not to the result. `args` either
 * leaves out the carried parameters, or has the null value for those that the state should give. A
 * run that fails leaves the state as it was. Freeing the state ends the result too. */
RX_API rx_status rx_engine_step(rx_engine *engine, rx_state *state, const rx_any *args,
                                size_t count, rx_any *out_result);
/* The runs that have succeeded on it, and on what it is a copy of. */
RX_API int64_t rx_state_step(const rx_state *state);
/* Returns NULL when out of memory. */
RX_API rx_state *rx_state_copy(const rx_state *state);
RX_API void rx_state_free(rx_state *state);

#ifdef __cplusplus
}
#endif

#endif

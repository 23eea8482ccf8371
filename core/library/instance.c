/* Opening and closing an instance. */
#include "library/instance.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "kernels/cpu/counts.h"

/* What a run takes of its arena: for each port, for each symbol, and beside those. */
#define BYTES_FOR_A_PORT (3 * sizeof(rx_value))
#define BYTES_FOR_A_SYMBOL 16
#define SPARE_BYTES 4096

static void *new_zeros(size_t size) {
    void *memory = rx_try_realloc(NULL, size);
    if (!memory)
        rx_throw_out_of_memory(size);
    return memset(memory, 0, size);
}

static void do_nothing(void *argument, int64_t index, int thread) {
    (void)argument, (void)index, (void)thread;
}

/* The threads start now, so that no run has to make them. A plan is optimized for tuned kernels,
 * and so cannot do with the references alone. */
static void start_cpu(rx_instance *self) {
    int threads = self->options.threads ? self->options.threads : 1;
    if (threads < 1 || threads > RX_MAX_THREADS)
        rx_throw(RX_CODE_INVALID_ARGUMENT, "`threads` is %d, but must be from 1 to %d", threads,
                 RX_MAX_THREADS);
    const rx_isa *isa = self->options.sibling ? self->options.sibling->cpu.isa : rx_isa_best();
    self->cpu = (rx_cpu){
        .isa = isa ? isa : rx_isa_available(0), .thread_count = threads, .pool = &self->pool};
    if (threads > 1)
        self->cpu.threads = rx_threads_new();
    rx_parallel_for(&self->cpu, threads, do_nothing, NULL);
}

static void load(rx_instance *self) {
    const rx_instance_options *options = &self->options;
    self->loaded = options->sibling ? options->sibling->loaded : new_zeros(sizeof(rx_loaded));
    self->loaded->users++;
    if (!options->sibling) {
        self->loaded->packs_late = options->runs_once;
        rx_load(self->loaded, self->exported, options->content,
                options->path ? options->path : self->exported->file_name, &self->cpu);
    }
    if (self->loaded->packs_late && options->workspace)
        rx_throw(RX_CODE_INVALID_ARGUMENT,
                 "with `runs_once` a run allocates, so it takes no workspace");
    if (self->loaded->packs_late)
        self->host.intercept = rx_pack_and_run;
    self->model = self->loaded->model;
}

static void divide_workspace(rx_instance *self) {
    const rx_memory_bound *bound = &self->exported->bound;
    size_t size = self->options.workspace_size,
           needed = rx_workspace_bytes(bound, self->cpu.thread_count);
    if (size < needed)
        rx_throw(RX_CODE_INVALID_ARGUMENT,
                 "the workspace has %zu bytes, but with %d thread%s it needs %zu", size,
                 self->cpu.thread_count, self->cpu.thread_count == 1 ? "" : "s", needed);
    char *next = self->options.workspace, *end = next + size;
    next += -(uintptr_t)next % RX_ALIGNMENT;
    for (size_t i = 0; i < self->model->state_count; i++) {
        self->states[i] =
            (rx_state){.memory = next, .capacity = (size_t)self->model->states[i].most_bytes};
        next += self->states[i].capacity;
    }
    char *elements = next + bound->records;
    self->region = (rx_region){next, elements, (size_t)bound->records, (size_t)(end - elements)};
    rx_pool_free(&self->pool);
    self->pool.region = &self->region;
}

static void equip(rx_instance *self) {
    const rx_saved_model *model = self->model;
    rx_arena *arena = &self->lasting;
    self->passing_size =
        (model->input_count + model->output_count + model->plan.entry->body.param_count) *
            BYTES_FOR_A_PORT +
        model->plan.symbol_count * BYTES_FOR_A_SYMBOL + SPARE_BYTES;
    self->passing_memory = rx_arena_buffer(arena, self->passing_size);
    self->states = RX_NEW_ARRAY(arena, rx_state, model->state_count);
    self->state_of_input = RX_NEW_ARRAY(arena, const rx_saved_state *, model->input_count);
    self->tensors = RX_NEW_ARRAY(arena, rx_tensor, model->input_count);
    self->results = RX_NEW_ARRAY(arena, rx_value *, model->output_count + model->state_count);
    self->symbols = RX_NEW_ARRAY(arena, int64_t, model->plan.symbol_count);
    for (size_t i = 0; i < model->state_count; i++)
        self->state_of_input[model->states[i].input] = &model->states[i];
}

typedef struct opening {
    const rx_exported *exported;
    const rx_instance_options *options;
    rx_instance *made;
} opening;

static void open_instance(void *argument) {
    opening *work = argument;
    rx_instance *self = work->made = new_zeros(sizeof *self);
    self->exported = work->exported;
    self->options = *work->options;
    self->host = rx_host_of_instance(self);
    if (self->exported->transport)
        self->host.ranks =
            self->exported->transport->join(&self->lasting, &self->cpu, self->options.communicator);
    start_cpu(self);
    load(self);
    equip(self);
    if (self->options.workspace)
        divide_workspace(self);
}

/* The other ranks must learn whether this one could open, or they would wait for it. */
static void agree_on_success(void *argument) {
    const rx_instance *self = argument;
    if (self->host.ranks.team)
        self->exported->transport->end_run(&self->host.ranks, false);
}

bool rx_open_instance(const rx_exported *exported, const rx_instance_options *options,
                      rx_instance **out, rx_failure *failure) {
    opening work = {exported, options};
    bool opened = rx_guard(open_instance, &work, failure);
    if (!opened && work.made && work.made->host.ranks.team)
        exported->transport->end_run(&work.made->host.ranks, true);
    opened = opened && rx_guard(agree_on_success, work.made, failure);
    if (!opened)
        rx_close_instance(work.made);
    *out = opened ? work.made : NULL;
    return opened;
}

void rx_forget_states(rx_instance *self) {
    for (size_t i = 0; i < self->model->state_count; i++)
        self->states[i].tensor = (rx_tensor){0};
}

void rx_close_instance(rx_instance *self) {
    if (!self)
        return;
    for (size_t i = 0; self->states && !self->options.workspace && i < self->model->state_count;
         i++)
        free(self->states[i].memory);
    rx_threads_free(self->cpu.threads);
    rx_pool_free(&self->pool);
    rx_arena_free(&self->packed);
    rx_arena_free(&self->passing);
    rx_arena_free(&self->lasting);
    if (self->loaded && --self->loaded->users == 0) {
        rx_arena_free(&self->loaded->arena);
        free(self->loaded);
    }
    free(self);
}

int rx_tell_outcome(bool succeeded, const rx_failure *failure, const char **code, char *message) {
    if (!succeeded && code) {
        *code = rx_code_name(failure->code);
        memcpy(message, failure->message, sizeof failure->message);
    }
    return succeeded ? 0 : -1;
}

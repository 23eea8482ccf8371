/* Packs an export's weights for the processor: as it opens, or each just before its step. */
#include "kernels/linear.h"
#include "library/instance.h"
#include "runtime/machine.h"

/* Pages of it that no step reaches cost nothing, and larger weights get memory of their own. */
#define REUSED_BYTES ((size_t)64 << 20)

/* `constants` are by slot. */
static rx_packed *pack_step(rx_cpu *cpu, rx_arena *arena, rx_value *const *constants,
                            const rx_step *step) {
    static const rx_value absent;
    rx_value **args = RX_NEW_ARRAY(arena, rx_value *, step->args.count);
    for (size_t i = 0; i < step->args.count; i++) {
        rx_value *constant = constants[step->args.items[i]];
        args[i] = constant ? constant : (rx_value *)&absent;
    }
    rx_launch launch = {cpu, NULL, &step->call, step->result.type, args, step->args.count};
    unsigned unread = 0;
    const rx_packed *packed = step->call.primitive->pack(&launch, arena, &unread);
    rx_release_scratch(cpu);
    return (rx_packed *)packed;
}

static bool has_weights(const rx_step *step) {
    return step->kind == RX_STEP_PRIMITIVE && step->call.primitive->pack;
}

/* The steps of loops and of other functions may come many times in one run. */
static bool is_packed_late(const rx_loaded *loaded, const rx_step *step) {
    const rx_segment *body = &loaded->model->plan.entry->body;
    return loaded->packs_late && has_weights(step) &&
           (uintptr_t)step - (uintptr_t)body->steps < body->step_count * sizeof *step;
}

static void pack_segment(rx_loaded *loaded, rx_cpu *cpu, rx_value *const *constants,
                         const rx_segment *segment) {
    for (size_t i = 0; i < segment->step_count; i++) {
        rx_step *step = (rx_step *)&segment->steps[i];
        if (has_weights(step) && !is_packed_late(loaded, step))
            step->call.packed = pack_step(cpu, &loaded->arena, constants, step);
        for (size_t k = 0; k < rx_segment_count(step); k++)
            pack_segment(loaded, cpu, constants, step->segments[k]);
    }
}

void rx_pack_loaded(rx_loaded *loaded, rx_cpu *cpu) {
    for (size_t i = 0; i < loaded->model->function_count; i++) {
        const rx_function_plan *function = loaded->model->functions[i];
        rx_value **constants = RX_NEW_ARRAY(&loaded->arena, rx_value *, function->slot_count);
        for (size_t k = 0; k < function->constants.count; k++)
            constants[function->constants.items[k].slot] = function->constants.items[k].value;
        if (function == loaded->model->plan.entry)
            loaded->entry_constants = constants;
        pack_segment(loaded, cpu, constants, &function->body);
    }
}

/* Most of the time that packing takes is the system's, to clear fresh pages. */
static rx_arena *reuse_memory(rx_instance *self) {
    if (!self->reused_memory)
        self->reused_memory = rx_arena_buffer(&self->lasting, REUSED_BYTES);
    rx_arena_free(&self->packed);
    self->packed =
        (rx_arena){.uses_slabs = true, .slab = self->reused_memory, .slab_room = REUSED_BYTES};
    return &self->packed;
}

bool rx_pack_and_run(rx_machine *m, const rx_frame *frame, const rx_step *step,
                     rx_value **out_result) {
    rx_instance *self = (rx_instance *)m->host;
    if (!is_packed_late(self->loaded, step))
        return false;
    rx_step own = *step; /* siblings share the plan */
    own.call.packed =
        pack_step(&self->cpu, reuse_memory(self), self->loaded->entry_constants, step);
    *out_result = rx_run_primitive(m, &own, frame->args);
    return true;
}

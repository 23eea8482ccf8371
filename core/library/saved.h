/* An exported model, as its file and its generated source hold it.
 *
 * The file has a fingerprint, an image of an rx_saved_model with all that it points at, the places
 * of the image's pointers, and the weights. The image has the structs as a little-endian 64-bit
 * machine lays them out, so opening it only fills in those pointers. */
#ifndef RX_LIBRARY_SAVED_H
#define RX_LIBRARY_SAVED_H

#include "library/external.h"
#include "runtime/launch.h"

_Static_assert(sizeof(void *) == 8 && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "a saved plan needs a little-endian 64-bit machine");

/* A tensor, prim or shape among the parameters or in the result. */
typedef struct rx_port {
    const char *name;
    const rx_value_type *type;
    /* As a tensor, in which a shape is a vector. An extent that only a run can tell is NULL. */
    rx_dtype dtype;
    int rank;
    const rx_dim *const *extents;
} rx_port;

/* A result that stays in the instance, and is an input of the next run. */
typedef struct rx_saved_state {
    size_t input;
    int64_t growing_axis; /* -1 for none */
    int64_t most_bytes;   /* where the workspace is bounded */
} rx_saved_state;

typedef struct rx_saved_site {
    const char *name, *type; /* for messages; either may be NULL */
    /* Where the workspace is bounded: the most that the step takes, with one thread, and for each
     * further one. */
    int64_t room, room_per_thread;
} rx_saved_site;

/* What a step may take beside its bytes, as each of its buffers is aligned. */
#define RX_STEP_PADDING 2048

/* The parts of a workspace, in bytes. All zeros is no bound. */
typedef struct rx_memory_bound {
    int64_t records, states, elements, per_thread;
} rx_memory_bound;

static inline size_t rx_workspace_bytes(const rx_memory_bound *bound, int threads) {
    enum { FOR_ALIGNING = 64 };
    return (size_t)(FOR_ALIGNING + bound->records + bound->states + bound->elements +
                    (threads - 1) * bound->per_thread);
}

typedef struct rx_saved_model {
    rx_plan plan;
    const rx_function_plan *const *functions;
    const rx_port *inputs, *outputs;
    const rx_dim *const *symbols; /* that the caller gives */
    const rx_saved_state
        *states; /* with any, the result is a tuple of the outputs and then these */
    const rx_saved_site *sites;
    size_t function_count, input_count, output_count, symbol_count, state_count;
} rx_saved_model;

/* What the word at a pointer's place holds in the file. */
typedef enum rx_link_kind {
    RX_LINK_IMAGE,       /* an offset in the image */
    RX_LINK_WEIGHTS,     /* an offset in the weights */
    RX_LINK_PRIMITIVE,   /* an index in `primitives` */
    RX_LINK_SCALAR_LOOP, /* op * RX_DTYPE_COUNT + dtype */
    RX_LINK_CAST_LOOP,   /* from * RX_DTYPE_COUNT + to */
} rx_link_kind;

typedef struct rx_saved_link {
    uint32_t kind, place;
} rx_saved_link;

/* The fingerprint lies at the start of the file, and the image after this many bytes. */
#define RX_IMAGE_START 64

typedef struct rx_file_layout {
    uint64_t fingerprint; /* of all the rest */
    uint64_t plan_hash;   /* of the image and the links, which must not be trusted otherwise */
    size_t image_size, link_count, weights_start, size;
} rx_file_layout;

typedef struct rx_named_external {
    const char *name;
    relax_external *function;
} rx_named_external;

/* How the ranks of a sharded model reach each other. */
typedef struct rx_transport {
    /* What it makes lasts as long as `arena`. */
    rx_ranks (*join)(rx_arena *arena, rx_cpu *cpu, const void *communicator);
    /* Every rank calls it after each run. Throws unless the others succeeded. */
    void (*end_run)(const rx_ranks *ranks, bool failed);
    /* For a program of its own. The first gives its rank, and the second ends all on a failure. */
    int (*start_program)(void);
    void (*end_program)(bool failed);
} rx_transport;

/* What the generated source knows. */
typedef struct rx_exported {
    const char *file_name;
    rx_file_layout layout;
    rx_memory_bound bound;
    bool has_state;
    const rx_primitive *const *primitives;
    const rx_named_external *externals; /* up to one without a name */
    const rx_transport *transport;      /* NULL unless it is sharded */
} rx_exported;

extern const rx_exported rx_this_export;
extern const rx_transport rx_mpi_transport;

uint64_t rx_hash_bytes(uint64_t hash, const void *data, size_t size);

/* A model that is ready to run, which several instances may share. */
typedef struct rx_loaded {
    rx_arena arena;
    const rx_saved_model *model;
    _Atomic int users;
    bool packs_late;                  /* set before loading */
    rx_value *const *entry_constants; /* by slot */
} rx_loaded;

/* Takes the content of the file, which must last, or else maps the file at `path`. Packs weights
 * for `cpu`. Throws, and the arena is to be freed even then. */
void rx_load(rx_loaded *out, const rx_exported *exported, rx_bytes content, const char *path,
             rx_cpu *cpu);
void rx_pack_loaded(rx_loaded *loaded, rx_cpu *cpu);

#endif

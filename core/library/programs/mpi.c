/* The ranks of a sharded model as the processes of an MPI communicator.
 *
 * Ranks first exchange what they are about to do, so one that has failed or gone another way is an
 * error in all of them, and never leaves them waiting. */
#include <mpi.h>
#include <string.h>
#include <time.h>

#include "kernels/cpu/counts.h"
#include "library/saved.h"

/* MPI counts in ints. */
#define MOST_BYTES_AT_ONCE ((int64_t)1 << 30)

typedef enum standing { OFFERS, HAS_RETURNED, HAS_FAILED } standing;

typedef struct notice {
    standing standing;
    rx_offer offer;
} notice;

typedef struct team {
    MPI_Comm communicator;
    rx_cpu *cpu;
    notice *notices;
    rx_offer *offers;
    bool has_ended; /* all ranks know that the run is over */
} team;

static void check(int status) {
    if (status != MPI_SUCCESS)
        rx_throw(RX_CODE_COLLECTIVE_MISMATCH, "MPI failed with the error %d", status);
}

static int exchange_notices(const team *own, const notice *mine) {
    return MPI_Allgather(mine, sizeof *mine, MPI_BYTE, own->notices, sizeof *mine, MPI_BYTE,
                         own->communicator);
}

static bool agree(const rx_offer *a, const rx_offer *b) {
    return strcmp(a->purpose, b->purpose) == 0 && a->tensor.dtype == b->tensor.dtype &&
           a->tensor.rank == b->tensor.rank &&
           memcmp(a->tensor.shape, b->tensor.shape, (size_t)a->tensor.rank * sizeof(int64_t)) == 0;
}

/* Unless all ranks do the same, every one of them throws. */
static void check_notices(const rx_ranks *ranks, rx_arena *arena, const notice *mine) {
    const notice *all = ((const team *)ranks->team)->notices;
    for (int rank = 0; rank < ranks->count; rank++)
        if (all[rank].standing == HAS_FAILED)
            rx_throw(RX_CODE_COLLECTIVE_MISMATCH, "rank %d has failed", rank);
    for (int rank = 0; rank < ranks->count; rank++) {
        const rx_offer *own = &mine->offer, *other = &all[rank].offer;
        if (all[rank].standing != mine->standing)
            rx_throw(RX_CODE_COLLECTIVE_MISMATCH, "rank %d waits in %s, but rank %d has returned",
                     mine->standing == OFFERS ? ranks->rank : rank,
                     mine->standing == OFFERS ? own->purpose : other->purpose,
                     mine->standing == OFFERS ? rank : ranks->rank);
        if (mine->standing == OFFERS && !agree(own, other))
            rx_throw(RX_CODE_COLLECTIVE_MISMATCH,
                     "this rank calls %s on %s, but rank %d calls %s on %s", own->purpose,
                     rx_tensor_string(arena, &own->tensor), rank, other->purpose,
                     rx_tensor_string(arena, &other->tensor));
    }
}

typedef struct span {
    int64_t start, end; /* in bytes */
} span;

/* What the rank at the position `reader` needs from the one at `owner`. */
static span span_between(const rx_offer *offer, int owner, int reader) {
    int64_t count = rx_tensor_count(&offer->tensor),
            size = (int64_t)rx_dtype_size(offer->tensor.dtype);
    if (offer->exchange == RX_READS_ALL || offer->exchange == RX_READS_FIRST)
        return (span){0, offer->exchange == RX_READS_ALL || owner == 0 ? count * size : 0};
    int stretch = offer->exchange == RX_READS_OWN_STRETCH ? reader : owner;
    return (span){rx_piece_start(count, offer->group.size, stretch) * size,
                  rx_piece_start(count, offer->group.size, stretch + 1) * size};
}

static int next_part(span *rest) {
    int64_t size = rx_lesser(rest->end - rest->start, MOST_BYTES_AT_ONCE);
    rest->start += size;
    return (int)size;
}

/* Sends to the rank `distance` positions ahead, and receives from the one as far behind. */
static void pass_around(const team *own, const rx_offer *mine, int distance) {
    rx_rank_group group = mine->group;
    int ahead = (group.position + distance) % group.size;
    int behind = (group.position - distance + group.size) % group.size;
    int to = group.first + ahead * group.stride, from = group.first + behind * group.stride;
    span sent = span_between(mine, group.position, ahead),
         received = span_between(mine, behind, group.position);
    while (sent.start < sent.end || received.start < received.end) {
        const char *source = (const char *)mine->tensor.data + sent.start;
        char *target = (char *)own->offers[from].tensor.data + received.start;
        int sending = next_part(&sent), receiving = next_part(&received);
        check(MPI_Sendrecv(source, sending, MPI_BYTE, sending ? to : MPI_PROC_NULL, 0, target,
                           receiving, MPI_BYTE, receiving ? from : MPI_PROC_NULL, 0,
                           own->communicator, MPI_STATUS_IGNORE));
    }
}

static const rx_offer *meet(const rx_ranks *ranks, rx_arena *arena, const rx_offer *offer) {
    team *own = ranks->team;
    const rx_tensor *tensor = &offer->tensor;
    /* Memory may run out, so it is taken while the others can still be told. */
    for (int i = 0, rank = offer->group.first; i < offer->group.size;
         i++, rank += offer->group.stride) {
        own->offers[rank] = *offer;
        own->offers[rank].tensor =
            rank == ranks->rank
                ? rx_row_major(own->cpu, tensor, tensor->dtype)
                : rx_scratch_tensor(own->cpu, tensor->dtype, tensor->rank, tensor->shape);
    }
    notice mine = {OFFERS, *offer};
    own->has_ended = true;
    check(exchange_notices(own, &mine));
    check_notices(ranks, arena, &mine);
    own->has_ended = false;
    for (int distance = 1; distance < offer->group.size; distance++)
        pass_around(own, &own->offers[ranks->rank], distance);
    return own->offers;
}

static void end_run(const rx_ranks *ranks, bool failed) {
    team *own = ranks->team;
    notice mine = {failed ? HAS_FAILED : HAS_RETURNED};
    int status = own->has_ended ? MPI_SUCCESS : exchange_notices(own, &mine);
    own->has_ended = false;
    if (failed)
        return;
    check(status);
    check_notices(ranks, NULL, &mine);
}

static void leave(void *argument) {
    MPI_Comm_free(&((team *)argument)->communicator);
}

static rx_ranks join(rx_arena *arena, rx_cpu *cpu, const void *communicator) {
    int is_started = 0;
    MPI_Initialized(&is_started);
    if (!is_started)
        rx_throw(RX_CODE_INVALID_ARGUMENT, "a sharded model needs MPI_Init to have been called");
    team *own = RX_NEW(arena, team);
    check(MPI_Comm_dup(communicator ? *(const MPI_Comm *)communicator : MPI_COMM_WORLD,
                       &own->communicator));
    rx_arena_defer(arena, leave, own);
    rx_ranks ranks = {.team = own, .meet = meet};
    check(MPI_Comm_set_errhandler(own->communicator, MPI_ERRORS_RETURN));
    check(MPI_Comm_rank(own->communicator, &ranks.rank));
    check(MPI_Comm_size(own->communicator, &ranks.count));
    own->cpu = cpu;
    own->notices = RX_NEW_ARRAY(arena, notice, (size_t)ranks.count);
    own->offers = RX_NEW_ARRAY(arena, rx_offer, (size_t)ranks.count);
    return ranks;
}

static int start_program(void) {
    int provided, rank;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return rank;
}

static void end_program(bool failed) {
    enum { NANOS_TO_FORWARD = 300000000 };
    if (failed) {
        /* An abort makes mpirun drop what it has not yet forwarded: the message that says why. */
        nanosleep(&(struct timespec){.tv_nsec = NANOS_TO_FORWARD}, NULL);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    MPI_Finalize();
}

const rx_transport rx_mpi_transport = {join, end_run, start_program, end_program};

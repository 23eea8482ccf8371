/* The program `run` of an exported model: from .npy files to .npy files. */
#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "formats/tensor_files.h"
#include "kernels/kernels.h"
#include "library/instance.h"

static const char usage[] =
    "Usage: run [OPTION]... INPUT.npy...\n"
    "Takes the inputs in the order of the parameters, and writes result.0.npy, result.1.npy, ...\n"
    "A model that carries a state takes the other inputs of one run after those of another.\n"
    "Under mpirun, {rank} in a file's name is the rank, and rank 1 writes rank1.result.0.npy.\n\n"
    "  --model FILE   the plan and the weights; by default, the file beside this program\n"
    "  --threads N    1 by default\n"
    "  --seed N       for random operators\n"
    "  --workspace    run in one block of the size that the header states\n"
    "  --repeat N     run N times, and print the median time and the most memory that was alive\n";

typedef struct program {
    rx_arena arena;
    rx_instance_options options;
    rx_instance *instance;
    rx_order order;
    bool has_workspace;
    long repeats;
    int rank, file_count;
    char **files;
} program;

static long long number_in(const char *text, long long least, long long most) {
    char *end;
    errno = 0;
    long long number = strtoll(text, &end, 10);
    if (errno || end == text || *end || number < least || number > most)
        rx_throw(RX_CODE_INVALID_REQUEST, "`%s` is not a number from %lld to %lld", text, least,
                 most);
    return number;
}

/* False if there is nothing more to do. */
static bool read_options(program *p) {
    static const struct option options[] = {{"model", required_argument, NULL, 'm'},
                                            {"threads", required_argument, NULL, 't'},
                                            {"seed", required_argument, NULL, 's'},
                                            {"workspace", no_argument, NULL, 'w'},
                                            {"repeat", required_argument, NULL, 'r'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    for (int option; (option = getopt_long(p->file_count, p->files, "", options, NULL)) != -1;) {
        if (option == 'm')
            p->options.path = optarg;
        else if (option == 't')
            p->options.threads = (int)number_in(optarg, 1, RX_MAX_THREADS);
        else if (option == 's')
            p->order.seed = (uint64_t)number_in(optarg, LLONG_MIN, LLONG_MAX);
        else if (option == 'w')
            p->has_workspace = true;
        else if (option == 'r')
            p->repeats = (long)number_in(optarg, 1, 1000000);
        else if (option == 'h')
            return fputs(usage, stdout) < 0;
        else
            rx_throw(RX_CODE_INVALID_REQUEST, "see `run --help`");
    }
    p->files += optind;
    p->file_count -= optind;
    return true;
}

static const char *beside_program(rx_arena *arena, const char *name) {
    char path[PATH_MAX];
    ssize_t length = readlink("/proc/self/exe", path, sizeof path);
    while (length > 0 && path[length - 1] != '/')
        length--;
    return rx_format(arena, "%.*s%s", length > 0 ? (int)length : 0, path, name);
}

static void print(const char *text, void *user) {
    (void)user;
    fputs(text, stdout);
}

static void open_model(program *p) {
    const rx_exported *exported = &rx_this_export;
    if (!p->options.path)
        p->options.path = beside_program(&p->arena, exported->file_name);
    if (p->has_workspace && !exported->bound.elements)
        rx_throw(RX_CODE_INVALID_REQUEST,
                 "this model has no bound on its workspace; its header says why");
    if (p->has_workspace) {
        p->options.workspace_size = rx_workspace_bytes(&exported->bound, p->options.threads);
        p->options.workspace = rx_arena_buffer(&p->arena, p->options.workspace_size);
    }
    p->options.runs_once = !p->has_workspace && !p->repeats && !exported->has_state;
    rx_failure failure;
    if (!rx_open_instance(exported, &p->options, &p->instance, &failure))
        rx_rethrow(&failure);
}

static void close_file(void *file) {
    (void)fclose(file);
}

typedef struct reading {
    rx_arena *arena;
    const char *path;
    rx_tensor tensor;
} reading;

static void read_npy(void *argument) {
    enum { PIECE = 1 << 16 };
    reading *work = argument;
    FILE *file = fopen(work->path, "rb");
    if (!file)
        rx_throw(RX_CODE_MISSING_INPUT, "%s", strerror(errno));
    rx_text content = {.arena = work->arena};
    rx_arena_defer(work->arena, close_file, file);
    for (size_t count = PIECE; count == PIECE; content.length += count)
        count = fread(rx_text_reserve(&content, PIECE), 1, PIECE, file);
    if (ferror(file))
        rx_throw(RX_CODE_MISSING_INPUT, "%s", strerror(errno));
    rx_bytes bytes = {content.data, content.length};
    if (!rx_looks_like_npy(bytes))
        rx_throw(RX_CODE_INVALID_VALUE, "it is not a .npy file");
    rx_tensor saved = rx_read_npy_with(work->arena, bytes, NULL);
    /* Kernels may sum in another order for other strides, so the order in the file must not tell.
     */
    work->tensor = rx_tensor_new(work->arena, saved.dtype, saved.rank, saved.shape);
    rx_kernel_copy(&(rx_cpu){0}, &saved, &work->tensor);
}

static rx_tensor read_input(program *p, const char *name) {
    const char *mark = strstr(name, "{rank}");
    reading work = {&p->arena, name};
    if (mark)
        work.path = rx_format(&p->arena, "%.*s%d%s", (int)(mark - name), name, p->rank,
                              mark + strlen("{rank}"));
    rx_failure failure;
    if (!rx_guard(read_npy, &work, &failure))
        rx_throw(failure.code, "%s: %s", work.path, failure.message);
    return work.tensor;
}

static int count_runs(program *p) {
    const rx_saved_model *model = p->instance->model;
    int wanted = (int)(model->input_count - model->state_count);
    if (p->file_count == wanted)
        return 1;
    if (model->state_count && wanted && p->file_count && p->file_count % wanted == 0)
        return p->file_count / wanted;
    rx_text names = {.arena = &p->arena};
    for (size_t i = 0; i < model->input_count; i++)
        if (!p->instance->state_of_input[i])
            rx_text_printf(&names, "%s`%s`", names.length ? ", " : ": ", model->inputs[i].name);
    rx_throw(RX_CODE_INVALID_REQUEST, "got %d files, but the model takes %d%s", p->file_count,
             wanted, rx_text_string(&names));
}

static int by_size(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

static void run_all(program *p) {
    rx_instance *instance = p->instance;
    size_t inputs = instance->model->input_count, runs = (size_t)count_runs(p), alive = 0;
    rx_tensor *tensors = RX_NEW_ARRAY(&p->arena, rx_tensor, runs * inputs);
    for (size_t i = 0, next = 0; i < runs * inputs; i++)
        if (!instance->state_of_input[i % inputs])
            tensors[i] = read_input(p, p->files[next++]);
    size_t repeats = p->repeats ? (size_t)p->repeats : 1;
    int64_t *nanos = RX_NEW_ARRAY(&p->arena, int64_t, repeats);
    for (size_t i = 0; i < repeats * runs; i++) {
        rx_failure failure;
        if (i % runs == 0)
            rx_forget_states(instance);
        int64_t start = rx_now_nanos();
        if (!rx_run_tensors(instance, tensors + i % runs * inputs, &p->order, &failure))
            rx_rethrow(&failure);
        nanos[i / runs] += rx_now_nanos() - start;
        alive = instance->pool.peak_bytes > alive ? instance->pool.peak_bytes : alive;
    }
    qsort(nanos, repeats, sizeof *nanos, by_size);
    int64_t median = nanos[repeats / 2];
    if (p->repeats)
        printf("run_ms %.4f peak_bytes %zu\n", (double)median / 1e6, alive);
}

static void write_result(program *p, size_t index) {
    const rx_port *port = &p->instance->model->outputs[index];
    const rx_outlet *outlet = &p->order.outlets[index];
    rx_tensor tensor = rx_tensor_of(port->dtype, port->rank, outlet->shape);
    tensor.data = (void *)outlet->data;
    rx_text content = {.arena = &p->arena};
    rx_write_npy_with(&content, &p->instance->cpu, &tensor, NULL);
    const char *path = rx_format(&p->arena, "%sresult.%zu.npy",
                                 p->rank ? rx_format(&p->arena, "rank%d.", p->rank) : "", index);
    FILE *file = fopen(path, "wb");
    bool written = file && fwrite(content.data, 1, content.length, file) == content.length;
    if (!file || fclose(file) != 0 || !written)
        rx_throw(RX_CODE_INVALID_REQUEST, "%s: %s", path, strerror(errno));
}

static void perform(void *argument) {
    program *p = argument;
    if (getrandom(&p->order.seed, sizeof p->order.seed, 0) != sizeof p->order.seed)
        rx_throw(RX_CODE_INTERNAL_ERROR, "the system gave no random seed");
    if (!read_options(p))
        return;
    open_model(p);
    size_t outputs = p->instance->model->output_count;
    p->order.outlets = RX_NEW_ARRAY(&p->arena, rx_outlet, outputs);
    for (size_t i = 0; i < outputs; i++)
        p->order.outlets[i] = (rx_outlet){.shape = RX_NEW_ARRAY(&p->arena, int64_t, RX_MAX_RANK),
                                          .count = RX_NEW(&p->arena, size_t)};
    run_all(p);
    for (size_t i = 0; i < outputs; i++)
        write_result(p, i);
}

/* A message may hold names from the model, which must not steer a terminal. */
static void complain(const rx_failure *failure) {
    char line[sizeof failure->message];
    memcpy(line, failure->message, sizeof line);
    for (unsigned char *at = (unsigned char *)line; *at; at++) {
        if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0)
            at[0] = at[1] = '?';
        if (*at < ' ' || *at == 0x7f)
            *at = '?';
    }
    (void)fprintf(stderr, "run: %s [%s]\n", line, rx_code_name(failure->code));
}

int main(int argc, char **argv) {
    const rx_transport *transport = rx_this_export.transport;
    program p = {.options = {.threads = 1, .print = print}, .file_count = argc, .files = argv};
    p.rank = transport ? transport->start_program() : 0;
    rx_failure failure;
    bool succeeded = rx_guard(perform, &p, &failure);
    if (!succeeded)
        complain(&failure);
    if (transport && !succeeded)
        transport->end_program(true);
    rx_close_instance(p.instance);
    rx_arena_free(&p.arena);
    if (transport)
        transport->end_program(false);
    return succeeded ? 0 : 1;
}

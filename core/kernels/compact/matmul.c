/* Cuts a product with compact weights into tasks.
 *
 * Rounded activations, and a single row of float32, meet the weights as they lie. For more rows of
 * float32, a part of a panel is expanded into the cache, where the kernel for panels reads it. */
#include <string.h>

#include "kernels/compact/products.h"
#include "kernels/tuned/tuned.h"

/* A task's columns are a multiple of every kernel's width, and its outputs stay in the cache. */
#define COLUMN_MULTIPLE 64
#define MOST_COLUMNS 256
/* So do its rows of `a`, while the weights stream past. */
#define MOST_ROWS 384
#define BLOCK_BYTES 262144
#define TASKS_PER_THREAD 8
/* A smaller task is not worth handing out. */
#define LEAST_TASK_PRODUCTS 65536

typedef struct multiplication {
    const rx_isa *isa;
    const rx_rounding_kernels *rounding; /* NULL for float32 */
    rx_compact_product whole;
    rx_walk a_rows;
    rx_ending ending;
    int64_t row_blocks, column_blocks;
    rx_workspace workspace, loosened;
} multiplication;

static int64_t padded_depth(const rx_compact_layout *layout) {
    return rx_round_up(layout->depth, layout->block);
}

/* ---- The activations ---- */

static const float *padded_row(const multiplication *job, int64_t row, float *room) {
    int64_t depth = job->whole.layout->depth, padding = padded_depth(job->whole.layout) - depth;
    const float *floats = rx_walk_at(&job->a_rows, row);
    if (padding == 0)
        return floats;
    memcpy(room, floats, (size_t)depth * sizeof *room);
    memset(room + depth, 0, (size_t)padding * sizeof *room);
    return room;
}

static void round_rows(void *argument, int64_t begin, int64_t end, int thread) {
    const multiplication *job = argument;
    const rx_compact_product *whole = &job->whole;
    for (int64_t row = begin; row < end; row++)
        job->rounding->round(whole->layout,
                             padded_row(job, row, rx_workspace_of(&job->workspace, thread)),
                             padded_depth(whole->layout), (char *)whole->a + row * whole->a_step,
                             (rx_rounded_run *)whole->runs + row * whole->run_count);
}

static void round_activations(rx_cpu *cpu, multiplication *job) {
    rx_compact_product *whole = &job->whole;
    int64_t depth = padded_depth(whole->layout);
    whole->a_step = whole->layout->format == RX_WEIGHTS_BFLOAT16 ? 2 * depth : depth;
    whole->run_count = depth / RX_ROUNDED_RUN;
    whole->a = rx_scratch(cpu, whole->rows, (size_t)whole->a_step);
    whole->runs = rx_scratch(cpu, whole->rows * whole->run_count, sizeof *whole->runs);
    job->workspace = rx_workspace_new(cpu, depth, sizeof(float));
    rx_parallel_ranges(cpu, whole->rows, rx_grain(depth), round_rows, job);
}

static void prepare_floats(rx_cpu *cpu, multiplication *job) {
    int64_t depth = padded_depth(job->whole.layout);
    job->whole.a_step = RX_COMPACT_PART * RX_FLOAT_BYTES;
    if (job->whole.rows == 1)
        job->whole.a = (const char *)padded_row(job, 0, rx_scratch(cpu, depth, sizeof(float)));
    else
        job->workspace =
            rx_workspace_new(cpu, RX_COMPACT_PART * job->isa->panel_width, sizeof(float));
}

/* ---- Tasks ---- */

static void multiply_expanded(const multiplication *job, rx_compact_product task, int64_t first_row,
                              float *panel) {
    const rx_compact_layout *layout = task.layout;
    int64_t offsets[MOST_ROWS], first_column = task.column, width = job->isa->panel_width;
    rx_walk_offsets(&job->a_rows, first_row, task.rows, offsets);
    rx_panel_product product = {.row_offsets = offsets,
                                .segment_offsets = &(int64_t){0},
                                .rows = task.rows,
                                .segment_count = 1,
                                .panel = panel,
                                .next_panel = panel,
                                .c_stride = layout->columns};
    for (int64_t start = 0; start < layout->depth; start += RX_COMPACT_PART) {
        product.a = job->a_rows.data + start * RX_FLOAT_BYTES;
        product.segment_length = rx_lesser(RX_COMPACT_PART, layout->depth - start);
        product.accumulates = start > 0;
        for (task.column = first_column; task.column < task.end; task.column += width) {
            job->isa->exact[layout->format].expand(&task, start, product.segment_length, panel);
            product.c = task.c + task.column;
            product.columns = rx_lesser(width, task.end - task.column);
            if (start + RX_COMPACT_PART >= layout->depth)
                product.finish = rx_finish_at(&task.finish, task.column, task.column);
            job->isa->products->multiply(&product);
        }
    }
}

/* Where a piece starts, when `count` is cut into `pieces` of whole `multiple`s. */
static int64_t cut(int64_t count, int64_t multiple, int64_t pieces, int64_t index) {
    return rx_lesser(count, rx_piece_start(rx_pieces(count, multiple), pieces, index) * multiple);
}

static void multiply(const multiplication *job, rx_compact_product task, int64_t row, int thread) {
    task = rx_loosened(job->isa, task, rx_workspace_of(&job->loosened, thread));
    if (job->rounding)
        job->rounding->multiply(&task);
    else if (job->whole.rows == 1)
        job->isa->exact[task.layout->format].multiply_row(&task);
    else
        multiply_expanded(job, task, row, rx_workspace_of(&job->workspace, thread));
}

static void run_task(void *argument, int64_t index, int thread) {
    const multiplication *job = argument;
    rx_compact_product task = job->whole;
    int64_t columns = task.layout->columns;
    int64_t row_block = index / job->column_blocks, column_block = index % job->column_blocks;
    int64_t row = cut(task.rows, RX_TILE_ROWS, job->row_blocks, row_block);
    task.rows = cut(task.rows, RX_TILE_ROWS, job->row_blocks, row_block + 1) - row;
    task.column = cut(columns, COLUMN_MULTIPLE, job->column_blocks, column_block);
    task.end = cut(columns, COLUMN_MULTIPLE, job->column_blocks, column_block + 1);
    task.c += row * columns;
    task.finish = rx_finish_at(&job->ending.finish, row * columns, 0);
    if (job->rounding) {
        task.a += row * task.a_step;
        task.runs += row * task.run_count;
    }
    multiply(job, task, row, thread);
    for (int64_t i = 0; i < task.rows; i++)
        rx_activate(&job->ending, task.c + i * columns + task.column, task.end - task.column);
}

static void cut_into_tasks(multiplication *job, int threads) {
    const rx_compact_product *whole = &job->whole;
    int64_t rows = rx_lesser(MOST_ROWS, rx_pieces(BLOCK_BYTES, whole->a_step));
    int64_t columns = whole->layout->columns;
    job->row_blocks =
        rx_pieces(rx_pieces(whole->rows, RX_TILE_ROWS), rx_pieces(rows, RX_TILE_ROWS));
    job->column_blocks =
        rx_pieces(columns, whole->layout->tight_bits ? COLUMN_MULTIPLE : MOST_COLUMNS);
    if (threads == 1)
        return;
    double products = (double)whole->rows * (double)columns * (double)whole->layout->depth;
    int64_t wanted = (int64_t)threads * TASKS_PER_THREAD;
    if (products < (double)wanted * LEAST_TASK_PRODUCTS)
        wanted = (int64_t)(products / LEAST_TASK_PRODUCTS);
    int64_t blocks =
        rx_lesser(rx_pieces(columns, COLUMN_MULTIPLE), rx_pieces(wanted, job->row_blocks));
    job->column_blocks = rx_greater(job->column_blocks, blocks);
    blocks = rx_lesser(whole->rows / COLUMN_MULTIPLE, rx_pieces(wanted, job->column_blocks));
    job->row_blocks = rx_greater(job->row_blocks, blocks);
}

void rx_kernel_compact_matmul(rx_cpu *cpu, const rx_tensor *a, const rx_compact_layout *layout,
                              const void *weights, bool may_round, const rx_epilogue *epilogue,
                              const rx_tensor *out) {
    if (rx_tensor_count(out) == 0)
        return;
    rx_tensor rows = rx_dense_rows(cpu, a, RX_FLOAT32);
    multiplication job = {.isa = cpu->isa,
                          .whole = rx_compact_product_of(layout, weights),
                          .a_rows = rx_walk_of_axes(&rows, 0, rows.rank - 1),
                          .ending = rx_ending_of(cpu, epilogue, false)};
    job.whole.rows = job.a_rows.count;
    job.whole.c = out->data;
    job.loosened = rx_workspace_new(cpu, rx_loosened_bytes(layout, COLUMN_MULTIPLE), 1);
    const rx_rounding_kernels *rounding = &cpu->isa->rounding[layout->format];
    if (may_round && rounding->multiply && layout->block % RX_ROUNDED_RUN == 0) {
        job.rounding = rounding;
        round_activations(cpu, &job);
    } else {
        prepare_floats(cpu, &job);
    }
    cut_into_tasks(&job, rx_thread_count(cpu));
    rx_parallel_for(cpu, job.row_blocks * job.column_blocks, run_task, &job);
}

int64_t rx_compact_matmul_scratch(const rx_compact_layout *layout, int64_t rows, bool may_round,
                                  int threads) {
    int64_t depth = padded_depth(layout);
    int64_t rounded = (layout->format == RX_WEIGHTS_BFLOAT16 ? 2 * depth : depth) +
                      depth / RX_ROUNDED_RUN * (int64_t)sizeof(rx_rounded_run);
    int64_t own = (depth + RX_COMPACT_PART * COLUMN_MULTIPLE + RX_LINE_BYTES) * RX_FLOAT_BYTES +
                  rx_loosened_bytes(layout, COLUMN_MULTIPLE);
    return rx_checked_mul(rows, may_round ? rounded : 0) + threads * own;
}

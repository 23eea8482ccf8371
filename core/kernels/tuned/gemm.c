/* Cuts matrix products into blocks.
 *
 * A block of `a` stays in the second-level cache while the panels of `b` stream past it, each
 * prefetched during the one before. Only the cuts along the depth change the order of a sum, and
 * they depend on the shapes alone. */
#include "kernels/tuned/tuned.h"

#define MAX_ROWS 408
#define MAX_COLUMNS 256
/* The floats of `a` in one block. */
#define BLOCK_FLOATS 65536
/* A position for each tile and each step of a block, with room for uneven blocks. */
#define MOST_LISTED (BLOCK_FLOATS / 4)
/* A `b` this small stays in the cache itself, and short blocks then keep `a` and `c` closer. */
#define SMALL_B_FLOATS 32768
#define ROWS_FOR_SMALL_B 48
/* The floats of an unpacked `b` that a task packs at once. */
#define PACK_FLOATS 32768
#define DEPTH_FOR_PACKING 256
/* Under a single tile of rows, packing is most of the work, and it is fastest along long rows. */
#define DEPTH_FOR_FEW_ROWS 16
/* With so many, unequal shares matter little. Each must be worth handing out. */
#define TASKS_PER_THREAD 8
#define LEAST_TASK_PRODUCTS 131072

typedef struct blocking {
    const rx_gemm *gemm;
    const rx_isa *isa;
    const float *panels;
    int64_t rows, depth, panel_count;
    int64_t row_blocks, column_blocks, depth_blocks;
    int64_t cuts_per_segment; /* above 1, a depth block is part of a segment; else whole ones */
    rx_workspace packing;
} blocking;

/* Points `product` at a depth block of the rows at `a`, and returns the depth where it starts. */
static int64_t select_depth(const blocking *job, int64_t block, const char *a,
                            rx_panel_product *product) {
    const rx_gemm *gemm = job->gemm;
    int64_t cuts = job->cuts_per_segment, runs = job->depth_blocks / cuts;
    int64_t segment = rx_piece_start(gemm->segment_count, runs, block / cuts);
    int64_t start = rx_piece_start(gemm->segment_length, cuts, block % cuts);
    product->a = a + start * RX_FLOAT_BYTES;
    product->first_segment = segment;
    product->segment_offsets = gemm->segment_offsets + segment;
    product->segment_count = rx_piece_start(gemm->segment_count, runs, block / cuts + 1) - segment;
    product->segment_length = rx_piece_start(gemm->segment_length, cuts, block % cuts + 1) - start;
    return segment * gemm->segment_length + start;
}

/* A block of the output. */
typedef struct block {
    int64_t batch, row, column, columns;
    float *c;
    rx_finish finish;
} block;

/* The panels for one depth block of a block, and what will be wanted after them. */
typedef struct panel_run {
    const float *first, *then;
    int64_t stride;
} panel_run;

static panel_run packed_panels(const blocking *job, const block *at, int64_t start, int64_t depth) {
    int64_t width = job->isa->panel_width, stride = job->depth * width;
    const float *matrix = job->panels + at->batch * job->panel_count * stride;
    const float *first = matrix + at->column * job->depth + start * width;
    int64_t next_column = at->column + at->columns;
    if (start + depth < job->depth)
        return (panel_run){first, first + depth * width, stride};
    return (panel_run){
        first, matrix + (next_column < job->gemm->columns ? next_column : 0) * job->depth, stride};
}

static panel_run make_panels(const blocking *job, const block *at, int64_t start, int64_t depth,
                             float *room) {
    int64_t width = job->isa->panel_width, stride = (depth + RX_SPARE_PANEL_ROWS) * width;
    const float *first = NULL;
    for (int64_t column = 0; column < at->columns; column += width, room += stride) {
        const float *panel =
            job->gemm->make_panel(job->gemm->panel_source, at->column + column, start, depth, room);
        first = first ? first : panel;
    }
    return (panel_run){first, first, stride};
}

static panel_run pack_now(const blocking *job, const block *at, int64_t start, int64_t depth,
                          int thread) {
    float *panels = rx_workspace_of(&job->packing, thread);
    if (job->gemm->make_panel)
        return make_panels(job, at, start, depth, panels);
    rx_matrix part = job->gemm->b;
    part.data += rx_walk_offset(&job->gemm->b_batch, at->batch) + start * part.row_step +
                 at->column * part.column_step;
    part.rows = depth;
    part.columns = at->columns;
    job->isa->layouts->pack(&part, panels);
    return (panel_run){panels, panels, depth * job->isa->panel_width};
}

static void multiply_panels(const blocking *job, const block *at, const panel_run *panels,
                            const rx_finish *finish, rx_panel_product *product) {
    const rx_vector_products *kernels = job->isa->products;
    int64_t width = job->isa->panel_width;
    bool is_row = product->rows == 1;
    product->next_panel = panels->first;
    for (int64_t column = 0, count; column < at->columns; column += count * width) {
        count = is_row && column + RX_ROW_PANELS * width <= at->columns ? RX_ROW_PANELS : 1;
        bool is_last = column + count * width >= at->columns;
        product->panel = product->next_panel;
        product->next_panel = is_last ? panels->then : product->panel + count * panels->stride;
        product->c = at->c + column;
        product->columns = rx_lesser(width, at->columns - column);
        product->finish = rx_finish_at(finish, column, column);
        if (count > 1)
            kernels->multiply_row(product, panels->stride);
        else
            kernels->multiply(product);
    }
}

/* The finish follows the whole sum, as in the program. Only a residual that the first part of the
 * sum would overwrite cannot wait. */
static rx_finish finish_of_part(const blocking *job, const block *at, int64_t depth_block) {
    rx_finish finish = depth_block == job->depth_blocks - 1 ? at->finish : (rx_finish){0};
    if (at->finish.residual == at->c)
        finish.residual = depth_block == 0 ? at->finish.residual : NULL;
    return finish;
}

static void multiply_block(const blocking *job, const block *at, rx_panel_product *product,
                           int thread) {
    const char *a = job->gemm->a_rows.data + rx_walk_offset(&job->gemm->a_batch, at->batch);
    uint16_t needed[MOST_LISTED];
    for (int64_t i = 0; i < job->depth_blocks; i++) {
        int64_t start = select_depth(job, i, a, product);
        int64_t depth = product->segment_count * product->segment_length;
        panel_run panels = job->panels ? packed_panels(job, at, start, depth)
                                       : pack_now(job, at, start, depth, thread);
        rx_finish finish = finish_of_part(job, at, i);
        product->accumulates = i > 0;
        product->columns = at->columns;
        bool skips =
            job->gemm->skips_zeros && job->isa->products->list_needed(product, needed, MOST_LISTED);
        product->needed = skips ? needed : NULL;
        multiply_panels(job, at, &panels, &finish, product);
    }
}

/* Blocks hold whole tiles of rows, but for the last. */
static int64_t first_row(const blocking *job, int64_t row_block) {
    int64_t tiles = rx_pieces(job->rows, RX_TILE_ROWS);
    return rx_lesser(job->rows, rx_piece_start(tiles, job->row_blocks, row_block) * RX_TILE_ROWS);
}

static int64_t first_column(const blocking *job, int64_t column_block) {
    int64_t panel = rx_piece_start(job->panel_count, job->column_blocks, column_block);
    return rx_lesser(job->gemm->columns, panel * job->isa->panel_width);
}

static void run_block(const blocking *job, int64_t index, int thread) {
    const rx_gemm *gemm = job->gemm;
    int64_t column_block = index % job->column_blocks;
    int64_t rest = index / job->column_blocks;
    /* The groups of a convolution lie side by side in each row, so they go through it together. */
    bool side_by_side = gemm->c_batch_stride < gemm->c_stride;
    int64_t row_block = side_by_side ? rest / gemm->a_batch.count : rest % job->row_blocks;
    int64_t batch = side_by_side ? rest % gemm->a_batch.count : rest / job->row_blocks;
    block at = {batch, first_row(job, row_block), first_column(job, column_block)};
    at.columns = first_column(job, column_block + 1) - at.column;
    int64_t offset = at.batch * gemm->c_batch_stride + at.row * gemm->c_stride + at.column;
    at.c = gemm->c + offset;
    at.finish =
        rx_finish_at(&gemm->ending.finish, offset, at.batch * gemm->bias_batch_stride + at.column);

    int64_t row_offsets[MAX_ROWS];
    rx_panel_product product = {.row_offsets = row_offsets,
                                .rows = first_row(job, row_block + 1) - at.row,
                                .present = gemm->present ? gemm->present + at.row : NULL,
                                .zeros = gemm->zeros,
                                .c_stride = gemm->c_stride};
    rx_walk_offsets(&gemm->a_rows, at.row, product.rows, row_offsets);
    multiply_block(job, &at, &product, thread);
    if (at.columns == gemm->c_stride)
        rx_activate(&gemm->ending, at.c, product.rows * at.columns);
    else
        for (int64_t row = 0; row < product.rows; row++)
            rx_activate(&gemm->ending, at.c + row * gemm->c_stride, at.columns);
}

static void run_blocks(void *job, int64_t begin, int64_t end, int thread) {
    for (int64_t index = begin; index < end; index++)
        run_block(job, index, thread);
}

/* Returns the greatest depth of a block. */
static int64_t cut_depth(blocking *job) {
    const rx_gemm *gemm = job->gemm;
    bool is_mostly_packing = !gemm->panels && job->rows <= RX_TILE_ROWS &&
                             gemm->b.column_step == RX_FLOAT_BYTES && gemm->columns > MAX_COLUMNS;
    int64_t limit = gemm->panels ? RX_DEEPEST_WHOLE_SUM : DEPTH_FOR_PACKING;
    if (is_mostly_packing)
        limit = DEPTH_FOR_FEW_ROWS;
    job->cuts_per_segment = rx_pieces(gemm->segment_length, limit);
    int64_t runs = rx_pieces(gemm->segment_count, rx_greater(1, limit / gemm->segment_length));
    job->depth_blocks = runs * job->cuts_per_segment;
    return rx_pieces(gemm->segment_count, runs) *
           rx_pieces(gemm->segment_length, job->cuts_per_segment);
}

static void cut_rows(blocking *job, int64_t block_depth) {
    int64_t rows = rx_lesser(MAX_ROWS, BLOCK_FLOATS / block_depth);
    if (job->panels && job->depth * job->gemm->columns <= SMALL_B_FLOATS)
        rows = ROWS_FOR_SMALL_B;
    job->row_blocks = rx_pieces(rx_pieces(job->rows, RX_TILE_ROWS), rx_pieces(rows, RX_TILE_ROWS));
}

/* Cuts further until the threads have equal shares: across the larger operand, which each thread
 * then reads only a part of. Narrower blocks than that would each search the same rows for zeros.
 */
static void cut_for_threads(blocking *job, int threads) {
    int64_t batch = job->gemm->a_batch.count, columns = job->gemm->columns;
    if (job->rows > columns) {
        int64_t most = rx_pieces(job->rows, ROWS_FOR_SMALL_B);
        int64_t blocks = rx_lesser(most, rx_round_up(job->row_blocks, threads));
        job->row_blocks = rx_greater(job->row_blocks, blocks);
    }
    int64_t others = batch * job->row_blocks;
    if (others % threads == 0 || others >= (int64_t)threads * TASKS_PER_THREAD)
        return;
    double products = (double)job->rows * (double)columns * (double)job->depth;
    double worthwhile = products / LEAST_TASK_PRODUCTS / (double)job->row_blocks;
    int64_t blocks = rx_lesser(job->panel_count, rx_round_up(job->column_blocks, threads));
    job->column_blocks =
        rx_greater(job->column_blocks, worthwhile < (double)blocks ? (int64_t)worthwhile : blocks);
}

void rx_run_gemm(rx_cpu *cpu, const rx_gemm *gemm) {
    int64_t width = cpu->isa->panel_width;
    blocking job = {
        .gemm = gemm,
        .isa = cpu->isa,
        .panels = gemm->panels,
        .rows = gemm->a_rows.count,
        .depth = gemm->segment_count * gemm->segment_length,
        .panel_count = rx_pieces(gemm->columns, width),
    };
    int64_t block_depth = cut_depth(&job), block_panels = MAX_COLUMNS / width;
    cut_rows(&job, block_depth);
    if (!job.panels && !gemm->make_panel && job.row_blocks > 1 && gemm->a_batch.count == 1) {
        float *panels =
            rx_scratch(cpu, rx_panels_size(cpu->isa, job.depth, gemm->columns), sizeof(float));
        rx_pack_panels(cpu, &gemm->b, panels);
        job.panels = panels;
        cut_rows(&job, block_depth);
    } else if (!job.panels) {
        block_panels = rx_lesser(job.panel_count, PACK_FLOATS / block_depth / width);
        int64_t rows = block_depth + (gemm->make_panel ? RX_SPARE_PANEL_ROWS : 0);
        job.packing = rx_workspace_new(cpu, block_panels * width * rows, sizeof(float));
    }
    job.column_blocks = rx_pieces(job.panel_count, block_panels);
    if (rx_thread_count(cpu) > 1)
        cut_for_threads(&job, rx_thread_count(cpu));

    int64_t blocks = job.row_blocks * job.column_blocks;
    int64_t grain =
        rx_grain(rx_lesser(job.rows * gemm->columns / blocks, INT32_MAX) * block_depth / 4);
    rx_parallel_ranges(cpu, gemm->a_batch.count * blocks, grain, run_blocks, &job);
}

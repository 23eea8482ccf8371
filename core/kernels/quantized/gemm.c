/* Cuts products of bytes into pieces for the caches and the threads.
 *
 * A band of rows stays in the second-level cache while the panels pass through it, each fetched
 * during the one before. Sums of integers are exact, so how the work is cut changes no bit. */
#include "kernels/quantized/drivers.h"

/* Whole tiles on most instruction sets. The last block of a band may be a little higher. */
#define USUAL_BLOCK_ROWS INT64_C(48)
#define MOST_BAND_ROWS INT64_C(960)
#define BAND_BYTES (INT64_C(400) << 10)
/* The same where the rows are copied. It counts toward the workspace of an export. */
#define CENTERED_BAND_BYTES (INT64_C(96) << 10)
#define QUADS_FOR_AN_OUTLIER 8
/* Zero points further out are moved here, which leaves room for 127 in each pair on both sides. */
#define LOWEST_CENTER 63
#define HIGHEST_CENTER 192
/* Weights this small stay in the cache themselves, and the output is then written in its order. */
#define CACHED_WEIGHT_BYTES (INT64_C(128) << 10)
#define TASKS_PER_THREAD 4
/* The multiplications that make a task worth handing to another thread. */
#define LEAST_TASK_WORK (INT64_C(1) << 20)

typedef struct job {
    const rx_byte_gemm *gemm;
    const rx_byte_ending *ending;
    int64_t quads, matrix_bytes, panels;
    int64_t band_rows, bands, shares; /* a share is a run of panels */
    rx_workspace copies;
} job;

typedef struct band {
    rx_byte_lines lines;
    int64_t batch, first_row;
    int64_t row_offsets[MOST_BAND_ROWS];
    int32_t row_totals[MOST_BAND_ROWS];
    rx_centered_rows centered;
    uint32_t starts[MOST_BAND_ROWS];
} band;

static const uint32_t *quads_of_panel(const job *work, const band *rows, int64_t index) {
    const uint32_t *matrix = (const void *)(work->gemm->packed + rows->batch * work->matrix_bytes);
    return matrix + index * rx_byte_panel_width(work->ending->isa) * work->quads;
}

/* For all the rows of a band. */
static rx_raw_sums place_sums(const job *work, const band *rows, int64_t index, int32_t *sums) {
    const rx_byte_gemm *gemm = work->gemm;
    const rx_isa *isa = work->ending->isa;
    int64_t width = rx_byte_panel_width(isa), column = index * width;
    const int32_t *totals = (const int32_t *)quads_of_panel(work, rows, 0) +
                            work->quads * rx_round_up(gemm->columns, isa->lanes);
    return (rx_raw_sums){
        .sums = sums,
        .column_totals = totals + column,
        .row_totals = work->ending->weight_zeros ? rows->row_totals : NULL,
        .row = rows->first_row + (gemm->batch_is_groups ? 0 : rows->batch * gemm->a_rows.count),
        .rows = rows->lines.rows,
        .column = column + (gemm->batch_is_groups ? rows->batch * gemm->columns : 0),
        .columns = rx_lesser(width, gemm->columns - column),
        .center = rows->centered.center,
    };
}

static void multiply_panel(const job *work, band *rows, int64_t index) {
    const rx_isa *isa = work->ending->isa;
    const rx_byte_products *products = isa->byte_products;
    rx_sum_block block;
    rx_raw_sums raw = place_sums(work, rows, index, block.sums);
    rx_byte_panel panel = {quads_of_panel(work, rows, index), rx_pieces(raw.columns, isa->lanes)};
    panel.ahead = (const char *)(panel.quads + panel.vectors * isa->lanes * work->quads);
    int64_t ahead_per_row = rx_pieces(rx_byte_panel_width(isa) * work->quads * RX_QUAD, raw.rows);

    rx_byte_lines lines = rows->lines;
    for (int64_t row = 0; row < rows->lines.rows; row += lines.rows, raw.row += lines.rows) {
        int64_t left = rows->lines.rows - row;
        raw.rows = lines.rows = left <= RX_BLOCK_ROWS ? left : USUAL_BLOCK_ROWS;
        raw.row_totals = raw.row_totals ? rows->row_totals + row : NULL;
        lines.row_offsets = rows->row_offsets + row;
        panel.ahead_bytes = ahead_per_row * lines.rows;
        rx_prefetch_operands(work->ending, &raw);
        if (products->centered)
            products->centered->multiply(&rows->centered, row, lines.rows, &panel, block.sums);
        else
            products->multiply(&lines, &panel, block.sums);
        panel.ahead = (const char *)((uintptr_t)panel.ahead + (uintptr_t)panel.ahead_bytes);
        rx_finish_sums(work->ending, &raw);
    }
}

/* A single row waits for its weights, and memory delivers a few long streams half again as fast as
 * one. Returns the first panel that is left over. */
static int64_t stream_panels(const job *work, const band *row, int64_t first, int64_t end) {
    const rx_byte_products *products = work->ending->isa->byte_products;
    int64_t width = rx_byte_panel_width(work->ending->isa);
    int64_t length = (rx_lesser(end, work->gemm->columns / width) - first) / RX_ROW_PANELS;
    const uint8_t *inputs = row->lines.data + (*row->row_offsets + *row->lines.segment_offsets);
    rx_sum_block block;
    for (int64_t index = first; index < first + length; index++) {
        rx_byte_streams panels = {quads_of_panel(work, row, index), work->quads,
                                  length * width * work->quads};
        rx_raw_sums raw[RX_ROW_PANELS];
        for (int64_t i = 0; i < RX_ROW_PANELS; i++) {
            raw[i] = place_sums(work, row, index + i * length, block.sums + i * width);
            rx_prefetch_operands(work->ending, &raw[i]);
        }
        if (products->centered)
            products->centered->multiply_row(&row->centered, &panels, block.sums);
        else
            products->multiply_row(inputs, &panels, block.sums);
        for (int64_t i = 0; i < RX_ROW_PANELS; i++)
            rx_finish_sums(work->ending, &raw[i]);
    }
    return first + length * RX_ROW_PANELS;
}

/* Any one row fits, however wild. */
static int64_t most_outliers(int64_t copied_quads, int64_t row_quads) {
    return copied_quads / QUADS_FOR_AN_OUTLIER + row_quads;
}

/* It cuts the band short where that has too many outliers. */
static void center_band(const job *work, band *rows, uint32_t *room) {
    int64_t zero = work->ending->how->x_zero, quads = rows->lines.rows * work->quads;
    rows->centered = (rx_centered_rows){
        .center = (int32_t)rx_greater(LOWEST_CENTER, rx_lesser(zero, HIGHEST_CENTER)),
        .row_quads = work->quads,
        .quads = room,
        .starts = rows->starts,
        .outliers = (rx_outlier *)(room + quads + RX_WIDEST_BYTE_PANEL),
        .most_outliers = most_outliers(quads, work->quads),
    };
    rows->lines.rows =
        work->ending->isa->byte_products->centered->center(&rows->lines, &rows->centered);
}

/* Takes up to `count` rows from `rows->first_row` on. */
static void prepare_band(const job *work, band *rows, int64_t count, int thread) {
    const rx_byte_gemm *gemm = work->gemm;
    const rx_byte_products *products = work->ending->isa->byte_products;
    rows->lines = (rx_byte_lines){
        .data = (const uint8_t *)gemm->a_rows.data + rx_walk_offset(&gemm->a_batch, rows->batch),
        .row_offsets = rows->row_offsets,
        .segment_offsets = gemm->segment_offsets,
        .rows = count,
        .segment_count = gemm->segment_count,
        .segment_length = gemm->segment_length,
    };
    rx_walk_offsets(&gemm->a_rows, rows->first_row, count, rows->row_offsets);
    rows->centered.center = 0;
    if (products->centered)
        center_band(work, rows, rx_workspace_of(&work->copies, thread));
    if (work->ending->weight_zeros)
        products->total_rows(&rows->lines, work->ending->how->x_zero, rows->row_totals);
}

static void run_task(const job *work, int64_t task, int thread) {
    int64_t share = task % work->shares;
    band rows;
    rows.batch = task / work->shares / work->bands;
    rows.first_row = task / work->shares % work->bands * work->band_rows;
    int64_t end_row = rx_lesser(rows.first_row + work->band_rows, work->gemm->a_rows.count);
    int64_t end = rx_piece_start(work->panels, work->shares, share + 1);
    for (; rows.first_row < end_row; rows.first_row += rows.lines.rows) {
        prepare_band(work, &rows, end_row - rows.first_row, thread);
        int64_t panel = rx_piece_start(work->panels, work->shares, share);
        if (rows.lines.rows == 1 && work->gemm->segment_count == 1)
            panel = stream_panels(work, &rows, panel, end);
        for (; panel < end; panel++)
            multiply_panel(work, &rows, panel);
    }
}

static void run_tasks(void *argument, int64_t begin, int64_t end, int thread) {
    for (int64_t task = begin; task < end; task++)
        run_task(argument, task, thread);
}

static int64_t most_centered_rows(int64_t quads) {
    return rx_lesser(rx_pieces(CENTERED_BAND_BYTES, rx_greater(quads, 1) * RX_QUAD),
                     MOST_BAND_ROWS);
}

int64_t rx_byte_gemm_scratch(int64_t rows, int64_t quads) {
    int64_t copied = rx_lesser(rx_checked_mul(rx_lesser(rows, MOST_BAND_ROWS), quads),
                               CENTERED_BAND_BYTES / RX_QUAD + quads);
    return (copied + RX_WIDEST_BYTE_PANEL) * RX_QUAD +
           (most_outliers(copied, quads) + 1) * (int64_t)sizeof(rx_outlier);
}

static int64_t rows_of_centered_band(const job *work) {
    int64_t rows = work->gemm->a_rows.count, most = most_centered_rows(work->quads);
    if (work->matrix_bytes <= CACHED_WEIGHT_BYTES)
        most = rx_lesser(most, rows <= RX_BLOCK_ROWS ? rows : USUAL_BLOCK_ROWS);
    return rx_lesser(most,
                     rx_round_up(rx_pieces(rows, rx_pieces(rows, most)), RX_CENTERED_TILE_ROWS));
}

static int64_t rows_of_band(const job *work) {
    if (work->ending->isa->byte_products->centered)
        return rows_of_centered_band(work);
    int64_t rows = work->gemm->a_rows.count;
    int64_t most = rx_lesser(BAND_BYTES / (work->quads * RX_QUAD), MOST_BAND_ROWS);
    if (work->matrix_bytes <= CACHED_WEIGHT_BYTES || most < RX_BLOCK_ROWS)
        return rows <= RX_BLOCK_ROWS ? rows : USUAL_BLOCK_ROWS;
    return rx_round_up(rx_pieces(rows, rx_pieces(rows, most)), RX_TILE_ROWS);
}

void rx_run_byte_gemm(rx_cpu *cpu, const rx_byte_gemm *gemm, const rx_byte_ending *ending) {
    int64_t width = rx_byte_panel_width(cpu->isa);
    job work = {gemm, ending, gemm->segment_count * rx_pieces(gemm->segment_length, RX_QUAD)};
    work.matrix_bytes = rx_byte_panels_size(cpu->isa, work.quads, gemm->columns);
    work.panels = rx_pieces(gemm->columns, width);
    work.band_rows = rows_of_band(&work);
    work.bands = rx_pieces(gemm->a_rows.count, work.band_rows);
    if (cpu->isa->byte_products->centered)
        work.copies =
            rx_workspace_new(cpu, rx_byte_gemm_scratch(gemm->a_rows.count, work.quads), 1);

    int64_t bands = gemm->a_batch.count * work.bands, threads = rx_thread_count(cpu);
    int64_t wanted = threads > 1 ? rx_pieces(TASKS_PER_THREAD * threads, bands) : 1;
    work.shares = rx_lesser(wanted, work.panels);
    int64_t task_work = work.band_rows * work.matrix_bytes / work.shares;
    rx_parallel_ranges(cpu, bands * work.shares, rx_pieces(LEAST_TASK_WORK, task_work), run_tasks,
                       &work);
}

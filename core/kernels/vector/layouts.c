/* Transposition, and packing a matrix into panels. */
#include "kernels/vector/vector.h"

#define ELEMENT INT64_C(4)
#define PANEL_ROW (PANEL_WIDTH * ELEMENT)
/* Rows that are read side by side, each in order, while their pieces go to the panels. */
#define ROWS_AT_ONCE 8

static void copy_part(const rx_matrix *from, int64_t first_row, int64_t first_column, int64_t rows,
                      char *to, int64_t row_step) {
    rx_matrix source = *from; /* which the stores cannot be taken to change */
    for (int64_t column = first_column; column < source.columns; column++) {
        _Pragma("GCC unroll 4")
        for (int64_t row = first_row; row < first_row + rows; row++)
            memcpy(to + row * row_step + column * ELEMENT,
                   source.data + row * source.row_step + column * source.column_step, ELEMENT);
    }
}

static void transpose(const rx_matrix *from, void *to, int64_t row_step) {
    int64_t rows = from->rows - from->rows % SQUARE_SIDE;
    int64_t columns = from->columns - from->columns % SQUARE_SIDE;
    const char *data = from->data;
    int64_t column_step = from->column_step;
    for (int64_t row = 0; row < rows; row += SQUARE_SIDE)
        for (int64_t column = 0; column < columns; column += SQUARE_SIDE)
            transpose_square((char *)to + row * row_step + column * ELEMENT, row_step,
                             data + row * ELEMENT + column * column_step, column_step);
    copy_part(from, 0, columns, rows, to, row_step);
    if (rows < from->rows)
        copy_part(from, rows, 0, from->rows - rows, to, row_step);
}

static void pack_dense_rows(const rx_matrix *from, int64_t panel_count, float *panels) {
    int64_t rows = from->rows, row_step = from->row_step;
    for (int64_t first = 0; first < rows; first += ROWS_AT_ONCE) {
        int64_t end = rx_lesser(first + ROWS_AT_ONCE, rows);
        for (int64_t panel = 0; panel < panel_count; panel++) {
            const char *source = from->data + panel * PANEL_ROW;
            for (int64_t row = first; row < end; row++) {
                prefetch(source + row * row_step, ROWS_AT_ONCE * row_step);
                UNROLLED
                for (int v = 0; v < PANEL_VECTORS; v++)
                    store(panels + (panel * rows + row) * PANEL_WIDTH + v * LANES,
                          load(source + row * row_step + v * LANES * ELEMENT));
            }
        }
    }
}

/* The last panel of dense rows, with its padding. */
static void pack_narrow_rows(const rx_matrix *from, float *panel) {
    rx_matrix source = *from;
    for (int64_t row = 0; row < source.rows; row++, panel += PANEL_WIDTH) {
        for (int64_t column = 0; column < PANEL_WIDTH; column += LANES) {
            const char *start = source.data + row * source.row_step + column * ELEMENT;
            int64_t count = source.columns - column;
            vec x = count >= LANES ? load(start) : splat(0);
            store(panel + column, x);
            if (count > 0 && count < LANES)
                memcpy(panel + column, start, (size_t)(count * ELEMENT));
        }
    }
}

static void pack(const rx_matrix *from, float *panels) {
    int64_t whole = from->column_step == ELEMENT ? from->columns / PANEL_WIDTH : 0;
    pack_dense_rows(from, whole, panels);
    for (int64_t column = whole * PANEL_WIDTH; column < from->columns; column += PANEL_WIDTH) {
        rx_matrix part = *from;
        part.data += column * from->column_step;
        part.columns = rx_lesser(PANEL_WIDTH, from->columns - column);
        float *panel = panels + column * from->rows;
        if (from->column_step == ELEMENT) {
            pack_narrow_rows(&part, panel);
            continue;
        }
        if (part.columns < PANEL_WIDTH)
            memset(panel, 0, (size_t)(from->rows * PANEL_ROW));
        if (from->row_step == ELEMENT)
            transpose(&part, panel, PANEL_ROW);
        else
            copy_part(&part, 0, 0, part.rows, (char *)panel, PANEL_ROW);
    }
}

const rx_vector_layouts ISA(rx_vector_layouts) = {.transpose = transpose, .pack = pack};

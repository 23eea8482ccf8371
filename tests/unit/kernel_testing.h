/* What the kernel suites share. Tensors last until the end of the test that made them. */
#ifndef RX_TESTS_KERNEL_TESTING_H
#define RX_TESTS_KERNEL_TESTING_H

#include "kernels/kernels.h"
#include "kernels/linear.h"
#include "testing.h"

/* Like RX_TEST, and checks the guard bytes of every tensor at the end. */
#define KERNEL_TEST(body)                                                                          \
    { #body, run_guarded_test, start_kernel_test, finish_kernel_test, &(guarded_test){body }, }

int start_kernel_test(void **state);
int finish_kernel_test(void **state);

/* A rank and a shape, or a count and values, as two arguments. */
#define SHAPE(...) (int)RX_COUNT_OF(((int64_t[]){__VA_ARGS__})), ((int64_t[]){__VA_ARGS__})
#define VALUES(...) (int)RX_COUNT_OF(((double[]){__VA_ARGS__})), ((double[]){__VA_ARGS__})

/* One thread on the references. */
extern rx_cpu plain_cpu;
extern rx_arena test_arena;

/* From `low` to `high`, both included. */
int64_t pick(int64_t low, int64_t high);

/* Row-major, between guard bytes, which are NaN as floats and also fill it. */
rx_tensor blank(rx_dtype dtype, int rank, const int64_t *shape);
/* Floats between -1 and 1, or small integers. */
rx_tensor noise(rx_dtype dtype, int rank, const int64_t *shape);
rx_tensor tensor_with(rx_dtype dtype, int rank, const int64_t *shape, int count,
                      const double *values);
/* A blank tensor with the dtype, shape and strides of a dense one. */
rx_tensor blank_like(const rx_tensor *model);
/* The same memory, read as channels-last or in a random order of the axes. */
rx_tensor channels_last(rx_tensor dense);
rx_tensor shuffled(rx_tensor dense);

/* Positions are in row-major order. */
double value_at(const rx_tensor *tensor, int64_t position);
void set_value(const rx_tensor *tensor, int64_t position, double value);

/* To the precision of the dtype. NaN equals NaN. */
void assert_values(const rx_tensor *tensor, int count, const double *values);
/* Within `tolerance` times the largest finite element of `want`, with NaN and infinity alike. */
void assert_close(const rx_tensor *got, const rx_tensor *want, double tolerance);

typedef void kernel_call(rx_cpu *cpu, const void *arguments, const rx_tensor *out);

/* Fills `out` by the references. Then requires of every instruction set of this processor a result
 * that is close to that, and the same bits on one thread and on three. */
void compare_everywhere(kernel_call *call, const void *arguments, const rx_tensor *out,
                        double tolerance);

#endif

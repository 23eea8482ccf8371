/* The second method of Wu, Lin and Weng (2004): the probabilities p minimize p'Qp, by steps along
 * one class at a time. It stops as early as LIBSVM does, since the models were fitted with that. */
#include <math.h>

#include "kernels/classical/classical.h"

#define MOST_SWEEPS 100
#define TOLERANCE 0.005

typedef struct problem {
    int64_t classes;
    double *q, *p, *gradient; /* Q, p and Qp */
} problem;

static void set_up(const problem *work, const double *odds) {
    int64_t k = work->classes;
    for (int64_t i = 0; i < k; i++) {
        work->q[i * k + i] = 0;
        work->p[i] = 1 / (double)k;
    }
    for (int64_t i = 0; i < k; i++) {
        for (int64_t j = i + 1; j < k; j++) {
            double wins = *odds++, loses = 1 - wins;
            work->q[i * k + i] += loses * loses;
            work->q[j * k + j] += wins * wins;
            work->q[i * k + j] = work->q[j * k + i] = -wins * loses;
        }
    }
}

/* Sets the gradient, and gives p'Qp. */
static double evaluate(const problem *work) {
    double objective = 0;
    for (int64_t i = 0; i < work->classes; i++) {
        work->gradient[i] = 0;
        for (int64_t j = 0; j < work->classes; j++)
            work->gradient[i] += work->q[i * work->classes + j] * work->p[j];
        objective += work->p[i] * work->gradient[i];
    }
    return objective;
}

/* False if the optimum was near enough already. */
static bool sweep(const problem *work) {
    int64_t k = work->classes;
    double objective = evaluate(work);
    bool is_settled = true;
    for (int64_t i = 0; i < k; i++)
        is_settled &= fabs(work->gradient[i] - objective) < TOLERANCE / (double)k;
    for (int64_t i = 0; i < k && !is_settled; i++) {
        const double *row = work->q + i * k;
        double step = (objective - work->gradient[i]) / row[i], total = 1 + step;
        objective = (objective + step * (step * row[i] + 2 * work->gradient[i])) / (total * total);
        work->p[i] += step;
        for (int64_t j = 0; j < k; j++) {
            work->gradient[j] = (work->gradient[j] + step * row[j]) / total;
            work->p[j] /= total;
        }
    }
    return !is_settled;
}

void rx_kernel_pairwise_coupling(rx_cpu *cpu, const rx_tensor *odds, const rx_tensor *out) {
    if (rx_tensor_count(out) == 0)
        return;
    const double *dense = rx_row_major(cpu, odds, RX_FLOAT64).data;
    rx_tensor staged = rx_staging(cpu, out, RX_FLOAT64);
    int64_t k = out->shape[1];
    problem work = {k, rx_scratch(cpu, k * k, sizeof(double)),
                    .gradient = rx_scratch(cpu, k, sizeof(double))};
    for (int64_t row = 0; row < out->shape[0]; row++) {
        work.p = (double *)staged.data + row * k;
        set_up(&work, dense + row * odds->shape[1]);
        for (int sweeps = 0; sweeps < MOST_SWEEPS && sweep(&work);)
            sweeps++;
    }
    rx_deliver(cpu, &staged, out);
}

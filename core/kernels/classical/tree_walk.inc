/* The part of trees.c that is compiled for each float type, REAL. */

/* Takes each walker down one branch. The result is negative if any has reached a leaf. */
static inline int32_t NAMED(step)(const ensemble *job, const REAL *columns, int32_t *walkers,
                                  int64_t count) {
    const rx_branch *branches = job->branches;
    const REAL *thresholds = job->thresholds;
    int32_t any = 0;
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++) {
        const rx_branch *branch = &branches[walkers[i]];
        walkers[i] = branch->children[!(columns[branch->column] <= thresholds[walkers[i]])];
        any |= walkers[i];
    }
    return any;
}

/* The leaves come in the order in which they are reached. */
static inline void NAMED(descend)(const ensemble *job, const REAL *columns, const int32_t *roots,
                                  int64_t count, int32_t *out_leaves) {
    int32_t walkers[GROUP];
    int64_t walking = set_leaves_aside(roots, count, walkers, out_leaves);
    while (walking > 0)
        if (NAMED(step)(job, columns, walkers, walking) < 0)
            walking = set_leaves_aside(walkers, walking, walkers, out_leaves + count - walking);
}

/* With one target, the total can stay in a register. */
static inline double NAMED(sum_votes)(const ensemble *job, const int32_t *leaves, int64_t count) {
    const REAL *weights = job->weights;
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        for (int32_t vote = ~leaves[i]; vote >= 0; vote = job->votes[vote].next)
            if (job->votes[vote].target == 0)
                sum += weights[vote];
    return sum;
}

/* `totals[-1]` takes the votes for no target. */
static inline void NAMED(count_votes)(const ensemble *job, const int32_t *leaves, int64_t count,
                                      double *totals) {
    const REAL *weights = job->weights;
    for (int64_t i = 0; i < count; i++) {
        int32_t vote = ~leaves[i];
        do {
            double *total = &totals[job->votes[vote].target], weight = weights[vote];
            if (job->tally == RX_TALLY_SUM)
                *total += weight;
            else
                *total = job->tally == RX_TALLY_MIN ? fmin(*total, weight) : fmax(*total, weight);
            vote = job->votes[vote].next;
        } while (vote >= 0);
    }
}

static void NAMED(score_block)(void *argument, int64_t begin, int64_t end, int thread) {
    const ensemble *job = argument;
    int64_t rows = end - begin, width = job->targets + 1;
    const REAL *x = (const REAL *)job->x + begin * job->features;
    REAL *columns = rx_workspace_of(&job->columns, thread);
    double *totals = rx_workspace_of(&job->totals, thread);
    for (int64_t i = 0; i < rows * job->features; i++) {
        columns[2 * i] = x[i];
        columns[2 * i + 1] = -x[i];
    }
    /* fmin and fmax pass over a NaN. */
    for (int64_t i = 0; i < rows * width; i++)
        totals[i] = job->tally == RX_TALLY_SUM ? 0 : NAN;

    for (int64_t first = 0; first < job->trees; first += GROUP) {
        int64_t count = rx_lesser(GROUP, job->trees - first);
        for (int64_t row = 0; row < rows; row++) {
            int32_t leaves[GROUP];
            NAMED(descend)
            (job, columns + row * 2 * job->features, job->roots + first, count, leaves);
            if (job->targets == 1 && job->tally == RX_TALLY_SUM)
                totals[row * width + 1] += NAMED(sum_votes)(job, leaves, count);
            else
                NAMED(count_votes)(job, leaves, count, totals + row * width + 1);
        }
    }

    REAL *out = (REAL *)job->out + begin * job->targets;
    for (int64_t row = 0; row < rows; row++) {
        for (int64_t target = 1; target < width; target++) {
            double total = totals[row * width + target];
            *out++ = job->tally != RX_TALLY_SUM && isnan(total) ? 0 : (REAL)total;
        }
    }
}

#undef REAL
#undef NAMED

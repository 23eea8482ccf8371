/* Lending states to jobs, one at a time, and committing what succeeds.
 *
 * A job whose state is in use gives its worker up and waits here, to be submitted again in its
 * turn.
 */
#ifndef RELAXD_STATES_LENDING_H
#define RELAXD_STATES_LENDING_H

#include "states/table.h"

void states_open(state_table *out, uv_loop_t *loop, const options *settings, struct pool *workers);
/* Fails the jobs that wait, and deletes the states. */
void states_close(state_table *all);

/* Answers the petition of a job's worker. NULL is a refusal. The worker has the result, and must
 * give it back once it has sent its receipt or has ended. */
kept_state *states_grant(job *work, const petition *asked, grant *out);
void states_take_back(kept_state *lent);

/* For a job that the pool is done with. True if it now waits for its state, and is not done. */
bool states_make_wait(job *work);
/* Puts any refusal in the place of the job's answer. */
void states_explain(job *work);
/* For a job that has its final answer: commits a success, and gives up what the job had. */
void states_settle(job *work);

#endif

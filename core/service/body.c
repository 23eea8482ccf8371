#include "service/job.h"

void rx_unpack_request(rx_job *job) {
    rx_unpack_body(&job->bundle, &job->arena, job->request->body, &job->diagnostics);
}

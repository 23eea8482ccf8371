#include "service/models/paging.h"

void rx_service_on_content_read(rx_service *service, rx_content_listener *listener) {
    service->page_out = listener;
}

static void page_out(void *argument) {
    const rx_job *job = argument;
    const rx_model *model = job->model;
    if (model && model->store)
        job->service->page_out(model->store->user, model->content);
}

void rx_page_out_while_compiling(rx_job *job) {
    job->cpu.page_out = job->service->page_out ? page_out : NULL;
    job->cpu.page_out_argument = job;
}

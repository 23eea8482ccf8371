#include "pool/process.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/files.h"
#include "common/log.h"
#include "states/lending.h"

static void free_process(process *worker) {
    close_quietly(worker->socket);
    mailbox_unmap(worker->box);
    free(worker);
}

static void on_handle_closed(uv_handle_t *handle) {
    process *worker = handle->data;
    if (--worker->open_handles == 0)
        free_process(worker);
}

static void close_handles(process *worker) {
    worker->open_handles = 2;
    uv_close((uv_handle_t *)&worker->poll, on_handle_closed);
    uv_close((uv_handle_t *)&worker->handle, on_handle_closed);
}

static void stop_listening(process *worker) {
    worker->state = PROCESS_ENDING;
    uv_poll_stop(&worker->poll);
}

static void force_end(process *worker) {
    stop_listening(worker);
    uv_process_kill(&worker->handle, SIGKILL);
}

/* A worker reads what clients send, so nothing that it says is trusted. */
static bool is_header_text(const char *text, size_t capacity) {
    for (size_t i = 0; i < capacity; i++)
        if (text[i] < ' ' || text[i] > '~')
            return text[i] == '\0';
    return false;
}

static bool is_sound(const answer_head *head) {
    return head->status >= 200 && head->status <= 599 &&
           is_header_text(head->content_type, sizeof head->content_type) &&
           is_header_text(head->content_encoding, sizeof head->content_encoding) &&
           is_header_text(head->json_length, sizeof head->json_length) &&
           is_header_text(head->model_id, sizeof head->model_id);
}

bool process_accepts(const answer_head *head, const char *model) {
    return is_sound(head) && is_header_text(model, RX_MAX_NAME_LENGTH + 1);
}

/* For when the worker is done with its job, in whatever way. */
static void note_model(const process *worker) {
    job *work = worker->job;
    if (!work)
        return;
    memcpy(work->model, worker->box->model, sizeof work->model);
    if (!is_header_text(work->model, sizeof work->model))
        work->model[0] = '\0';
}

static void answer_petition(process *worker, petition *asked) {
    asked->id[sizeof asked->id - 1] = asked->model_id[sizeof asked->model_id - 1] = '\0';
    worker->job->timeout_ms = worker->box->timeout_ms;
    kept_state **lent = &worker->states[asked->kind == PETITION_CREATE];
    states_take_back(*lent);
    grant granted = {0};
    *lent = states_grant(worker->job, asked, &granted);
    if (!channel_send(worker->socket, &granted, sizeof granted, *lent ? (*lent)->fd : -1))
        force_end(worker);
}

static void take_states_back(process *worker) {
    for (size_t i = 0; i < COUNT_OF(worker->states); i++) {
        states_take_back(worker->states[i]);
        worker->states[i] = NULL;
    }
}

static void take_answer(process *worker, const receipt *packet, int file) {
    take_states_back(worker);
    worker->job->state.has_receipt = true;
    worker->job->state.tensor_bytes = packet->state_bytes;
    note_model(worker);
    worker->job->timing = packet->timing;
    answer *out = worker->job->answer;
    out->head = packet->head;
    if (file >= 0)
        payload_adopt_file(&out->body, file, packet->body_size);
    else if (packet->body_size > sizeof worker->box->body ||
             !payload_append(&out->body, worker->box->body, packet->body_size))
        answer_out_of_memory(out);
}

static void on_readable(uv_poll_t *poll, int status, int events) {
    (void)events;
    process *worker = poll->data;
    receipt packet;
    int file = -1;
    arrival result = channel_receive(worker->socket, &packet, sizeof packet, &file);
    if (result == NOTHING_YET && status == 0)
        return;
    job *finished = worker->job;
    if (result == ARRIVED && finished && packet.asks.kind != PETITION_NONE) {
        close_quietly(file);
        if (finished->flow)
            answer_petition(worker, &packet.asks);
        else
            force_end(worker); /* no run of a batch has a state */
        return;
    }
    bool is_answer = result == ARRIVED && finished && is_sound(&packet.head);
    bool is_greeting = result == ARRIVED && worker->state == PROCESS_STARTING;
    if (is_answer)
        take_answer(worker, &packet, file);
    else
        close_quietly(file);
    if (!is_answer && !is_greeting) {
        force_end(worker);
        return;
    }
    worker->state = PROCESS_SERVING;
    worker->has_served = true;
    worker->job = NULL;
    worker->events->available(worker, finished);
}

static void on_exit_of_worker(uv_process_t *handle, int64_t exit_status, int signal_number) {
    process *worker = handle->data;
    char how[96];
    if (signal_number)
        snprintf(how, sizeof how, "signal %d, %s", signal_number, strsignal(signal_number));
    else
        snprintf(how, sizeof how, "exit status %" PRId64, exit_status);
    stop_listening(worker);
    note_model(worker);
    take_states_back(worker);
    worker->events->ended(worker, how);
    close_handles(worker);
}

/* By way of /proc, a worker is this very program even after an upgrade has replaced the file. */
static int spawn(process *worker, const options *settings, int socket, int mailbox_fd,
                 int ledger_fd) {
    char **arguments = calloc((size_t)settings->argc + 2, sizeof *arguments);
    if (!arguments)
        return UV_ENOMEM;
    memcpy(arguments, settings->argv, (size_t)settings->argc * sizeof *arguments);
    arguments[0] = WORKER_PROGRAM_NAME;
    uv_stdio_container_t descriptors[] = {
        [STDERR_FILENO] = {UV_INHERIT_FD, {.fd = STDERR_FILENO}},
        [WORKER_SOCKET_FD] = {UV_INHERIT_FD, {.fd = socket}},
        [WORKER_MAILBOX_FD] = {UV_INHERIT_FD, {.fd = mailbox_fd}},
        [WORKER_LEDGER_FD] = {UV_INHERIT_FD, {.fd = ledger_fd}},
    };
    uv_process_options_t how = {
        .file = "/proc/self/exe",
        .args = arguments,
        .stdio = descriptors,
        .stdio_count = COUNT_OF(descriptors),
        .exit_cb = on_exit_of_worker,
    };
    int error = uv_spawn(worker->poll.loop, &worker->handle, &how);
    worker->handle.data = worker;
    if (error)
        close_handles(worker);
    free(arguments);
    return error;
}

/* On failure the worker is freed, now or when its handles have closed. */
static int connect_and_spawn(uv_loop_t *loop, process *worker, const options *settings,
                             process_account own) {
    int sockets[2] = {-1, -1};
    int mailbox_fd = mailbox_create();
    worker->box = mailbox_fd >= 0 ? mailbox_map(mailbox_fd) : NULL;
    int error = 0;
    if (!worker->box || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) != 0)
        error = uv_translate_sys_error(errno);
    worker->socket = sockets[0];
    if (!error)
        error = uv_poll_init(loop, &worker->poll, worker->socket);
    worker->poll.data = worker;
    if (error) {
        free_process(worker);
    } else {
        worker->box->account = own.index;
        error = spawn(worker, settings, sockets[1], mailbox_fd, own.ledger_fd);
    }
    close_quietly(sockets[1]);
    close_quietly(mailbox_fd);
    return error;
}

process *process_start(uv_loop_t *loop, const options *settings, process_account own,
                       const process_events *events, void *owner) {
    process *worker = calloc(1, sizeof *worker);
    int error = worker ? connect_and_spawn(loop, worker, settings, own) : UV_ENOMEM;
    if (error) {
        log_message(LOG_ERROR, "worker-not-started", uv_strerror(error));
        return NULL;
    }
    worker->owner = owner;
    worker->events = events;
    uv_poll_start(&worker->poll, UV_READABLE, on_readable);
    return worker;
}

order process_order_for(const job *work, const char *action, int64_t threads) {
    order packet = {
        .body_size = work->body.size,
        .fields_size = work->fields.size,
        .threads = threads,
        .queued_at = work->queued_at,
        .as_text = work->answer->as_text,
    };
    snprintf(packet.action, sizeof packet.action, "%s", action);
    snprintf(packet.target, sizeof packet.target, "%s", work->target);
    return packet;
}

bool process_give(process *worker, job *work, const char *action, int64_t threads) {
    order packet = process_order_for(work, action, threads);
    mailbox *box = worker->box;
    box->taken = false;
    box->timeout_ms = 0;
    box->model[0] = '\0';
    uint64_t now = uv_hrtime();
    if (work->fields.size)
        memcpy(box->fields, work->fields.data, work->fields.size);
    if (work->body.size && !work->body.in_file)
        memcpy(box->body, work->body.data, work->body.size);
    if (!channel_send(worker->socket, &packet, sizeof packet,
                      work->body.in_file ? work->body.fd : -1)) {
        force_end(worker);
        return false;
    }
    worker->job = work;
    work->started_at = now;
    work->worker_pid = worker->handle.pid;
    return true;
}

job *process_kill(process *worker) {
    note_model(worker);
    job *abandoned = worker->job;
    worker->job = NULL;
    force_end(worker);
    return abandoned;
}

void process_dismiss(process *worker) {
    stop_listening(worker);
    shutdown(worker->socket, SHUT_RDWR);
}

#include "worker/worker.h"

#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/channel.h"
#include "common/files.h"
#include "worker/actions.h"
#include "worker/housekeeper.h"
#include "worker/memory.h"
#include "worker/plugins.h"
#include "worker/sandbox.h"

/* Fresh pages cost more than most requests do, so what is freed stays in the heap for the next. */
static void keep_heap_warm(void) {
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, (int)RX_GIB);
    mallopt(M_TOP_PAD, (int)(2 * RX_MIB));
    mallopt(M_ARENA_MAX, 1);
}

static void follow_the_front(void) {
    prctl(PR_SET_NAME, WORKER_PROGRAM_NAME);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    /* These reach a whole process group, and the front needs its workers in order to drain. */
    signal(SIGINT, SIG_IGN);
    signal(SIGTERM, SIG_IGN);
    /* A write past the limit on file sizes should fail, as on a full disk. */
    signal(SIGXFSZ, SIG_IGN);
}

static bool send_bytes(mailbox *box, const task *work, rx_bytes body, int file) {
    receipt packet = {
        .head = work->own.head, .body_size = body.size, .state_bytes = work->state_bytes};
    if (work->reply)
        packet.timing = rx_reply_timing(work->reply);
    if (file < 0 && body.size)
        memcpy(box->body, body.data, body.size);
    return channel_send(WORKER_SOCKET_FD, &packet, sizeof packet, file);
}

static bool send_outcome(workshop *shop, task *work) {
    answer *own = &work->own;
    if (work->reply) {
        rx_bytes body = rx_reply_body(work->reply);
        if (body.size <= sizeof shop->box->body)
            return send_bytes(shop->box, work, body, -1);
        if (!memory_claim_reply(body.size) || !payload_append(&own->body, body.data, body.size)) {
            answer_out_of_memory(own);
            refuse_if_short(shop, work);
        }
    }
    return send_bytes(shop->box, work, (rx_bytes){own->body.data, own->body.size},
                      own->body.in_file ? own->body.fd : -1);
}

static bool serve_order(workshop *shop, const order *wanted, int body_file) {
    const mailbox *box = shop->box;
    task work = {
        .order = wanted,
        .fields = {box->fields, wanted->fields_size},
        .body = {box->body, wanted->body_size},
        .own = {.as_text = wanted->as_text},
    };
    bool in_file = body_file >= 0 || wanted->body_size > sizeof box->body;
    void *mapped = MAP_FAILED;
    if (in_file) {
        mapped = mmap(NULL, wanted->body_size, PROT_READ, MAP_SHARED | MAP_POPULATE, body_file, 0);
        work.body.data = mapped;
    }
    if (in_file && mapped == MAP_FAILED)
        answer_out_of_memory(&work.own);
    else
        perform(shop, &work);

    bool sent = send_outcome(shop, &work);
    task_clear(&work);
    if (mapped != MAP_FAILED)
        munmap(mapped, wanted->body_size);
    close_quietly(body_file);
    return sent;
}

static void serve(workshop *shop, housekeeper *keeper) {
    receipt ready = {0};
    bool open = channel_send(WORKER_SOCKET_FD, &ready, sizeof ready, -1);
    while (open) {
        order wanted;
        int body_file = -1;
        arrival result = channel_receive(WORKER_SOCKET_FD, &wanted, sizeof wanted, &body_file);
        open = result != CHANNEL_CLOSED;
        housekeeper_step_aside(keeper);
        if (result == NOTHING_YET)
            workshop_rest(shop);
        if (result == ARRIVED) {
            shop->box->taken = true;
            memory_begin_request(wanted.body_size);
            open = serve_order(shop, &wanted, body_file);
            memory_end_request();
        }
        if (result == ARRIVED && open)
            workshop_tidy(shop);
        housekeeper_step_in(keeper);
    }
}

int worker_main(const options *settings) {
    follow_the_front();
    keep_heap_warm();
    struct timeval rest = {.tv_sec = REST_SECONDS};
    mailbox *box = mailbox_map(WORKER_MAILBOX_FD);
    ledger *shared = box ? ledger_map(WORKER_LEDGER_FD) : NULL;
    if (!shared || setsockopt(WORKER_SOCKET_FD, SOL_SOCKET, SO_RCVTIMEO, &rest, sizeof rest) != 0) {
        complain("a worker cannot reach the daemon: %s", strerror(errno));
        return 1;
    }
    close(WORKER_MAILBOX_FD);
    close(WORKER_LEDGER_FD);
    memory_open(shared, &shared->workers[box->account]);

    workshop shop;
    housekeeper keeper;
    bool ready = workshop_open(&shop, settings, box, shared) && plugins_load(settings) &&
                 sandbox_enter(settings) && housekeeper_start(&keeper, &shop);
    if (ready) {
        serve(&shop, &keeper);
        housekeeper_stop(&keeper);
    }
    workshop_close(&shop);
    mailbox_unmap(box);
    return ready ? 0 : 1;
}

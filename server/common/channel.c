#include "common/channel.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/files.h"

typedef union control_buffer {
    char bytes[CMSG_SPACE(sizeof(int))];
    struct cmsghdr aligned;
} control_buffer;

int mailbox_create(void) {
    return create_sealed_memory("relaxd-mailbox", sizeof(mailbox));
}

mailbox *mailbox_map(int fd) {
    return map_shared_memory(fd, sizeof(mailbox));
}

void mailbox_empty(mailbox *box) {
    madvise(box->body, sizeof box->body, MADV_REMOVE);
}

void mailbox_unmap(mailbox *box) {
    if (box)
        munmap(box, sizeof *box);
}

bool channel_send(int socket, const void *packet, size_t size, int attached) {
    struct iovec piece = {(void *)packet, size};
    struct msghdr message = {.msg_iov = &piece, .msg_iovlen = 1};
    control_buffer control = {0};
    if (attached >= 0) {
        message.msg_control = &control;
        message.msg_controllen = sizeof control;
        control.aligned.cmsg_level = SOL_SOCKET;
        control.aligned.cmsg_type = SCM_RIGHTS;
        control.aligned.cmsg_len = CMSG_LEN(sizeof attached);
        memcpy(CMSG_DATA(&control.aligned), &attached, sizeof attached);
    }
    ssize_t sent = 0;
    do
        sent = sendmsg(socket, &message, MSG_NOSIGNAL);
    while (sent < 0 && errno == EINTR);
    return sent == (ssize_t)size;
}

arrival channel_receive(int socket, void *out_packet, size_t size, int *out_attached) {
    struct iovec piece = {out_packet, size};
    control_buffer control;
    struct msghdr message = {.msg_iov = &piece,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_LEN(sizeof(int))};
    *out_attached = -1;
    ssize_t got = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
    if (got < 0)
        return errno == EAGAIN || errno == EINTR ? NOTHING_YET : CHANNEL_CLOSED;
    const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    if (header && header->cmsg_type == SCM_RIGHTS && header->cmsg_len == CMSG_LEN(sizeof(int)))
        memcpy(out_attached, CMSG_DATA(header), sizeof *out_attached);
    if (got == (ssize_t)size)
        return ARRIVED;
    close_quietly(*out_attached);
    *out_attached = -1;
    return CHANNEL_CLOSED;
}

#include "front/traffic.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include <linux/tcp.h>

bool count_traffic(int socket, uint64_t *out_bytes) {
    struct tcp_info info = {0};
    socklen_t size = sizeof info;
    bool answered = getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &size) == 0;
    *out_bytes = info.tcpi_bytes_received + info.tcpi_bytes_acked;
    return answered && *out_bytes > 0;
}

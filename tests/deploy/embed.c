/* Built against the installed library: runs the request on standard input, and prints the reply. */
#include <relax/service.h>
#include <stdio.h>

int main(void) {
    static char body[1 << 16];
    size_t size = fread(body, 1, sizeof body, stdin);
    rx_service *service = rx_service_new(NULL);
    rx_request *request = rx_request_new("run", (rx_bytes){body, size});
    if (!service || !request)
        return 1;
    rx_reply *reply = rx_service_handle(service, request);
    rx_bytes text = rx_reply_body(reply);
    fwrite(text.data, 1, text.size, stdout);
    int status = rx_reply_http_status(reply);
    rx_reply_free(reply);
    rx_request_free(request);
    rx_service_free(service);
    return status != 200;
}

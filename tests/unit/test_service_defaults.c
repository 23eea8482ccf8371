/* The limits of a service that is given none. The daemon sets its own. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>

#include <cmocka.h>

#include "service/job.h"

static void a_body_past_the_default_is_refused_unread(void **state) {
    (void)state;
    size_t size = (size_t)RX_DEFAULT_BODY_BYTES + 1;
    void *unreadable = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(unreadable != MAP_FAILED);
    rx_service *service = rx_service_new(NULL);
    rx_request *request = rx_request_new("infer", (rx_bytes){unreadable, size});
    rx_reply *reply = rx_service_handle(service, request);
    assert_int_equal(rx_reply_http_status(reply), 413);
    rx_reply_free(reply);
    rx_request_free(request);
    rx_service_free(service);
    munmap(unreadable, size);
}

static void the_cache_has_its_default(void **state) {
    (void)state;
    rx_service *service = rx_service_new(NULL);
    assert_int_equal(service->settings[RX_SETTING_CACHE_BYTES], RX_DEFAULT_CACHE_BYTES);
    rx_service_free(service);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_body_past_the_default_is_refused_unread),
        cmocka_unit_test(the_cache_has_its_default),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Ranks that exchange tensors, disagree and fail. These also run under ThreadSanitizer. */
#include <stdio.h>
#include <string.h>

#include "relax/service.h"
#include "testing.h"

/* A race needs several tries to show. */
#define ROUNDS 10

static size_t occurrences(rx_bytes body, const char *text) {
    size_t count = 0;
    const char *at = body.data, *end = at + body.size;
    for (; (at = memmem(at, (size_t)(end - at), text, strlen(text))) != NULL; at++)
        count++;
    return count;
}

/* The reply to a run on four ranks must have `status`, and hold `text` that many times. */
static void expect(const char *program, const char *inputs, int status, const char *text,
                   size_t times) {
    char body[2048];
    (void)snprintf(body, sizeof body, "{\"ranks\": 4, \"inputs\": %s, \"module\": \"%s\"}", inputs,
                   program);
    rx_service *service = rx_service_new(NULL);
    rx_service_set(service, RX_SETTING_THREADS, 8);
    rx_request *request = rx_request_new("run", (rx_bytes){body, strlen(body)});
    for (int round = 0; round < ROUNDS; round++) {
        rx_reply *reply = rx_service_handle(service, request);
        rx_bytes answer = rx_reply_body(reply);
        if (rx_reply_http_status(reply) != status || occurrences(answer, text) != times)
            fail_msg("%.*s", (int)answer.size, (const char *)answer.data);
        rx_reply_free(reply);
    }
    rx_request_free(request);
    rx_service_free(service);
}

#define ONE_TO_FOUR "[[1], [2], [3], [4]]"

static void every_collective_in_a_row(void) {
    expect("fn main(x: int32[]) {"
           "  all = ccl.allgather(reshape(x, [1]), num_workers=4)"
           "  own = ccl.scatter_from_worker0(multiply(all, all), num_workers=4)"
           "  return add(ccl.allreduce(own), ccl.broadcast_from_worker0(x)) }",
           ONE_TO_FOUR, 200, "\"data\":[31]", 4);
}

static void large_tensors_with_threads_inside_each_rank(void) {
    expect("fn main(x: float32[]) {"
           "  a = broadcast_to(x, [256, 16])"
           "  return max(ccl.allreduce(matmul(a, ones([16, 256], dtype=\\\"float32\\\")))) }",
           ONE_TO_FOUR, 200, "\"data\":[160", 4);
}

static void one_rank_disagrees(void) {
    expect("fn main(x: int32[n]) { return ccl.allreduce(x) }", "[[[1]], [[2]], [[3, 3]], [[4]]]",
           422, "\"rank\":2", 1);
}

static void one_rank_returns_early(void) {
    expect("fn main(x: int32[]) {"
           "  return if less(x, 4) { return ccl.allreduce(x) } else { return x } }",
           ONE_TO_FOUR, 422, "rank 3 has returned", 1);
}

static void one_rank_fails_between_collectives(void) {
    expect("fn main(x: int32[]) {"
           "  return ccl.allreduce(divide(ccl.allreduce(x), subtract(x, 2))) }",
           ONE_TO_FOUR, 422, "\"severity\"", 1);
}

static void all_ranks_fail_at_once(void) {
    expect("fn main(x: int32[]) { return divide(x, subtract(ccl.allreduce(x), 10)) }", ONE_TO_FOUR,
           422, "division-by-zero", 1);
}

static void calls_that_are_compiled_during_the_run(void) {
    expect("fn main(x: int32[...]) { return sum(ccl.allreduce(square(x))) }", ONE_TO_FOUR, 200,
           "\"data\":[30]", 4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RX_TEST(every_collective_in_a_row),
        RX_TEST(large_tensors_with_threads_inside_each_rank),
        RX_TEST(one_rank_disagrees),
        RX_TEST(one_rank_returns_early),
        RX_TEST(one_rank_fails_between_collectives),
        RX_TEST(all_ranks_fail_at_once),
        RX_TEST(calls_that_are_compiled_during_the_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

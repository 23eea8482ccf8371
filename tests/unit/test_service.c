/* The service: its cache, and what a lack of memory does to it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "compile/weights.h"
#include "relax/service.h"
#include "service/job.h"
#include "testing.h"

#define MOST_MODELS 4

/* A model's id is its index. */
typedef struct memory_store {
    char contents[MOST_MODELS][1024];
    size_t sizes[MOST_MODELS], count;
    int opened, closed;
} memory_store;

static rx_status resolve(void *user, const char *reference, char out_id[RX_ID_SIZE]) {
    size_t index = strtoul(reference, NULL, 10);
    (void)snprintf(out_id, RX_ID_SIZE, "%064zu", index);
    return index < ((memory_store *)user)->count ? RX_OK : RX_NOT_FOUND;
}

static rx_status open_model(void *user, const char *id, rx_bytes *out_content) {
    memory_store *store = user;
    size_t index = strtoul(id, NULL, 10);
    *out_content = (rx_bytes){store->contents[index], store->sizes[index]};
    store->opened++;
    return RX_OK;
}

static void close_model(void *user, rx_bytes content) {
    (void)content;
    ((memory_store *)user)->closed++;
}

static rx_status save(void *user, const rx_bytes *pieces, size_t count, char out_id[RX_ID_SIZE]) {
    memory_store *store = user;
    size_t index = store->count++;
    for (size_t i = 0; i < count; i++) {
        memcpy(store->contents[index] + store->sizes[index], pieces[i].data, pieces[i].size);
        store->sizes[index] += pieces[i].size;
    }
    (void)snprintf(out_id, RX_ID_SIZE, "%064zu", index);
    return RX_OK;
}

static rx_service *new_service(memory_store *store) {
    return rx_service_new(&(rx_store){store, resolve, open_model, close_model, save});
}

/* Returns the status, after checking that a reply with `status` holds `text`. */
static int ask(rx_service *service, const char *action, const char *body, int status,
               const char *text) {
    rx_request *request = rx_request_new(action, (rx_bytes){body, strlen(body)});
    if (!request)
        return 0;
    rx_reply *reply = rx_service_handle(service, request);
    rx_bytes answer = rx_reply_body(reply);
    int got = rx_reply_http_status(reply);
    const char *wanted = got == status ? text : "out-of-memory";
    if (!memmem(answer.data, answer.size, wanted, strlen(wanted)))
        fail_msg("%d: %.*s", got, (int)answer.size, (const char *)answer.data);
    rx_reply_free(reply);
    rx_request_free(request);
    return got;
}

#define DOUBLING "fn main(x: float32[n]) { y = multiply(x, 2) return y }"
#define RUN_STORED "{\"model\": \"0\", \"inputs\": [[1, 2]]}"

static void a_warm_run_reads_nothing(void) {
    memory_store store = {0};
    rx_service *service = new_service(&store);
    assert_int_equal(ask(service, "upload", DOUBLING, 200, "\"id\""), 200);
    assert_string_equal(store.contents[0], DOUBLING);
    for (int i = 0; i < 3; i++)
        assert_int_equal(ask(service, "run", RUN_STORED, 200, "[2.0,4.0]"), 200);
    assert_int_equal(store.opened, 1);
    assert_int_equal(store.closed, 0);

    rx_service_set(service, RX_SETTING_CACHE_BYTES, 1);
    assert_int_equal(ask(service, "run", RUN_STORED, 200, "[2.0,4.0]"), 200);
    assert_int_equal(store.closed, 2);
    rx_service_free(service);
}

static void a_model_is_cached_up_to_the_last_byte(void) {
    memory_store store = {0};
    rx_service *service = new_service(&store);
    ask(service, "upload", DOUBLING, 200, "\"id\"");
    ask(service, "run", RUN_STORED, 200, "[2.0,4.0]");
    size_t needed = service->cache->own_arena.bytes + rx_program_bytes(service->cache->program);
    rx_service_set(service, RX_SETTING_CACHE_BYTES, (int64_t)needed - 1);
    ask(service, "run", RUN_STORED, 200, "[2.0,4.0]");
    assert_int_equal(store.closed, 2);

    rx_service_set(service, RX_SETTING_CACHE_BYTES, (int64_t)needed);
    for (int i = 0; i < 2; i++)
        ask(service, "run", RUN_STORED, 200, "[2.0,4.0]");
    assert_int_equal(store.opened, 3);
    rx_service_free(service);
}

static void a_container_of_another_version_is_named(void) {
    memory_store store = {0};
    rx_service *service = new_service(&store);
    ask(service, "upload", "{\"module\": \"" DOUBLING "\", \"shapes\": {\"x\": \"float32[3]\"}}",
        200, "\"id\"");
    assert_int_equal(ask(service, "describe", "{\"model\": \"0\"}", 200, "\"shape\":[3]"), 200);
    store.contents[0][8] = 2;
    assert_int_equal(ask(service, "describe", "{\"model\": \"0\"}", 422, "version 2"), 422);
    store.contents[0][8] = 1;
    store.sizes[0]--;
    assert_int_equal(ask(service, "describe", "{\"model\": \"0\"}", 400, "cut short"), 400);
    rx_service_free(service);
    assert_int_equal(store.opened, store.closed);
}

/* One Relu over float32[2]. */
#define ONNX_FILE "CAhCAhANOjAKDAoBeBIBeSIEUmVsdVoPCgF4EgoKCAgBEgQKAggCYg8KAXkSCgoICAESBAoCCAI="
#define PART(name, content) "--b\nContent-Disposition: form-data; name=" name "\n\n" content "\n"

static void any_allocation_may_fail(void) {
    static const struct {
        const char *action, *body;
        int status;
        const char *text;
    } cases[] = {
        {"run", RUN_STORED, 200, "[2.0,4.0]"},
        {"run", "{\"model\": \"0\", \"inputs\": \"random\", \"trace\": true}", 200, "first_nan"},
        {"legalize", "{\"module\": \"" DOUBLING "\", \"format\": \"text\"}", 200, "return y"},
        {"infer", "fn main() { return nothing }", 422, ""},
        {"run", "{\"module\": {\"onnx\": \"" ONNX_FILE "\"}, \"inputs\": [[-1, 3]]}", 200,
         "[0.0,3.0]"},
        {"run", PART("module", DOUBLING) PART("x", "[1, 2]") PART("profile", "1") "--b--", 200,
         "kernels"},
        {"run", "{\"model\": \"0\", \"inputs\": \"random\", \"ranks\": 2}", 200, "fields"},
        {"upload", PART("module", DOUBLING) PART("assume", "n <= 4") "--b--", 200, "n <= 4"},
        {"transform",
         PART("module", "fn main(x: float32[n]) { return sum(exp(x)) }")
             PART("passes", "gradient,fuse") "--b--",
         200, "main_adjoint"},
        {"ops", "", 200, "nn.softmax"},
    };
    for (size_t i = 0; i < RX_COUNT_OF(cases); i++) {
        bool reached = true;
        for (long countdown = 1; reached; countdown++) {
            memory_store store = {.contents = {DOUBLING}, .sizes = {strlen(DOUBLING)}, .count = 1};
            rx_service *service = new_service(&store);
            rx_fail_allocation(countdown);
            ask(service, cases[i].action, cases[i].body, cases[i].status, cases[i].text);
            reached = rx_fail_allocation(0) == 0;
            assert_int_equal(
                ask(service, cases[i].action, cases[i].body, cases[i].status, cases[i].text),
                cases[i].status);
            rx_service_free(service);
            assert_int_equal(store.opened, store.closed);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RX_TEST(a_warm_run_reads_nothing),
        RX_TEST(a_model_is_cached_up_to_the_last_byte),
        RX_TEST(a_container_of_another_version_is_named),
        RX_TEST(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

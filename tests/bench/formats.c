/* Times tensors through JSON, beside cJSON on the same data, and whole small requests. Each figure
 * is the least processor time of several rounds. */
#include <cjson/cJSON.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "formats/json/values.h"
#include "formats/json/writer.h"
#include "relax/service.h"

#define DECIMAL_ELEMENTS 300000

typedef struct sample {
    rx_cpu cpu;
    rx_tensor tensor;
    bool base64;
    rx_bytes text;
    rx_service *service;
} sample;

static double least_millis(void (*work)(sample *), sample *data, int rounds) {
    double least = INFINITY;
    for (int i = 0; i < rounds; i++) {
        struct timespec start, end;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
        work(data);
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
        least = fmin(least, (double)(end.tv_sec - start.tv_sec) * 1e3 +
                                (double)(end.tv_nsec - start.tv_nsec) / 1e6);
    }
    return least;
}

static rx_bytes tensor_text(rx_arena *arena, sample *data) {
    rx_text out = {.arena = arena};
    rx_json_open(&out, '{');
    rx_json_put_tensor_members(&out, &data->cpu, &data->tensor, data->base64);
    rx_json_close(&out, '}');
    return (rx_bytes){out.data, out.length};
}

static void write_ours(sample *data) {
    rx_arena arena = {0};
    tensor_text(&arena, data);
    rx_arena_free(&arena);
}

static void read_ours(sample *data) {
    rx_arena arena = {0};
    rx_diagnostics diagnostics = {.arena = &arena};
    rx_json_reader reader = {&arena, &diagnostics};
    rx_json_read_tensor(&reader, rx_json_parse(&arena, data->text, &diagnostics),
                        data->tensor.dtype, false);
    rx_arena_free(&arena);
}

static void write_cjson(sample *data) {
    int count = (int)rx_tensor_count(&data->tensor);
    cJSON *array = data->tensor.dtype == RX_FLOAT32
                       ? cJSON_CreateFloatArray(data->tensor.data, count)
                       : cJSON_CreateDoubleArray(data->tensor.data, count);
    cJSON_free(cJSON_PrintUnformatted(array));
    cJSON_Delete(array);
}

static void read_cjson(sample *data) {
    cJSON_Delete(cJSON_ParseWithLength(data->text.data, data->text.size));
}

static sample make_sample(rx_arena *arena, rx_dtype dtype, int64_t count, bool base64) {
    sample data = {.tensor = rx_tensor_new(arena, dtype, 1, &count), .base64 = base64};
    for (int64_t i = 0; i < count; i++)
        rx_store_double(dtype, rx_tensor_element(&data.tensor, i), 3 * sin((double)(i * i)));
    data.text = tensor_text(arena, &data);
    return data;
}

static void compare(const char *label, void (*ours)(sample *), void (*theirs)(sample *),
                    sample *data) {
    double our_time = least_millis(ours, data, 7), their_time = least_millis(theirs, data, 3);
    printf("%-14s %7.1f ns an element, cJSON %7.1f: %4.1f times as fast\n", label,
           our_time * 1e6 / DECIMAL_ELEMENTS, their_time * 1e6 / DECIMAL_ELEMENTS,
           their_time / our_time);
}

static void infer(sample *data) {
    rx_request *request = rx_request_new("infer", data->text);
    rx_reply *reply = rx_service_handle(data->service, request);
    if (rx_reply_http_status(reply) != 200)
        rx_throw(RX_CODE_INTERNAL_ERROR, "the request failed");
    rx_reply_free(reply);
    rx_request_free(request);
}

static void time_inference(rx_arena *arena, int bindings) {
    rx_text module = {.arena = arena};
    rx_text_add(&module, "{\"functions\": {\"main\": {\"params\": [{\"name\": \"x0\", "
                         "\"struct_info\": \"float32[n, 4]\"}], \"body\": [");
    for (int i = 0; i < bindings; i++)
        rx_text_printf(&module,
                       "%s{\"let\": \"x%d\", \"op\": \"add\", \"args\": [\"x%d\", \"x0\"]}",
                       i ? ", " : "", i + 1, i);
    rx_text_printf(&module, "], \"return\": \"x%d\"}}}", bindings);
    sample data = {.text = {module.data, module.length}, .service = rx_service_new(NULL)};
    printf("infer, %6d bindings %10.1f us\n", bindings,
           1e3 * least_millis(infer, &data, 3 + 1000 / bindings));
    rx_service_free(data.service);
}

static void measure(void *argument) {
    rx_arena *arena = argument;
    sample singles = make_sample(arena, RX_FLOAT32, DECIMAL_ELEMENTS, false);
    sample doubles = make_sample(arena, RX_FLOAT64, DECIMAL_ELEMENTS, false);
    compare("read float32", read_ours, read_cjson, &singles);
    compare("read float64", read_ours, read_cjson, &doubles);
    compare("write float32", write_ours, write_cjson, &singles);
    compare("write float64", write_ours, write_cjson, &doubles);

    sample image = make_sample(arena, RX_FLOAT32, INT64_C(3) * 224 * 224, true);
    sample result = make_sample(arena, RX_FLOAT32, 100000, true);
    printf("read 602 kB as base64  %7.3f ms\n", least_millis(read_ours, &image, 50));
    printf("write 400 kB as base64 %7.3f ms\n", least_millis(write_ours, &result, 50));
    time_inference(arena, 3);
    time_inference(arena, 1000);
    time_inference(arena, 100000);
}

int main(void) {
    rx_arena arena = {0};
    rx_failure failure;
    bool measured = rx_guard(measure, &arena, &failure);
    if (!measured)
        (void)fprintf(stderr, "%s\n", failure.message);
    rx_arena_free(&arena);
    return measured ? EXIT_SUCCESS : EXIT_FAILURE;
}

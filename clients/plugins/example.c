/* A plugin with one external function for each way of calling. Build one like it with
 *     cc -shared -fPIC example.c -o example.so
 * and load it with `relaxd --plugin example.so`. */
#include <relax/external.h>
#include <stdatomic.h>
#include <stdbool.h>

static bool is_floats(const rx_any *value) {
    if (value->kind != RX_ANY_TENSOR)
        return false;
    return value->tensor->dtype.code == kDLFloat && value->tensor->dtype.bits == 32;
}

static int64_t count_of(const DLTensor *tensor) {
    int64_t count = 1;
    for (int axis = 0; axis < tensor->ndim; axis++)
        count *= tensor->shape[axis];
    return count;
}

/* For call_dps_packed: (x, y, out). A module chooses the arguments, so check them all. */
static rx_status add(void *user, rx_context *context, const rx_any *args, size_t count,
                     rx_any *out_result) {
    (void)user, (void)out_result;
    if (count != 3 || !is_floats(&args[0]) || !is_floats(&args[1]) || !is_floats(&args[2]))
        return rx_fail_call(context, "it takes two float32 tensors and an output");
    const DLTensor *out = rx_writable(context, 2);
    if (!out)
        return RX_INVALID;
    int64_t length = count_of(out);
    if (count_of(args[0].tensor) != length || count_of(args[1].tensor) != length)
        return rx_fail_call(context, "the tensors differ in size");
    const float *x = args[0].tensor->data, *y = args[1].tensor->data;
    float *sums = out->data;
    for (int64_t i = 0; i < length; i++)
        sums[i] = x[i] + y[i];
    return RX_OK;
}

/* For call_pure_packed: the positive elements of a tensor, however many there are. */
static rx_status positives(void *user, rx_context *context, const rx_any *args, size_t count,
                           rx_any *out_result) {
    (void)user;
    if (count != 1 || !is_floats(&args[0]))
        return rx_fail_call(context, "it takes one float32 tensor");
    const float *x = args[0].tensor->data;
    int64_t length = count_of(args[0].tensor), found = 0;
    for (int64_t i = 0; i < length; i++)
        found += x[i] > 0;
    const DLTensor *out = rx_new_tensor(context, args[0].tensor->dtype, 1, &found);
    if (!out)
        return RX_NO_MEMORY;
    float *next = out->data;
    for (int64_t i = 0; i < length; i++)
        if (x[i] > 0)
            *next++ = x[i];
    *out_result = (rx_any){RX_ANY_TENSOR, .tensor = out};
    return RX_OK;
}

/* For call_inplace_packed: (x, factor). */
static rx_status scale(void *user, rx_context *context, const rx_any *args, size_t count,
                       rx_any *out_result) {
    (void)user, (void)out_result;
    if (count != 2 || !is_floats(&args[0]) || args[1].kind != RX_ANY_FLOAT)
        return rx_fail_call(context, "it takes a float32 tensor and a float");
    const DLTensor *tensor = rx_writable(context, 0);
    if (!tensor)
        return RX_INVALID;
    float *x = tensor->data;
    for (int64_t i = 0, length = count_of(tensor); i < length; i++)
        x[i] *= (float)args[1].real;
    return RX_OK;
}

/* An impure function: how often this worker has called it. Ranks may do so at once. */
static rx_status count_calls(void *user, rx_context *context, const rx_any *args, size_t count,
                             rx_any *out_result) {
    (void)context, (void)args, (void)count;
    *out_result = (rx_any){RX_ANY_INT, .integer = atomic_fetch_add((atomic_llong *)user, 1) + 1};
    return RX_OK;
}

rx_status rx_plugin_init(const char *argument) {
    (void)argument;
    static atomic_llong calls;
    bool registered = rx_register_function("example.add", add, NULL) == RX_OK &&
                      rx_register_function("example.positives", positives, NULL) == RX_OK &&
                      rx_register_function("example.scale", scale, NULL) == RX_OK &&
                      rx_register_function("example.count_calls", count_calls, &calls) == RX_OK;
    return registered ? RX_OK : RX_INVALID;
}

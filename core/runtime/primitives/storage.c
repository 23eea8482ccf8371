/* Storage, and tensors that are views of its bytes. */
#include <inttypes.h>
#include <string.h>

#include "runtime/primitives.h"

/* A copy serves where a view cannot: of scratch memory, unaligned, or of bytes taken as bools. */
static void output_bytes(rx_launch *launch, const rx_tensor *bytes, int64_t offset,
                         rx_tensor view) {
    size_t available = rx_tensor_bytes(bytes), needed = rx_tensor_bytes(&view);
    if (offset < 0 || (uint64_t)offset > available || needed > available - (size_t)offset)
        rx_throw(RX_CODE_INDEX_OUT_OF_RANGE,
                 "%s needs %zu bytes from offset %" PRId64 ", but there are %zu in all",
                 rx_tensor_string(launch->machine->host->arena, &view), needed, offset, available);
    view.data = (char *)bytes->data + offset;
    if (bytes->data == rx_input(launch, 0)->data && rx_tensor_is_aligned(&view) &&
        view.dtype != RX_BOOL) {
        rx_output_view(launch, &view, 0);
        return;
    }
    const rx_tensor *copy = rx_output_as(launch, &view);
    view.dtype = view.dtype == RX_BOOL ? RX_UINT8 : view.dtype;
    rx_kernel_copy(launch->cpu, &view, copy);
}

static void run_storage(rx_launch *launch) {
    const rx_tensor *size = rx_input(launch, 0);
    rx_tensor form = rx_tensor_of(RX_UINT8, size->rank, size->shape);
    memset(rx_output_as(launch, &form)->data, 0, rx_tensor_bytes(&form));
    launch->result->kind = RX_VALUE_STORAGE;
}

RX_PRIMITIVE(storage, .params_size = 0);

static void run_tensor_in_storage(rx_launch *launch) {
    if (launch->args[0]->kind != RX_VALUE_STORAGE)
        rx_throw(RX_CODE_ARGUMENT_KIND, "argument `storage` must be a storage, not %s",
                 rx_value_string(launch->machine->host->arena, launch->args[0]));
    const rx_tensor *shape = rx_input(launch, 2);
    output_bytes(launch, rx_input(launch, 0), rx_input_int(launch, 1),
                 rx_tensor_of(launch->type->dtype, shape->rank, shape->shape));
}

RX_PRIMITIVE(tensor_in_storage, .aliases = RX_ARG(0));

static void run_view(rx_launch *launch) {
    const rx_tensor *data = rx_input(launch, 0);
    rx_tensor bytes = rx_row_major(launch->cpu, data, data->dtype);
    output_bytes(launch, &bytes, rx_input(launch, 3) ? rx_input_int(launch, 3) : 0,
                 rx_form_of(launch, launch->type));
}

RX_PRIMITIVE(view, .aliases = RX_ARG(0));

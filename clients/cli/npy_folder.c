#include "npy_folder.h"

#include <endian.h>
#include <errno.h>
#include <sys/stat.h>

#include "escape.h"
#include "files.h"
#include "interface.h"

#define NPY_MAGIC "\x93NUMPY\x01\x00"
/* Safetensors keeps this key, under which the daemon says where it put a result of this name. */
#define METADATA "__metadata__"
enum { NPY_ALIGNMENT = 64 };

static const char *npy_type(const cJSON *tensor) {
    static const char *const types[][2] = {{"BOOL", "|b1"}, {"I8", "|i1"},  {"I16", "<i2"},
                                           {"I32", "<i4"},  {"I64", "<i8"}, {"U8", "|u1"},
                                           {"U16", "<u2"},  {"U32", "<u4"}, {"U64", "<u8"},
                                           {"F16", "<f2"},  {"F32", "<f4"}, {"F64", "<f8"}};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (same(types[i][0], text_member(tensor, "dtype")))
            return types[i][1];
    die("`%s` is %s, which a .npy file cannot hold; save to FILE.safetensors", tensor->string,
        text_or_empty(tensor, "dtype"));
}

/* Strings come as code points, along one more axis. */
static void write_npy(const char *path, const cJSON *tensor, bool is_text, rx_bytes data) {
    const cJSON *shape = member(tensor, "shape");
    const cJSON *width = is_text ? cJSON_GetArrayItem(shape, cJSON_GetArraySize(shape) - 1) : NULL;
    const char *type = width ? formatted("<U%s", dim_text(width)) : npy_type(tensor);
    buffer *header = buffer_new();
    buffer_add(header, formatted("{'descr': '%s', 'fortran_order': False, 'shape': (", type));
    const cJSON *extent;
    cJSON_ArrayForEach (extent, shape)
        if (extent != width)
            buffer_add(header, formatted("%s,", dim_text(extent)));
    buffer_add(header, ")}");
    while ((sizeof NPY_MAGIC - 1 + sizeof(uint16_t) + header->size + 1) % NPY_ALIGNMENT)
        buffer_add(header, " ");
    buffer_add(header, "\n");

    FILE *out = open_output(path);
    fwrite(NPY_MAGIC, 1, sizeof NPY_MAGIC - 1, out);
    fwrite(&(uint16_t){htole16((uint16_t)header->size)}, sizeof(uint16_t), 1, out);
    fwrite(header->data, 1, header->size, out);
    fwrite(data.data, 1, data.size, out);
    close_output(out, path);
}

void write_npy_folder(const char *folder, rx_bytes safetensors) {
    uint64_t header_size = 0;
    if (safetensors.size >= sizeof header_size)
        memcpy(&header_size, safetensors.data, sizeof header_size);
    header_size = le64toh(header_size);
    if (header_size == 0 || header_size > safetensors.size - sizeof header_size)
        die("the results are not in safetensors");
    const char *header = (const char *)safetensors.data + sizeof header_size;
    double data_size = (double)(safetensors.size - sizeof header_size - header_size);
    if (mkdir(folder, 0777) != 0 && errno != EEXIST)
        die("cannot make %s: %s", folder, strerror(errno));

    const cJSON *tensor, *tensors = json_parse((rx_bytes){header, header_size});
    const char *stand_in = text_member(member(tensors, METADATA), METADATA);
    cJSON_ArrayForEach (tensor, tensors) {
        if (same(tensor->string, METADATA))
            continue;
        const cJSON *offsets = member(tensor, "data_offsets");
        double start = cJSON_GetNumberValue(cJSON_GetArrayItem(offsets, 0));
        double end = cJSON_GetNumberValue(cJSON_GetArrayItem(offsets, 1));
        if (!tensor->string || !(0 <= start && start <= end && end <= data_size))
            die("the results are damaged");
        const char *name = same(tensor->string, stand_in) ? METADATA : tensor->string;
        /* A model chooses its outputs' names, but not where they are written. */
        const char *path = formatted("%s%s.npy", folder, uri_encoded(name, ""));
        const char *dtype = text_member(member(tensors, METADATA), formatted("dtype:%s", name));
        write_npy(path, tensor, same(dtype, "string"),
                  (rx_bytes){header + header_size + (size_t)start, (size_t)(end - start)});
        printf("%s\n", visible(path));
    }
}

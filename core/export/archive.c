/* The steps of an export, and its tar archive. Nothing in it tells when or where it was made. */
#include <stdio.h>
#include <string.h>

#include "export/export.h"

#define TAR_BLOCK 512
#define LARGEST_OCTAL_SIZE ((size_t)077777777777)

static void stop_on_error(const rx_export *e) {
    if (rx_diagnostics_status(e->diagnostics) != RX_OK)
        rx_abandon();
}

void rx_prepare_export(rx_export *e) {
    rx_survey_plan(e);
    stop_on_error(e);
    rx_find_signature(e);
    stop_on_error(e);
    rx_bound_memory(e);
    rx_save_model(e);
}

/* The header of a file, as POSIX's ustar has it. */
typedef struct tar_header {
    char name[100], mode[8], owner[8], group[8], size[12], time[12], checksum[8];
    char type, link[100], magic[6], version[2], rest[247];
} tar_header;

/* A size of 8 GiB or more is written in base 256, as GNU tar began and others read. */
static void put_size(char *field, size_t width, size_t size) {
    if (size <= LARGEST_OCTAL_SIZE) {
        (void)snprintf(field, width, "%011zo", size);
        return;
    }
    for (size_t i = width; i-- > 1; size >>= 8)
        field[i] = (char)(size & 0xff);
    field[0] = (char)0x80;
}

static void put_header(rx_text *out, const char *path, size_t size) {
    tar_header header = {.mode = "0000644",
                         .owner = "0000000",
                         .group = "0000000",
                         .time = "00000000001",
                         .type = '0',
                         .magic = "ustar",
                         .version = {'0', '0'}};
    RX_ASSERT(strlen(path) < sizeof header.name);
    memcpy(header.name, path, strlen(path) + 1);
    put_size(header.size, sizeof header.size, size);
    memset(header.checksum, ' ', sizeof header.checksum);
    unsigned sum = 0;
    for (size_t i = 0; i < sizeof header; i++)
        sum += ((const unsigned char *)&header)[i];
    (void)snprintf(header.checksum, sizeof header.checksum - 1, "%06o", sum & 0777777);
    rx_text_append(out, (const char *)&header, sizeof header);
}

static void put_zeros(rx_text *out, size_t count) {
    memset(rx_text_reserve(out, count), 0, count);
    out->length += count;
}

static void put_text_file(rx_text *out, const char *path, const char *text) {
    put_header(out, path, strlen(text));
    rx_text_add(out, text);
    put_zeros(out, -out->length % TAR_BLOCK);
}

void rx_write_header(const rx_export *e, rx_text *out) {
    rx_table fields = rx_template_fields(e, &(rx_strings){0});
    rx_text_add(out, rx_fill_template(e, &fields, "model.h"));
}

void rx_write_archive(const rx_export *e, rx_text *out) {
    static const char *const plain[] = {"README.md", "Makefile", "CMakeLists.txt", "example.c"};
    rx_strings files = rx_needed_files(e);
    rx_table fields = rx_template_fields(e, &files);
    rx_table_set(&fields, e->arena, "example", rx_fill_template(e, &fields, "example.c"));
    for (size_t i = 0; i < RX_COUNT_OF(plain); i++)
        put_text_file(out, plain[i], rx_fill_template(e, &fields, plain[i]));
    put_text_file(out, rx_format(e->arena, "%s.h", e->name),
                  rx_fill_template(e, &fields, "model.h"));
    put_text_file(out, rx_format(e->arena, "%s.c", e->name),
                  rx_fill_template(e, &fields, "model.c"));
    for (size_t i = 0; i < files.count; i++)
        put_text_file(out, files.items[i], rx_embedded_file(files.items[i]));

    put_header(out, rx_format(e->arena, "%s.bin", e->name), e->layout.size);
    rx_text_reserve(out, e->layout.size + 3 * (size_t)TAR_BLOCK);
    for (size_t i = 0; i < e->file.count; i++)
        rx_text_append(out, e->file.items[i].data, e->file.items[i].size);
    put_zeros(out, -out->length % TAR_BLOCK + 2 * (size_t)TAR_BLOCK);
}

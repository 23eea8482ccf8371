/* relaxctl export: a model as a C library, unpacked into a folder. */
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "commands.h"
#include "files.h"
#include "model.h"
#include "report.h"

enum { BLOCK = 512, NAME_SIZE = 100, SIZE_AT = 124, SIZE_LENGTH = 12, TYPE_AT = 156 };

static size_t size_in(const unsigned char *header) {
    const unsigned char *field = header + SIZE_AT;
    bool is_binary = field[0] & 0x80;
    size_t size = 0;
    for (size_t i = is_binary;
         i < SIZE_LENGTH && (is_binary || (field[i] >= '0' && field[i] <= '7')); i++)
        size = is_binary ? size << 8 | field[i] : size << 3 | (size_t)(field[i] - '0');
    return size;
}

/* Whatever answers at the URL, it may write only plain files, and only below the folder. */
static const char *path_in(const unsigned char *header) {
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./";
    const char *path = formatted("%.*s", NAME_SIZE, (const char *)header);
    if (header[TYPE_AT] != '0' || path[strspn(path, allowed)] || *path == '/' || *path == '.' ||
        strstr(path, "/."))
        die("the archive has an entry that is not a plain file of an export");
    return path;
}

static void make_folders_for(char *path) {
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(path, 0777) != 0 && errno != EEXIST)
            die("cannot make the folder %s: %s", path, strerror(errno));
        *slash = '/';
    }
}

typedef void visitor(char *path, rx_bytes content);

static void visit_files(const char *folder, rx_bytes archive, visitor *visit) {
    const unsigned char *bytes = archive.data;
    for (size_t at = 0;;) {
        if (at > archive.size || archive.size - at < BLOCK)
            die("the archive is cut short");
        if (!bytes[at])
            return;
        size_t size = size_in(bytes + at);
        if (size > archive.size - at - BLOCK)
            die("the archive is cut short");
        visit(formatted("%s/%s", folder, path_in(bytes + at)),
              (rx_bytes){bytes + at + BLOCK, size});
        at += BLOCK + size + -size % BLOCK;
    }
}

static void refuse_if_present(char *path, rx_bytes content) {
    (void)content;
    struct stat status;
    if (lstat(path, &status) == 0)
        die("%s exists, and its folder holds no earlier export; name a new folder", path);
}

static void save(char *path, rx_bytes content) {
    make_folders_for(path);
    write_file(path, content);
}

/* An export has a Makefile and a README.md, which must not replace those of a project. */
static void unpack(const char *folder, rx_bytes archive) {
    struct stat status;
    if (stat(formatted("%s/core/library/saved.h", folder), &status) != 0 ||
        stat(formatted("%s/core/export", folder), &status) == 0)
        visit_files(folder, archive, refuse_if_present);
    visit_files(folder, archive, save);
}

outcome command_export(const session *self) {
    const char *output = flag_value(self->given, FLAG_OUTPUT);
    if (!output || !*output)
        die("`export` needs --output FOLDER, or --output FILE.tar");
    request asked = new_request("POST", "export");
    add_model(self, &asked, self->given->operands[0]);
    add_option(&asked, "format", "json");
    response answer = send_request(self, &asked);
    print_diagnostics(self, diagnostics_of(&answer));
    outcome result = outcome_of(self, &asked, &answer);
    if (result == OUTCOME_FINE && ends_with(output, ".tar"))
        write_file(output, answer.body);
    else if (result == OUTCOME_FINE)
        unpack(output, answer.body);
    return result;
}

#include "patterns.h"

#include <glob.h>
#include <sys/stat.h>

const char *pattern_of_path(const char *path) {
    buffer *pattern = buffer_new();
    for (; *path; path++) {
        buffer_add(pattern, strchr("*?[\\", *path) ? "\\" : "");
        buffer_append(pattern, path, 1);
    }
    return pattern->data;
}

/* Folders come with a slash at the end. */
static const cJSON *expanded(const char *folder, const char *pattern) {
    cJSON *paths = json_array();
    glob_t found = {0};
    if (glob(formatted("%s%s", pattern_of_path(folder), pattern), GLOB_MARK, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++)
            append_text(paths, found.gl_pathv[i]);
    globfree(&found);
    return paths;
}

/* Of a folder. It may lead back up, so `**` does not follow it. */
static bool is_link(const char *folder) {
    struct stat status;
    return lstat(formatted("%.*s", (int)strlen(folder) - 1, folder), &status) == 0 &&
           S_ISLNK(status.st_mode);
}

static void add_matches(const char *folder, const char *pattern, cJSON *out_files) {
    size_t scope = scope_open();
    const char *deep = strstr(pattern, "**/");
    bool starts_deep = deep == pattern;
    deep = starts_deep ? deep : strstr(pattern, "/**/");
    const char *head = starts_deep ? "*"
                       : deep      ? formatted("%.*s", (int)(deep - pattern), pattern)
                                   : pattern;
    if (starts_deep)
        add_matches(folder, pattern + strlen("**/"), out_files);
    const cJSON *path, *paths = expanded(folder, head);
    cJSON_ArrayForEach (path, paths) {
        bool is_folder = ends_with(path->valuestring, "/");
        if (!deep && !is_folder)
            append_text(out_files, path->valuestring);
        else if (deep && is_folder && !(starts_deep && is_link(path->valuestring)))
            add_matches(path->valuestring, starts_deep ? pattern : deep + 1, out_files);
    }
    scope_close(scope);
}

const cJSON *files_matching(const char *folder, const char *pattern) {
    cJSON *files = json_array();
    while (strncmp(pattern, "./", 2) == 0)
        pattern += 2;
    add_matches(*pattern == '/' ? "" : folder, pattern, files);
    return files;
}

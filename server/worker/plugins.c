#include "worker/plugins.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "relax/external.h"

typedef rx_status plugin_init(const char *argument);

static bool load(const char *specification) {
    int length = (int)strcspn(specification, "=");
    const char *argument = specification[length] ? specification + length + 1 : "";
    /* Without a slash, dlopen would search the system's libraries. */
    const char *prefix = memchr(specification, '/', (size_t)length) ? "" : "./";
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s%.*s", prefix, length, specification) >= (int)sizeof path)
        return complain("the path of a plugin is too long");

    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return complain("cannot load a plugin: %s", dlerror());
    plugin_init *init = (plugin_init *)dlsym(library, "rx_plugin_init");
    if (!init)
        return complain("%s is not a plugin: it has no rx_plugin_init", path);
    rx_status status = init(argument);
    return status == RX_OK ||
           complain("the plugin %s did not start: rx_plugin_init returned %d", path, (int)status);
}

bool plugins_load(const options *settings) {
    for (int i = 0; i < settings->plugins.count; i++)
        if (!load(settings->plugins.items[i]))
            return false;
    return true;
}

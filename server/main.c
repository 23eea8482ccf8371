/* One program plays two parts: the front, which speaks HTTP and never parses a model, and the
 * workers that it starts, which do everything else. */
#include <string.h>

#include "common/channel.h"
#include "common/options.h"
#include "front/front.h"
#include "worker/worker.h"

int main(int argc, char **argv) {
    options settings;
    int exit_status = 0;
    if (!options_parse(&settings, argc, argv, &exit_status))
        return exit_status;
    bool is_worker = argc > 0 && strcmp(argv[0], WORKER_PROGRAM_NAME) == 0;
    return is_worker ? worker_main(&settings) : front_main(&settings);
}

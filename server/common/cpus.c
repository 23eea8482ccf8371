#include "common/cpus.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/files.h"

/* Reads up to two numbers. What is missing or no number, such as "max", gives 0. */
static void read_numbers(const char *directory, const char *file, long out[2]) {
    char path[2 * PATH_MAX];
    char text[64] = "";
    snprintf(path, sizeof path, "%s/%s", directory, file);
    read_text_file(AT_FDCWD, path, text, sizeof text);
    char *rest = NULL;
    out[0] = strtol(text, &rest, 10);
    out[1] = strtol(rest, NULL, 10);
}

static int quota_in(const char *directory) {
    long numbers[2];
    read_numbers(directory, "cpu.max", numbers);
    long quota = numbers[0];
    long period = numbers[1];
    if (quota <= 0) { /* the first version of cgroups has a file for each */
        read_numbers(directory, "cpu.cfs_quota_us", numbers);
        quota = numbers[0];
        read_numbers(directory, "cpu.cfs_period_us", numbers);
        period = numbers[0];
    }
    if (quota <= 0 || period <= 0 || quota / period >= INT_MAX)
        return INT_MAX;
    return (int)((quota + period - 1) / period);
}

/* A container may see its own group as the root, so groups that are not there are passed over. */
static int tightest_quota(const char *mount, const char *controllers, const char *group) {
    char directory[PATH_MAX];
    snprintf(directory, sizeof directory, "%s/%s%s", mount, controllers, group);
    int tightest = INT_MAX;
    for (;;) {
        int quota = quota_in(directory);
        tightest = quota < tightest ? quota : tightest;
        char *slash = strrchr(directory + strlen(mount), '/');
        if (!slash)
            return tightest;
        *slash = '\0';
    }
}

int cgroup_cpus(const char *membership, const char *mount) {
    char copy[8192];
    snprintf(copy, sizeof copy, "%s", membership);
    int tightest = INT_MAX;
    for (char *rest = copy; rest;) {
        char *line = strsep(&rest, "\n"); /* ID:CONTROLLERS:GROUP */
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (!line || (*controllers && !strstr(controllers, "cpu")))
            continue;
        int quota = tightest_quota(mount, controllers, line);
        tightest = quota < tightest ? quota : tightest;
    }
    return tightest;
}

int usable_cpus(void) {
    cpu_set_t mask;
    long cpus = sched_getaffinity(0, sizeof mask, &mask) == 0 ? CPU_COUNT(&mask)
                                                              : sysconf(_SC_NPROCESSORS_ONLN);
    char membership[8192] = "";
    read_text_file(AT_FDCWD, "/proc/self/cgroup", membership, sizeof membership);
    int quota = cgroup_cpus(membership, "/sys/fs/cgroup");
    return cpus < 1 ? 1 : cpus < quota ? (int)cpus : quota;
}

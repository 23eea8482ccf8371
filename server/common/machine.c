#include "common/machine.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <uv.h>

#include "common/files.h"
#include "common/support.h"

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

#define NO_LIMIT INT64_MAX
#define CGROUP_MOUNT "/sys/fs/cgroup"
#define MEMBERSHIP_BYTES 8192

/* The limit that one cgroup's directory sets, or NO_LIMIT. */
typedef int64_t limit_reader(const char *directory);

static int64_t quota_in(const char *directory) {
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
    return quota <= 0 || period <= 0 ? NO_LIMIT : (quota - 1) / period + 1;
}

static int64_t memory_in(const char *directory) {
    static const char *const files[] = {"memory.max", "memory.high", "memory.limit_in_bytes"};
    int64_t tightest = NO_LIMIT;
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        long numbers[2];
        read_numbers(directory, files[i], numbers);
        tightest = numbers[0] > 0 ? lesser(tightest, numbers[0]) : tightest;
    }
    return tightest;
}

/* A container may see its own group as the root, so groups that are not there are passed over. */
static int64_t tightest_above(const char *mount, const char *controllers, const char *group,
                              limit_reader *limit_in) {
    char directory[PATH_MAX];
    snprintf(directory, sizeof directory, "%s/%s%s", mount, controllers, group);
    int64_t tightest = NO_LIMIT;
    for (;;) {
        tightest = lesser(tightest, limit_in(directory));
        char *slash = strrchr(directory + strlen(mount), '/');
        if (!slash)
            return tightest;
        *slash = '\0';
    }
}

static int64_t cgroup_limit(const char *membership, const char *mount, const char *controller,
                            limit_reader *limit_in) {
    char copy[MEMBERSHIP_BYTES];
    snprintf(copy, sizeof copy, "%s", membership);
    int64_t tightest = NO_LIMIT;
    for (char *rest = copy; rest;) {
        char *line = strsep(&rest, "\n"); /* ID:CONTROLLERS:GROUP */
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (line && (!*controllers || strstr(controllers, controller)))
            tightest = lesser(tightest, tightest_above(mount, controllers, line, limit_in));
    }
    return tightest;
}

int cgroup_cpus(const char *membership, const char *mount) {
    return (int)lesser(INT_MAX, cgroup_limit(membership, mount, "cpu", quota_in));
}

int64_t cgroup_memory(const char *membership, const char *mount) {
    return cgroup_limit(membership, mount, "memory", memory_in);
}

static const char *own_membership(char out[MEMBERSHIP_BYTES]) {
    read_text_file(AT_FDCWD, "/proc/self/cgroup", out, MEMBERSHIP_BYTES);
    return out;
}

int usable_cpus(void) {
    cpu_set_t mask;
    long cpus = sched_getaffinity(0, sizeof mask, &mask) == 0 ? CPU_COUNT(&mask)
                                                              : sysconf(_SC_NPROCESSORS_ONLN);
    char membership[MEMBERSHIP_BYTES];
    return (int)greater(1, lesser(cpus, cgroup_cpus(own_membership(membership), CGROUP_MOUNT)));
}

/* uv_get_constrained_memory will not do: in libuv 1.44 it reads only the root of the first version
 * of cgroups, and so misses the limits of today's containers and of systemd. */
int64_t usable_memory(void) {
    char membership[MEMBERSHIP_BYTES];
    return lesser((int64_t)uv_get_total_memory(),
                  cgroup_memory(own_membership(membership), CGROUP_MOUNT));
}

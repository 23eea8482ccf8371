/* Quotas are read from a made-up cgroup tree. */
#include "testing.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "common/machine.h"
#include "scratch_directory.h"

/* Creates the directories on the way. */
static void put(const char *root, const char *file, const char *text) {
    char path[PATH_MAX];
    for (const char *slash = strchr(file, '/'); slash; slash = strchr(slash + 1, '/')) {
        snprintf(path, sizeof path, "%s/%.*s", root, (int)(slash - file), file);
        mkdir(path, 0700);
    }
    snprintf(path, sizeof path, "%s/%s", root, file);
    FILE *out = fopen(path, "w");
    assert_non_null(out);
    fputs(text, out);
    fclose(out);
}

static void the_tightest_ancestor_counts(void **state) {
    const char *root = *state;
    put(root, "a/b/cpu.max", "max 100000\n");
    assert_int_equal(cgroup_cpus("0::/a/b\n", root), INT_MAX);
    put(root, "a/cpu.max", "250000 100000\n");
    assert_int_equal(cgroup_cpus("0::/a/b\n", root), 3);
    put(root, "a/b/cpu.max", "1000 100000\n");
    assert_int_equal(cgroup_cpus("0::/a/b\n", root), 1);
    assert_int_equal(cgroup_cpus("0::/\n", root), INT_MAX);
}

static void a_container_sees_its_first_version_group_as_the_root(void **state) {
    const char *root = *state;
    const char *membership = "4:memory:/pod\n2:cpu,cpuacct:/pod/container\n0::/\n";
    put(root, "cpu,cpuacct/cpu.cfs_period_us", "50000\n");
    put(root, "cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
    assert_int_equal(cgroup_cpus(membership, root), INT_MAX);
    put(root, "cpu,cpuacct/cpu.cfs_quota_us", "200000\n");
    assert_int_equal(cgroup_cpus(membership, root), 4);
    assert_int_equal(cgroup_cpus("nonsense", root), INT_MAX);
}

static void memory_has_the_tightest_limit_of_either_version(void **state) {
    const char *root = *state;
    put(root, "a/b/memory.max", "max\n");
    assert_int_equal(cgroup_memory("0::/a/b\n", root), INT64_MAX);
    put(root, "a/memory.max", "8589934592\n");
    assert_int_equal(cgroup_memory("0::/a/b\n", root), 8589934592);
    put(root, "a/b/memory.high", "1000000\n");
    assert_int_equal(cgroup_memory("0::/a/b\n", root), 1000000);
    put(root, "memory/memory.limit_in_bytes", "5000\n");
    assert_int_equal(cgroup_memory("4:memory:/pod\n2:cpu:/pod\n0::/\n", root), 5000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_IN_DIRECTORY(the_tightest_ancestor_counts),
        TEST_IN_DIRECTORY(memory_has_the_tightest_limit_of_either_version),
        TEST_IN_DIRECTORY(a_container_sees_its_first_version_group_as_the_root),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

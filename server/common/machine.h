/* How many processors the daemon may keep busy, and how much memory it may take. */
#ifndef RELAXD_MACHINE_H
#define RELAXD_MACHINE_H

#include <stdint.h>

/* The lesser of the affinity mask and the cgroup's quota; at least 1. */
int usable_cpus(void);
/* The lesser of the machine's memory and the cgroup's limit, in bytes. */
int64_t usable_memory(void);

/* The tightest limits on the way from a process's cgroup to the root. `membership` is the text of
 * /proc/self/cgroup, and `mount` is /sys/fs/cgroup. */

/* In processors, rounded up, or INT_MAX. */
int cgroup_cpus(const char *membership, const char *mount);
/* In bytes, or INT64_MAX. */
int64_t cgroup_memory(const char *membership, const char *mount);

#endif

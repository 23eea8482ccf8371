/* How many processors the daemon may keep busy. */
#ifndef RELAXD_CPUS_H
#define RELAXD_CPUS_H

/* The lesser of the affinity mask and the cgroup's quota; at least 1. */
int usable_cpus(void);

/* The tightest quota, in processors rounded up, on the way from a process's cgroup to the root, or
 * INT_MAX. `membership` is the text of /proc/self/cgroup, and `mount` is /sys/fs/cgroup. */
int cgroup_cpus(const char *membership, const char *mount);

#endif

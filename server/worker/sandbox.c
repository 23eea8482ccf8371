#include "worker/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <sched.h>
#include <seccomp.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/channel.h"
#include "common/files.h"

/* A sanitizer reserves terabytes, and traces its own process to look for leaks. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SANITIZED true
#elif defined(__has_feature)
#define SANITIZED (__has_feature(address_sanitizer) || __has_feature(thread_sanitizer))
#else
#define SANITIZED false
#endif

/* ---- Memory ---- */

/* RLIMIT_DATA counts the heap and stacks, but not mapped models, which all workers share. */
static bool limit_memory(int64_t bytes) {
    struct rlimit data;
    if (getrlimit(RLIMIT_DATA, &data) != 0)
        return false;
    if ((rlim_t)bytes < data.rlim_cur)
        data.rlim_cur = (rlim_t)bytes;
    data.rlim_max = data.rlim_cur;
    /* When the whole machine runs short, the kernel should take a worker and not the front. */
    int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    if (score >= 0)
        write_all(score, "1000", strlen("1000"));
    close_quietly(score);
    return setrlimit(RLIMIT_DATA, &data) == 0;
}

/* ---- Files ---- */

#define READ_ACCESS (LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR)
#define STORE_ACCESS                                                                               \
    (READ_ACCESS | LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_REMOVE_FILE |                \
     LANDLOCK_ACCESS_FS_REMOVE_DIR | LANDLOCK_ACCESS_FS_MAKE_REG | LANDLOCK_ACCESS_FS_MAKE_DIR |   \
     RENAME_ACCESS)
/* Landlock's second version, which older headers lack. The first forbids all renaming between
 * directories, which is how the store publishes a file. */
#define RENAME_VERSION 2
#define RENAME_ACCESS (UINT64_C(1) << 13)
#define TRUNCATE_VERSION 3
#define TRUNCATE_ACCESS (UINT64_C(1) << 14)

static long landlock_version(void) {
    return syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
}

static bool allow_directory(int rules, const char *path, uint64_t access) {
    struct landlock_path_beneath_attr rule = {
        .allowed_access = access,
        .parent_fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC),
    };
    bool added = rule.parent_fd >= 0 &&
                 syscall(SYS_landlock_add_rule, rules, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0;
    close_quietly(rule.parent_fd);
    return added;
}

bool sandbox_limits_files(void) {
    return landlock_version() >= RENAME_VERSION;
}

static bool restrict_files(const char *store) {
    if (!sandbox_limits_files())
        return true;
    uint64_t access = STORE_ACCESS | (landlock_version() >= TRUNCATE_VERSION ? TRUNCATE_ACCESS : 0);
    struct landlock_ruleset_attr handled = {.handled_access_fs = access};
    int rules = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
    if (rules < 0)
        return false;
    /* The C library loads parts of itself late, and asks the kernel about processors. */
    static const char *const readable[] = {"/usr", "/lib", "/sys/devices/system/cpu", "/proc/self"};
    for (size_t i = 0; i < COUNT_OF(readable); i++)
        allow_directory(rules, readable[i], READ_ACCESS);
    bool restricted =
        allow_directory(rules, store, access) && syscall(SYS_landlock_restrict_self, rules, 0) == 0;
    close_quietly(rules);
    return restricted;
}

/* ---- System calls ---- */

static const char *const allowed_calls[] = {
    /* memory */
    "brk", "mmap", "mremap", "munmap", "mprotect", "madvise", "msync", "memfd_create",
    /* files */
    "open", "openat", "close", "read", "readv", "pread64", "write", "writev", "pwrite64", "lseek",
    "stat", "lstat", "fstat", "newfstatat", "statx", "access", "faccessat", "faccessat2",
    "getdents64", "flock", "fsync", "fdatasync", "sync_file_range", "ftruncate", "fallocate",
    "fadvise64", "fstatfs", "mkdir", "mkdirat", "rename", "renameat", "renameat2", "linkat",
    "unlink", "unlinkat",
    /* threads */
    "futex", "set_robust_list", "rseq", "membarrier", "sched_yield", "sched_getaffinity", "getcpu",
    "getpid", "gettid", "exit", "exit_group",
    /* signals, time and the machine */
    "rt_sigaction", "rt_sigprocmask", "rt_sigreturn", "sigaltstack", "restart_syscall",
    "clock_gettime", "clock_getres", "clock_nanosleep", "nanosleep", "gettimeofday", "getrusage",
    "getrandom", "sysinfo", "uname"};

/* A call that is allowed when `argument & mask` is `value`. */
typedef struct guarded_call {
    int call;
    unsigned argument;
    uint64_t mask, value;
} guarded_call;

static int add_rules(scmp_filter_ctx filter) {
    int error = 0;
    for (size_t i = 0; i < COUNT_OF(allowed_calls) && !error; i++) {
        int call = seccomp_syscall_resolve_name(allowed_calls[i]);
        if (call != __NR_SCMP_ERROR)
            error = seccomp_rule_add(filter, SCMP_ACT_ALLOW, call, 0);
    }
    const guarded_call guarded[] = {
        {SCMP_SYS(clone), 0, CLONE_THREAD, CLONE_THREAD},
        {SCMP_SYS(sendmsg), 0, UINT32_MAX, WORKER_SOCKET_FD},
        {SCMP_SYS(recvmsg), 0, UINT32_MAX, WORKER_SOCKET_FD},
        {SCMP_SYS(tgkill), 0, UINT32_MAX, (uint64_t)getpid()},
        {SCMP_SYS(prctl), 0, UINT32_MAX, PR_SET_NAME},
        {SCMP_SYS(prlimit64), 2, UINT64_MAX, 0}, /* reading a limit */
        {SCMP_SYS(sched_setaffinity), 0, UINT32_MAX, 0},
        {SCMP_SYS(fcntl), 1, UINT32_MAX, F_GETFL},
        {SCMP_SYS(fcntl), 1, UINT32_MAX, F_SETFD},
    };
    for (size_t i = 0; i < COUNT_OF(guarded) && !error; i++) {
        struct scmp_arg_cmp test = {guarded[i].argument, SCMP_CMP_MASKED_EQ, guarded[i].mask,
                                    guarded[i].value};
        error = seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, guarded[i].call, 1, &test);
    }
    /* A filter cannot see the flags of clone3. Told that it is missing, libc uses clone. */
    return error ? error : seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0);
}

static bool restrict_calls(void) {
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    int error = filter ? add_rules(filter) : -ENOMEM;
    if (!error) {
        /* Older kernels otherwise turn off speculative stores, which slows the kernels down. */
        seccomp_attr_set(filter, SCMP_FLTATR_CTL_SSB, 1);
        error = seccomp_load(filter);
    }
    seccomp_release(filter);
    errno = -error;
    return !error;
}

bool sandbox_is_possible(void) {
    return !SANITIZED;
}

bool sandbox_enter(const options *settings) {
    if (!sandbox_is_possible())
        return true;
    if (!limit_memory(settings->max_worker_bytes))
        return complain("a worker cannot limit its memory: %s", strerror(errno));
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || !restrict_files(settings->store))
        return complain("a worker cannot confine itself to the store: %s", strerror(errno));
    return restrict_calls() ||
           complain("a worker cannot install its seccomp filter: %s", strerror(errno));
}

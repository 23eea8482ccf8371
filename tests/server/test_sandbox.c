/* Each case enters the sandbox in a child process, tries one thing, and exits with its errno. */
#include "testing.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "scratch_directory.h"
#include "worker/sandbox.h"

#define MEMORY_BYTES ((size_t)128 << 20)
#define NO_SANDBOX 255

/* `attempt` runs beside the directory "store", and returns false with errno set if it fails. */
static int error_of(void **state, bool (*attempt)(void)) {
    if (!sandbox_is_possible())
        skip();
    pid_t child = fork();
    if (child == 0) {
        options settings = {.store = "store", .max_worker_bytes = MEMORY_BYTES};
        if (chdir(*state) != 0 || (mkdir("store", 0700) != 0 && errno != EEXIST) ||
            !sandbox_enter(&settings))
            _exit(NO_SANDBOX);
        _exit(attempt() ? 0 : errno);
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status));
    return WEXITSTATUS(status);
}

static bool open_socket(void) {
    return socket(AF_INET, SOCK_STREAM, 0) >= 0;
}

static bool start_process(void) {
    return fork() >= 0;
}

static bool start_program(void) {
    return execl("/bin/true", "true", NULL) == 0;
}

static bool reach_parent(void) {
    return kill(getppid(), 0) == 0;
}

static bool raise_limit(void) {
    return setrlimit(RLIMIT_DATA, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY}) == 0;
}

static void ways_out_are_closed(void **state) {
    assert_int_equal(error_of(state, open_socket), EPERM);
    assert_int_equal(error_of(state, start_process), EPERM);
    assert_int_equal(error_of(state, start_program), EPERM);
    assert_int_equal(error_of(state, reach_parent), EPERM);
    assert_int_equal(error_of(state, raise_limit), EPERM);
}

static void *do_nothing(void *argument) {
    return argument;
}

static bool start_thread(void) {
    pthread_t thread;
    errno = pthread_create(&thread, NULL, do_nothing, NULL);
    return errno == 0 && pthread_join(thread, NULL) == 0;
}

static bool map_bytes(size_t size) {
    return mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED;
}

static bool take_half_the_memory(void) {
    return map_bytes(MEMORY_BYTES / 2);
}

static bool take_all_the_memory(void) {
    return map_bytes(MEMORY_BYTES);
}

static void threads_and_bounded_memory_are_allowed(void **state) {
    assert_int_equal(error_of(state, start_thread), 0);
    assert_int_equal(error_of(state, take_half_the_memory), 0);
    assert_int_equal(error_of(state, take_all_the_memory), ENOMEM);
}

static bool map_new_file_in_store(void) {
    int fd = mkdir("store/more", 0700) == 0 ? open("store/new", O_RDWR | O_CREAT, 0600) : -1;
    return fd >= 0 && ftruncate(fd, 1) == 0 && rename("store/new", "store/more/new") == 0 &&
           mmap(NULL, 1, PROT_WRITE, MAP_SHARED, fd, 0) != MAP_FAILED;
}

static bool create_file_outside(void) {
    return open("outside", O_WRONLY | O_CREAT, 0600) >= 0;
}

static bool read_outside(void) {
    return open(".", O_RDONLY) >= 0;
}

static void files_are_limited_to_the_store(void **state) {
    assert_int_equal(error_of(state, map_new_file_in_store), 0);
    if (!sandbox_limits_files())
        skip();
    assert_int_equal(error_of(state, create_file_outside), EACCES);
    assert_int_equal(error_of(state, read_outside), EACCES);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_IN_DIRECTORY(ways_out_are_closed),
        TEST_IN_DIRECTORY(threads_and_bounded_memory_are_allowed),
        TEST_IN_DIRECTORY(files_are_limited_to_the_store),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

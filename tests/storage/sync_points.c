// Preloaded into dsh, this kills it as it is about to make its KILL_AT_SYNC-th sync. It also
// appends "SIZE PATH" to SYNC_LOG after each sync, to tell how much of a file a power cut would spare.
// If its folder has a link "failing-disk", the sync of each path that contains the link's text fails, slowly.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static _Atomic long count;
static long kill_at;
static int log_file;

__attribute__((constructor)) static void start(void) {
    kill_at = atol(getenv("KILL_AT_SYNC"));
    log_file = open(getenv("SYNC_LOG"), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    // The commands that dsh runs are left alone.
    unsetenv("LD_PRELOAD");
}

static int sync_with(long call, int file) {
    if (++count == kill_at) kill(getpid(), SIGKILL);
    struct stat before = {0};
    char link[32], failing[32] = "", path[4096] = "";
    fstat(file, &before);
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    if (readlink(link, path, sizeof path - 1) < 0) return -1;
    if (readlink("failing-disk", failing, sizeof failing - 1) > 0 && strstr(path, failing)) {
        usleep(100000);
        errno = EIO;
        return -1;
    }
    int result = syscall(call, file);
    if (result == 0) dprintf(log_file, "%lld %s\n", (long long)before.st_size, path);
    return result;
}

int fsync(int file) { return sync_with(SYS_fsync, file); }

int fdatasync(int file) { return sync_with(SYS_fdatasync, file); }

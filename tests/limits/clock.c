// Preloaded into dsh, this puts its monotonic clock ahead by a second for each byte of the file AHEAD.

#define _GNU_SOURCE
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

// The programs that dsh starts keep the true time.
__attribute__((constructor)) static void stay_in_this_process(void) { unsetenv("LD_PRELOAD"); }

int clock_gettime(clockid_t clock, struct timespec *time) {
    struct stat ahead;
    int failed = syscall(SYS_clock_gettime, clock, time);
    if (!failed && clock == CLOCK_MONOTONIC && !stat(AHEAD, &ahead)) time->tv_sec += ahead.st_size;
    return failed;
}

// A runtime that sleeps until its next timer must wake to see that the clock has moved.
int epoll_wait(int set, struct epoll_event *events, int most, int ms) {
    return epoll_pwait(set, events, most, ms > 10 ? 10 : ms, NULL);
}

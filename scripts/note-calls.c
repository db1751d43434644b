// Linked into a trial binary on x86-64, this notes each function the first time that it is called.
//
// The file NOTES starts with the address of every function. Each gets a breakpoint, which takes itself out again.

#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

extern char __executable_start[], etext[];

// All the processes of a run share it. The calls follow the functions in `addresses`.
static struct {
    uint32_t functions, calls, addresses[];
} *notes;
static char *first_bytes;

static void note_call(int signal, siginfo_t *details, void *context) {
    char *function = (char *)--((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    uint32_t address = function - __executable_start;
    *function = first_bytes[address];
    notes->addresses[notes->functions + __sync_fetch_and_add(&notes->calls, 1)] = address;
}

// The sandbox resets and blocks every signal. The linker sends those calls here, where SIGTRAP is spared.
sighandler_t __real_signal(int, sighandler_t);
int __real_sigprocmask(int, const sigset_t *, sigset_t *);

sighandler_t __wrap_signal(int signal, sighandler_t handler) {
    return signal == SIGTRAP ? SIG_DFL : __real_signal(signal, handler);
}

int __wrap_sigprocmask(int how, const sigset_t *given, sigset_t *old) {
    sigset_t others = given ? *given : (sigset_t){0};
    sigdelset(&others, SIGTRAP);
    return __real_sigprocmask(how, given ? &others : NULL, old);
}

__attribute__((constructor(101))) static void note_calls(void) {
    size_t length = etext - __executable_start;
    int file = open(NOTES, O_RDWR);
    notes = mmap(NULL, lseek(file, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    // A process that starts inside the sandbox cannot write there, and goes unnoted.
    if (notes == MAP_FAILED || mprotect(__executable_start, length, PROT_READ | PROT_WRITE | PROT_EXEC)) return;
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = note_call, .sa_flags = SA_SIGINFO}, NULL);
    first_bytes = malloc(length);
    for (uint32_t *it = notes->addresses; it < notes->addresses + notes->functions; it++) {
        first_bytes[*it] = __executable_start[*it];
        __executable_start[*it] = 0xcc;
    }
}

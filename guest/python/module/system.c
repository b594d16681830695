// The rest of what the C library wants from an operating system: memory, time, randomness and an end.
#include "host.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <wasi/api.h>

// Defining one of these keeps it from becoming an import.
#define WASI(name) __imported_wasi_snapshot_preview1_##name
#define PAGE 65536

// Running out of memory ends the run at once: a script cannot catch it and limp on.
void *sbrk(intptr_t more) {
    size_t before = more ? __builtin_wasm_memory_grow(0, (size_t)more / PAGE) : __builtin_wasm_memory_size(0);
    if (before == SIZE_MAX) ask("memory");
    return (void *)(before * PAGE);
}

int32_t WASI(clock_time_get)(int32_t clock, int64_t precision, int64_t *nanos) {
    int64_t now = read_fresh_clock(current_place());
    return *nanos = (clock == __WASI_CLOCKID_REALTIME ? now : now - time_suspended()) * 1000, 0;
}

int32_t WASI(clock_res_get)(int32_t clock, int64_t *nanos) { return *nanos = 1000, 0; }
int32_t WASI(sched_yield)(void) { return 0; }
int32_t WASI(environ_sizes_get)(size_t *count, size_t *size) { return *count = *size = 0; }
int32_t WASI(fd_fdstat_get)(int fd, void *facts) { return ENOSYS; }
int32_t WASI(fd_read)(int fd, void *parts, size_t count, size_t *size) { return ENOSYS; }
int32_t WASI(sock_accept)(int fd, int flags, int *accepted) { return ENOTSOCK; }
int32_t WASI(sock_recv)(int fd, void *parts, size_t count, int flags, size_t *size, void *more) { return ENOTSOCK; }
int32_t WASI(sock_send)(int fd, void *parts, size_t count, int flags, size_t *size) { return ENOTSOCK; }
int32_t WASI(sock_shutdown)(int fd, int how) { return ENOTSOCK; }
int32_t WASI(environ_get)(char **pointers, char *text) { return 0; }

int32_t WASI(random_get)(char *buffer, size_t size) {
    // What is drawn for the image is never used: `random` is seeded again in each instance.
    if (!is_live) return memset(buffer, 0, size), 0;
    for (size_t done = 0; done < size; done += answer_size) {
        ask("random", {size - done});
        memcpy(buffer + done, answer, answer_size);
    }
    return 0;
}

// CPython draws in pieces of 256 bytes, and the C library would ask for each.
int getentropy(void *buffer, size_t size) { return WASI(random_get)(buffer, size); }

// Only CPython's own last words are written through C's streams.
int32_t WASI(fd_write)(int fd, const __wasi_ciovec_t *parts, size_t count, size_t *written) {
    for (*written = 0; count--; *written += parts++->buf_len) write_all(fd, (const char *)parts->buf, parts->buf_len);
    return 0;
}

void WASI(proc_exit)(int status) {
    ask("exit", {status});
    __builtin_trap();
}

int clock_nanosleep(clockid_t clock, int flags, const struct timespec *time, struct timespec *left) {
    int64_t micros = time->tv_sec * 1000000 + (time->tv_nsec + 999) / 1000;
    // CPython sleeps only by the monotonic clock.
    if (flags & TIMER_ABSTIME) micros -= read_clock() - time_suspended();
    ask("poll", {micros > 0 ? micros : 0});
    return 0;
}

uid_t getuid(void) { return 1000; }
uid_t geteuid(void) { return 1000; }
gid_t getgid(void) { return 1000; }
gid_t getegid(void) { return 1000; }
pid_t getppid(void) { return 1; }

// These three take the place of the C library's, to which all time is UTC.
const char __utc[] = "UTC";
const char *__tm_to_tzname(const struct tm *time) { return time->__tm_zone; }

void __secs_to_zone(long long seconds, int is_local, int *is_summer, int *offset, long *other, const char **name) {
    static char abbreviation[16];
    const char *zone = getenv("TZ");
    int32_t told[2] = {0, 0};
    *name = __utc;
    if (zone && ask("offset", {seconds, is_local}, zone, strlen(zone)) == 0) {
        memcpy(told, answer, sizeof told);
        *name = strncpy(abbreviation, answer + sizeof told, sizeof abbreviation - 1);
    }
    *offset = told[0];
    *is_summer = told[1];
    if (other) *other = told[0] + (told[1] ? -3600 : 3600);
}

// The C library's own table goes by WASI's numbers.
char *strerror(int error) {
    switch (error) {
        case EACCES: return "Permission denied";
        case EAGAIN: return "Resource temporarily unavailable";
        case EBADF: return "Bad file descriptor";
        case EDOM: return "Numerical argument out of domain";
        case EEXIST: return "File exists";
        case EFBIG: return "File too large";
        case EILSEQ: return "Invalid or incomplete multibyte or wide character";
        case EINVAL: return "Invalid argument";
        case EIO: return "Input/output error";
        case EISDIR: return "Is a directory";
        case ELOOP: return "Too many levels of symbolic links";
        case EMFILE: return "Too many open files";
        case ENAMETOOLONG: return "File name too long";
        case ENOENT: return "No such file or directory";
        case ENOMEM: return "Cannot allocate memory";
        case ENOSYS: return "Function not implemented";
        case ENOTDIR: return "Not a directory";
        case ENOTEMPTY: return "Directory not empty";
        case ENOTSUP: return "Operation not supported";
        case ENOTTY: return "Inappropriate ioctl for device";
        case EOVERFLOW: return "Value too large for defined data type";
        case EPERM: return "Operation not permitted";
        case EPIPE: return "Broken pipe";
        case ERANGE: return "Numerical result out of range";
        case ESPIPE: return "Illegal seek";
        case ESTALE: return "Stale file handle";
        default: return "Unknown error";
    }
}

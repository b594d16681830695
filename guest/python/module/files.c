// The C library's calls on files, in place of WASI's, which know no modes, pipes, locks or copies of a descriptor.
#include "host.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

// As SQLite numbers them where the C library does not.
enum { GET_LOCK = 12, SET_LOCK = 13 };

int open_files;
static mode_t mask = 022;

static int64_t on_path(const char *name, const char *path, int64_t first, int64_t second) {
    return ask(name, {first, second}, path, strlen(path));
}

static int on_paths(const char *name, const char *path, const char *other) {
    size_t size = strlen(path) + 1, other_size = strlen(other);
    char *both = malloc(size + other_size);
    if (!both) return -1;
    memcpy(both, path, size);
    memcpy(both + size, other, other_size);
    int result = ask(name, {0}, both, size + other_size);
    free(both);
    return result;
}

static ssize_t copy_answer(int64_t result, void *buffer, size_t size) {
    if (result < 0) return -1;
    if (answer_size < size) size = answer_size;
    memcpy(buffer, answer, size);
    return size;
}

static int counted(int fd) {
    open_files += fd > 2;
    return fd;
}

int open(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    // WASI's O_RDONLY is not zero, but scripts assume that it is.
    return counted(on_path("open", path, flags & O_RDWR ? flags : flags | O_RDONLY, mode & ~mask & 07777));
}

int close(int fd) {
    int result = ask("close", {fd});
    open_files -= result == 0 && fd > 2;
    return result;
}

int dup(int fd) { return counted(ask("dup", {fd, -1})); }
int dup2(int fd, int to) { return counted(ask("dup", {fd, (unsigned)to})); }

int pipe(int ends[2]) {
    if (copy_answer(ask("pipe"), ends, 2 * sizeof(int)) < 0) return -1;
    open_files += 2;
    return 0;
}

ssize_t read(int fd, void *buffer, size_t size) { return copy_answer(ask("read", {fd, size}), buffer, size); }
ssize_t write(int fd, const void *bytes, size_t size) { return write_all(fd, bytes, size) < 0 ? -1 : (ssize_t)size; }

off_t(lseek)(int fd, off_t offset, int whence) {
    if (is_live) return ask("seek", {fd, offset, whence});
    errno = ESPIPE;
    return -1;
}

off_t __wasilibc_tell(int fd) { return (lseek)(fd, 0, SEEK_CUR); }
off_t __lseek(int fd, off_t offset, int whence) { return (lseek)(fd, offset, whence); }

ssize_t pread(int fd, void *buffer, size_t size, off_t at) {
    off_t before = __wasilibc_tell(fd);
    if (before < 0 || (lseek)(fd, at, SEEK_SET) < 0) return -1;
    ssize_t result = read(fd, buffer, size);
    (lseek)(fd, before, SEEK_SET);
    return result;
}

ssize_t pwrite(int fd, const void *bytes, size_t size, off_t at) {
    off_t before = __wasilibc_tell(fd);
    if (before < 0 || (lseek)(fd, at, SEEK_SET) < 0) return -1;
    ssize_t result = write(fd, bytes, size);
    (lseek)(fd, before, SEEK_SET);
    return result;
}

int ftruncate(int fd, off_t size) { return ask("resize", {fd, size}); }
int fchmod(int fd, mode_t mode) { return ask("fchmod", {fd, mode}); }
int fsync(int fd) { return 0; }
int fdatasync(int fd) { return 0; }

int truncate(const char *path, off_t size) {
    int fd = open(path, O_WRONLY);
    if (fd < 0) return -1;
    int result = ftruncate(fd, size);
    close(fd);
    return result;
}

int __isatty(int fd) { return 0; }
int isatty(int fd) { return 0; }

// Nothing can be made non-blocking, and a request for that must not seem to succeed.
int ioctl(int fd, int request, ...) {
    errno = ENOTTY;
    return -1;
}

static int lock(int fd, bool sets, struct flock *part) {
    int64_t fields[] = {part->l_type, part->l_start, part->l_len};
    int obstacle = ask("lock", {fd, sets}, fields, sizeof fields);
    if (obstacle < 0) return -1;
    if (!sets) part->l_type = obstacle;
    return 0;
}

int fcntl(int fd, int command, ...) {
    if (command == GET_LOCK || command == SET_LOCK) {
        va_list rest;
        va_start(rest, command);
        struct flock *part = va_arg(rest, struct flock *);
        va_end(rest);
        return lock(fd, command == SET_LOCK, part);
    }
    if (command == F_GETFD || command == F_SETFD) return command == F_GETFD ? FD_CLOEXEC : 0;
    if (command == F_GETFL) return ask("flags", {fd});
    errno = EINVAL;
    return -1;
}

static int fill_stat(int64_t result, struct stat *facts) {
    struct {
        int64_t mode, size, micros, inode;
    } told;
    if (copy_answer(result, &told, sizeof told) < 0) return -1;
    int64_t fraction = (told.micros % 1000000 + 1000000) % 1000000;
    struct timespec time = {(told.micros - fraction) / 1000000, fraction * 1000};
    *facts = (struct stat){
        .st_dev = 1, .st_ino = told.inode, .st_nlink = 1, .st_mode = told.mode, .st_uid = 1000, .st_gid = 1000,
        .st_size = told.size, .st_blksize = 65536, .st_blocks = (told.size + 511) / 512,
        .st_atim = time, .st_mtim = time, .st_ctim = time,
    };
    return 0;
}

int stat(const char *path, struct stat *facts) { return fill_stat(on_path("stat", path, true, 0), facts); }
int lstat(const char *path, struct stat *facts) { return fill_stat(on_path("stat", path, false, 0), facts); }

int fstat(int fd, struct stat *facts) {
    if (is_live) return fill_stat(ask("fstat", {fd}), facts);
    // The standard streams are made while the image is built.
    *facts = (struct stat){.st_mode = S_IFIFO, .st_blksize = 8192};
    return 0;
}

int access(const char *path, int wanted) {
    struct stat facts;
    if (stat(path, &facts) < 0) return -1;
    if (!(wanted & X_OK) || facts.st_mode & 0111) return 0;
    errno = EACCES;
    return -1;
}

mode_t umask(mode_t next) {
    mode_t before = mask;
    mask = next & 0777;
    return before;
}

int chdir(const char *path) { return on_path("chdir", path, 0, 0); }
int mkdir(const char *path, mode_t mode) { return on_path("mkdir", path, mode & ~mask, 0); }
int rmdir(const char *path) { return on_path("rmdir", path, 0, 0); }
int unlink(const char *path) { return on_path("unlink", path, 0, 0); }
int chmod(const char *path, mode_t mode) { return on_path("chmod", path, mode, 0); }
int rename(const char *from, const char *to) { return on_paths("rename", from, to); }
int symlink(const char *target, const char *path) { return on_paths("symlink", path, target); }

ssize_t readlink(const char *path, char *buffer, size_t size) {
    return copy_answer(on_path("readlink", path, 0, 0), buffer, size);
}

int utimensat(int folder, const char *path, const struct timespec times[2], int flags) {
    struct stat facts;
    if (flags & AT_SYMLINK_NOFOLLOW && lstat(path, &facts) == 0 && S_ISLNK(facts.st_mode)) return 0;
    return on_path("touch", path, times ? times[1].tv_sec * 1000000 + times[1].tv_nsec / 1000 : read_clock(), 0);
}

// SQLite names this, and C's `fopen` the next. They would bring in the C library's own versions of all the others.
int utimes(const char *path, const struct timeval times[2]) {
    return on_path("touch", path, times ? times[1].tv_sec * 1000000 + times[1].tv_usec : read_clock(), 0);
}

int __wasilibc_open_nomode(const char *path, int flags) { return open(path, flags, 0666); }

char *getcwd(char *buffer, size_t size) {
    ssize_t length = copy_answer(ask("getcwd"), buffer, size);
    if (length >= 0 && (size_t)length < size) return buffer[length] = 0, buffer;
    if (length >= 0) errno = ERANGE;
    return NULL;
}

struct _DIR {
    size_t at, size;
    struct dirent *entry;
    char listing[];
};

DIR *opendir(const char *path) {
    if (on_path("list", path, 0, 0) < 0) return NULL;
    DIR *folder = calloc(1, sizeof *folder + answer_size);
    if (folder) folder->size = copy_answer(0, folder->listing, answer_size);
    return folder;
}

struct dirent *readdir(DIR *folder) {
    if (folder->at == folder->size) return NULL;
    const char *type = folder->listing + folder->at, *name = type + 1;
    folder->at += strlen(name) + 2;
    free(folder->entry);
    folder->entry = calloc(1, sizeof(struct dirent) + strlen(name) + 1);
    if (!folder->entry) return NULL;
    folder->entry->d_type = *type;
    strcpy(folder->entry->d_name, name);
    return folder->entry;
}

int closedir(DIR *folder) {
    free(folder->entry);
    free(folder);
    return 0;
}

int poll(struct pollfd wanted[], nfds_t count, int millis) {
    int ready = ask("poll", {millis * 1000LL}, wanted, count * sizeof *wanted);
    if (count) copy_answer(ready, wanted, count * sizeof *wanted);
    return ready;
}

int select(int limit, fd_set *reading, fd_set *writing, fd_set *failing, struct timeval *time) {
    struct pollfd wanted[FD_SETSIZE];
    nfds_t count = 0;
    for (int fd = 0; fd < limit && fd < FD_SETSIZE; fd++) {
        short events = (reading && FD_ISSET(fd, reading) ? POLLIN : 0) | (writing && FD_ISSET(fd, writing) ? POLLOUT : 0);
        if (events) wanted[count++] = (struct pollfd){fd, events};
    }
    int ready = poll(wanted, count, time ? time->tv_sec * 1000 + (time->tv_usec + 999) / 1000 : -1);
    if (failing) FD_ZERO(failing);
    for (struct pollfd *each = wanted; each < wanted + count; each++) {
        if (each->revents & POLLNVAL) return errno = EBADF, -1;
        if (reading && !(each->revents & POLLIN)) FD_CLR(each->fd, reading);
        if (writing && !(each->revents & POLLOUT)) FD_CLR(each->fd, writing);
    }
    return ready;
}

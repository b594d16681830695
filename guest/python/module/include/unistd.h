// What WASI's C library lacks, and ../files.c and ../system.c provide.
#include_next <unistd.h>

#include <sys/types.h>

int dup(int fd);
int dup2(int fd, int to);
int pipe(int ends[2]);
mode_t umask(mode_t next);
uid_t getuid(void);
uid_t geteuid(void);
gid_t getgid(void);
gid_t getegid(void);
pid_t getppid(void);

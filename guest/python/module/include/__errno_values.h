// Scripts print the numbers of file errors and compare them with 2 or 17, so those are Linux's and not WASI's. The C
// library is compiled already, but none of these comes from it. The errors that had the numbers get others.
#include_next <__errno_values.h>

#undef ENOENT
#define ENOENT 2
#undef EIO
#define EIO 5
#undef EBADF
#define EBADF 9
#undef EAGAIN
#define EAGAIN 11
#undef EACCES
#define EACCES 13
#undef EEXIST
#define EEXIST 17
#undef ENOTDIR
#define ENOTDIR 20
#undef EISDIR
#define EISDIR 21
#undef ESPIPE
#define ESPIPE 29
#undef EPIPE
#define EPIPE 32
#undef ENAMETOOLONG
#define ENAMETOOLONG 36
#undef ENOTEMPTY
#define ENOTEMPTY 39
#undef ELOOP
#define ELOOP 40
#undef EAFNOSUPPORT
#define EAFNOSUPPORT 97
#undef EBADMSG
#define EBADMSG 174
#undef ECANCELED
#define ECANCELED 125
#undef ECONNABORTED
#define ECONNABORTED 103
#undef EDESTADDRREQ
#define EDESTADDRREQ 89
#undef EFAULT
#define EFAULT 114
#undef ENETRESET
#define ENETRESET 102
#undef ENETUNREACH
#define ENETUNREACH 101
#undef EMULTIHOP
#define EMULTIHOP 172

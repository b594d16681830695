// The interpreter's one way out. specs/guest-protocol.md lists the requests, and ../src answers them.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The most of an answer that arrives at once.
#define PIECE (256 * 1024)

typedef struct {
    const char *name;
    int64_t numbers[3];
    const void *data;
    size_t size;
} Request;

// The bytes of the last answer, until the next request.
extern const char *answer;
extern size_t answer_size;

// False while the image is being built, when there is no host and every request fails.
extern bool is_live;
// How many files are open besides the standard three.
extern int open_files;

// Gives the answer's number, or -1 with `errno` set.
int64_t ask_for(Request request);
#define ask(...) ask_for((Request){__VA_ARGS__})

// Reads the answer that is in the inbox, as `ask` does.
int64_t take_answer(void);
// Writes all of it, and gives 0 or -1.
int write_all(int fd, const char *bytes, size_t size);
// In microseconds since 1970, as of the last answer.
int64_t read_clock(void);
// How far the monotonic clock is behind that, since it stands still while a run is suspended.
int64_t time_suspended(void);
// The same, but it counts the computing since then. `place` stands for where in the script the reading is made.
int64_t read_fresh_clock(size_t place);
// Differs for each instruction of Python's that can be running.
size_t current_place(void);
void set_clock(void);

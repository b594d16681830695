// The memory through which the interpreter and the host talk, and the clock that the answers carry.
#include "host.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    char name[8];
    int64_t numbers[3];
} Head;

static struct {
    int64_t result, now, suspended, size;
    char bytes[PIECE];
} inbox;

static struct {
    Head head;
    char bytes[PIECE];
} outbox;

// The host clears `is_asking` when it has answered.
volatile struct {
    uint32_t is_asking;
    const void *out_at;
    size_t out_length;
    void *in_at;
    size_t in_capacity, in_length;
} mailbox = {.in_at = &inbox, .in_capacity = sizeof inbox};

__attribute__((import_module("amla"), import_name("pause"))) void pause_for_host(void);

const char *answer;
size_t answer_size;
bool is_live;

static int64_t own_time, last_told;
// How many readings may still be made without asking. It is negative until a job's first.
static int64_t shared_readings = -1;
static bool known_places[4093];

// Output that waits for the next request, and the descriptor that may gather it.
static char gathered[8192];
static size_t gathered_size;
static int gathering = -1;

static void exchange(const void *bytes, size_t size) {
    mailbox.out_at = bytes;
    mailbox.out_length = size;
    mailbox.is_asking = 1;
    while (mailbox.is_asking) pause_for_host();
}

// `sbrk` ends the run before it fails, so only a size that no memory could hold comes back as NULL.
static char *allocate(size_t size) {
    char *memory = malloc(size);
    if (!memory) ask("memory");
    return memory;
}

int64_t take_answer(void) {
    static char *joined;
    free(joined);
    joined = NULL;
    answer = inbox.bytes;
    answer_size = inbox.size;
    if (answer_size > PIECE) {
        answer = joined = allocate(answer_size);
        for (size_t done = 0; done < answer_size; done += PIECE) {
            if (done) exchange(&(Head){"more"}, sizeof(Head));
            memcpy(joined + done, inbox.bytes, answer_size - done < PIECE ? answer_size - done : PIECE);
        }
    }
    own_time += inbox.now - last_told;
    last_told = inbox.now;
    if (inbox.result >= 0) return inbox.result;
    errno = -inbox.result;
    return -1;
}

static int64_t send(Request request) {
    Head head = {.numbers = {request.numbers[0], request.numbers[1], request.numbers[2]}};
    strncpy(head.name, request.name, sizeof head.name);
    char *message = request.size <= PIECE ? (char *)&outbox : allocate(sizeof head + request.size);
    memcpy(message, &head, sizeof head);
    if (request.size) memcpy(message + sizeof head, request.data, request.size);
    exchange(message, sizeof head + request.size);
    if (message != (char *)&outbox) free(message);
    return take_answer();
}

int64_t ask_for(Request request) {
    if (!is_live) {
        errno = ENOENT;
        return -1;
    }
    if (gathered_size) send((Request){"write", {gathering}, gathered, gathered_size});
    gathered_size = 0;
    gathering = -1;
    return send(request);
}

int write_all(int fd, const char *bytes, size_t size) {
    if (!is_live) {
        // The build looks for this heading in the image, so the code itself must not hold it whole.
        static char complaint[8192];
        static volatile char opening = '<';
        if (!*complaint) strcpy(complaint, "?printed while building>")[0] = opening;
        size_t room = sizeof complaint - 1 - strlen(complaint);
        return strncat(complaint, bytes, size < room ? size : room), 0;
    }
    if (fd == gathering && size <= sizeof gathered - gathered_size) {
        memcpy(gathered + gathered_size, bytes, size);
        gathered_size += size;
        return 0;
    }
    for (size_t done = 0; done < size; done += PIECE) {
        int64_t may_gather = ask("write", {fd}, bytes + done, size - done < PIECE ? size - done : PIECE);
        if (may_gather < 0) return -1;
        if (may_gather) gathering = fd;
    }
    return 0;
}

// Each reading adds a tick, so that a script that polls the clock sees it move.
int64_t read_clock(void) { return own_time++; }

int64_t time_suspended(void) { return inbox.suspended; }

// The guest rations fresh readings, so that a loop of them is cheap. The first at each place in a script is exempt, or
// the one that ends a measurement could be stale after such a loop.
int64_t read_fresh_clock(size_t place) {
    bool *is_known = &known_places[place % sizeof known_places];
    if (*is_known && shared_readings > 0) shared_readings--;
    else if (is_live) shared_readings = ask("clock", {!*is_known}), *is_known = true;
    return read_clock();
}

// The ticks of one run must not put the clock of every later run ahead.
void set_clock(void) {
    own_time = last_told;
    if (shared_readings >= 0) memset(known_places, 0, sizeof known_places);
    shared_readings = -1;
}

/* What the model and the clients share. */

#define _GNU_SOURCE
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Each task asks about a town of its own, so an answer that goes to the wrong client is a wrong answer. */
#define QUESTION "What is the weather in "
#define PLAIN_ANSWER "It is probably fine in "
#define QUOTE "The tool said: "
#define TEXT_SIZE 128

typedef struct {
    int port, clients, tasks, seconds, stream, tool, direct, pieces, pause_ms, gather;
    const char *path;
} Options;

_Noreturn void play_model(const Options *options);
int play_clients(const Options *options);

/* Bytes that end with a NUL, so that they can be searched as a string. */
typedef struct {
    char *bytes;
    size_t length, capacity;
} Buffer;

void append(Buffer *buffer, const char *bytes, size_t length);
void append_format(Buffer *buffer, const char *format, ...) __attribute__((format(printf, 2, 3)));
void consume(Buffer *buffer, size_t length);

int listen_on_loopback(int *port);
int accept_from(int listener);
int connect_to_loopback(int port);
void watch(int poller, int socket, void *owner);
/* These two are false once the other side has gone. Sending empties the buffer. */
bool receive(int socket, Buffer *buffer);
bool send_all(int socket, Buffer *buffer);

/* The size of an HTTP message's head, or 0 until it is whole. `body_size` is -1 without Content-Length. */
size_t read_head(const Buffer *message, long *body_size);
/* Copies the JSON string that follows `key`, escapes and all. Returns its end, or NULL if there is none. */
const char *string_after(const char *json, const char *key, char text[TEXT_SIZE]);

double now(void);
double cpu_seconds(void);
_Noreturn void fail(const char *what);

/* The clients. Each keeps one connection, and sends its next task when its last has been answered. */

#include "load.h"

#include <sys/epoll.h>
#include <unistd.h>

#define PATIENCE_MS 60000
#define FAULTS_SHOWN 3

typedef struct {
    int socket, town;
    double asked;
    Buffer input, body;
    bool has_head, is_ok, has_text;
    long body_size;
} Client;

static const Options *options;
static int asked, right, busy, streaming, most_streaming;
static double start;
static Buffer first_token_delays; /* Of doubles. */

static void ask(Client *client) {
    static Buffer body, request;
    client->town = ++asked;
    const char *form = options->direct
                           ? "{\"messages\":[{\"role\":\"user\",\"content\":\"" QUESTION "Town%d?\"}]"
                           : "{\"input\":\"" QUESTION "Town%d?\"";
    append_format(&body, form, client->town);
    append_format(&body, ",\"stream\":%s}", options->stream ? "true" : "false");
    append_format(&request,
                  "POST %s HTTP/1.1\r\nHost: 127.0.0.1:%d\r\nContent-Type: application/json\r\n"
                  "Content-Length: %zu\r\n\r\n%s",
                  options->direct ? "/v1/chat/completions" : options->path, options->port, body.length,
                  body.bytes);
    consume(&body, body.length);
    client->asked = now();
    send_all(client->socket, &request); /* If it fails, so does the next read. */
}

static bool has_more_to_ask(void) {
    if (options->tasks && asked >= options->tasks) return false;
    return !options->seconds || now() - start < options->seconds;
}

/* Moves what has come of the body out of the input. True once it is whole. */
static bool read_answer(Client *client) {
    Buffer *input = &client->input;
    if (!client->has_head) {
        size_t head_size = read_head(input, &client->body_size);
        if (head_size == 0) return false;
        client->has_head = true;
        client->is_ok = strncmp(input->bytes, "HTTP/1.1 200", 12) == 0;
        consume(input, head_size);
    }
    if (client->body_size >= 0) {
        append(&client->body, input->bytes, input->length);
        consume(input, input->length);
        return (long)client->body.length >= client->body_size;
    }
    for (char *line_end; (line_end = strstr(input->bytes, "\r\n"));) {
        size_t size = strtoul(input->bytes, NULL, 16), whole = line_end + 2 - input->bytes + size + 2;
        if (input->length < whole) break;
        append(&client->body, line_end + 2, size);
        consume(input, whole);
        if (size == 0) return true;
    }
    return false;
}

/* Copies the next piece of streamed text. Returns its end, or NULL if there is none. */
static const char *next_piece(const char *events, char piece[TEXT_SIZE]) {
    if (options->direct) return string_after(events, "\"content\":", piece);
    const char *event = strstr(events, "event: text\n");
    return event ? string_after(event, "\"text\":", piece) : NULL;
}

static void notice_first_token(Client *client) {
    char piece[TEXT_SIZE];
    for (const char *at = client->body.bytes; !client->has_text && (at = next_piece(at, piece));) {
        if (!*piece) continue;
        client->has_text = true;
        double delay = now() - client->asked;
        append(&first_token_delays, (char *)&delay, sizeof delay);
        if (++streaming > most_streaming) most_streaming = streaming;
    }
}

static bool is_right(const Client *client) {
    char expected[TEXT_SIZE], text[TEXT_SIZE];
    sprintf(expected, options->tool ? QUOTE "Sunny in Town%d." : PLAIN_ANSWER "Town%d.", client->town);
    if (!client->is_ok) return false;
    if (!options->stream) {
        const char *key = options->direct ? "\"content\":" : "\"output\":";
        return string_after(client->body.bytes, key, text) && strcmp(text, expected) == 0;
    }
    const char *rest = expected;
    for (const char *at = client->body.bytes; (at = next_piece(at, text)); rest += strlen(text)) {
        if (strncmp(rest, text, strlen(text)) != 0) return false;
    }
    return !*rest && strstr(client->body.bytes, options->direct ? "data: [DONE]" : "event: done\n");
}

static void report(const Client *client, const char *fault) {
    static int faults;
    if (++faults > FAULTS_SHOWN) return;
    fprintf(stderr, "load: %s for Town%d:\n%.2000s\n", fault, client->town, client->body.bytes);
}

static void attend(Client *client) {
    bool is_open = receive(client->socket, &client->input), is_whole = read_answer(client);
    if (options->stream) notice_first_token(client);
    if (is_open && !is_whole) return;
    if (is_whole && is_right(client)) {
        right++;
    } else {
        report(client, is_whole ? "a wrong answer" : "the connection closed");
    }
    streaming -= client->has_text;
    client->has_head = client->has_text = false;
    consume(&client->body, client->body.length);
    if (is_open && has_more_to_ask()) {
        ask(client);
    } else {
        close(client->socket);
        busy--;
    }
}

static int compare(const void *one, const void *other) {
    return (*(double *)one > *(double *)other) - (*(double *)one < *(double *)other);
}

static double median_first_token_ms(void) {
    double *delays = (double *)first_token_delays.bytes;
    size_t count = first_token_delays.length / sizeof *delays;
    if (count == 0) return 0;
    qsort(delays, count, sizeof *delays, compare);
    return delays[count / 2] * 1e3;
}

int play_clients(const Options *given) {
    options = given;
    int poller = epoll_create1(0);
    Client *clients = calloc(options->clients, sizeof *clients);
    if (!clients) fail("calloc");
    start = now();
    for (; busy < options->clients && has_more_to_ask(); busy++) {
        Client *client = &clients[busy];
        append(&client->body, "", 0);
        client->socket = connect_to_loopback(options->port);
        watch(poller, client->socket, client);
        ask(client);
    }
    while (busy > 0) {
        struct epoll_event events[256];
        int count = epoll_wait(poller, events, 256, PATIENCE_MS);
        if (count == 0) {
            fprintf(stderr, "load: %d tasks got no answer\n", busy);
            break;
        }
        for (int index = 0; index < count; index++) attend(events[index].data.ptr);
    }
    double seconds = now() - start;
    printf("{\"asked\": %d, \"right\": %d, \"seconds\": %f, \"per_second\": %.1f, \"cpu_seconds\": %f, "
           "\"first_token_ms\": %f, \"most_streaming\": %d}\n",
           asked, right, seconds, right / seconds, cpu_seconds(), median_first_token_ms(), most_streaming);
    return right != asked;
}

/* The model. Offered a tool, it calls it, and then quotes the result, which it has no other way to know. */

#include "load.h"

#include <sys/epoll.h>
#include <sys/queue.h>
#include <unistd.h>

#define GATHER_SECONDS 45
#define OK "HTTP/1.1 200 OK\r\nContent-Type: "
#define ENVELOPE(kind) "{\"id\":\"chatcmpl-1\",\"object\":\"" kind "\",\"created\":1,\"model\":\"scripted\","
#define EVENT "data: " ENVELOPE("chat.completion.chunk")
#define DELTA(fields, reason) \
    EVENT "\"choices\":[{\"index\":0,\"delta\":{" fields "},\"finish_reason\":" reason "}]}\n\n"
#define USAGE "\"usage\":{\"prompt_tokens\":10,\"completion_tokens\":5,\"total_tokens\":15}"
#define ROLE "\"role\":\"assistant\","
#define CALL \
    "\"content\":null,\"tool_calls\":[{\"index\":0,\"id\":\"call_1\",\"type\":\"function\"," \
    "\"function\":{\"name\":\"get_weather\",\"arguments\":\"{\\\"city\\\":\\\"%s\\\"}\"}}]"

typedef struct Connection {
    int socket;
    Buffer input;
    bool is_call, is_paused;
    char text[2 * TEXT_SIZE]; /* The reply, or the argument of its call. */
    int pieces_sent;
    double due;
    TAILQ_ENTRY(Connection) link;
} Connection;

static const Options *options;
/* Every pause is equally long, so the first in line is the first due. */
static TAILQ_HEAD(, Connection) paused = TAILQ_HEAD_INITIALIZER(paused);
static long requests, open_streams, most_open_streams;
static bool is_gathering = true;
static Buffer body, output;

/* False unless the request holds exactly one question: with history, a contender would do other work. */
static bool choose_reply(Connection *connection, const char *request) {
    const char *question = strstr(request, QUESTION);
    if (!question || strstr(question + 1, QUESTION)) return false;
    const char *town = question + strlen(QUESTION);
    int length = strcspn(town, "?");
    char *text = connection->text, last[TEXT_SIZE] = "";
    bool has_result = strstr(request, "\"tool_call_id\"");
    connection->is_call = !has_result && strstr(request, "\"get_weather\"");
    if (has_result) {
        for (const char *at = request; at;) at = string_after(at, "\"content\":", last);
        snprintf(text, sizeof connection->text, QUOTE "%s", last);
    } else {
        const char *form = connection->is_call ? "%.*s" : PLAIN_ANSWER "%.*s.";
        snprintf(text, sizeof connection->text, form, length, town);
    }
    return true;
}

static const char *finish_reason(const Connection *connection) {
    return connection->is_call ? "tool_calls" : "stop";
}

static void write_json(void) {
    append_format(&output, OK "application/json\r\nContent-Length: %zu\r\n\r\n%s", body.length, body.bytes);
    consume(&body, body.length);
}

static void write_whole(const Connection *connection) {
    append_format(&body, ENVELOPE("chat.completion") "\"choices\":[{\"index\":0,\"message\":{" ROLE);
    append_format(&body, connection->is_call ? CALL : "\"content\":\"%s\"", connection->text);
    append_format(&body, "},\"finish_reason\":\"%s\"}]," USAGE "}", finish_reason(connection));
    write_json();
}

static void pause_stream(Connection *connection) {
    connection->is_paused = true;
    connection->due = now() + options->pause_ms / 1e3;
    TAILQ_INSERT_TAIL(&paused, connection, link);
    if (++open_streams > most_open_streams) most_open_streams = open_streams;
}

static void unpause(Connection *connection) {
    connection->is_paused = false;
    TAILQ_REMOVE(&paused, connection, link);
    open_streams--;
}

static void write_piece(Connection *connection) {
    int piece = connection->pieces_sent++, length = strlen(connection->text);
    int start = length * piece / options->pieces, end = length * (piece + 1) / options->pieces;
    if (connection->is_call) {
        append_format(&body, DELTA(ROLE CALL, "null"), connection->text);
    } else {
        const char *role = piece == 0 ? ROLE : "", *text = connection->text + start;
        append_format(&body, DELTA("%s\"content\":\"%.*s\"", "null"), role, end - start, text);
    }
    bool is_last = connection->is_call || connection->pieces_sent == options->pieces;
    if (is_last) {
        append_format(&body, DELTA("", "\"%s\""), finish_reason(connection));
        append_format(&body, EVENT "\"choices\":[]," USAGE "}\n\ndata: [DONE]\n\n");
    } else {
        pause_stream(connection);
    }
    append_format(&output, "%zx\r\n%s\r\n%s", body.length, body.bytes, is_last ? "0\r\n\r\n" : "");
    consume(&body, body.length);
}

static void write_reply(Connection *connection, const char *request) {
    if (strncmp(request, "GET /counts ", 12) == 0) {
        append_format(&body, "{\"requests\":%ld,\"most_open_streams\":%ld,\"cpu_seconds\":%f}", requests,
                      most_open_streams, cpu_seconds());
        write_json();
        return;
    }
    requests++;
    if (!choose_reply(connection, request)) {
        fprintf(stderr, "load: the model expected one question, and got:\n%.2000s\n", request);
        append_format(&output, "HTTP/1.1 400 Bad Request\r\nContent-Length: 0\r\n\r\n");
    } else if (strstr(request, "\"stream\":true") || strstr(request, "\"stream\": true")) {
        append_format(&output, OK "text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n");
        connection->pieces_sent = 0;
        write_piece(connection);
    } else {
        write_whole(connection);
    }
}

/* False if the connection is over. No client sends a request before the last reply has ended. */
static bool serve(Connection *connection) {
    Buffer *input = &connection->input;
    if (!receive(connection->socket, input) || connection->is_paused) return false;
    long body_size;
    size_t head_size = read_head(input, &body_size);
    if (head_size == 0 || (long)(input->length - head_size) < body_size) return true;
    write_reply(connection, input->bytes);
    consume(input, input->length);
    return send_all(connection->socket, &output);
}

static void hang_up(Connection *connection) {
    if (connection->is_paused) unpause(connection);
    close(connection->socket);
    free(connection->input.bytes);
    free(connection);
}

/* Returns the milliseconds until the next piece is due, or -1 if none waits. */
static int send_due_pieces(void) {
    for (Connection *first; (first = TAILQ_FIRST(&paused));) {
        /* Without gathering, a busy machine would end the first streams before it had opened the last. */
        if (open_streams >= options->gather) is_gathering = false;
        double left = first->due + (is_gathering ? GATHER_SECONDS : 0) - now();
        if (left > 0) return left * 1e3 + 1;
        is_gathering = false;
        unpause(first);
        write_piece(first);
        if (!send_all(first->socket, &output)) hang_up(first);
    }
    return -1;
}

void play_model(const Options *given) {
    options = given;
    int port = options->port, listener = listen_on_loopback(&port), poller = epoll_create1(0);
    watch(poller, listener, NULL);
    printf("Model on http://127.0.0.1:%d\n", port);
    fflush(stdout);
    for (;;) {
        struct epoll_event events[256];
        int count = epoll_wait(poller, events, 256, send_due_pieces());
        for (int index = 0; index < count; index++) {
            Connection *connection = events[index].data.ptr;
            if (!connection) {
                if (!(connection = calloc(1, sizeof *connection))) fail("calloc");
                connection->socket = accept_from(listener);
                watch(poller, connection->socket, connection);
            } else if (!serve(connection)) {
                hang_up(connection);
            }
        }
    }
}

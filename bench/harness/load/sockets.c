/* TCP on loopback. The sockets block: each is read only when epoll says so, and what is written is small. */

#include "load.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/socket.h>

static struct sockaddr_in loopback(int port) {
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

static int switch_on(int socket, int level, int option) {
    if (socket < 0 || setsockopt(socket, level, option, &(int){1}, sizeof(int)) < 0) fail("socket");
    return socket;
}

int listen_on_loopback(int *port) {
    int listener = switch_on(socket(AF_INET, SOCK_STREAM, 0), SOL_SOCKET, SO_REUSEADDR);
    struct sockaddr_in address = loopback(*port);
    socklen_t size = sizeof address;
    if (bind(listener, (struct sockaddr *)&address, size) < 0 || listen(listener, 4096) < 0) fail("listen");
    if (getsockname(listener, (struct sockaddr *)&address, &size) < 0) fail("getsockname");
    *port = ntohs(address.sin_port);
    return listener;
}

int accept_from(int listener) { return switch_on(accept(listener, NULL, NULL), IPPROTO_TCP, TCP_NODELAY); }

int connect_to_loopback(int port) {
    int connection = switch_on(socket(AF_INET, SOCK_STREAM, 0), IPPROTO_TCP, TCP_NODELAY);
    struct sockaddr_in address = loopback(port);
    if (connect(connection, (struct sockaddr *)&address, sizeof address) < 0) fail("connect");
    return connection;
}

void watch(int poller, int socket, void *owner) {
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = owner};
    if (epoll_ctl(poller, EPOLL_CTL_ADD, socket, &event) < 0) fail("epoll_ctl");
}

bool receive(int socket, Buffer *buffer) {
    static char bytes[65536];
    ssize_t length = recv(socket, bytes, sizeof bytes, 0);
    append(buffer, bytes, length > 0 ? length : 0);
    return length > 0;
}

bool send_all(int socket, Buffer *buffer) {
    bool is_sent = send(socket, buffer->bytes, buffer->length, MSG_NOSIGNAL) == (ssize_t)buffer->length;
    consume(buffer, buffer->length);
    return is_sent;
}

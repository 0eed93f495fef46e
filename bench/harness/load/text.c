/* Buffers, and just enough HTTP and JSON. */

#include "load.h"

#include <stdarg.h>

void append(Buffer *buffer, const char *bytes, size_t length) {
    if (buffer->length + length >= buffer->capacity) {
        buffer->capacity = 2 * (buffer->length + length) + 1;
        if (!(buffer->bytes = realloc(buffer->bytes, buffer->capacity))) fail("realloc");
    }
    memcpy(buffer->bytes + buffer->length, bytes, length);
    buffer->length += length;
    buffer->bytes[buffer->length] = '\0';
}

void append_format(Buffer *buffer, const char *format, ...) {
    char *text;
    va_list values;
    va_start(values, format);
    int length = vasprintf(&text, format, values);
    va_end(values);
    if (length < 0) fail("vasprintf");
    append(buffer, text, length);
    free(text);
}

void consume(Buffer *buffer, size_t length) {
    if (length == 0) return;
    buffer->length -= length;
    memmove(buffer->bytes, buffer->bytes + length, buffer->length + 1);
}

size_t read_head(const Buffer *message, long *body_size) {
    static const char NAME[] = "\r\ncontent-length:";
    const char *end = strstr(message->bytes, "\r\n\r\n");
    if (!end) return 0;
    const char *header = strcasestr(message->bytes, NAME);
    *body_size = header && header < end ? atol(header + strlen(NAME)) : -1;
    return end + 4 - message->bytes;
}

const char *string_after(const char *json, const char *key, char text[TEXT_SIZE]) {
    for (const char *at = json; (at = strstr(at, key));) {
        at += strlen(key);
        at += strspn(at, " ");
        if (*at != '"') continue;
        size_t length = 0;
        for (at++; at[length] && at[length] != '"'; length++) length += at[length] == '\\' && at[length + 1];
        snprintf(text, TEXT_SIZE, "%.*s", (int)length, at);
        return at + length;
    }
    return NULL;
}

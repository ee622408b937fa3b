#include "cli/terminal.h"

#include "base/log.h"

#include <stdio.h>
#include <utf8proc.h>

size_t terminal_add(struct buffer *out, struct text text)
{
    size_t width = 0;
    while (text.size > 0) {
        utf8proc_int32_t point;
        utf8proc_ssize_t size = utf8proc_iterate((const uint8_t *)text.data, (utf8proc_ssize_t)text.size, &point);
        if (size > 0 && !text_is_control(point)) {
            buffer_add(out, (struct text){text.data, (size_t)size});
            width += (size_t)utf8proc_charwidth(point);
        } else {
            size_t before = out->size;
            buffer_format(out, size > 1 ? "\\u%04x" : "\\x%02x", size > 1 ? (unsigned)point : (uint8_t)text.data[0]);
            width += out->size - before;
        }
        text = text_from(text, size > 0 ? (size_t)size : 1);
    }
    return width;
}

void terminal_line(struct buffer *out, const char *format, ...)
{
    struct buffer line = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vformat(&line, format, arguments);
    va_end(arguments);
    terminal_add(out, buffer_text(&line));
    buffer_add_string(out, "\n");
    out->failed |= line.failed;
    buffer_free(&line);
}

bool terminal_print(struct buffer *out)
{
    bool whole = !out->failed;
    if (whole) {
        /* command_main looks at the stream's error once, at the end. */
        fwrite(buffer_text(out).data, 1, out->size, stdout);
    } else {
        log_line("out of memory");
    }
    buffer_free(out);
    return whole;
}

#include "tools/tblctl/terminal.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

enum {
    USUAL_WIDTH = 80,
    BAR_CELLS = 24,
    BAR_FIRST_DELAY_MS = 250,
    BAR_REDRAW_MS = 80,
};

static struct {
    pthread_mutex_t lock;
    int64_t next_draw_ms;
    bool is_drawn, is_over;
} bar = {.lock = PTHREAD_MUTEX_INITIALIZER};

unsigned terminal_width(int fd)
{
    struct winsize size;
    if (!isatty(fd))
        return 0;
    return ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : USUAL_WIDTH;
}

bool terminal_takes_color(int fd)
{
    const char *no_color = getenv("NO_COLOR"), *kind = getenv("TERM");
    return isatty(fd) && !(no_color && *no_color) && kind && strcmp(kind, "dumb") != 0;
}

/* The size of the printable UTF-8 character at `text`; 0 for a control or an invalid byte. */
static size_t printable_size(const unsigned char *text)
{
    const unsigned lead = text[0];
    if (lead < 0x80)
        return lead >= 0x20 && lead != 0x7F;
    if (lead < 0xC2 || lead > 0xF4)
        return 0;
    const size_t size = 2U + (lead >= 0xE0) + (lead >= 0xF0);
    uint32_t code_point = lead & (0xFFU >> (size + 1));
    for (size_t i = 1; i < size; i++) {
        if ((text[i] & 0xC0) != 0x80)
            return 0;
        code_point = code_point << 6 | (text[i] & 0x3FU);
    }
    const bool turns_text = (code_point >= 0x2028 && code_point <= 0x202E) ||
                            (code_point >= 0x2066 && code_point <= 0x2069);
    return code_point < 0xA0 || turns_text ? 0 : size;
}

static void write_escaped(const char *text)
{
    for (const unsigned char *at = (const unsigned char *)text; *at;) {
        const size_t size = printable_size(at);
        if (size)
            fwrite(at, 1, size, stderr);
        else if (*at == '\n')
            fputs("\\n", stderr);
        else
            fprintf(stderr, "\\x%02x", *at);
        at += size ? size : 1;
    }
}

static void erase_bar(void)
{
    if (bar.is_drawn)
        fputs("\r\033[K", stderr);
    bar.is_drawn = false;
}

static void write_message(const char *label, const char *color, const char *message)
{
    pthread_mutex_lock(&bar.lock);
    erase_bar();
    if (terminal_takes_color(STDERR_FILENO))
        fprintf(stderr, "tblctl: \033[%sm%s:\033[0m ", color, label);
    else
        fprintf(stderr, "tblctl: %s: ", label);
    write_escaped(message);
    fputc('\n', stderr);
    fflush(stderr);
    pthread_mutex_unlock(&bar.lock);
}

void terminal_error(const char *message)
{
    write_message("error", "1;31", message);
}

void terminal_warning(void *listener, const char *message)
{
    (void)listener;
    write_message("warning", "1;33", message);
}

int64_t monotonic_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void draw_bar(const char *stage, uint64_t done, uint64_t total)
{
    /* Wrapping is turned off meanwhile, so that a narrow terminal cuts the line short. */
    fputs("\r\033[?7l", stderr);
    write_escaped(stage);
    if (total) {
        const double share = done < total ? (double)done / (double)total : 1;
        fputc(' ', stderr);
        for (int cell = 0; cell < BAR_CELLS; cell++)
            fputs(cell < (int)(share * BAR_CELLS) ? "█" : "░", stderr);
        fprintf(stderr, " %3d%%", (int)(share * 100));
    } else {
        fprintf(stderr, " %" PRIu64, done);
    }
    fputs("\033[K\033[?7h", stderr);
    fflush(stderr);
    bar.is_drawn = true;
}

void terminal_progress(void *listener, const char *stage, uint64_t done, uint64_t total)
{
    (void)listener;
    const int64_t now_ms = monotonic_ms();
    pthread_mutex_lock(&bar.lock);
    if (!bar.next_draw_ms) {
        bar.next_draw_ms = now_ms + BAR_FIRST_DELAY_MS;
    } else if (total && done >= total) {
        erase_bar();
        fflush(stderr);
    } else if (now_ms >= bar.next_draw_ms && !bar.is_over) {
        bar.next_draw_ms = now_ms + BAR_REDRAW_MS;
        draw_bar(stage, done, total);
    }
    pthread_mutex_unlock(&bar.lock);
}

void terminal_clear_progress(bool for_good)
{
    pthread_mutex_lock(&bar.lock);
    erase_bar();
    fflush(stderr);
    bar.is_over |= for_good;
    pthread_mutex_unlock(&bar.lock);
}

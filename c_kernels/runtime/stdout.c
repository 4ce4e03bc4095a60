/* Provides: stderr __stdout_FILE __stderr_FILE putchar putc fputc puts fflush strerror wctomb */
/* Standard output and error for musl's printf. Both are unbuffered and end up in Run.output. */
#include <string.h>

#include "service.h"
#include "stdio_impl.h"

#define WEAK __attribute__((__weak__))

static size_t write_out(FILE *file, const unsigned char *text, size_t size)
{
    if (file->wpos != file->wbase) __ts_service(TS_WRITE, file->wbase, file->wpos - file->wbase);
    if (size) __ts_service(TS_WRITE, text, size);
    file->wend = file->buf + file->buf_size;
    file->wpos = file->wbase = file->buf;
    return size;
}

/* printf flushes its own buffer only if the file had one to go back to, however short. */
static unsigned char no_room[1];

FILE __stdout_FILE = {.flags = F_PERM | F_NORD, .buf = no_room, .write = write_out, .lbf = -1, .lock = -1};
extern FILE __stderr_FILE __attribute__((alias("__stdout_FILE")));

#undef stdout
#undef stderr
FILE *const stdout = &__stdout_FILE;
FILE *const stderr = &__stdout_FILE;

WEAK int fputc(int character, FILE *file)
{
    unsigned char byte = character;
    __ts_service(TS_WRITE, &byte, 1);
    return byte;
}

WEAK int putc(int character, FILE *file) { return fputc(character, file); }
WEAK int putchar(int character) { return fputc(character, stdout); }
WEAK int fflush(FILE *file) { return 0; }

WEAK int puts(const char *text)
{
    __ts_service(TS_WRITE, text, strlen(text));
    return putchar('\n');
}

/* printf refers to these two for %m and %lc. */
WEAK char *strerror(int number) { return "error"; }

WEAK int wctomb(char *out, unsigned character)
{
    if (character > 127) return -1;
    *out = character;
    return 1;
}

// Brightens video frames for ever, through a scratch buffer.
#include <stdlib.h>
#include <string.h>

enum { FRAME_BYTES = 4096 * 2160 * 4 };

__attribute__((noinline)) unsigned char brighten(const unsigned char *frame, unsigned char *scratch) {
    for (size_t i = 0; i < FRAME_BYTES; i++) scratch[i] = frame[i] | 0x10;
    return scratch[FRAME_BYTES / 2];
}

int main(void) {
    unsigned char *frame = malloc(FRAME_BYTES);
    memset(frame, 0x42, FRAME_BYTES);
    for (volatile unsigned char pixel;;) {
        unsigned char *scratch = malloc(FRAME_BYTES);
        pixel = brighten(frame, scratch);
        free(scratch);
    }
}

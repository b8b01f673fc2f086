// Brightens video frames through a scratch buffer: as many as the argument says, or for ever.
#include <stdlib.h>
#include <string.h>

enum { FRAME_BYTES = 4096 * 2160 * 4 };

__attribute__((noinline)) unsigned char brighten(const unsigned char *frame, unsigned char *scratch) {
    for (size_t i = 0; i < FRAME_BYTES; i++) scratch[i] = frame[i] | 0x10;
    return scratch[FRAME_BYTES / 2];
}

int main(int argc, char **argv) {
    long frames = argc > 1 ? atol(argv[1]) : -1;
    unsigned char *frame = malloc(FRAME_BYTES);
    memset(frame, 0x42, FRAME_BYTES);
    for (volatile unsigned char pixel; frames-- != 0;) {
        unsigned char *scratch = malloc(FRAME_BYTES);
        pixel = brighten(frame, scratch);
        free(scratch);
    }
}

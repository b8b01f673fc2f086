/* Prints the code that libpfm4 has for each event name, or "-" if it has none.
 * LIBPFM_FORCE_PMU chooses the CPU. The status is 77 where libpfm4 cannot be used. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>

enum { USER_AND_KERNEL = 0x9, CANNOT_RUN = 77 };

int main(int count, char **names) {
    void *library = dlopen("libpfm.so.4", RTLD_NOW);
    if (!library) return CANNOT_RUN;
    int (*initialize)(void) = dlsym(library, "pfm_initialize");
    int (*encode)(const char *, int, char **, int *, uint64_t **, int *) =
        dlsym(library, "pfm_get_event_encoding");
    if (!initialize || !encode || initialize() != 0) return CANNOT_RUN;
    for (int i = 1; i < count; i++) {
        uint64_t *codes = NULL;
        int length = 0;
        if (encode(names[i], USER_AND_KERNEL, NULL, NULL, &codes, &length) == 0)
            printf("%llx\n", (unsigned long long)codes[0]);
        else
            puts("-");
    }
    return 0;
}

// A loop with a known count of instructions.

#if defined(__aarch64__)
#define SPIN_PAIR "rev %w1, %w1\n nop\n"
#define SPIN_END "subs %0, %0, #1\n b.ne 1b"
#else
#define SPIN_PAIR "bswap %k1\n nop\n"
#define SPIN_END "sub $1, %0\n jnz 1b"
#endif

// Retires two instructions for each round, in about one cycle. Most rounds come 64 to a branch, since
// an emulator spends its time on branches.
static inline __attribute__((always_inline)) void spin(unsigned long rounds) {
    unsigned long blocks = rounds / 64, rest = rounds % 64, scratch = 0;
    if (blocks)
        __asm__ volatile("1:\n .rept 63\n" SPIN_PAIR ".endr\n" SPIN_END : "+r"(blocks), "+r"(scratch) : : "cc");
    if (rest) __asm__ volatile("1: " SPIN_END : "+r"(rest) : : "cc");
}

/* Shared by all drivers: a PRNG, a checksum and a text-like input generator. Integer only. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
static uint32_t rng_state = 2463534242u;

static inline uint32_t rnd(void) {
    uint32_t x = rng_state;
    x ^= x << 13;
    x ^= x >> 17;
    x ^= x << 5;
    return rng_state = x;
}

static uint64_t sum_state = 0xcbf29ce484222325ull;

static inline void sum_u64(uint64_t v) {
    sum_state = (sum_state ^ v) * 0x100000001b3ull;
    sum_state ^= sum_state >> 29;
}

static inline void sum(const void *p, size_t n) {
    const unsigned char *b = (const unsigned char *)p;
    uint64_t v;
    for (; n >= 8; n -= 8, b += 8) {
        memcpy(&v, b, 8);
        sum_u64(v);
    }
    while (n--)
        sum_u64(*b++);
}

static inline int done(const char *name) {
    printf("%s %016llx\n", name, (unsigned long long)sum_state);
    return 0;
}

#define CHECK(c)                                                                                   \
    do {                                                                                           \
        if (!(c)) {                                                                                \
            printf("FAILED line %d\n", __LINE__);                                                  \
            exit(1);                                                                               \
        }                                                                                          \
    } while (0)

/* Words with a skewed distribution, numbers and line breaks. */
static inline unsigned char *make_text(size_t n) {
    static char words[4096][12];
    unsigned char *b = (unsigned char *)malloc(n + 32);
    size_t o = 0;
    CHECK(b);
    for (int i = 0; i < 4096; i++) {
        int l = 2 + rnd() % 9;
        for (int j = 0; j < l; j++) {
            uint32_t p = rnd() % 26, q = rnd() % 26;
            words[i][j] = "etaoinshrdlcumwfgypbvkjxqz"[p * q / 25];
        }
        words[i][l] = 0;
    }
    while (o < n) {
        uint32_t r = rnd();
        if (r % 23 == 0)
            for (uint32_t v = rnd() % 100000; v; v /= 10)
                b[o++] = '0' + v % 10;
        else
            for (const char *w = words[(rnd() & 4095) >> (r >> 8) % 10]; *w;)
                b[o++] = *w++;
        b[o++] = (r >> 20) % 12 ? ' ' : '\n';
    }
    return b;
}

/* Samples are pushed through a chain of filters, each of which calls the next. */
#include "common.h"

typedef struct Filter Filter;
typedef void Push(Filter *, int32_t);

struct Filter {
    Push *push;
    Filter *next;
    int32_t setting, state;
};

static inline void pass(Filter *f, int32_t x) { f->next->push(f->next, x); }

static void bias(Filter *f, int32_t x) { pass(f, x + f->setting); }
static void gain(Filter *f, int32_t x) { pass(f, x * f->setting >> 8); }
static void clip(Filter *f, int32_t x) { pass(f, x > f->setting ? f->setting : x); }

static void slope(Filter *f, int32_t x) {
    int32_t last = f->state;
    f->state = x;
    pass(f, x - last);
}

static void gate(Filter *f, int32_t x) {
    if (x != f->setting)
        pass(f, x);
}

static void total(Filter *f, int32_t x) { f->state = (uint32_t)f->state + (x & 0xffff); }

/* Builds the chain that a string describes, and ends it with `sink`. */
static Filter *chain(const char *stages, Filter *sink) {
    static Push *const kinds[] = {bias, gain, clip, slope, gate};
    for (size_t n = strlen(stages); n--;) {
        Filter *f = malloc(sizeof(Filter));
        CHECK(f);
        *f = (Filter){kinds[stages[n] - '0'], sink, 200 + rnd() % 2000, 0};
        sink = f;
    }
    return sink;
}

enum { SAMPLES = 4096, ROUNDS = 3000 };

int main(void) {
    static int16_t samples[SAMPLES];
    Filter sink = {total}, *chains[] = {chain("01234", &sink), chain("0314", &sink)};
    for (int i = 0; i < SAMPLES; i++)
        samples[i] = rnd();
    for (int round = 0; round < 2 * ROUNDS; round++) {
        Filter *first = chains[round % 2];
        for (int i = 0; i < SAMPLES; i++)
            first->push(first, samples[i]);
        sum_u64(sink.state);
    }
    return done("filters");
}

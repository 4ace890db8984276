#include "common.h"
#include "lame.h"

/* Float-heavy: MP3 encoding of 25 s of synthetic stereo sound. */
static int tri(uint32_t p) {
    int v = p >> 17;
    return (v < 16384 ? v : 32767 - v) - 8192;
}

int main(void) {
    enum { B = 4410 };

    static short l[B], r[B];
    static unsigned char out[16384];
    uint32_t p = 0, q = 0;
    int n;
    lame_t g = lame_init();
    lame_set_in_samplerate(g, 44100);
    lame_set_num_channels(g, 2);
    lame_set_brate(g, 128);
    lame_set_quality(g, 3);
    lame_set_bWriteVbrTag(g, 0);
    CHECK(lame_init_params(g) >= 0);
    for (int b = 0; b < 250; b++) {
        uint32_t f1 = 20000000 + rnd() % 80000000, f2 = 50000000 + rnd() % 300000000;
        for (int i = 0; i < B; i++) {
            int noise = (int)(rnd() % 1024) - 512;
            p += f1;
            q += f2;
            l[i] = tri(p) * (B - i) / B + tri(q) / 3 + noise;
            r[i] = tri(q) * i / B + tri(p) / 2 - noise;
        }
        CHECK((n = lame_encode_buffer(g, l, r, B, out, sizeof out)) >= 0);
        sum(out, n);
    }
    CHECK((n = lame_encode_flush(g, out, sizeof out)) >= 0);
    sum(out, n);
    lame_close(g);
    return done("lame");
}

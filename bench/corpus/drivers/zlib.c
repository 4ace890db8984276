#include "common.h"
#include "zlib.h"

int main(void) {
    size_t n = 2 << 20;
    unsigned char *in = make_text(n), *c = malloc(compressBound(n)), *out = malloc(n);
    static const int levels[] = {1, 4, 6, 9};
    for (int i = 0; i < 4; i++) {
        uLongf cn = compressBound(n);
        CHECK(compress2(c, &cn, in, n, levels[i]) == Z_OK);
        sum(c, cn);
        for (int k = 0; k < 4; k++) {
            uLongf on = n;
            CHECK(uncompress(out, &on, c, cn) == Z_OK && on == n);
            sum_u64(crc32(0, out, n));
        }
        CHECK(!memcmp(in, out, n));
    }
    return done("zlib");
}

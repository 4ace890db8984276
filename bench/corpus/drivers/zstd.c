#include "common.h"
#include "zstd.h"

int main(void) {
    size_t n = 2 << 20, cap = ZSTD_compressBound(n);
    unsigned char *in = make_text(n), *c = malloc(cap), *out = malloc(n);
    static const int levels[] = {1, 1, 3, 3, 5, 7, 9, 13};
    for (int i = 0; i < 8; i++) {
        size_t cn = ZSTD_compress(c, cap, in, n, levels[i]);
        CHECK(!ZSTD_isError(cn));
        sum(c, cn);
        for (int k = 0; k < 4; k++)
            CHECK(ZSTD_decompress(out, n, c, cn) == n);
        CHECK(!memcmp(in, out, n));
    }
    return done("zstd");
}

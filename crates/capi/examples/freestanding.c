// A kernel with no C library and no floating-point unit, which compiles a packet filter.
// `cargo xtask capi` links it with the start-up code in tests/boot/board, and boots it.

#include "inlay.h"

extern char board_code[];
void board_put(char byte);
_Noreturn void board_exit(bool passed);

static void print(const char *text) {
    while (*text) board_put(*text++);
}

static _Noreturn void stop(bool passed, const char *text) {
    print("| "), print(text), print("\n");
    board_exit(passed);
}

_Noreturn void kernel_fault(uintptr_t cause, uintptr_t pc) {
    (void)cause, (void)pc;
    stop(false, "a fault");
}

// The three hooks. This heap is an arena, which is reused once all of it has been freed.

static _Alignas(64) char arena[128 << 10];
static size_t arena_used, arena_blocks;

void *inlay_host_alloc(size_t size, size_t align) {
    size_t start = (arena_used + align - 1) & -align;
    if (align > 64 || size > sizeof arena - start) return NULL;
    arena_used = start + size;
    arena_blocks++;
    return arena + start;
}

void inlay_host_free(void *block, size_t size, size_t align) {
    (void)block, (void)size, (void)align;
    if (--arena_blocks == 0) arena_used = 0;
}

void inlay_host_panic(const char *message) {
    stop(false, message);
}

// One range for code, which is written at a low address and runs at a high one.

static bool is_lent;

static int allocate(void *context, size_t bytes, inlay_chunk *out) {
    (void)context;
    *out = (inlay_chunk){.run = 0xffffffff80000000, .write = (uintptr_t)board_code, .len = 2 << 20};
    if (is_lent || bytes > out->len) return 1;
    is_lent = true;
    return 0;
}

static void release(void *context, const inlay_chunk *chunk) {
    (void)context, (void)chunk;
    is_lent = false;
}

// A trap in the filter comes back to the `inlay_try` around it.

enum { TRAP_SYMBOL, SHORT_PACKET = INLAY_TRAP_USER };

static const inlay_catch *point;

static void on_trap(uintptr_t site, uintptr_t pin0) {
    (void)pin0;
    inlay_unwind(point, site);
}

static uintptr_t resolve(void *context, uint32_t symbol) {
    (void)context;
    return symbol == TRAP_SYMBOL ? (uintptr_t)on_trap : 0;
}

static inlay_error error;

static void check(inlay_status status) {
    if (status != INLAY_OK) stop(false, error.message);
}

// bool filter(const uint8_t *frame, uint64_t len): is this IPv4, and sent to 10.1.2.3?
static void build(inlay_builder *b) {
    static const inlay_type params[] = {INLAY_I64, INLAY_I64}, results[] = {INLAY_I32};
    inlay_begin(b, &(inlay_signature){INLAY_CONV_C, params, 2, results, 1});
    inlay_value frame = inlay_arg(b, 0), len = inlay_arg(b, 1);
    inlay_trap_if(b, inlay_icmp_imm(b, INLAY_ICMP_ULT, len, 34), SHORT_PACKET);

    inlay_label other = inlay_label_new(b);
    inlay_address type_field = {.base = frame, .offset = 12, .access = INLAY_ACCESS_U16};
    inlay_value type = inlay_load(b, INLAY_I32, &type_field);
    inlay_branch_if(b, inlay_icmp_imm(b, INLAY_ICMP_NE, type, 0x0008), other);
    inlay_value to = inlay_load(b, INLAY_I32, &(inlay_address){.base = frame, .offset = 30});
    inlay_value matches = inlay_icmp_imm(b, INLAY_ICMP_EQ, inlay_unary(b, INLAY_OP_BSWAP, to), 0x0a010203);
    inlay_return(b, &matches, 1);
    inlay_bind(b, other);
    inlay_return(b, &(inlay_value){inlay_const(b, INLAY_I32, 0)}, 1);
}

typedef struct {
    uint32_t (*filter)(const uint8_t *frame, uint64_t len);
    uint8_t frame[34];
    uint64_t len;
    uint32_t verdict;
} job;

static void run(void *context, const inlay_catch *here) {
    job *it = context;
    point = here;
    it->verdict = it->filter(it->frame, it->len);
}

_Noreturn void kernel_main(void) {
    inlay_builder *builder;
    inlay_compiler *compiler;
    inlay_space *space;
    // A real kernel takes this seed from its source of random numbers.
    inlay_target target = inlay_target_kernel(0x5eed);
    check(inlay_builder_new(NULL, &builder));
    check(inlay_compiler_new(&target, &compiler));
    check(inlay_space_new(&(inlay_code_memory){.allocate = allocate, .release = release}, &space));

    const inlay_function *function;
    const inlay_code *code;
    uintptr_t address, site;
    inlay_settings settings = inlay_settings_default();
    settings.trap_handler = TRAP_SYMBOL;
    build(builder);
    check(inlay_finish(builder, &function, &error));
    check(inlay_compile(compiler, function, &settings, &code, &error));
    check(inlay_space_install(space, code, INLAY_NONE, resolve, NULL, &address, &error));

    static job it = {.frame = {[12] = 8, [30] = 10, 1, 2, 3}, .len = 34};
    it.filter = (uint32_t(*)(const uint8_t *, uint64_t))address;
    if (inlay_try(run, &it, &site) != INLAY_OK || it.verdict != 1) stop(false, "a match was missed");
    it.frame[33] = 4;
    if (inlay_try(run, &it, &site) != INLAY_OK || it.verdict != 0) stop(false, "a stranger matched");
    it.len = 20;
    if (inlay_try(run, &it, &site) != INLAY_TRAPPED) stop(false, "a short packet was read");
    if (inlay_space_trap_site(space, site).code != SHORT_PACKET) stop(false, "the wrong trap");

    check(inlay_space_remove(space, address));
    inlay_space_free(space);
    inlay_compiler_free(compiler);
    inlay_builder_free(builder);
    if (is_lent || arena_blocks != 0) stop(false, "memory was not given back");
    stop(true, "the filter accepted, refused and trapped as it should");
}

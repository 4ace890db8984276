// What the examples leave out: bad input, failing hooks, images, roots, throws and assumptions.

#define _DEFAULT_SOURCE
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "inlay.h"

#define TRY(call) do { if ((status = (call)) != INLAY_OK) goto done; } while (0)
#define OK(call) do { if ((call) != INLAY_OK) fail(__LINE__); } while (0)

static inlay_error error;
static size_t live_bytes;
// When this many more requests have been made, one fails.
static long until_failure = -1;

static void fail(int line) {
    fprintf(stderr, "line %d: %s\n", line, error.message);
    exit(1);
}

void *inlay_host_alloc(size_t size, size_t align) {
    if (until_failure-- == 0) return NULL;
    live_bytes += size;
    return aligned_alloc(align, (size + align - 1) & -align);
}

void inlay_host_free(void *block, size_t size, size_t align) {
    assert((uintptr_t)block % align == 0);
    live_bytes -= size;
    free(block);
}

// Code memory that is never writable and executable at once, for one thread.

static int chunks, publish_error;
// As `until_failure`, for the callbacks that can fail.
static long until_refusal = -1;

static int refusal(void) {
    return until_refusal-- == 0 ? 12 : 0;
}

static int allocate(void *context, size_t bytes, inlay_chunk *out) {
    assert(context == &chunks);
    int code = refusal();
    if (code) return code;
    size_t len = (bytes + 0xffff) & ~(size_t)0xffff;
    void *start = mmap(NULL, len, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert(start != MAP_FAILED);
    *out = (inlay_chunk){(uintptr_t)start, (uintptr_t)start, len};
    chunks++;
    return 0;
}

static void release(void *context, const inlay_chunk *chunk) {
    --*(int *)context;
    munmap((void *)chunk->run, chunk->len);
}

static int unprotect(void *context, const inlay_chunk *chunk, size_t offset, size_t len) {
    assert(context == &chunks && offset + len <= chunk->len);
    int code = refusal();
    return code ? code : mprotect((void *)chunk->run, chunk->len, PROT_READ | PROT_WRITE);
}

static int publish(void *context, const inlay_chunk *chunk, size_t offset, size_t len) {
    assert(context == &chunks && offset + len <= chunk->len);
    return mprotect((void *)chunk->run, chunk->len, PROT_READ | PROT_EXEC) | publish_error | refusal();
}

static const inlay_code_memory memory = {&chunks, allocate, release, unprotect, publish};
static const inlay_type word[] = {INLAY_I64}, reference[] = {INLAY_REF};
static const inlay_signature unary = {INLAY_CONV_C, word, 1, word, 1};

static void refused(inlay_builder *b, inlay_status expected, const char *cause) {
    const inlay_function *function;
    assert(inlay_finish(b, &function, &error) == expected && strstr(error.message, cause));
    inlay_begin(b, &unary);
}

static void bad_input_is_an_error(void) {
    inlay_builder *b;
    OK(inlay_builder_new(&(inlay_limits){.instructions = 20}, &b));
    refused(b, INLAY_INVALID, "no function was begun");
    inlay_value x = inlay_arg(b, 0);
    inlay_binary(b, 255, x, x), refused(b, INLAY_INVALID, "no operation");
    inlay_binary(b, INLAY_OP_CLZ, x, x), refused(b, INLAY_INVALID, "clz");
    inlay_binary(b, INLAY_OP_FADD, x, x), refused(b, INLAY_INVALID, "fadd");
    inlay_unary(b, INLAY_OP_CLZ, 1000), refused(b, INLAY_INVALID, "not a value");
    inlay_const(b, 9, 0), refused(b, INLAY_INVALID, "no type");
    inlay_icmp(b, 99, x, x), refused(b, INLAY_INVALID, "no comparison");
    inlay_jump(b, 77), refused(b, INLAY_INVALID, "label");
    inlay_get(b, 77), refused(b, INLAY_INVALID, "variable");
    inlay_deopt(b, 77, 0), refused(b, INLAY_INVALID, "frame state");
    inlay_trap(b, INLAY_TRAP_USER - 1), refused(b, INLAY_INVALID, "no trap");
    inlay_load(b, INLAY_I64, &(inlay_address){.scale = 3}), refused(b, INLAY_INVALID, "scale");
    inlay_store(b, x, &(inlay_address){.base = 256, .pinned = true}), refused(b, INLAY_INVALID, "pinned");
    inlay_begin(b, &(inlay_signature){.params = (inlay_type[]){7}, .param_count = 1});
    refused(b, INLAY_INVALID, "no type");
    inlay_value result = 0;
    inlay_call(b, &(inlay_callee){.signature = {9, word, 1, word, 1}}, &x, &result, INLAY_NONE);
    assert(result == INLAY_NONE);
    refused(b, INLAY_INVALID, "no convention");
    for (int n = 0; n < 30; n++) x = inlay_binary(b, INLAY_OP_MUL, x, x);
    refused(b, INLAY_LIMIT, "the number of instructions exceeds the limit of 20");
    inlay_builder_free(b);
    inlay_builder_free(NULL);

    inlay_space *space;
    inlay_counters *counters;
    inlay_parser *parser;
    inlay_parsed parsed;
    assert(inlay_space_new(&(inlay_code_memory){0}, &space) == INLAY_INVALID && !space);
    assert(inlay_counters_new(0, 0, &(inlay_site){.kind = 9}, 1, &counters, NULL) == INLAY_INVALID);
    OK(inlay_parser_new(NULL, &parser));
    assert(inlay_parser_run(parser, &(inlay_host){0}, &(inlay_request){0}, &parsed, &error) == INLAY_INVALID);
    assert(strstr(error.message, "`info` is NULL"));
    inlay_parser_free(parser);
}

// Symbol 0 is `n ? odd(n - 1) : 1`, and symbol 1 is `n ? even(n - 1) : 0`.
static void parity(inlay_builder *b, uint32_t symbol) {
    inlay_begin(b, &unary);
    inlay_var result = inlay_var_new(b, INLAY_I64);
    inlay_label done = inlay_label_new(b), more = inlay_label_new(b);
    inlay_value n = inlay_arg(b, 0), less = inlay_binary_imm(b, INLAY_OP_SUB, n, 1), other;
    inlay_set(b, result, inlay_const(b, INLAY_I64, !symbol));
    inlay_switch(b, inlay_convert(b, INLAY_OP_WRAP, INLAY_I32, n), &done, 1, more);
    inlay_bind(b, more);
    inlay_call(b, &(inlay_callee){.signature = unary, .symbol = !symbol}, &less, &other, INLAY_NONE);
    inlay_set(b, result, other);
    inlay_bind(b, done);
    inlay_return(b, &(inlay_value){inlay_get(b, result)}, 1);
}

static inlay_status run_an_image(void) {
    inlay_status status;
    inlay_builder *b = NULL, *copier = NULL;
    inlay_compiler *compiler = NULL;
    inlay_image *image = NULL;
    inlay_space *space = NULL;
    inlay_settings settings = inlay_settings_default();
    const inlay_function *function;
    const inlay_code *code;
    uint32_t offsets[2];
    uintptr_t address;
    TRY(inlay_builder_new(NULL, &b));
    TRY(inlay_builder_new(NULL, &copier));
    TRY(inlay_compiler_new(NULL, &compiler));
    TRY(inlay_image_new(&image));
    TRY(inlay_space_new(&memory, &space));
    for (uint32_t symbol = 0; symbol < 2; symbol++) {
        parity(b, symbol);
        TRY(inlay_finish(b, &function, &error));
        TRY(inlay_optimize(copier, function, &function, &error));
        TRY(inlay_compile(compiler, function, &settings, &code, &error));
        TRY(inlay_image_append(image, code, symbol, &offsets[symbol], &error));
    }
    status = inlay_space_install(space, code, 1, NULL, NULL, &address, &error);
    if (status != INLAY_UNRESOLVED) goto done;
    TRY(inlay_space_install_image(space, image, NULL, NULL, &address, &error));
    int64_t (*is_odd)(int64_t) = (int64_t(*)(int64_t))(address + offsets[1]);
    assert(is_odd(7) == 1 && is_odd(10) == 0);
    TRY(inlay_space_remove(space, address));
    assert(inlay_space_remove(space, address) == INLAY_INVALID);
done:
    inlay_space_free(space), inlay_image_free(image), inlay_compiler_free(compiler);
    inlay_builder_free(copier), inlay_builder_free(b);
    return status;
}

// Adds 5 to a word, replaces it with 1 if that made it 12, and returns whether the fuel after it is gone.
static inlay_status use_atomics(void) {
    inlay_status status;
    inlay_builder *b = NULL;
    inlay_compiler *compiler = NULL;
    inlay_space *space = NULL;
    inlay_settings settings = inlay_settings_default();
    const inlay_function *function;
    const inlay_code *code;
    uintptr_t address;
    settings.frugal = true;
    TRY(inlay_builder_new(NULL, &b));
    TRY(inlay_compiler_new(NULL, &compiler));
    TRY(inlay_space_new(NULL, &space));
    inlay_begin(b, &unary);
    inlay_address at = {.base = inlay_arg(b, 0)}, fuel = {.base = at.base, .offset = 8};
    inlay_atomic_rmw(b, INLAY_RMW_ADD, inlay_const(b, INLAY_I64, 5), &at, INLAY_ORDER_SEQ_CST);
    inlay_fence(b, INLAY_ORDER_ACQ_REL);
    inlay_atomic_cas(b, inlay_const(b, INLAY_I64, 12), inlay_const(b, INLAY_I64, 1), &at, INLAY_ORDER_ACQUIRE);
    inlay_value now = inlay_atomic_load(b, INLAY_I64, &at, INLAY_ORDER_ACQUIRE);
    at.offset = 16;
    inlay_atomic_store(b, inlay_confine(b, now, now, inlay_const(b, INLAY_I64, 4)), &at, INLAY_ORDER_RELEASE);
    inlay_value is_gone = inlay_convert(b, INLAY_OP_ZEXT, INLAY_I64, inlay_spend_fuel(b, &fuel, 3));
    inlay_return(b, &is_gone, 1);
    TRY(inlay_finish_frugally(b, &function, &error));
    TRY(inlay_compile(compiler, function, &settings, &code, &error));
    TRY(inlay_space_install(space, code, INLAY_NONE, NULL, NULL, &address, &error));
    int64_t (*step)(int64_t *) = (int64_t(*)(int64_t *))address, words[] = {7, 4, 0};
    assert(step(words) == 0 && words[0] == 1 && words[2] == 1);
    assert(step(words) == 1 && words[0] == 6 && words[1] == -2 && words[2] == 0);
done:
    inlay_space_free(space), inlay_compiler_free(compiler), inlay_builder_free(b);
    return status;
}

enum { DEOPT, MOVE, FACT = 7 };

static void add_1000(void *count, uint64_t *root) {
    ++*(int *)count;
    *root += 1000;
}

static bool note_frame(void *pos, const inlay_frame *frame) {
    assert(frame->code.tag == 42 && frame->at.method == INLAY_NONE);
    *(uint32_t *)pos = frame->at.pos;
    return true;
}

// Moves the one live object, and throws if its argument is null.
static bool move(inlay_context *context, const uint64_t *args, uint64_t *results) {
    (void)results;
    int roots = 0;
    uint32_t pos = 0;
    inlay_context_roots(context, add_1000, &roots);
    inlay_context_frames(context, note_frame, &pos);
    assert(roots == 1 && pos == 5 && inlay_context_depth(context) == 1);
    return args[0] != 0;
}

static bool resume(inlay_context *context, const inlay_deoptimization *deopt, uint64_t *results) {
    (void)context;
    inlay_deopt_info info = inlay_deopt_describe(deopt);
    inlay_deopt_frame frame;
    inlay_deopt_value values[2];
    assert(info.reason == INLAY_REASON_INVALIDATED && info.at.method == 3 && info.frame_count == 1);
    assert(inlay_deopt_read(deopt, 1, &frame, values, 2) == INLAY_INVALID);
    assert(inlay_deopt_read(deopt, 0, &frame, values, 1) == INLAY_LIMIT);
    OK(inlay_deopt_read(deopt, 0, &frame, values, 2));
    assert(!values[0].live && values[1].live && values[1].ty == INLAY_REF);
    results[0] = -values[1].bits;
    return true;
}

static bool holds(void *fact, uint64_t assumption) {
    return assumption == FACT && *(bool *)fact;
}

static void count(void *total, const inlay_code_id *code) {
    *(int *)total += code->tag == 42;
}

static inlay_status speculate(void) {
    static const inlay_signature own = {INLAY_CONV_FAST, reference, 1, reference, 1};
    inlay_status status;
    inlay_builder *b = NULL;
    inlay_compiler *compiler = NULL;
    inlay_cache *cache = NULL;
    inlay_context context = {0};
    inlay_settings settings = inlay_settings_default();
    const inlay_function *function;
    const inlay_code *code;
    const inlay_entry *entry;
    settings.pinned = 1, settings.deopt_stub = DEOPT;
    TRY(inlay_builder_new(NULL, &b));
    TRY(inlay_compiler_new(NULL, &compiler));
    TRY(inlay_cache_new(&memory, &cache));
    TRY(inlay_context_init(&context, cache));
    TRY(inlay_cache_install_deopt_helper(cache, compiler, &settings, resume, &error));
    TRY(inlay_cache_install_helper(cache, compiler, &settings, MOVE, move, 0, &error));
    TRY(inlay_cache_install_entry(cache, compiler, &settings, &own, &entry, &error));

    inlay_begin(b, &own);
    inlay_value object = inlay_arg(b, 0), locals[] = {INLAY_NONE, object};
    inlay_callee helper = {.signature = {INLAY_CONV_RUNTIME, reference, 1, NULL, 0}, .symbol = MOVE};
    inlay_set_pos(b, 5);
    inlay_call(b, &helper, &object, NULL, INLAY_NONE);
    inlay_frame_state frame = {.method = 3, .locals = locals, .local_count = 2};
    inlay_watch(b, inlay_state_new(b, INLAY_NONE, &frame));
    inlay_return(b, &object, 1);
    TRY(inlay_finish(b, &function, &error));
    TRY(inlay_compile(compiler, function, &settings, &code, &error));

    bool fact = false;
    inlay_code_id id;
    inlay_code_info info = {.tag = 42, .assumptions = (uint64_t[]){FACT}, .assumption_count = 1,
                            .context = &fact, .holds = holds};
    assert(inlay_cache_install(cache, code, &info, &id, &error) == INLAY_BROKEN);
    fact = true;
    TRY(inlay_cache_install(cache, code, &info, &id, &error));

    uint64_t result;
    int died = 0, freed = 0;
    assert(inlay_enter(entry, &context, id.address, &(uint64_t){8}, &result) == INLAY_OK && result == 1008);
    assert(inlay_enter(entry, &context, id.address, &(uint64_t){0}, &result) == INLAY_THROWN);
    long paused = until_refusal;
    publish_error = 12, until_refusal = -1;
    assert(inlay_cache_invalidate_assumption(cache, FACT, count, &died, &error) == INLAY_CODE_MEMORY);
    assert(died == 0 && strstr(error.message, "publish failed with error 12"));
    publish_error = 0, until_refusal = paused;
    TRY(inlay_cache_invalidate_assumption(cache, FACT, count, &died, &error));
    assert(inlay_enter(entry, &context, id.address, &(uint64_t){8}, &result) == INLAY_OK);
    assert(died == 1 && (int64_t)result == -1008 && inlay_cache_reclaim(cache, count, &freed) == 1);
    inlay_context_report(&context);
    assert(inlay_cache_reclaim(cache, count, &freed) == 0 && freed == 1);
    assert(!inlay_cache_is_valid(cache, &id) && !inlay_cache_is_valid(cache, &(inlay_code_id){0}));
done:
    inlay_context_destroy(&context);
    inlay_cache_free(cache), inlay_compiler_free(compiler), inlay_builder_free(b);
    return status;
}

// Two methods of one argument. Each has a virtual call of the next, if there is one, and a return.

static void info(void *context, uint32_t method, inlay_method_info *out) {
    (void)context, (void)method;
    out->size = 2;
}

static uint32_t resolve(void *context, inlay_location site, uint32_t key) {
    (void)context, (void)key;
    return site.method == 0 ? 1 : INLAY_NONE;
}

static const char *outline(void *context, uint32_t method, inlay_outline *out) {
    (void)context, (void)method;
    inlay_outline_locals(out, 1);
    inlay_outline_instruction(out, 0), inlay_outline_reads(out, 0);
    inlay_outline_instruction(out, 1), inlay_outline_stops(out);
    return NULL;
}

static const char *translate(void *context, inlay_parse *p, inlay_location site) {
    (void)context;
    if (site.pos == 1) {
        inlay_parse_leave(p, &(inlay_value){inlay_parse_pop(p)}, 1);
    } else {
        inlay_parse_push(p, inlay_parse_local(p, 0));
        if (site.method == 0) inlay_parse_invoke_virtual(p, 1);
    }
    return NULL;
}

static inlay_value class_of(void *context, inlay_parse *p, inlay_value receiver) {
    (void)context;
    return inlay_convert(inlay_parse_builder(p), INLAY_OP_WRAP, INLAY_I32, receiver);
}

static void call(void *context, inlay_parse *p, uint32_t target, const inlay_value *args, size_t count) {
    (void)context, (void)target, (void)count;
    inlay_value result;
    inlay_parse_call(p, &(inlay_callee){.signature = unary, .symbol = MOVE}, args, &result, true);
    inlay_parse_push(p, result);
}

static inlay_status parse_and_compile(inlay_parser *parser, inlay_compiler *compiler,
                                      const inlay_request *request, const inlay_code **code) {
    inlay_host host = {.info = info, .resolve = resolve, .outline = outline,
                       .translate = translate, .class_of = class_of, .call = call};
    inlay_settings settings = inlay_settings_default();
    inlay_parsed parsed;
    settings.deopt_stub = DEOPT;
    inlay_status status = inlay_parser_run(parser, &host, request, &parsed, &error);
    if (status != INLAY_OK) return status;
    assert(inlay_log_inlined(parsed.log) == 1);
    return inlay_compile(compiler, parsed.function, &settings, code, &error);
}

static inlay_status inline_a_call(void) {
    static char first[1024];
    static size_t first_size;
    inlay_status status;
    inlay_counters *counters = NULL;
    inlay_profile *profile = NULL, *sum = NULL;
    inlay_history *history = NULL;
    inlay_dispatch_table *table = NULL;
    inlay_parser *parser = NULL;
    inlay_compiler *compiler = NULL;
    inlay_code *copy = NULL;
    const inlay_dispatch_cache *cache;
    const inlay_code *code;
    TRY(inlay_counters_new(0, 0, &(inlay_site){.kind = INLAY_SITE_VIRTUAL}, 1, &counters, &error));
    for (int n = 0; n < 100; n++) inlay_record_entry(counters), inlay_record_key(counters, 0, 5);
    TRY(inlay_profile_new(&counters, 1, &profile, &error));
    TRY(inlay_profile_merge(profile, profile, &sum, &error));
    TRY(inlay_history_new(&history));
    TRY(inlay_dispatch_table_new(&table));
    TRY(inlay_dispatch_cache_new(table, &cache));
    TRY(inlay_dispatch_cache_fill(table, cache, 5, 1));
    TRY(inlay_parser_new(NULL, &parser));
    TRY(inlay_compiler_new(NULL, &compiler));
    inlay_request request = {.signature = {INLAY_CONV_FAST, word, 1, word, 1}, .profile = sum, .history = history};
    status = parse_and_compile(parser, compiler, &request, &code);
    // After a failure, the same objects give the bytes that they gave the first time.
    if (status != INLAY_OK) OK(parse_and_compile(parser, compiler, &request, &code));
    size_t size = inlay_code_size(code);
    assert(size <= sizeof first);
    if (!first_size) memcpy(first, inlay_code_bytes(code), first_size = size);
    assert(size == first_size && memcmp(first, inlay_code_bytes(code), size) == 0);
    if (status == INLAY_OK) status = inlay_code_clone(code, &copy);
done:
    inlay_code_free(copy), inlay_compiler_free(compiler), inlay_parser_free(parser);
    inlay_dispatch_table_free(table), inlay_history_free(history);
    inlay_profile_free(sum), inlay_profile_free(profile), inlay_counters_free(counters);
    return status;
}

typedef struct { char bytes[1024]; size_t len; } file;

static void append(void *context, const char *bytes, size_t len) {
    file *to = context;
    assert(len <= sizeof to->bytes - to->len);
    memcpy(to->bytes + to->len, bytes, len);
    to->len += len;
}

static inlay_status store_a_profile(void) {
    inlay_status status;
    inlay_counters *counters = NULL;
    inlay_profile *profile = NULL, *copy = NULL, *damaged;
    inlay_receiver top;
    file first = {0}, second = {0};
    TRY(inlay_counters_new(1, 2, &(inlay_site){.kind = INLAY_SITE_VIRTUAL}, 1, &counters, &error));
    for (uint32_t n = 0; n < 5; n++) inlay_record_key(counters, 0, 10 + n % 2);
    assert(inlay_counters_receivers(counters, 0, &top, 1) == 2 && top.key == 10 && top.count == 3);
    TRY(inlay_profile_new(&counters, 1, &profile, &error));
    TRY(inlay_profile_write(profile, append, &first, &error));
    TRY(inlay_profile_read(first.bytes, first.len, &copy, &error));
    TRY(inlay_profile_write(copy, append, &second, &error));
    assert(first.len > 0 && memcmp(&first, &second, sizeof first) == 0);
    assert(inlay_profile_read(first.bytes, 3, &damaged, &error) == INLAY_BAD_PROFILE && !damaged);
done:
    inlay_profile_free(copy), inlay_profile_free(profile), inlay_counters_free(counters);
    return status;
}

// Fails in turn each request that `countdown` counts. Every time, the work reports that and gives all
// memory back.
static void survives(const char *name, inlay_status (*work)(void), long *countdown) {
    inlay_status expected = countdown == &until_failure ? INLAY_OUT_OF_MEMORY : INLAY_CODE_MEMORY;
    for (long allowed = 0;; allowed++) {
        *countdown = allowed;
        inlay_status status = work();
        assert(live_bytes == 0 && chunks == 0);
        if (*countdown >= 0) {
            *countdown = -1;
            OK(status);
            assert(allowed > 0);
            printf("%s: each of %ld requests can fail\n", name, allowed);
            return;
        }
        // Trimming a table can do without its allocation.
        assert(status == expected || (status == INLAY_OK && work == use_atomics));
    }
}

int main(void) {
    bad_input_is_an_error();
    survives("images", run_an_image, &until_failure);
    survives("atomics", use_atomics, &until_failure);
    survives("speculation", speculate, &until_failure);
    survives("inlining", inline_a_call, &until_failure);
    survives("profiles", store_a_profile, &until_failure);
    survives("code memory for images", run_an_image, &until_refusal);
    survives("code memory for speculation", speculate, &until_refusal);
}

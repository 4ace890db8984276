// A stack VM in C that profiles, inlines a virtual call, deoptimises and compiles again.
//
//     cargo build --release -p inlay-capi
//     cc -Icrates/capi/include crates/capi/examples/hosted.c target/release/libinlay.a

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "inlay.h"

void *inlay_host_alloc(size_t size, size_t align) {
    return align <= _Alignof(max_align_t) ? malloc(size) : aligned_alloc(align, size);
}

void inlay_host_free(void *block, size_t size, size_t align) {
    (void)size, (void)align;
    free(block);
}

static inlay_error error;

static void check(inlay_status status) {
    if (status != INLAY_OK) {
        fprintf(stderr, "error %d: %s\n", (int)status, error.message);
        exit(1);
    }
}

// The VM. A method takes two arguments, and has one more local.

enum { CONST, LOCAL, SET, ADD, MUL, SIDE, AREA, JUMP_IF, RETURN };
enum { SQUARE_AREA, STRIP_AREA, TOTAL, METHODS };
enum { SQUARE, STRIP, CLASSES };
enum { LOCALS = 3, SLOTS = 8 };

typedef struct { uint32_t class_id; int64_t side; } shape;
typedef struct { int op, operand; } instruction;

static const uint32_t area_of[CLASSES] = {[SQUARE] = SQUARE_AREA, [STRIP] = STRIP_AREA};

static const struct { const char *name; uint32_t size; instruction code[16]; } methods[METHODS] = {
    {"Square.area", 6, {{LOCAL, 0}, {SIDE, 0}, {LOCAL, 0}, {SIDE, 0}, {MUL, 0}, {RETURN, 0}}},
    {"Strip.area", 3, {{LOCAL, 0}, {SIDE, 0}, {RETURN, 0}}},
    // total(shape, count): sum = 0; do sum += shape.area() while (--count); return sum
    {"total", 15, {{CONST, 0}, {SET, 2}, {LOCAL, 2}, {LOCAL, 0}, {AREA, 0}, {ADD, 0}, {SET, 2},
                   {LOCAL, 1}, {CONST, -1}, {ADD, 0}, {SET, 1}, {LOCAL, 1}, {JUMP_IF, 2},
                   {LOCAL, 2}, {RETURN, 0}}},
};

// The sites of `total`.
enum { CALL_SITE, LOOP_SITE };
static const inlay_site sites[] = {{4, INLAY_SITE_VIRTUAL, 0}, {12, INLAY_SITE_BRANCH, 0}};

static struct {
    inlay_context context;
    inlay_cache *cache;
    inlay_history *history;
    inlay_dispatch_table *dispatch;
    inlay_counters *counters[METHODS];
    int deopts, misses;
} vm;

static int64_t invoke(uint32_t method, int64_t receiver, int64_t argument);

// Runs a frame, whose locals and operands are `slots` up to `top`, from `pos` to its end.
static int64_t interpret(uint32_t method, uint32_t pos, int64_t *slots, int64_t *top) {
    for (;;) {
        instruction it = methods[method].code[pos++];
        switch (it.op) {
        case CONST: *top++ = it.operand; break;
        case LOCAL: *top++ = slots[it.operand]; break;
        case SET: slots[it.operand] = *--top; break;
        case ADD: top--, top[-1] += top[0]; break;
        case MUL: top--, top[-1] *= top[0]; break;
        case SIDE: top[-1] = ((shape *)top[-1])->side; break;
        case AREA: {
            uint32_t class_id = ((shape *)top[-1])->class_id;
            inlay_record_key(vm.counters[method], CALL_SITE, class_id);
            top[-1] = invoke(area_of[class_id], top[-1], 0);
            break;
        }
        case JUMP_IF:
            inlay_record_branch(vm.counters[method], LOOP_SITE, *--top != 0);
            pos = *top ? (uint32_t)it.operand : pos;
            break;
        case RETURN: return top[-1];
        }
    }
}

static int64_t invoke(uint32_t method, int64_t receiver, int64_t argument) {
    int64_t slots[SLOTS] = {receiver, argument};
    inlay_record_entry(vm.counters[method]);
    return interpret(method, 0, slots, slots + LOCALS);
}

// The ways from compiled code back into the VM.

enum { DEOPT_SYMBOL, INVOKE_SYMBOL, MISS_SYMBOL };

static bool invoke_helper(inlay_context *context, const uint64_t *args, uint64_t *results) {
    (void)context;
    results[0] = invoke(args[0], args[1], 0);
    return true;
}

static bool miss_helper(inlay_context *context, const uint64_t *args, uint64_t *results) {
    (void)context;
    vm.misses++;
    results[0] = area_of[((shape *)args[1])->class_id];
    // If this fails, the next call just misses again.
    inlay_dispatch_cache_fill(vm.dispatch, (const inlay_dispatch_cache *)args[0],
                              ((shape *)args[1])->class_id, results[0]);
    return true;
}

static bool deoptimise(inlay_context *context, const inlay_deoptimization *deopt, uint64_t *results) {
    (void)context;
    inlay_deopt_info info = inlay_deopt_describe(deopt);
    vm.deopts++;
    check(inlay_cache_invalidate(vm.cache, &info.code, NULL, NULL, &error));
    inlay_history_record(vm.history, info.code.tag, info.at, info.reason);
    // Nothing collects here, so each frame can be read when its turn comes, from the innermost out.
    for (size_t index = info.frame_count; index-- > 0;) {
        inlay_deopt_frame frame;
        inlay_deopt_value values[SLOTS];
        int64_t slots[SLOTS], *top = slots;
        check(inlay_deopt_read(deopt, index, &frame, values, SLOTS));
        for (size_t n = 0; n < frame.local_count + frame.stack_count; n++) *top++ = values[n].bits;
        if (frame.resume == INLAY_RESUME_IN_CALL) *top++ = results[0];
        uint32_t pos = frame.at.pos + (frame.resume != INLAY_RESUME_EXECUTE);
        results[0] = interpret(frame.at.method, pos, slots, top);
    }
    return true;
}

// The host callbacks, which describe the bytecode.

static const inlay_type words[] = {INLAY_I64, INLAY_I64};

static void info(void *context, uint32_t method, inlay_method_info *out) {
    (void)context;
    out->size = methods[method].size;
}

static uint32_t resolve(void *context, inlay_location site, uint32_t key) {
    (void)context;
    bool is_call = site.pos < methods[site.method].size && methods[site.method].code[site.pos].op == AREA;
    return is_call && key < CLASSES ? area_of[key] : INLAY_NONE;
}

static const char *outline(void *context, uint32_t method, inlay_outline *out) {
    (void)context;
    inlay_outline_locals(out, LOCALS);
    for (uint32_t pos = 0; pos < methods[method].size; pos++) {
        instruction it = methods[method].code[pos];
        inlay_outline_instruction(out, pos);
        if (it.op == LOCAL) inlay_outline_reads(out, it.operand);
        if (it.op == SET) inlay_outline_writes(out, it.operand);
        if (it.op == JUMP_IF) inlay_outline_branches_to(out, it.operand);
        if (it.op == RETURN) inlay_outline_stops(out);
    }
    return NULL;
}

static const char *translate(void *context, inlay_parse *p, inlay_location site) {
    (void)context;
    inlay_builder *b = inlay_parse_builder(p);
    instruction it = methods[site.method].code[site.pos];
    switch (it.op) {
    case CONST: inlay_parse_push(p, inlay_const(b, INLAY_I64, it.operand)); break;
    case LOCAL: inlay_parse_push(p, inlay_parse_local(p, it.operand)); break;
    case SET: inlay_parse_set_local(p, it.operand, inlay_parse_pop(p)); break;
    case ADD:
    case MUL: {
        inlay_value right = inlay_parse_pop(p), left = inlay_parse_pop(p);
        inlay_parse_push(p, inlay_binary(b, it.op == ADD ? INLAY_OP_ADD : INLAY_OP_MUL, left, right));
        break;
    }
    case SIDE: {
        inlay_address side = {.base = inlay_parse_pop(p), .offset = offsetof(shape, side)};
        inlay_parse_push(p, inlay_load(b, INLAY_I64, &side));
        break;
    }
    case AREA: inlay_parse_invoke_virtual(p, 1); break;
    case JUMP_IF: inlay_parse_goto_if(p, inlay_parse_pop(p), it.operand); break;
    case RETURN: inlay_parse_leave(p, &(inlay_value){inlay_parse_pop(p)}, 1); break;
    default: return "an unknown instruction";
    }
    return NULL;
}

static inlay_value class_of(void *context, inlay_parse *p, inlay_value receiver) {
    (void)context;
    return inlay_load(inlay_parse_builder(p), INLAY_I32, &(inlay_address){.base = receiver});
}

static inlay_value call_helper(inlay_parse *p, uint32_t symbol, const inlay_value args[2]) {
    inlay_callee callee = {.signature = {INLAY_CONV_RUNTIME, words, 2, words, 1}, .symbol = symbol};
    inlay_value result;
    inlay_parse_call(p, &callee, args, &result, false);
    return result;
}

static inlay_value miss(void *args, inlay_parse *p) {
    return call_helper(p, MISS_SYMBOL, args);
}

// A call that is not inlined finds its method through a cache, and goes to the interpreter.
static void call(void *context, inlay_parse *p, uint32_t target, const inlay_value *args, size_t count) {
    (void)count;
    inlay_builder *b = inlay_parse_builder(p);
    inlay_value method = inlay_const(b, INLAY_I64, target);
    if (target == INLAY_NONE) {
        const inlay_dispatch_cache *cache;
        check(inlay_dispatch_cache_new(vm.dispatch, &cache));
        inlay_value miss_args[] = {inlay_const(b, INLAY_I64, (uintptr_t)cache), args[0]};
        method = inlay_parse_dispatch(p, cache, class_of(context, p, args[0]), miss, miss_args);
    }
    inlay_parse_push(p, call_helper(p, INVOKE_SYMBOL, (inlay_value[]){method, args[0]}));
}

static uint8_t judge(void *context, const inlay_candidate *candidate, const char **reason) {
    (void)context;
    *reason = "strips are out of favour";
    return candidate->callee == STRIP_AREA ? INLAY_VERDICT_VETO : INLAY_VERDICT_DEFAULT;
}

static const char *name(void *context, uint32_t method) {
    (void)context;
    return methods[method].name;
}

static void print(void *file, const char *text, size_t len) {
    fwrite(text, 1, len, file);
}

static const inlay_signature signature = {INLAY_CONV_FAST, words, 2, words, 1};
static inlay_settings settings;
static inlay_parser *parser;
static inlay_compiler *compiler;
static const inlay_entry *entry;

static inlay_code_id compile(uint32_t method) {
    inlay_host host = {.info = info, .resolve = resolve, .outline = outline,
                       .translate = translate, .class_of = class_of, .call = call};
    inlay_profile *profile;
    check(inlay_profile_new(vm.counters, METHODS, &profile, &error));
    inlay_request request = {.method = method, .signature = signature, .profile = profile,
                             .history = vm.history, .policy = &(inlay_policy){.judge = judge}};
    inlay_parsed parsed;
    check(inlay_parser_run(parser, &host, &request, &parsed, &error));
    inlay_profile_free(profile);
    inlay_log_write(parsed.log, false, name, print, stdout);
    assert(inlay_log_inlined(parsed.log) == 1);

    const inlay_code *code;
    check(inlay_compile(compiler, parsed.function, &settings, &code, &error));
    inlay_code_info kept = {.tag = method, .inlined = parsed.inlined,
                            .assumptions = parsed.assumptions,
                            .assumption_count = parsed.assumption_count};
    inlay_code_id id;
    check(inlay_cache_install(vm.cache, code, &kept, &id, &error));
    return id;
}

static void run(inlay_code_id code, shape *receiver, uint64_t expected) {
    uint64_t result;
    check(inlay_enter(entry, &vm.context, code.address, (uint64_t[]){(uintptr_t)receiver, 1000}, &result));
    printf("%" PRIu64 ", after %d deoptimisations and %d misses\n", result, vm.deopts, vm.misses);
    assert(result == expected);
}

int main(void) {
    settings = inlay_settings_default();
    settings.pinned = 1;
    settings.deopt_stub = DEOPT_SYMBOL;
    check(inlay_parser_new(NULL, &parser));
    check(inlay_compiler_new(NULL, &compiler));
    check(inlay_cache_new(NULL, &vm.cache));
    check(inlay_context_init(&vm.context, vm.cache));
    check(inlay_history_new(&vm.history));
    check(inlay_dispatch_table_new(&vm.dispatch));
    for (uint32_t method = 0; method < METHODS; method++)
        check(inlay_counters_new(method, 0, sites, method == TOTAL ? 2 : 0, &vm.counters[method], &error));
    check(inlay_cache_install_deopt_helper(vm.cache, compiler, &settings, deoptimise, &error));
    check(inlay_cache_install_helper(vm.cache, compiler, &settings, INVOKE_SYMBOL, invoke_helper, 1, &error));
    check(inlay_cache_install_helper(vm.cache, compiler, &settings, MISS_SYMBOL, miss_helper, 1, &error));
    check(inlay_cache_install_entry(vm.cache, compiler, &settings, &signature, &entry, &error));

    shape square = {SQUARE, 3}, strip = {STRIP, 5};
    invoke(TOTAL, (intptr_t)&square, 1000);
    assert(inlay_counters_state(vm.counters[TOTAL], CALL_SITE) == INLAY_MONOMORPHIC);
    inlay_code_id first = compile(TOTAL);
    run(first, &square, 9000);
    assert(vm.deopts == 0);

    // The code has only ever seen a square, so the interpreter finishes this call.
    run(first, &strip, 5000);
    assert(vm.deopts == 1 && !inlay_cache_is_valid(vm.cache, &first));
    assert(inlay_counters_state(vm.counters[TOTAL], CALL_SITE) == INLAY_POLYMORPHIC);
    inlay_context_report(&vm.context);
    size_t left = inlay_cache_reclaim(vm.cache, NULL, NULL);
    assert(left == 0);

    inlay_code_id second = compile(TOTAL);
    run(second, &square, 9000);
    run(second, &strip, 5000);
    assert(vm.deopts == 1 && vm.misses == 1);

    inlay_context_destroy(&vm.context);
    inlay_cache_free(vm.cache);
    for (uint32_t method = 0; method < METHODS; method++) inlay_counters_free(vm.counters[method]);
    inlay_dispatch_table_free(vm.dispatch);
    inlay_history_free(vm.history);
    inlay_compiler_free(compiler);
    inlay_parser_free(parser);
}

// Builds and compiles the steps of src/functions.rs through Inlay's C API.

#include <stdio.h>
#include <stdlib.h>

#include "inlay.h"

enum { ARGS = 6, MEMORY = 0, CALLEE = 1, MAX_STEPS = 4096 };

typedef struct {
    enum {
        CONSTANT, BINARY, LOAD, STORE, CALL, NEW_VARIABLE, GET, SET,
        NEW_LABEL, NEW_LOOP, BIND, BIND_LOOP, CLOSE_LOOP, JUMP, BRANCH_IF_LESS, RETURN,
    } kind;
    union {
        int64_t bits;
        struct { unsigned op; size_t x, y; } binary;
        int32_t offset;
        struct { size_t value; int32_t offset; } store;
        struct { size_t x, y; } call;
        size_t variable;
        struct { size_t variable, value; } set;
        size_t label;
        struct { size_t x, y, then, otherwise; } branch;
        size_t value;
    };
} step;

static const uint8_t opcodes[] = {INLAY_OP_ADD, INLAY_OP_SUB, INLAY_OP_MUL, INLAY_OP_XOR, INLAY_OP_ROTL};
static const inlay_type words[ARGS] = {INLAY_I64, INLAY_I64, INLAY_I64, INLAY_I64, INLAY_I64, INLAY_I64};

void *inlay_host_alloc(size_t size, size_t align) {
    return aligned_alloc(align, size);
}

void inlay_host_free(void *block, size_t size, size_t align) {
    (void)size, (void)align;
    free(block);
}

static void build(inlay_builder *b, const step *steps, size_t count) {
    static inlay_value values[ARGS + MAX_STEPS];
    static inlay_var variables[MAX_STEPS];
    static inlay_label labels[MAX_STEPS];
    inlay_value *value = values;
    inlay_var *variable = variables;
    inlay_label *label = labels;

    inlay_begin(b, &(inlay_signature){INLAY_CONV_C, words, ARGS, words, 1});
    for (size_t index = 0; index < ARGS; index++) *value++ = inlay_arg(b, index);
    inlay_callee callee = {{INLAY_CONV_C, words, 2, words, 1}, .address = values[CALLEE], .indirect = true};
    for (const step *s = steps; s < steps + count; s++) {
        switch (s->kind) {
        case CONSTANT: *value++ = inlay_const(b, INLAY_I64, (uint64_t)s->bits); break;
        case BINARY:
            *value++ = inlay_binary(b, opcodes[s->binary.op], values[s->binary.x], values[s->binary.y]);
            break;
        case LOAD:
            *value++ = inlay_load(b, INLAY_I64, &(inlay_address){.base = values[MEMORY], .offset = s->offset});
            break;
        case STORE:
            inlay_store(b, values[s->store.value], &(inlay_address){.base = values[MEMORY], .offset = s->store.offset});
            break;
        case CALL:
            inlay_call(b, &callee, (inlay_value[]){values[s->call.x], values[s->call.y]}, value++, INLAY_NONE);
            break;
        case NEW_VARIABLE: *variable++ = inlay_var_new(b, INLAY_I64); break;
        case GET: *value++ = inlay_get(b, variables[s->variable]); break;
        case SET: inlay_set(b, variables[s->set.variable], values[s->set.value]); break;
        case NEW_LABEL: *label++ = inlay_label_new(b); break;
        case NEW_LOOP: *label++ = inlay_loop_label_new(b); break;
        case BIND:
        case BIND_LOOP: inlay_bind(b, labels[s->label]); break;
        case CLOSE_LOOP: inlay_close_loop(b, labels[s->label]); break;
        case JUMP: inlay_jump(b, labels[s->label]); break;
        case BRANCH_IF_LESS: {
            inlay_value is_less = inlay_icmp(b, INLAY_ICMP_SLT, values[s->branch.x], values[s->branch.y]);
            inlay_branch(b, is_less, labels[s->branch.then], 0, labels[s->branch.otherwise], 0);
            break;
        }
        case RETURN: inlay_return(b, &values[s->value], 1); break;
        }
    }
}

static const uint8_t *fail(const char *cause) {
    fprintf(stderr, "error: %s\n", cause);
    return NULL;
}

// Returns the machine code, which lasts until the next call, or else NULL.
const uint8_t *replay(const step *steps, size_t count, size_t *size) {
    static inlay_builder *b;
    static inlay_compiler *compiler;
    static inlay_settings settings;
    if (count > MAX_STEPS) return fail("too many steps");
    if (!compiler) {
        if (inlay_builder_new(NULL, &b) || inlay_compiler_new(NULL, &compiler)) return fail("out of memory");
        settings = inlay_settings_default();
    }

    const inlay_function *function;
    const inlay_code *code;
    inlay_error error;
    build(b, steps, count);
    if (inlay_finish(b, &function, &error) || inlay_compile(compiler, function, &settings, &code, &error))
        return fail(error.message);
    *size = inlay_code_size(code);
    return inlay_code_bytes(code);
}

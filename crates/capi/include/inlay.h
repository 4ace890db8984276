// Inlay's C API. docs/c-api.md is the manual. Use it with the library of the same release.
//
// This file is generated: UPDATE_EXPECT=1 cargo test -p inlay-capi

#ifndef INLAY_H
#define INLAY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// A value of the function that is being built.
typedef uint32_t inlay_value;

// A place that branches can go to.
typedef uint32_t inlay_label;

// A mutable variable.
typedef uint32_t inlay_var;

// A frame state.
typedef uint32_t inlay_state;

// Builds and optimises one function at a time. Reuse it.
typedef struct inlay_builder inlay_builder;

// A finished function.
typedef struct inlay_function inlay_function;

// The machine code of one function, not yet tied to an address.
typedef struct inlay_code inlay_code;

// Functions that are installed as one, and may call each other.
typedef struct inlay_image inlay_image;

// The point that a trap returns to.
typedef struct inlay_catch inlay_catch;

// One thread's compiled frames.
typedef struct inlay_thread inlay_thread;

// A deoptimisation in progress.
typedef struct inlay_deoptimization inlay_deoptimization;

// The counts and inline caches of one method.
typedef struct inlay_counters inlay_counters;

// A snapshot of counters.
typedef struct inlay_profile inlay_profile;

// Owns dispatch caches. Threads can share it.
typedef struct inlay_dispatch_table inlay_dispatch_table;

// The class and target that a call last had.
typedef struct inlay_dispatch_cache inlay_dispatch_cache;

// Turns bytecode into IR. Reuse it.
typedef struct inlay_parser inlay_parser;

// A method in the middle of being parsed.
typedef struct inlay_parse inlay_parse;

// Collects what a VM says of a method's instructions.
typedef struct inlay_outline inlay_outline;

// Which speculations have failed.
typedef struct inlay_history inlay_history;

// The methods behind each source position.
typedef struct inlay_inline_table inlay_inline_table;

// The inlining decisions of one parse.
typedef struct inlay_log inlay_log;

/* The IR's enumerations. docs/ir.md gives their meaning. */
enum {
    INLAY_I32 = 0,
    INLAY_I64 = 1,
    INLAY_F32 = 2,
    INLAY_F64 = 3,
    INLAY_REF = 4,
};

enum {
    INLAY_CONV_C = 0,
    INLAY_CONV_FAST = 1,
    INLAY_CONV_RUNTIME = 2,
};

enum {
    INLAY_OP_ADD = 7,
    INLAY_OP_SUB = 8,
    INLAY_OP_MUL = 9,
    INLAY_OP_SMULHI = 10,
    INLAY_OP_UMULHI = 11,
    INLAY_OP_AND = 12,
    INLAY_OP_OR = 13,
    INLAY_OP_XOR = 14,
    INLAY_OP_SHL = 15,
    INLAY_OP_USHR = 16,
    INLAY_OP_SSHR = 17,
    INLAY_OP_ROTL = 18,
    INLAY_OP_ROTR = 19,
    INLAY_OP_CLZ = 20,
    INLAY_OP_CTZ = 21,
    INLAY_OP_POPCNT = 22,
    INLAY_OP_BSWAP = 23,
    INLAY_OP_SEXT8 = 24,
    INLAY_OP_SEXT16 = 25,
    INLAY_OP_FADD = 26,
    INLAY_OP_FSUB = 27,
    INLAY_OP_FMUL = 28,
    INLAY_OP_FDIV = 29,
    INLAY_OP_FMIN = 30,
    INLAY_OP_FMAX = 31,
    INLAY_OP_FCOPYSIGN = 32,
    INLAY_OP_FNEG = 33,
    INLAY_OP_FABS = 34,
    INLAY_OP_FSQRT = 35,
    INLAY_OP_FCEIL = 36,
    INLAY_OP_FFLOOR = 37,
    INLAY_OP_FTRUNC = 38,
    INLAY_OP_FNEAREST = 39,
    INLAY_OP_SEXT = 40,
    INLAY_OP_ZEXT = 41,
    INLAY_OP_WRAP = 42,
    INLAY_OP_PROMOTE = 43,
    INLAY_OP_DEMOTE = 44,
    INLAY_OP_STOF = 45,
    INLAY_OP_UTOF = 46,
    INLAY_OP_FTOS = 47,
    INLAY_OP_FTOU = 48,
    INLAY_OP_BITCAST = 49,
    INLAY_OP_REFCAST = 50,
    INLAY_OP_SDIV = 62,
    INLAY_OP_SDIV_CHECKED = 63,
    INLAY_OP_UDIV = 64,
    INLAY_OP_SREM = 65,
    INLAY_OP_UREM = 66,
};

enum {
    INLAY_ICMP_EQ = 0,
    INLAY_ICMP_NE = 1,
    INLAY_ICMP_SLT = 2,
    INLAY_ICMP_SGE = 3,
    INLAY_ICMP_SGT = 4,
    INLAY_ICMP_SLE = 5,
    INLAY_ICMP_ULT = 6,
    INLAY_ICMP_UGE = 7,
    INLAY_ICMP_UGT = 8,
    INLAY_ICMP_ULE = 9,
};

enum {
    INLAY_FCMP_EQ = 0,
    INLAY_FCMP_NE = 1,
    INLAY_FCMP_LT = 2,
    INLAY_FCMP_NOT_LT = 3,
    INLAY_FCMP_LE = 4,
    INLAY_FCMP_NOT_LE = 5,
    INLAY_FCMP_GT = 6,
    INLAY_FCMP_NOT_GT = 7,
    INLAY_FCMP_GE = 8,
    INLAY_FCMP_NOT_GE = 9,
    INLAY_FCMP_ORDERED = 10,
    INLAY_FCMP_UNORDERED = 11,
};

enum {
    INLAY_OVERFLOW_SADD = 0,
    INLAY_OVERFLOW_UADD = 1,
    INLAY_OVERFLOW_SSUB = 2,
    INLAY_OVERFLOW_USUB = 3,
    INLAY_OVERFLOW_SMUL = 4,
    INLAY_OVERFLOW_UMUL = 5,
};

enum {
    INLAY_ACCESS_FULL = 0,
    INLAY_ACCESS_U8 = 1,
    INLAY_ACCESS_S8 = 2,
    INLAY_ACCESS_U16 = 3,
    INLAY_ACCESS_S16 = 4,
    INLAY_ACCESS_U32 = 5,
    INLAY_ACCESS_S32 = 6,
};

enum {
    INLAY_ORDER_RELAXED = 0,
    INLAY_ORDER_ACQUIRE = 1,
    INLAY_ORDER_RELEASE = 2,
    INLAY_ORDER_ACQ_REL = 3,
    INLAY_ORDER_SEQ_CST = 4,
};

enum {
    INLAY_RMW_SWAP = 0,
    INLAY_RMW_ADD = 1,
    INLAY_RMW_SUB = 2,
    INLAY_RMW_AND = 3,
    INLAY_RMW_OR = 4,
    INLAY_RMW_XOR = 5,
};

enum {
    INLAY_PASS_DEAD_STORES = 0,
    INLAY_PASS_BOUNDS = 1,
    INLAY_PASS_RANGES = 2,
    INLAY_PASS_OBJECTS = 3,
    INLAY_PASS_SELECTS = 4,
    INLAY_PASS_ROTATE = 5,
    INLAY_PASS_HOIST = 6,
    INLAY_PASS_PEEL = 7,
    INLAY_PASS_PREDICATE = 8,
    INLAY_PASS_SPLIT = 9,
    INLAY_PASS_UNROLL = 10,
};

enum {
    INLAY_RESUME_EXECUTE = 0,
    INLAY_RESUME_AFTER_CALL = 1,
    INLAY_RESUME_IN_CALL = 2,
    INLAY_RESUME_THROW = 3,
};

enum {
    INLAY_TRAP_STACK_OVERFLOW = 1,
    INLAY_TRAP_DIVISION_BY_ZERO = 2,
    INLAY_TRAP_INTEGER_OVERFLOW = 3,
    INLAY_TRAP_INVALID_CONVERSION = 4,
    INLAY_TRAP_UNREACHABLE = 5,
    INLAY_TRAP_OUT_OF_FUEL = 6,
    INLAY_TRAP_USER = 16,
};

enum {
    INLAY_REASON_INVALIDATED = 0,
    INLAY_REASON_UNREACHED = 1,
    INLAY_REASON_RECEIVER = 2,
    INLAY_REASON_PREDICATE = 3,
    INLAY_REASON_USER = 16,
};


// The alias class of a load that gives the same value throughout the function.
#define INLAY_READ_ONLY 65535

// An absent value, label, state, symbol, class or method.
#define INLAY_NONE 4294967295

// How many results an `inlay_deopt_helper` has room for. No function that deoptimises has more.
#define INLAY_MAX_DEOPT_RESULTS 32

// The `frequency` of a call that runs once for each entry of the compiled method.
#define INLAY_ONCE 1024

// Leaves the candidate to the default policy.
#define INLAY_VERDICT_DEFAULT 0

// Inlines it if the budget allows.
#define INLAY_VERDICT_INLINE 1

// Inlines it beyond the budget.
#define INLAY_VERDICT_FORCE 2

// Does not inline it.
#define INLAY_VERDICT_VETO 3

// Counts taken and not taken.
#define INLAY_SITE_BRANCH 0

// Counts each case and the default.
#define INLAY_SITE_SWITCH 1

// Counts a call with a fixed target.
#define INLAY_SITE_CALL 2

// Caches the classes of receivers.
#define INLAY_SITE_VIRTUAL 3

// Caches the methods that are called.
#define INLAY_SITE_INDIRECT 4

// Caches the classes that are tested.
#define INLAY_SITE_TYPE_TEST 5

// The outcome of a call. Whatever reported a failure stays usable.
enum inlay_status
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // It succeeded.
    INLAY_OK = 0,
    // `inlay_host_alloc` returned NULL.
    INLAY_OUT_OF_MEMORY = 1,
    // The input is past a limit.
    INLAY_LIMIT = 2,
    // The caller broke a rule of the IR or of the API, or refused a method.
    INLAY_INVALID = 3,
    // A self-check found a fault in Inlay.
    INLAY_INTERNAL = 4,
    // The provider of code memory failed.
    INLAY_CODE_MEMORY = 5,
    // The code refers to a symbol that has no address.
    INLAY_UNRESOLVED = 6,
    // The code relies on an assumption that no longer holds.
    INLAY_BROKEN = 7,
    // The bytes are not a profile that this release can read.
    INLAY_BAD_PROFILE = 8,
    // Compiled code threw, and had no handler.
    INLAY_THROWN = 9,
    // Compiled code trapped.
    INLAY_TRAPPED = 10,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum inlay_status inlay_status;
#else
typedef uint32_t inlay_status;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// How varied the keys of an inline cache have been.
enum inlay_cache_state
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // It has seen none, or the site has no cache.
    INLAY_UNINITIALIZED,
    INLAY_MONOMORPHIC,
    INLAY_POLYMORPHIC,
    INLAY_MEGAMORPHIC,
    // It has seen `INLAY_NONE`.
    INLAY_MISSING_TYPES,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum inlay_cache_state inlay_cache_state;
#else
typedef uint32_t inlay_cache_state;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// A VM's compiled code, with all that is needed to walk, deoptimise, invalidate and free it. A VM
// with threads keeps it under a lock, which running code does not take.
typedef struct inlay_cache inlay_cache;

// Compiles for this machine. Reuse it: once warm, it stops allocating.
typedef struct inlay_compiler inlay_compiler;

// A stub that calls any `INLAY_CONV_FAST` function of one signature.
typedef struct inlay_entry inlay_entry;

// Code that is ready to run. A VM that deoptimises, collects or throws uses an `inlay_cache`.
typedef struct inlay_space inlay_space;

// `INLAY_I32`, `INLAY_I64`, `INLAY_F32`, `INLAY_F64` or `INLAY_REF`.
typedef uint8_t inlay_type;

// Where a load or store goes: `base + index * scale + offset`. Zero is the default of every field.
typedef struct inlay_address {
    // An `i64` or a reference, or with `pinned` the number of a pinned register.
    inlay_value base;
    int32_t offset;
    // An integer, which is zero-extended. It is ignored if `scale` is 0.
    inlay_value index;
    // 0, 1, 2, 4 or 8.
    uint8_t scale;
    bool pinned;
    // An `INLAY_ACCESS_`, for fewer bytes than the value has.
    uint8_t access;
    // Unless it is 0, the access may fault, and has a trap site with this code.
    uint8_t trap;
    // Accesses of different classes, other than 0, never overlap.
    uint16_t alias;
} inlay_address;

// The largest function to accept. A field that is 0 has its default.
typedef struct inlay_limits {
    uint32_t instructions;
    uint32_t operands;
    uint32_t blocks;
    uint32_t frame_bytes;
    uint32_t code_bytes;
    uint32_t locals;
    uint32_t inlined_size;
    uint32_t inline_depth;
    uint32_t work;
} inlay_limits;

// The convention and the types of a function.
typedef struct inlay_signature {
    // An `INLAY_CONV_`. Zero is C's.
    uint8_t conv;
    const inlay_type *params;
    size_t param_count;
    const inlay_type *results;
    size_t result_count;
} inlay_signature;

// The cause of a failure. A function that takes one fills it only if it fails, and accepts NULL.
typedef struct inlay_error {
    // A sentence in UTF-8 that ends in a zero byte.
    char message[160];
} inlay_error;

// A range of memory for code.
typedef struct inlay_chunk {
    // The address that its first byte runs at: a multiple of 64.
    size_t run;
    // The address that its first byte is written through.
    size_t write;
    size_t len;
} inlay_chunk;

// Acts on `len` bytes at `offset` in a chunk. Other threads may be running the chunk throughout.
typedef int (*inlay_range_hook)(void *context,
                                const struct inlay_chunk *chunk,
                                size_t offset,
                                size_t len);

// A source of memory for code. Inlay stores the bytes and maintains the caches. A callback that
// returns an `int` returns 0, or else a number for the cause of its failure.
typedef struct inlay_code_memory {
    void *context;
    // Provides a chunk of at least `bytes`, which overlaps no other.
    int (*allocate)(void *context, size_t bytes, struct inlay_chunk *out);
    // Takes a chunk back.
    void (*release)(void *context, const struct inlay_chunk *chunk);
    // Makes a range writable at the chunk's `write` address. NULL if it always is.
    inlay_range_hook unprotect;
    // Follows each write, even a patch: undoes `unprotect`, and has every other core synchronise.
    // NULL if there is nothing to do.
    inlay_range_hook publish;
} inlay_code_memory;

// Gives the address of a symbol, or 0 if it has none. NULL knows no symbol.
typedef size_t (*inlay_resolve)(void *context, uint32_t symbol);

// What a cache keeps with a function, and asks when it installs one. Zero is every default.
typedef struct inlay_code_info {
    // The VM's own word for it, such as the number of its method.
    uint64_t tag;
    // Whether the function refers to itself, as `symbol`.
    bool has_symbol;
    uint32_t symbol;
    // What its source positions stand for, or NULL.
    const inlay_inline_table *inlined;
    // The facts that it relies on.
    const uint64_t *assumptions;
    size_t assumption_count;
    // For the two callbacks.
    void *context;
    // Gives the symbols other than those of helpers.
    inlay_resolve resolve;
    // Says whether an assumption still holds. NULL says that all do.
    bool (*holds)(void *context, uint64_t assumption);
} inlay_code_info;

// Names a function in a cache. It never comes to name a later one at the same address.
typedef struct inlay_code_id {
    // Its entry point.
    size_t address;
    // The tag that it was installed with.
    uint64_t tag;
    // Its number among the functions of the cache, which is never 0.
    uint64_t serial;
} inlay_code_id;

// Is told of a function. It must not use the cache. NULL is told nothing.
typedef void (*inlay_code_hook)(void *context, const struct inlay_code_id *code);

// Why an instruction traps.
typedef struct inlay_trap_site {
    // An `INLAY_TRAP_`, or 0 if there is no trap site at the address.
    uint8_t code;
    // Its source position.
    uint32_t pos;
} inlay_trap_site;

// A position in a method's bytecode.
typedef struct inlay_location {
    uint32_t method;
    uint32_t pos;
} inlay_location;

// What a call goes to. Zero is the default of every field.
typedef struct inlay_callee {
    struct inlay_signature signature;
    uint32_t symbol;
    // With `indirect`, the `i64` that has the address. The symbol is then ignored.
    inlay_value address;
    bool indirect;
    // Whether it writes no memory that this function reads.
    bool writes_nothing;
    // Otherwise the alias class that it may write, or 0 for any.
    uint16_t writes;
} inlay_callee;

// How to compile a function. Start from `inlay_settings_default`.
typedef struct inlay_settings {
    // How many registers are pinned, from 0 to 4. Functions that call each other must agree.
    uint8_t pinned;
    // Whether frames are linked, for profilers and debuggers.
    bool frame_pointer;
    // Whether calls get the stack maps that walking, collecting and throwing need.
    bool safepoints;
    // Whether each address is mapped to a source position, for `inlay_cache_inlined_at`.
    bool positions;
    // Whether to verify the IR and the register allocation. A freestanding release build needs the
    // `self-check` feature for that.
    bool self_check;
    // Whether to free each table as soon as it has served, so that the compiler never gets warm.
    bool frugal;
    // The symbol of a `void (uintptr_t site, uintptr_t pin0)` that traps call, and that never
    // returns. With `INLAY_NONE`, a trap is an undefined instruction.
    uint32_t trap_handler;
    // The symbol of the helper for deoptimisation, or `INLAY_NONE`.
    uint32_t deopt_stub;
    // The symbol of a word that holds the lowest address that the stack may reach, or `INLAY_NONE`.
    uint32_t stack_limit_symbol;
    // Failing that, the pinned register that the word is found from, or `INLAY_NONE`.
    uint32_t stack_limit_pin;
    // The offset of the word from that register.
    int32_t stack_limit_offset;
    struct inlay_limits limits;
} inlay_settings;

// What code may use and must do. Start from `inlay_target_default` or `inlay_target_kernel`.
// docs/hardening.md explains the fields. Functions that call each other agree on all but the seed.
typedef struct inlay_target {
    // Whether to use none of the processor's optional features.
    bool baseline;
    // Whether C passes floats where it would pass integers.
    bool soft_float;
    // Whether vector registers are out of bounds. A function that has a float is then refused.
    bool general_only;
    // Whether an unaligned access may fault on AArch64.
    bool strict_align;
    // What the stack is aligned to on entry: 16, or on x86-64 also 8.
    uint8_t stack_align;
    // A bit for each general register that code must never touch, by the processor's numbers.
    uint32_t reserved;
    // Whether each target of an indirect branch starts with `endbr64` or `bti`.
    bool landing_pads;
    // Whether AArch64 code signs its return addresses.
    bool sign_returns;
    // Whether x86-64 code branches indirectly through retpolines.
    bool retpolines;
    // The symbol of the host's thunk for that, which is used instead, or `INLAY_NONE`.
    uint32_t indirect_thunk;
    // The symbol of the host's thunk for returns on x86-64, or `INLAY_NONE`.
    uint32_t return_thunk;
    // Whether large constants are hidden, with the secret `seed`.
    bool blinding;
    uint64_t seed;
    // Whether a jump table's index stays within its bounds after a mispredicted check.
    bool confine;
} inlay_target;

// One frame of the VM's own program.
typedef struct inlay_frame_state {
    uint32_t method;
    uint32_t pos;
    // What the frame does next: an `INLAY_RESUME_`.
    uint8_t resume;
    // A dead one is `INLAY_NONE`.
    const inlay_value *locals;
    size_t local_count;
    // The operand stack, bottom first.
    const inlay_value *stack;
    size_t stack_count;
} inlay_frame_state;

// What Inlay keeps for a thread. Make it the first member of the VM's own state for the thread:
// while compiled code runs, pinned register 0 points to it.
typedef struct inlay_context {
    // Inlay's own.
    inlay_thread *thread;
} inlay_context;

// A function that compiled code calls in `INLAY_CONV_RUNTIME`. It gets six arguments, of which
// those past the call's are junk, and room for two results. An `i32` has zeros above it. It may
// collect, invalidate and enter compiled code again. It returns true, or false to throw.
typedef bool (*inlay_helper)(struct inlay_context *context, const uint64_t *args, uint64_t *results);

// Takes over from compiled code. It copies every value before anything can collect, runs the
// frames to the end of the outermost, and stores the bits of that one's results. It returns true,
// or false to throw.
typedef bool (*inlay_deopt_helper)(struct inlay_context *context,
                                   const inlay_deoptimization *deopt,
                                   uint64_t *results);

// Why and where code deoptimised.
typedef struct inlay_deopt_info {
    // An `INLAY_REASON_`.
    uint8_t reason;
    // The function, which stays valid unless the VM invalidates it.
    struct inlay_code_id code;
    // The place in the innermost frame.
    struct inlay_location at;
    size_t frame_count;
} inlay_deopt_info;

// One frame of the VM's own program.
typedef struct inlay_deopt_frame {
    struct inlay_location at;
    // What it does next: an `INLAY_RESUME_`.
    uint8_t resume;
    size_t local_count;
    size_t stack_count;
} inlay_deopt_frame;

// A local or an operand of a deoptimised frame.
typedef struct inlay_deopt_value {
    // Zero-extended. A dead value has zeros.
    uint64_t bits;
    inlay_type ty;
    bool live;
} inlay_deopt_value;

// What is known of the object in a value. Zeros say nothing.
typedef struct inlay_facts {
    // Its class, unless it is null.
    bool has_exact;
    uint32_t exact;
    // A class that its own is, or is derived from, unless it is null.
    bool has_bound;
    uint32_t bound;
    // The VM's handle for the very object.
    bool has_constant;
    uint64_t constant;
    bool non_null;
} inlay_facts;

// What the inliner needs to know of a method.
typedef struct inlay_method_info {
    // Its length, which is above every position in it. Budgets are in the same unit.
    uint32_t size;
    // The hash of its bytecode. A profile that was recorded with another is ignored.
    uint64_t fingerprint;
    // Whether it is glue that only passes a call on.
    bool dispatcher;
    // Whether the VM has a short translation for it.
    bool intrinsic;
    // Positive if its author asked for it to be inlined, and negative if not to be.
    int8_t hint;
} inlay_method_info;

// A VM's bytecode and classes. The callbacks down to `call` are needed, and the others may be
// NULL. A method may be parsed several times, so they must have no effect that the program can see.
// One that returns text returns NULL, or else why the method cannot be compiled.
typedef struct inlay_host {
    void *context;
    // Describes a method. `out` starts as zeros.
    void (*info)(void *context, uint32_t method, struct inlay_method_info *out);
    // The method that the call at `site` reaches for a receiver of class `key`, or with `INLAY_NONE`
    // its fixed target. Both may come from a profile, and be anything: return `INLAY_NONE` in doubt.
    uint32_t (*resolve)(void *context, struct inlay_location site, uint32_t key);
    // Describes each instruction of a method, with the `inlay_outline_` functions.
    const char *(*outline)(void *context, uint32_t method, inlay_outline *out);
    // Translates the instruction at `site`.
    const char *(*translate)(void *context, inlay_parse *p, struct inlay_location site);
    // Loads the class of a receiver, as an `i32`.
    inlay_value (*class_of)(void *context, inlay_parse *p, inlay_value receiver);
    // Makes a real call with `inlay_parse_call`, and pushes its results. `target` may be `INLAY_NONE`.
    void (*call)(void *context,
                 inlay_parse *p,
                 uint32_t target,
                 const inlay_value *args,
                 size_t count);
    // Puts a method's arguments in its locals. By default they are the first ones.
    void (*enter)(void *context,
                  inlay_parse *p,
                  uint32_t method,
                  const inlay_value *args,
                  size_t count);
    // For on-stack replacement: sets each live local and pushes the operand stack, from the
    // compiled function's arguments.
    const char *(*enter_running)(void *context,
                                 inlay_parse *p,
                                 const inlay_value *args,
                                 size_t count);
    // Runs at the head of each loop: the place for a safepoint poll.
    void (*enter_loop)(void *context, inlay_parse *p);
    // Replaces a call with a few instructions and pushes its results, and returns whether it did.
    bool (*try_inline_trivial)(void *context,
                               inlay_parse *p,
                               uint32_t target,
                               const inlay_value *args,
                               size_t count);
    // Whether a method must never be parsed, as for a native one.
    bool (*trivial_inlining_only)(void *context, uint32_t method);
    // Whether the instances of a class are functions.
    bool (*is_closure)(void *context, uint32_t class_id);
    // The only method that the virtual call at `site` can reach while the assumption that this
    // stores holds, or `INLAY_NONE`. `bound` is a class that the receiver has, or `INLAY_NONE`.
    uint32_t (*sole_target)(void *context,
                            struct inlay_location site,
                            uint32_t bound,
                            uint64_t *assumption);
    // Loads the exception that a call has just thrown. A VM with handlers needs this and `rethrow`.
    inlay_value (*take_exception)(void *context, inlay_parse *p);
    // A condition that holds if a handler catches the exception, or `INLAY_NONE` if it catches all.
    inlay_value (*catches)(void *context,
                           inlay_parse *p,
                           uint32_t method,
                           uint32_t handler,
                           inlay_value exception);
    // Throws an exception out of the compiled function, with a call that never returns.
    void (*rethrow)(void *context, inlay_parse *p, inlay_value exception);
} inlay_host;

// A target that could be inlined at one place in the inlining tree.
typedef struct inlay_candidate {
    struct inlay_location call;
    uint32_t callee;
    struct inlay_method_info info;
    // Whether the profile gave the target, so that a test must guard it.
    bool profiled;
    // How many inlined methods are around the call.
    uint32_t depth;
    // How many of the methods around the call are the target itself.
    uint32_t recursion;
    // How often it runs, in units of `INLAY_ONCE`. Without a profile, this is a guess.
    uint64_t frequency;
    // Whether there is a profile, and if so how often the call ran in all.
    bool has_count;
    uint64_t count;
    // Whether an argument is constant, or one besides the receiver has an exact class.
    bool known_args;
    // Whether an argument besides the receiver is a closure whose class is known.
    bool closure_arg;
} inlay_candidate;

// Decides what to inline. Zero is the default of every field.
typedef struct inlay_policy {
    void *context;
    // Returns an `INLAY_VERDICT_`, the same each time, and may give a reason for the log.
    uint8_t (*judge)(void *context, const struct inlay_candidate *candidate, const char **reason);
    // Whether the three bounds below replace the default ones.
    bool has_budget;
    // The total size of the inlined methods.
    uint32_t max_size;
    // How deeply they nest.
    uint32_t max_depth;
    // How often a method may be inlined within itself.
    uint32_t max_recursion;
} inlay_policy;

// What to parse, and from what knowledge. Zero is the default of every field.
typedef struct inlay_request {
    uint32_t method;
    // The signature of the compiled function.
    struct inlay_signature signature;
    // Whether to enter the running method at `start`, for on-stack replacement.
    bool has_start;
    uint32_t start;
    // Whatever it says, the code is correct.
    const inlay_profile *profile;
    // If given, the code may speculate, and so the VM must be able to deoptimise it.
    const inlay_history *history;
    const struct inlay_policy *policy;
    // If given, the code records a profile in the counters that this returns for each method, unless
    // those are NULL. It gets the host's context, and the counters must outlive the code.
    const inlay_counters *(*record)(void *context, uint32_t method);
} inlay_request;

// A parsed method. All of it is the parser's, and lasts until that is next used.
typedef struct inlay_parsed {
    const inlay_function *function;
    // These three are for its `inlay_code_info`.
    const inlay_inline_table *inlined;
    const uint64_t *assumptions;
    size_t assumption_count;
    // Each inlining decision, with its reason.
    const inlay_log *log;
} inlay_parsed;

// Takes the next piece of some output. Text is UTF-8, and does not end in a zero byte.
typedef void (*inlay_write)(void *context, const char *bytes, size_t len);

// A place in a method's bytecode that is to be counted.
typedef struct inlay_site {
    uint32_t pos;
    // An `INLAY_SITE_`.
    uint8_t kind;
    // For a switch, the number of cases beside the default.
    uint32_t cases;
} inlay_site;

// A class or method, and how often a site saw it.
typedef struct inlay_receiver {
    uint32_t key;
    uint64_t count;
} inlay_receiver;

// A call in progress in compiled code.
typedef struct inlay_frame {
    // The function that has the frame.
    struct inlay_code_id code;
    // Where the call is. If the code has no inlining table, the method is `INLAY_NONE`.
    struct inlay_location at;
    // An interpreted frame is newer if it began at this `inlay_context_depth` or a greater one.
    size_t depth;
} inlay_frame;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Reads memory.
inlay_value inlay_load(inlay_builder *b, inlay_type ty, const struct inlay_address *from);

// Writes memory.
void inlay_store(inlay_builder *b, inlay_value value, const struct inlay_address *to);

// Reserves bytes of the frame, and gives their address. `align` is a power of two up to 16.
inlay_value inlay_slot(inlay_builder *b, uint32_t size, uint32_t align);

// The address of a symbol, which is resolved when the code is installed.
inlay_value inlay_symbol_addr(inlay_builder *b, uint32_t symbol);

// The content of pinned register 0 to 3, as an `i64`.
inlay_value inlay_get_pinned(inlay_builder *b, uint8_t pin);

// Sets a pinned register.
void inlay_set_pinned(inlay_builder *b, uint8_t pin, inlay_value value);

// Reads atomically, with an `INLAY_ORDER_`. An atomic access is aligned to its size.
inlay_value inlay_atomic_load(inlay_builder *b,
                              inlay_type ty,
                              const struct inlay_address *at,
                              uint8_t order);

void inlay_atomic_store(inlay_builder *b,
                        inlay_value value,
                        const struct inlay_address *at,
                        uint8_t order);

// Combines memory with `value` by an `INLAY_RMW_`, and yields what it held.
inlay_value inlay_atomic_rmw(inlay_builder *b,
                             uint8_t op,
                             inlay_value value,
                             const struct inlay_address *at,
                             uint8_t order);

// Writes `desired` if memory holds `expected`, and yields what it held.
inlay_value inlay_atomic_cas(inlay_builder *b,
                             inlay_value expected,
                             inlay_value desired,
                             const struct inlay_address *at,
                             uint8_t order);

void inlay_fence(inlay_builder *b, uint8_t order);

// Takes `cost` from a signed 64-bit counter, and yields whether that is now negative.
inlay_value inlay_spend_fuel(inlay_builder *b, const struct inlay_address *counter, uint32_t cost);

// `value` if `index` is below `limit`, unsigned, and otherwise zero, even under speculation.
inlay_value inlay_confine(inlay_builder *b,
                          inlay_value value,
                          inlay_value index,
                          inlay_value limit);

// Makes a builder. With NULL for `limits`, it has the default ones.
inlay_status inlay_builder_new(const struct inlay_limits *limits, inlay_builder **out);

void inlay_builder_free(inlay_builder *b);

// Turns off the optimisations whose bits are set, each `1 << INLAY_PASS_`. By default all are on.
void inlay_builder_disable(inlay_builder *b, uint32_t passes);

// Starts a function in its entry block. Earlier values, labels and variables become void.
void inlay_begin(inlay_builder *b, const struct inlay_signature *signature);

// Completes the function, or reports the first error since `inlay_begin`. The function is the
// builder's, and lasts until the next.
inlay_status inlay_finish(inlay_builder *b, const inlay_function **out, struct inlay_error *error);

// The same, and frees all of the builder's memory but the function. It goes with `frugal` settings.
inlay_status inlay_finish_frugally(inlay_builder *b,
                                   const inlay_function **out,
                                   struct inlay_error *error);

// Builds an optimised copy of a function that another builder holds.
inlay_status inlay_optimize(inlay_builder *b,
                            const inlay_function *source,
                            const inlay_function **out,
                            struct inlay_error *error);

// Sets the source position of the instructions that follow, which trap sites report.
void inlay_set_pos(inlay_builder *b, uint32_t pos);

// The function's argument number `index`.
inlay_value inlay_arg(const inlay_builder *b, size_t index);

// The constant with the low bits of `bits`. A float is given as its bits too.
inlay_value inlay_const(inlay_builder *b, inlay_type ty, uint64_t bits);

// Whether `value` is known to be constant. If so, this stores its bits, zero-extended.
bool inlay_is_const(const inlay_builder *b, inlay_value value, uint64_t *bits);

// An `INLAY_OP_` of one operand, such as `INLAY_OP_CLZ`.
inlay_value inlay_unary(inlay_builder *b, uint8_t op, inlay_value x);

// An `INLAY_OP_` of two operands, such as `INLAY_OP_ADD`.
inlay_value inlay_binary(inlay_builder *b, uint8_t op, inlay_value x, inlay_value y);

// The same, of an integer and a constant of its type.
inlay_value inlay_binary_imm(inlay_builder *b, uint8_t op, inlay_value x, int64_t y);

// An `INLAY_OP_` that converts, such as `INLAY_OP_ZEXT`.
inlay_value inlay_convert(inlay_builder *b, uint8_t op, inlay_type to, inlay_value x);

// 1 if an `INLAY_ICMP_` holds for two integers or references, else 0.
inlay_value inlay_icmp(inlay_builder *b, uint8_t cond, inlay_value x, inlay_value y);

// The same, for a value and a constant of its type.
inlay_value inlay_icmp_imm(inlay_builder *b, uint8_t cond, inlay_value x, int64_t y);

// 1 if an `INLAY_FCMP_` holds for two floats, else 0.
inlay_value inlay_fcmp(inlay_builder *b, uint8_t cond, inlay_value x, inlay_value y);

// 1 if the exact result of an `INLAY_OVERFLOW_` does not fit the operands' type, else 0.
inlay_value inlay_overflows(inlay_builder *b, uint8_t op, inlay_value x, inlay_value y);

// `x` if the integer `condition` is not zero, else `y`.
inlay_value inlay_select(inlay_builder *b, inlay_value condition, inlay_value x, inlay_value y);

// A new variable, which holds zero wherever it has not been set.
inlay_var inlay_var_new(inlay_builder *b, inlay_type ty);

// The value that a variable holds here.
inlay_value inlay_get(inlay_builder *b, inlay_var var);

// Assigns to a variable.
void inlay_set(inlay_builder *b, inlay_var var, inlay_value value);

// Makes a cache, with a copy of `memory`. On Linux, NULL stands for the system's memory.
inlay_status inlay_cache_new(const struct inlay_code_memory *memory, struct inlay_cache **out);

// Frees a cache, with all of its code, helpers and entries.
void inlay_cache_free(struct inlay_cache *cache);

// Gives a symbol an address for good. The cache's own stubs need that for the host's thunks.
inlay_status inlay_cache_define(struct inlay_cache *cache, uint32_t symbol, size_t address);

// Installs a function. On failure the cache is as it was.
inlay_status inlay_cache_install(struct inlay_cache *cache,
                                 const inlay_code *code,
                                 const struct inlay_code_info *info,
                                 struct inlay_code_id *out,
                                 struct inlay_error *error);

// Whether a function is installed and has not been invalidated.
bool inlay_cache_is_valid(const struct inlay_cache *cache, const struct inlay_code_id *code);

// Makes each watch of a function deoptimise from now on, and tells `died` unless it was invalid
// already. Only the provider of code memory can fail, and the call can then be repeated.
inlay_status inlay_cache_invalidate(struct inlay_cache *cache,
                                    const struct inlay_code_id *code,
                                    inlay_code_hook died,
                                    void *context,
                                    struct inlay_error *error);

// Invalidates each function that relies on an assumption. Make the fact false only after this
// has succeeded, and install nothing in between.
inlay_status inlay_cache_invalidate_assumption(struct inlay_cache *cache,
                                               uint64_t assumption,
                                               inlay_code_hook died,
                                               void *context,
                                               struct inlay_error *error);

// Frees each invalid function that nothing can reach, and tells `freed`. It returns how many
// invalid ones are left, which wait for `inlay_context_report` or for their callers.
size_t inlay_cache_reclaim(struct inlay_cache *cache, inlay_code_hook freed, void *context);

// The trap site at exactly `address`.
struct inlay_trap_site inlay_cache_trap_site(const struct inlay_cache *cache, size_t address);

// The methods and positions that the code at `address` came from, innermost first. It stores up
// to `room` of them, and returns how many there are.
size_t inlay_cache_inlined_at(const struct inlay_cache *cache,
                              size_t address,
                              struct inlay_location *out,
                              size_t room);

// Calls a function. `args` and `results` are as long as its signature says. If it throws, control
// goes to `handler`, or with `INLAY_NONE` leaves this function too.
void inlay_call(inlay_builder *b,
                const struct inlay_callee *callee,
                const inlay_value *args,
                inlay_value *results,
                inlay_label handler);

// Returns what the callee returns, without keeping this frame. Both use `INLAY_CONV_FAST`.
void inlay_tail_call(inlay_builder *b, const struct inlay_callee *callee, const inlay_value *args);

// The target, as an `i64`, for the `i32` in `class_id`: from `cache` if that holds the class, and
// else from the cold code that `miss` writes now. The cache must outlive the code.
inlay_value inlay_dispatch(inlay_builder *b,
                           const inlay_dispatch_cache *cache,
                           inlay_value class_id,
                           inlay_value (*miss)(void *context, inlay_builder *b),
                           void *context);

struct inlay_settings inlay_settings_default(void);

// Makes a compiler. NULL stands for `inlay_target_default`.
inlay_status inlay_compiler_new(const struct inlay_target *target, struct inlay_compiler **out);

void inlay_compiler_free(struct inlay_compiler *compiler);

// Compiles a function. The code is the compiler's, and lasts until that is next used.
inlay_status inlay_compile(struct inlay_compiler *compiler,
                           const inlay_function *function,
                           const struct inlay_settings *settings,
                           const inlay_code **out,
                           struct inlay_error *error);

// How many bytes the machine code has.
size_t inlay_code_size(const inlay_code *code);

// The machine code, before it is linked.
const uint8_t *inlay_code_bytes(const inlay_code *code);

// Makes a copy, to keep past the next compilation or to hand to another thread.
inlay_status inlay_code_clone(const inlay_code *code, inlay_code **out);

// Frees such a copy.
void inlay_code_free(inlay_code *code);

// A label for forward branches.
inlay_label inlay_label_new(inlay_builder *b);

// A label for the head of a loop. Once bound, it accepts branches from the code that it dominates.
inlay_label inlay_loop_label_new(inlay_builder *b);

// A label for a loop that has other entries too. Make it at a point that every path to it passes.
inlay_label inlay_irreducible_label_new(inlay_builder *b);

// Marks a label, before it is bound, as rarely reached.
void inlay_set_cold(inlay_builder *b, inlay_label label);

// Puts a label here. The code before it falls through.
void inlay_bind(inlay_builder *b, inlay_label label);

// Promises that a loop gets no more branches. This is optional, and helps the code after it.
void inlay_close_loop(inlay_builder *b, inlay_label label);

// Whether control can reach the next instruction.
bool inlay_is_reachable(const inlay_builder *b);

void inlay_jump(inlay_builder *b, inlay_label label);

// Goes to `then` if the integer `condition` is not zero, and carries on if it is.
void inlay_branch_if(inlay_builder *b, inlay_value condition, inlay_label then);

// Goes one of two ways. The weights say how often each is taken, and are both 0 if that is unknown.
void inlay_branch(inlay_builder *b,
                  inlay_value condition,
                  inlay_label then,
                  uint32_t then_weight,
                  inlay_label otherwise,
                  uint32_t otherwise_weight);

// Goes to `cases[index]`, or to `otherwise` if the unsigned `i32` is past the last case.
void inlay_switch(inlay_builder *b,
                  inlay_value index,
                  const inlay_label *cases,
                  size_t count,
                  inlay_label otherwise);

void inlay_return(inlay_builder *b, const inlay_value *results, size_t count);

// Traps with an `INLAY_TRAP_`. The VM's own codes go from `INLAY_TRAP_USER` up to 255.
void inlay_trap(inlay_builder *b, uint8_t code);

// Traps if the integer `condition` is not zero.
void inlay_trap_if(inlay_builder *b, inlay_value condition, uint8_t code);

// Describes a frame. `parent` is the one that it is inlined in, or `INLAY_NONE`.
inlay_state inlay_state_new(inlay_builder *b,
                            inlay_state parent,
                            const struct inlay_frame_state *frame);

// Deoptimises, for an `INLAY_REASON_`. The VM's own go from `INLAY_REASON_USER` up to 255.
void inlay_deopt(inlay_builder *b, inlay_state state, uint8_t reason);

// Deoptimises if the integer `condition` is not zero.
void inlay_deopt_if(inlay_builder *b, inlay_value condition, inlay_state state, uint8_t reason);

// Deoptimises here once the code has been invalidated.
void inlay_watch(inlay_builder *b, inlay_state state);

// An embedder of the freestanding library defines this, and it never returns. It is called if
// Inlay has a bug, or if a stack cannot be walked because the rules of `inlay_enter` were broken.
extern void inlay_host_panic(const char *message);

// The embedder defines this. It returns `size` bytes at a multiple of `align`, or NULL if it
// has none. The size is never 0.
extern void *inlay_host_alloc(size_t size, size_t align);

// The embedder defines this. It takes back a block, with the size and alignment asked for.
extern void inlay_host_free(void *block, size_t size, size_t align);

// Installs an entry, which is the cache's. The settings must pin a register.
inlay_status inlay_cache_install_entry(struct inlay_cache *cache,
                                       struct inlay_compiler *compiler,
                                       const struct inlay_settings *settings,
                                       const struct inlay_signature *signature,
                                       const struct inlay_entry **out,
                                       struct inlay_error *error);

// Calls the function at `address`, which is in the entry's cache and has its signature and number
// of pins. `args` and `results` have the bits of one value each, and do not overlap. It returns
// `INLAY_OK` or `INLAY_THROWN`.
inlay_status inlay_enter(const struct inlay_entry *entry,
                         struct inlay_context *context,
                         size_t address,
                         const uint64_t *args,
                         uint64_t *results);

// Defines `symbol`, for good, as a stub that calls `helper`. Each call of it has `result_count`
// results.
inlay_status inlay_cache_install_helper(struct inlay_cache *cache,
                                        struct inlay_compiler *compiler,
                                        const struct inlay_settings *settings,
                                        uint32_t symbol,
                                        inlay_helper helper,
                                        size_t result_count,
                                        struct inlay_error *error);

// Defines the `deopt_stub` of the settings, for good, as a stub that calls `helper`.
inlay_status inlay_cache_install_deopt_helper(struct inlay_cache *cache,
                                              struct inlay_compiler *compiler,
                                              const struct inlay_settings *settings,
                                              inlay_deopt_helper helper,
                                              struct inlay_error *error);

struct inlay_deopt_info inlay_deopt_describe(const inlay_deoptimization *deopt);

// Describes frame number `index`, counting from the outermost, and stores its locals and then its
// operand stack in `values`. If they are more than `room`, it stores that many and returns
// `INLAY_LIMIT`.
inlay_status inlay_deopt_read(const inlay_deoptimization *deopt,
                              size_t index,
                              struct inlay_deopt_frame *out,
                              struct inlay_deopt_value *values,
                              size_t room);

// Says that the method has at least this many locals.
void inlay_outline_locals(inlay_outline *outline, uint32_t count);

// Starts the instruction at `pos`, which is higher than the last. The next four describe it.
void inlay_outline_instruction(inlay_outline *outline, uint32_t pos);

void inlay_outline_reads(inlay_outline *outline, uint32_t local);

void inlay_outline_writes(inlay_outline *outline, uint32_t local);

void inlay_outline_branches_to(inlay_outline *outline, uint32_t target);

// It never falls through.
void inlay_outline_stops(inlay_outline *outline);

// The instructions from `start` up to `end` may throw to `target`. Handlers are tried in order.
void inlay_outline_handler(inlay_outline *outline, uint32_t start, uint32_t end, uint32_t target);

// The builder to compute with, until the callback returns. Do not begin, finish or free it.
inlay_builder *inlay_parse_builder(inlay_parse *p);

// The method and position being translated.
struct inlay_location inlay_parse_site(const inlay_parse *p);

// Whether the current method is inlined in another.
bool inlay_parse_is_inlined(const inlay_parse *p);

// Gives up on the current method. The result stands in for whatever value was wanted.
inlay_value inlay_parse_refuse(inlay_parse *p, const char *cause);

void inlay_parse_push(inlay_parse *p, inlay_value value);

inlay_value inlay_parse_pop(inlay_parse *p);

// The value that has `above` others above it on the operand stack.
inlay_value inlay_parse_peek(inlay_parse *p, size_t above);

inlay_value inlay_parse_local(inlay_parse *p, uint32_t local);

void inlay_parse_set_local(inlay_parse *p, uint32_t local, inlay_value value);

// Whether the value of a local, before the current instruction, can still be read.
bool inlay_parse_is_live(const inlay_parse *p, uint32_t local);

// Goes to the instruction at `target`.
void inlay_parse_goto(inlay_parse *p, uint32_t target);

// Goes there if the integer `condition` is not zero. A side that the profile never saw deoptimises.
void inlay_parse_goto_if(inlay_parse *p, inlay_value condition, uint32_t target);

// Goes to the instruction at `cases[index]`, or at `otherwise` past the last case.
void inlay_parse_goto_case(inlay_parse *p,
                           inlay_value index,
                           const uint32_t *cases,
                           size_t count,
                           uint32_t otherwise);

// Returns from the current method.
void inlay_parse_leave(inlay_parse *p, const inlay_value *results, size_t count);

// Calls or inlines a method with the top `args` operands. It is the instruction's last act.
void inlay_parse_invoke(inlay_parse *p, uint32_t target, size_t args);

// The same for the method that the class of the first argument selects.
void inlay_parse_invoke_virtual(inlay_parse *p, size_t args);

// For register bytecode: sends the result of that call to a local, not to the operand stack.
void inlay_parse_store_result(inlay_parse *p, uint32_t local);

// As `inlay_call`, with a throw going to the bytecode's handlers. If the callee can break an
// assumption, say so with `may_invalidate`: the instruction must then fall through.
void inlay_parse_call(inlay_parse *p,
                      const struct inlay_callee *callee,
                      const inlay_value *args,
                      inlay_value *results,
                      bool may_invalidate);

// As `inlay_dispatch`, for a miss that may throw.
inlay_value inlay_parse_dispatch(inlay_parse *p,
                                 const inlay_dispatch_cache *cache,
                                 inlay_value class_id,
                                 inlay_value (*miss)(void *context, inlay_parse *p),
                                 void *context);

void inlay_parse_throw(inlay_parse *p, inlay_value exception);

// Whether this instruction may deoptimise for an `INLAY_REASON_`.
bool inlay_parse_may_speculate(const inlay_parse *p, uint8_t reason);

// If the integer `condition` is not zero, has the interpreter execute this instruction from its
// start. So it must come before the instruction's effects.
void inlay_parse_deopt_if(inlay_parse *p, inlay_value condition, uint8_t reason);

// Makes the code depend on an assumption, if it may speculate for `INLAY_REASON_INVALIDATED`, and
// returns whether it does.
bool inlay_parse_assume(inlay_parse *p, uint64_t assumption);

// What is known of a value here.
struct inlay_facts inlay_parse_facts(inlay_parse *p, inlay_value value);

// Notes what is true of a value from here on, such as after an allocation or a test.
void inlay_parse_learn(inlay_parse *p, inlay_value value, const struct inlay_facts *facts);

// Makes a parser. With NULL for `limits`, it has the default ones.
inlay_status inlay_parser_new(const struct inlay_limits *limits, inlay_parser **out);

void inlay_parser_free(inlay_parser *parser);

// As `inlay_builder_disable`.
void inlay_parser_disable(inlay_parser *parser, uint32_t passes);

// Parses a method, and inlines what the policy asks for.
inlay_status inlay_parser_run(inlay_parser *parser,
                              const struct inlay_host *host,
                              const struct inlay_request *request,
                              struct inlay_parsed *out,
                              struct inlay_error *error);

inlay_status inlay_history_new(inlay_history **out);

void inlay_history_free(inlay_history *history);

// Records that the code for the method `root` was thrown away, after deoptimising at `site`. That
// speculation is not tried again. For `INLAY_REASON_INVALIDATED` the site is ignored.
void inlay_history_record(inlay_history *history,
                          uint32_t root,
                          struct inlay_location site,
                          uint8_t reason);

// How many calls were inlined.
size_t inlay_log_inlined(const inlay_log *log);

// Writes the inlining tree with each reason: a line for each call, or one element of XML. `name`
// gives a method's name, which lasts until its next call. With NULL, methods go by their numbers.
void inlay_log_write(const inlay_log *log,
                     bool xml,
                     const char *(*name)(void *context, uint32_t method),
                     inlay_write write,
                     void *context);

// Makes a method's counters. `fingerprint` is any hash of its bytecode. A site's number is its
// index in `sites`. Recording never waits or allocates, is safe from several threads, and does
// nothing for a site of another kind.
inlay_status inlay_counters_new(uint32_t method,
                                uint64_t fingerprint,
                                const struct inlay_site *sites,
                                size_t count,
                                inlay_counters **out,
                                struct inlay_error *error);

void inlay_counters_free(inlay_counters *counters);

void inlay_record_entry(const inlay_counters *counters);

void inlay_record_branch(const inlay_counters *counters, uint32_t site, bool taken);

// Any number past the last case means the default.
void inlay_record_switch(const inlay_counters *counters, uint32_t site, uint32_t index);

void inlay_record_call(const inlay_counters *counters, uint32_t site);

// Counts a class or a method in a site's inline cache. One that has no number is `INLAY_NONE`.
void inlay_record_key(const inlay_counters *counters, uint32_t site, uint32_t key);

// What a method that is called from `site` should record into: the site's own copy of its `shared`
// counters, which the caller's own. Past the limits on copies, or without memory, it is `shared`.
const inlay_counters *inlay_counters_split(const inlay_counters *caller,
                                           uint32_t site,
                                           const inlay_counters *shared);

inlay_cache_state inlay_counters_state(const inlay_counters *counters, uint32_t site);

// Stores up to `room` keys of an inline cache, by falling count, and returns how many it has.
size_t inlay_counters_receivers(const inlay_counters *counters,
                                uint32_t site,
                                struct inlay_receiver *out,
                                size_t room);

// Takes a snapshot of the shared counters of some methods.
inlay_status inlay_profile_new(inlay_counters *const *counters,
                               size_t count,
                               inlay_profile **out,
                               struct inlay_error *error);

// Makes the sum of two profiles.
inlay_status inlay_profile_merge(const inlay_profile *one,
                                 const inlay_profile *other,
                                 inlay_profile **out,
                                 struct inlay_error *error);

// Reads the file form.
inlay_status inlay_profile_read(const void *bytes,
                                size_t len,
                                inlay_profile **out,
                                struct inlay_error *error);

// Writes the file form.
inlay_status inlay_profile_write(const inlay_profile *profile,
                                 inlay_write write,
                                 void *context,
                                 struct inlay_error *error);

void inlay_profile_free(inlay_profile *profile);

inlay_status inlay_dispatch_table_new(inlay_dispatch_table **out);

// Frees a table, with its caches.
void inlay_dispatch_table_free(inlay_dispatch_table *table);

// Empties every cache of a table, as is needed before a target's code is freed.
void inlay_dispatch_table_clear(const inlay_dispatch_table *table);

// Makes an empty cache for one call site. It is the table's.
inlay_status inlay_dispatch_cache_new(const inlay_dispatch_table *table,
                                      const inlay_dispatch_cache **out);

// Publishes a class and its target together, in a cache of `table`. If that fails, the cache stays
// as it is, and a miss handler can still call the target.
inlay_status inlay_dispatch_cache_fill(const inlay_dispatch_table *table,
                                       const inlay_dispatch_cache *cache,
                                       uint32_t class_id,
                                       size_t target);

// Whether a cache holds the class. If so, this stores its target.
bool inlay_dispatch_cache_lookup(const inlay_dispatch_cache *cache,
                                 uint32_t class_id,
                                 size_t *target);

// Makes a space, with a copy of `memory`. On Linux, NULL stands for the system's memory.
inlay_status inlay_space_new(const struct inlay_code_memory *memory, struct inlay_space **out);

// Frees a space, with all of its code.
void inlay_space_free(struct inlay_space *space);

// Installs a function, and stores its address. It calls itself `symbol`, or `INLAY_NONE`.
inlay_status inlay_space_install(struct inlay_space *space,
                                 const inlay_code *code,
                                 uint32_t symbol,
                                 inlay_resolve resolve,
                                 void *context,
                                 size_t *address,
                                 struct inlay_error *error);

// Installs an image, and stores the address that the offsets of its functions count from.
inlay_status inlay_space_install_image(struct inlay_space *space,
                                       inlay_image *image,
                                       inlay_resolve resolve,
                                       void *context,
                                       size_t *address,
                                       struct inlay_error *error);

// Frees the function or image at `address`. No thread may be running it, or enter it later.
inlay_status inlay_space_remove(struct inlay_space *space, size_t address);

// The trap site at exactly `address`. A signal or fault handler may call this.
struct inlay_trap_site inlay_space_trap_site(const struct inlay_space *space, size_t address);

inlay_status inlay_image_new(inlay_image **out);

void inlay_image_free(inlay_image *image);

// Adds a copy of a function that defines `symbol`, and stores its offset.
inlay_status inlay_image_append(inlay_image *image,
                                const inlay_code *code,
                                uint32_t symbol,
                                uint32_t *offset,
                                struct inlay_error *error);

// Calls `body`, which keeps `point` where its trap handler can find it. If that unwinds, this
// stores the site and returns `INLAY_TRAPPED`. It stands in for `setjmp`, and does not allocate.
inlay_status inlay_try(void (*body)(void *context, const inlay_catch *point),
                       void *context,
                       size_t *site);

// Ends the `inlay_try` that gave `point`, which is the innermost on this thread. No helper may be
// in progress within it.
void inlay_unwind(const inlay_catch *point, size_t site);

// This processor, and the ABI that the library was built for.
struct inlay_target inlay_target_default(void);

// The same, with every restriction and mitigation. The seed should be random, and secret.
struct inlay_target inlay_target_kernel(uint64_t seed);

// Registers a thread that will run the code of `cache`.
inlay_status inlay_context_init(struct inlay_context *context, struct inlay_cache *cache);

// Undoes that. The context may also be all zeros.
void inlay_context_destroy(struct inlay_context *context);

// What compiled code last had in pinned register 1 to 3, or what was set since. Any other is 0.
uint64_t inlay_context_pin(struct inlay_context *context, uint8_t pin);

// Sets pinned register 1 to 3 for the next compiled code that is entered or returned to.
inlay_status inlay_context_set_pin(struct inlay_context *context, uint8_t pin, uint64_t value);

// How many helpers are in progress.
size_t inlay_context_depth(struct inlay_context *context);

// Visits each live reference of the compiled frames once. `visit` may change it.
void inlay_context_roots(struct inlay_context *context,
                         void (*visit)(void *data, uint64_t *reference),
                         void *data);

// Visits the calls in progress, inlined ones included, newest first, until `visit` returns false.
void inlay_context_frames(struct inlay_context *context,
                          bool (*visit)(void *data, const struct inlay_frame *frame),
                          void *data);

// Tells the cache which code this thread is in, so that it can reclaim the rest. The thread
// promises never again to call an invalidated function through its address.
void inlay_context_report(struct inlay_context *context);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* INLAY_H */

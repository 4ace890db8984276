// usage: wasmtime FILE.wasm OBJECT
//
// Compiles a WASI command with Cranelift, writes it to OBJECT as ELF, and runs it. This stands in
// for `cranelift.py` under QEMU, where there is no Python.

#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>

// The package on PyPI has Wasmtime's library, but not its headers.
typedef struct { size_t size; char *data; } text;
typedef struct { uint64_t store; void *item; } function;
enum { OPT_LEVEL_SPEED = 1 };
void *wasm_config_new(void);
void *wasmtime_config_target_set(void *config, const char *triple);
void wasmtime_config_cranelift_opt_level_set(void *config, uint8_t level);
void wasmtime_config_parallel_compilation_set(void *config, bool enable);
void *wasm_engine_new_with_config(void *config);
void *wasmtime_module_new(void *engine, const void *bytes, size_t size, void **module);
void *wasmtime_module_serialize(void *module, text *out);
void *wasmtime_store_new(void *engine, void *data, void (*finalizer)(void *));
void *wasmtime_store_context(void *store);
void *wasi_config_new(void);
bool wasi_config_set_argv(void *wasi, size_t argc, char **argv);
void wasi_config_inherit_stdout(void *wasi);
void wasi_config_inherit_stderr(void *wasi);
void *wasmtime_context_set_wasi(void *context, void *wasi);
void *wasmtime_linker_new(void *engine);
void *wasmtime_linker_define_wasi(void *linker);
void *wasmtime_linker_module(void *linker, void *context, const char *name, size_t size, void *module);
void *wasmtime_linker_get_default(void *linker, void *context, const char *name, size_t size, function *out);
void *wasmtime_func_call(void *context, const function *callee, const void *args, size_t arg_count,
                         void *results, size_t result_count, void **trap);
bool wasmtime_error_exit_status(void *error, int *status);
void wasmtime_error_message(void *error, text *out);
void wasm_trap_message(void *trap, text *out);

static void fail(void (*describe)(void *, text *), void *cause) {
    text message;
    describe(cause, &message);
    fprintf(stderr, "error: %.*s\n", (int)message.size, message.data);
    exit(1);
}

static void check(void *error) {
    int status;
    if (error && wasmtime_error_exit_status(error, &status)) exit(status);
    if (error) fail(wasmtime_error_message, error);
}

static void check_file(bool is_fine, const char *path) {
    if (is_fine) return;
    perror(path);
    exit(1);
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fputs("usage: wasmtime FILE.wasm OBJECT\n", stderr);
        return 2;
    }
    struct stat file;
    int input = open(argv[1], O_RDONLY);
    check_file(input >= 0 && !fstat(input, &file), argv[1]);
    void *wasm = mmap(NULL, file.st_size, PROT_READ, MAP_PRIVATE, input, 0);
    check_file(wasm != MAP_FAILED, argv[1]);

    void *config = wasm_config_new();
    // With a named target it uses no optional extension, and nor does Inlay.
    check(wasmtime_config_target_set(config, "aarch64-unknown-linux-gnu"));
    wasmtime_config_cranelift_opt_level_set(config, OPT_LEVEL_SPEED);
    wasmtime_config_parallel_compilation_set(config, false);
    void *engine = wasm_engine_new_with_config(config), *module;
    check(wasmtime_module_new(engine, wasm, file.st_size, &module));

    text object;
    check(wasmtime_module_serialize(module, &object));
    FILE *output = fopen(argv[2], "wb");
    check_file(output && fwrite(object.data, object.size, 1, output) && !fclose(output), argv[2]);

    void *context = wasmtime_store_context(wasmtime_store_new(engine, NULL, NULL));
    void *wasi = wasi_config_new(), *linker = wasmtime_linker_new(engine), *trap = NULL;
    wasi_config_set_argv(wasi, 1, argv + 1);
    wasi_config_inherit_stdout(wasi);
    wasi_config_inherit_stderr(wasi);
    check(wasmtime_context_set_wasi(context, wasi));
    check(wasmtime_linker_define_wasi(linker));
    check(wasmtime_linker_module(linker, context, "", 0, module));

    function start;
    check(wasmtime_linker_get_default(linker, context, "", 0, &start));
    check(wasmtime_func_call(context, &start, NULL, 0, NULL, 0, &trap));
    if (trap) fail(wasm_trap_message, trap);
}

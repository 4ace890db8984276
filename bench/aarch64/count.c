// A plugin for qemu-user that counts executed instructions.
//
// At exit it prints one JSON object on standard error. `generated` counts the instructions that
// come from no file, and `runtime` all the others since the first of those.

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Debian ships no header for version 1 of the interface, which is that of QEMU 7.
int qemu_plugin_version = 1;
enum { INLINE_ADD = 0 };
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t plugin, void (*hook)(uint64_t, void *));
void qemu_plugin_register_atexit_cb(uint64_t plugin, void (*hook)(uint64_t, void *), void *data);
void qemu_plugin_register_vcpu_tb_exec_inline(void *block, int op, void *counter, uint64_t amount);
size_t qemu_plugin_tb_n_insns(const void *block);
void *qemu_plugin_tb_get_insn(const void *block, size_t index);
void *qemu_plugin_insn_haddr(const void *instruction);

typedef struct mapping {
    uintptr_t start, end;
    bool is_generated;
    struct mapping *next;
} mapping;

static uint64_t generated, runtime;

// Remembers each mapping that has held code, since reading the list is slow.
static bool is_generated(uintptr_t address) {
    static mapping *known;
    for (mapping *it = known; it; it = it->next)
        if (it->start <= address && address < it->end) return it->is_generated;

    FILE *maps = fopen("/proc/self/maps", "r");
    mapping *found = malloc(sizeof *found);
    for (char line[8192]; maps && found && fgets(line, sizeof line, maps);) {
        if (sscanf(line, "%" SCNxPTR "-%" SCNxPTR, &found->start, &found->end) != 2) break;
        if (address < found->start || found->end <= address) continue;
        found->is_generated = !strchr(line, '/') || strstr(line, "/memfd:");
        found->next = known;
        known = found;
        fclose(maps);
        return found->is_generated;
    }
    fprintf(stderr, "error: cannot find the mapping of %#" PRIxPTR "\n", address);
    abort();
}

static void translated(uint64_t plugin, void *block) {
    (void)plugin;
    bool is_ours = is_generated((uintptr_t)qemu_plugin_insn_haddr(qemu_plugin_tb_get_insn(block, 0)));
    if (is_ours && !generated) runtime = 0;
    uint64_t *counter = is_ours ? &generated : &runtime;
    qemu_plugin_register_vcpu_tb_exec_inline(block, INLINE_ADD, counter, qemu_plugin_tb_n_insns(block));
}

static void report(uint64_t plugin, void *data) {
    (void)plugin, (void)data;
    fprintf(stderr, "\n{\"generated\": %" PRIu64 ", \"runtime\": %" PRIu64 "}\n", generated, runtime);
}

int qemu_plugin_install(uint64_t plugin, const void *info, int argc, char **argv) {
    (void)info, (void)argc, (void)argv;
    qemu_plugin_register_vcpu_tb_trans_cb(plugin, translated);
    qemu_plugin_register_atexit_cb(plugin, report, NULL);
    return 0;
}

"""Compiles or runs a WASI command with Cranelift, through Wasmtime.

Like `inlay --stats`, it ends standard error with one JSON object.
"""

import argparse
import json
import sys
import time
from pathlib import Path

import wasmtime


def make_engine(bounds):
    config = wasmtime.Config()
    config.strategy = "cranelift"
    config.cranelift_opt_level = "speed"
    config.parallel_compilation = False
    # Inlay writes no unwind tables while compiling, so Cranelift is not charged for them.
    config.native_unwind_info = False
    if bounds == "explicit":
        config.signals_based_traps = False
        config.memory_reservation = 0
        config.memory_guard_size = 0
    return wasmtime.Engine(config)


def run(engine, module, path):
    """Returns the exit status and the milliseconds taken."""
    wasi = wasmtime.WasiConfig()
    wasi.argv = [str(path)]
    wasi.inherit_stdout()
    wasi.inherit_stderr()
    store = wasmtime.Store(engine)
    store.set_wasi(wasi)
    linker = wasmtime.Linker(engine)
    linker.define_wasi()
    entry = linker.instantiate(store, module).exports(store)["_start"]
    status = 0
    start = time.perf_counter()
    try:
        entry(store)
    except wasmtime.ExitTrap as trap:
        status = trap.code
    return status, milliseconds_since(start)


def milliseconds_since(start):
    return (time.perf_counter() - start) * 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["compile", "run"])
    parser.add_argument("file", type=Path)
    parser.add_argument("--bounds", choices=["guard", "explicit"], default="guard")
    parser.add_argument("--object", type=Path, help="write the compiled module here, as ELF")
    args = parser.parse_args()

    engine = make_engine(args.bounds)
    wasm = args.file.read_bytes()
    start = time.perf_counter()
    module = wasmtime.Module(engine, wasm)
    stats = {"compile_ms": milliseconds_since(start)}
    if args.object:
        args.object.write_bytes(module.serialize())
    status = 0
    if args.action == "run":
        status, stats["run_ms"] = run(engine, module, args.file)
    print("\n" + json.dumps(stats), file=sys.stderr)
    return status


if __name__ == "__main__":
    sys.exit(main())

#!/bin/bash
# usage: build.sh OUT NAME
#
# Builds OUT/NAME.native and OUT/NAME.wasm from a driver and the C or C++ sources that a pinned
# crate or Debian supplies. Assembly and SIMD intrinsics are off, so both are the same portable code.
# `cargo xtask corpus` installs the compilers and calls this.
set -euo pipefail
export LC_ALL=C

out=$(realpath "$1")
name=$2
drivers=$(dirname "$(realpath "$0")")/drivers
vendor=$out/vendor
llvm=/usr/lib/llvm-19/bin

if [ ! -d "$vendor" ]; then
    mkdir -p "$out/pins/src"
    touch "$out/pins/src/lib.rs"
    cat > "$out/pins/Cargo.toml" <<'END'
[package]
name = "pins"
edition = "2024"

[workspace]

[dependencies]
libsqlite3-sys = { version = "=0.41.0", default-features = false }
libz-sys = { version = "=1.1.33", default-features = false }
lua-src = "=551.1.1"
mp3lame-sys = "=0.1.11"
wrapped2d = "=0.4.2"
zstd-sys = { version = "=2.2.1", default-features = false }
END
    # This only unpacks sources: no build script runs.
    (cd "$out/pins" && cargo vendor --quiet --respect-source-config > /dev/null)
    mv "$out/pins/vendor" "$vendor"
fi

wasm_flags=()
case $name in
zlib)
    src=$vendor/libz-sys/src/zlib
    flags=(-I"$src")
    files=("$src"/{adler32,compress,crc32,deflate,inffast,inflate,inftrees,trees,uncompr,zutil}.c)
    ;;
lua)
    src=$vendor/lua-src/lua-5.4.9
    flags=(-I"$src" '-Dluai_makeseed(L)=1' '-Dl_randomizePivot()=0')
    wasm_flags=(-I"$drivers/shim" -D_WASI_EMULATED_SIGNAL)
    files=("$src"/l{api,auxlib,baselib,code,ctype,debug,do,dump,func,gc,lex,mem,object}.c
        "$src"/l{opcodes,parser,state,string,strlib,table,tablib,tm,undump,utf8lib,vm,zio}.c)
    ;;
lame)
    src=$vendor/mp3lame-sys/lame-3.100/libmp3lame
    flags=(-I"$src/../include" -I"$src" -include "$drivers/shim/lame_config.h")
    files=("$src"/{VbrTag,bitstream,encoder,fft,gain_analysis,id3tag,lame,newmdct,presets}.c
        "$src"/{psymodel,quantize,quantize_pvt,reservoir,set_get,tables,takehiro,util}.c
        "$src"/{vbrquantize,version}.c)
    ;;
zstd)
    src=$vendor/zstd-sys/zstd/lib
    flags=(-I"$src" -DZSTD_DISABLE_ASM -DZSTD_NO_INTRINSICS -DDYNAMIC_BMI2=0 -DZSTD_TRACE=0)
    files=("$src"/{common,compress,decompress}/*.c)
    ;;
sqlite)
    src=$vendor/libsqlite3-sys/sqlite3
    flags=(-I"$src" -DSQLITE_OS_OTHER=1 -DSQLITE_THREADSAFE=0 -DSQLITE_TEMP_STORE=3
        -DSQLITE_OMIT_LOAD_EXTENSION -DSQLITE_OMIT_WAL -DSQLITE_OMIT_LOCALTIME)
    files=("$src/sqlite3.c")
    ;;
box2d)
    src=$vendor/wrapped2d/Box2D/Box2D
    flags=(-I"$src")
    files=("$src"/Box2D/{Collision,Collision/Shapes,Common,Dynamics,Dynamics/{Contacts,Joints}}/*.cpp)
    ;;
eigen)
    flags=(-I/usr/include/eigen3 -DEIGEN_DONT_VECTORIZE)
    files=()
    ;;
stl | shapes | sort | closures | filters)
    flags=()
    files=()
    ;;
*)
    echo "unknown program: $name" >&2
    exit 2
    ;;
esac
driver=("$drivers/$name".c*)
clang=$llvm/clang
if [[ $driver == *.cpp ]]; then
    clang=$llvm/clang++
    flags+=(-fno-exceptions)
fi
# WebAssembly has no fused multiply-add, so native code must not use one: it rounds differently.
common=(-O2 -w -DNDEBUG -ffp-contract=off "${flags[@]}" "$driver" "${files[@]}")

"$clang" "${common[@]}" -ffunction-sections -fdata-sections -Wl,--gc-sections -lm \
    -o "$out/$name.native"

# Clang would run wasm-opt if it found one on the PATH.
PATH=$llvm "$clang" --target=wasm32-wasi --sysroot=/usr -fuse-ld="$llvm/wasm-ld" \
    -mcpu=mvp -msign-ext -mnontrapping-fptoint -mmutable-globals -ffile-prefix-map="$vendor"=. \
    "${common[@]}" "${wasm_flags[@]}" -Wl,--strip-debug,-z,stack-size=1048576,--stack-first \
    -o "$out/$name.partial"
# The module appears last and whole, since it marks the program as built.
mv "$out/$name.partial" "$out/$name.wasm"

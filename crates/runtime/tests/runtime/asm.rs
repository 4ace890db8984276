//! Small functions for each architecture, of type `extern "C" fn(u64) -> u64`.

use inlay_base::Vec;
use inlay_codegen::{Code, Reloc, RelocKind, TrapSite};
use inlay_ir::{SourcePos, Symbol, TrapCode};

/// Instructions, and the offset of their relocation.
type Template = (&'static [u8], u32);

#[cfg(target_arch = "x86_64")]
mod host {
    use super::Template;

    /// `mov eax, value; ret`
    pub fn constant(value: u16) -> Vec<u8> {
        [&[0xb8][..], &u32::from(value).to_le_bytes(), &[0xc3]].concat()
    }
    /// `push rax; call; pop rcx; inc rax; ret`
    pub const CALL: Template = (b"\x50\xe8\0\0\0\0\x59\x48\xff\xc0\xc3", 2);
    /// `jmp`
    pub const JUMP: Template = (b"\xe9\0\0\0\0", 1);
    /// `movabs rax, 0; ret`
    pub const ADDRESS: Template = (b"\x48\xb8\0\0\0\0\0\0\0\0\xc3", 2);
    /// `mov rax, [rdi]; ret`
    pub const LOAD: &[u8] = b"\x48\x8b\x07\xc3";
    /// Zeroes ebx, ebp and r12d to r15d, and pushes two words.
    pub const SCRAMBLE: &[u8] =
        b"\x31\xdb\x31\xed\x45\x31\xe4\x45\x31\xed\x45\x31\xf6\x45\x31\xff\x50\x50";
}

#[cfg(target_arch = "aarch64")]
mod host {
    use super::Template;

    macro_rules! words {
        ($($word:expr),*) => { [$(u32::to_le_bytes($word)),*].as_flattened() };
    }

    const RET: u32 = 0xd65f_03c0;

    /// `mov x0, value; ret`
    pub fn constant(value: u16) -> Vec<u8> {
        words![0xd280_0000 | u32::from(value) << 5, RET].to_vec()
    }
    /// `stp x29, x30, [sp, -16]!; bl; ldp x29, x30, [sp], 16; add x0, x0, 1; ret`
    pub const CALL: Template = (words![0xa9bf_7bfd, 0x9400_0000, 0xa8c1_7bfd, 0x9100_0400, RET], 4);
    /// `b`
    pub const JUMP: Template = (words![0x1400_0000], 0);
    /// `movz x0`, three `movk x0`; `ret`
    pub const ADDRESS: Template =
        (words![0xd280_0000, 0xf2a0_0000, 0xf2c0_0000, 0xf2e0_0000, RET], 0);
    /// `ldr x0, [x0]; ret`
    pub const LOAD: &[u8] = words![0xf940_0000, RET];
    /// Zeroes x19 to x29 and d8 to d15, and lowers the stack pointer.
    #[rustfmt::skip]
    pub const SCRAMBLE: &[u8] = words![
        0xd280_0013, 0xd280_0014, 0xd280_0015, 0xd280_0016, 0xd280_0017, 0xd280_0018, 0xd280_0019,
        0xd280_001a, 0xd280_001b, 0xd280_001c, 0xd280_001d, 0x2f00_e408, 0x2f00_e409, 0x2f00_e40a,
        0x2f00_e40b, 0x2f00_e40c, 0x2f00_e40d, 0x2f00_e40e, 0x2f00_e40f, 0xd100_43ff
    ];
}

fn code(bytes: &[u8]) -> Code {
    Code { bytes: Vec::from_slice(bytes).unwrap(), align: 16, ..Code::default() }
}

fn referring((bytes, offset): (&[u8], u32), kind: RelocKind, symbol: u32) -> Code {
    let mut code = code(bytes);
    code.relocs.push(Reloc { offset, kind, symbol: Symbol(symbol) }).unwrap();
    code
}

/// Returns `value`.
pub fn constant(value: u16) -> Code {
    code(&host::constant(value))
}

/// Returns `value`, and is `len` bytes long.
pub fn sized(value: u16, len: usize) -> Code {
    let mut code = constant(value);
    code.bytes.resize(len, 0).unwrap();
    code
}

/// Returns one more than `symbol` does for the same argument.
pub fn one_more_than(symbol: u32) -> Code {
    referring(host::CALL, RelocKind::Call, symbol)
}

/// Tail-calls `symbol`.
pub fn jump(symbol: u32) -> Code {
    referring(host::JUMP, RelocKind::Call, symbol)
}

/// Returns the address of `symbol`.
pub fn address_of(symbol: u32) -> Code {
    referring(host::ADDRESS, RelocKind::Address, symbol)
}

/// Destroys every callee-saved register and the stack pointer, then tail-calls `symbol`.
pub fn scramble_and_jump(symbol: u32) -> Code {
    let bytes = [host::SCRAMBLE, host::JUMP.0].concat();
    referring((&bytes, host::SCRAMBLE.len() as u32 + host::JUMP.1), RelocKind::Call, symbol)
}

/// Returns the word at its argument. The load is a trap site with this position.
pub fn load(pos: u32) -> Code {
    let mut code = code(host::LOAD);
    let site = TrapSite { offset: 0, code: TrapCode::user(1).unwrap(), pos: SourcePos(pos) };
    code.traps.push(site).unwrap();
    code
}

//! Listings of hand-assembled code.

use inlay_aarch64::Aarch64;
use inlay_base::Vec;
use inlay_codegen::{Code, Reloc, RelocKind, TrapSite};
use inlay_debug::{Disassemble, disassemble};
use inlay_ir::{SourcePos, Symbol, TrapCode};
use inlay_x86_64::X86_64;

fn code(bytes: &[u8], [call, address, trap, data]: [u32; 4]) -> Code {
    let relocs = [
        Reloc { offset: call, kind: RelocKind::Call, symbol: Symbol(1) },
        Reloc { offset: address, kind: RelocKind::Address, symbol: Symbol(2) },
    ];
    let site = TrapSite { offset: trap, code: TrapCode::DIVISION_BY_ZERO, pos: SourcePos(17) };
    let mut code = Code {
        bytes: Vec::from_slice(bytes).unwrap(),
        relocs: Vec::from_slice(&relocs).unwrap(),
        traps: Vec::from_slice(&[site]).unwrap(),
        ..Code::default()
    };
    code.data.push(data..bytes.len() as u32).unwrap();
    code
}

fn listing(target: impl Disassemble, code: &Code) -> String {
    format!("\n{}", disassemble(&target, code, |symbol| format!("f{}", symbol.0)))
}

#[test]
fn x86_64() {
    let bytes = b"\xe8\0\0\0\0\x48\xb8\0\0\0\0\0\0\0\0\x75\x09\x8b\x05\x06\0\0\0\xeb\xe7\
        \x06\x0f\x0b\xe9\x01\x02\x03\x04\xc3\xc3";
    let expected = "
   0:  call f1
   5:  mov rax, 0                           ; address of f2
   f:  jne 0x1a
  11:  mov eax, [rip+6] <0x1d>
  17:  jmp 0
  19:  .byte 0x06
  1a:  ud2                                  ; trap division_by_zero @17
  1c:  .byte 0xe9
  1d:  .long 0x04030201
  21:  .byte 0xc3, 0xc3
";
    assert_eq!(listing(X86_64::default(), &code(bytes, [1, 7, 0x1a, 0x1d])), expected);
}

#[test]
fn aarch64() {
    let words =
        [0x94000000, 0xd2800000, 0x54000081, 0x18000080, 0x371fffa2, 0xffffffff, 0, 0xd65f03c0];
    let bytes = words.map(u32::to_le_bytes);
    let expected = "
   0:  bl f1
   4:  mov x0, #0x0                         ; address of f2
   8:  b.ne 0x18
   c:  ldr w0, 0x1c
  10:  tbnz w2, #0x3, 0x4
  14:  .long 0xffffffff
  18:  udf #0x0                             ; trap division_by_zero @17
  1c:  .long 0xd65f03c0
";
    let code = code(bytes.as_flattened(), [0, 4, 0x18, 0x1c]);
    assert_eq!(listing(Aarch64::default(), &code), expected);
}

#[test]
fn records_outside_the_code_are_ignored() {
    let code = code(b"\xc3", [9, 9, 9, u32::MAX]);
    assert_eq!(listing(X86_64::default(), &code), "\n   0:  ret\n");
    assert_eq!(listing(Aarch64::default(), &code), "\n   0:  .byte 0xc3\n");
}

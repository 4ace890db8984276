//! Symbols, veneers and images.

use inlay_codegen::{Code, Reloc, RelocKind};
use inlay_ir::Symbol;
use inlay_runtime::{CodeSpace, Image, InstallError, Installed, SystemMemory};

use crate::{asm, call, none};

extern "C" fn double(value: u64) -> u64 {
    value * 2
}

/// Whether a veneer to `target` ends the code.
fn ends_with_veneer(code: &Installed, target: usize) -> bool {
    // SAFETY: installed code is readable.
    let bytes = unsafe { std::slice::from_raw_parts(code.address() as *const u8, code.size()) };
    let room = <inlay_runtime::Host as inlay_codegen::Relocate>::VENEER_BYTES;
    bytes[bytes.len() - room..][8..16] == target.to_le_bytes()
}

#[test]
fn calls_and_jumps_reach_rust() {
    let mut space = CodeSpace::new(SystemMemory);
    let resolve = |symbol| (symbol == Symbol(7)).then_some(double as *const () as usize);
    let caller = space.install(None, &asm::one_more_than(7), resolve).unwrap();
    let jumper = space.install(None, &asm::jump(7), resolve).unwrap();
    assert_eq!((call(&caller, 0, 20), call(&jumper, 0, 20)), (41, 40));
}

#[test]
fn only_a_far_callee_is_called_through_a_veneer() {
    const DISTANCE: usize = 5 << 30;
    let mut space = CodeSpace::new(crate::space::Counting::with_chunks_of(DISTANCE + 4096));
    let callee = space.install(None, &asm::constant(5), none).unwrap();
    let resolve = |_| Some(callee.address());
    let near = space.install(None, &asm::one_more_than(0), resolve).unwrap();
    assert!(!ends_with_veneer(&near, callee.address()));

    let end = inlay_runtime::Chunk { run: callee.address() + DISTANCE, write: 0, len: 4096 };
    let mut far_space = CodeSpace::new(crate::space::Within(end));
    let far = far_space.install(None, &asm::one_more_than(0), resolve).unwrap();
    assert!(ends_with_veneer(&far, callee.address()));
    assert_eq!((call(&near, 0, 0), call(&far, 0, 0)), (6, 6));
}

#[test]
fn an_address_keeps_all_its_bits() {
    let mut space = CodeSpace::new(SystemMemory);
    let code = space.install(None, &asm::address_of(1), |_| Some(0xffff_8123_4567_89ab)).unwrap();
    assert_eq!(call(&code, 0, 0), 0xffff_8123_4567_89ab);
}

#[test]
fn an_unknown_symbol_is_named() {
    let error = CodeSpace::new(SystemMemory).install(Some(Symbol(1)), &asm::jump(42), none);
    assert_eq!(error.unwrap_err().to_string(), "symbol 42 is not defined");
}

#[test]
fn functions_of_an_image_call_each_other_in_either_direction() {
    let mut image = Image::new();
    let first = image.append(Symbol(10), &asm::one_more_than(12)).unwrap();
    let aligned = Code { align: 64, ..asm::one_more_than(99) };
    assert_eq!(image.append(Symbol(11), &aligned), Ok(64));
    image.append(Symbol(12), &asm::one_more_than(11)).unwrap();
    let pointer = image.append(Symbol(13), &asm::address_of(11)).unwrap();
    assert_eq!(image.append(Symbol(11), &aligned), Err(InstallError::Duplicate(Symbol(11))));
    assert_eq!((image.offset(Symbol(13)), image.offset(Symbol(99))), (Some(pointer), None));

    let mut space = CodeSpace::new(SystemMemory);
    space.install(None, &asm::constant(0), none).unwrap();
    assert_eq!(space.install_image(&mut image, none), Err(InstallError::Unresolved(Symbol(99))));
    for _ in 0..2 {
        let resolve = |symbol| (symbol == Symbol(99)).then_some(double as *const () as usize);
        let code = space.install_image(&mut image, resolve).unwrap();
        assert_eq!(code.address() % 64, 0);
        assert_eq!(call(&code, first, 100), 203);
        assert_eq!(call(&code, pointer, 0), code.address() as u64 + 64);
    }
}

#[test]
fn calls_cross_an_image_longer_than_a_branch_reaches() {
    let mut image = Image::new();
    let filler = asm::sized(7, 1 << 26);
    image.append(Symbol(0), &asm::one_more_than(4)).unwrap();
    for (symbol, code) in [(1, &filler), (2, &filler), (4, &asm::one_more_than(1))] {
        image.append(Symbol(symbol), code).unwrap();
    }
    let mut space = CodeSpace::new(SystemMemory);
    let code = space.install_image(&mut image, none).unwrap();
    assert_eq!(call(&code, 0, 0), 9);
}

#[test]
fn an_empty_image_installs_and_frees() {
    let mut space = CodeSpace::new(SystemMemory);
    let code = space.install_image(&mut Image::new(), none).unwrap();
    assert_eq!((code.size(), space.free(code)), (0, Ok(())));
}

#[test]
fn malformed_code_is_refused() {
    const fn reloc(offset: u32) -> Reloc {
        Reloc { offset, kind: RelocKind::Address, symbol: Symbol(0) }
    }
    let damages: [fn(&mut Code); 8] = [
        |code| code.bytes.clear(),
        |code| code.align = 0,
        |code| code.align = 48,
        |code| code.align = 128,
        |code| code.relocs.push(reloc(u32::MAX)).unwrap(),
        |code| code.relocs.push(reloc(3)).unwrap(),
        |code| code.traps[0].offset = 8,
        |code| {
            let first = code.traps[0];
            code.traps[0].offset = 1;
            code.traps.push(first).unwrap();
        },
    ];
    let mut space = CodeSpace::new(SystemMemory);
    for (index, damage) in damages.iter().enumerate() {
        let mut code = asm::load(0);
        damage(&mut code);
        let result = space.install(None, &code, |_| Some(0));
        assert!(matches!(result, Err(InstallError::Malformed(_))), "{index}: {result:?}");
    }
}

#[test]
fn a_relocation_cannot_reach_into_the_next_function() {
    for mut code in [asm::jump(0), asm::address_of(0)] {
        let (mut image, start) = (Image::new(), code.relocs[0].offset as usize);
        image.append(Symbol(0), &code).unwrap();
        code.bytes.truncate(start + 3);
        let refusal = InstallError::Malformed("a relocation lies outside it");
        assert_eq!(image.append(Symbol(1), &code), Err(refusal));
    }
}

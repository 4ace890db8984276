//! Stored code. It must load as it was written, and no damage may get past the checksum. Under a
//! forged checksum it need not be fit to run, but nothing that reads or installs it may panic.

use std::fmt::Debug;

use inlay_jit::debug::elf::{self, Elf};
use inlay_jit::debug::store::{self, Storable};
use inlay_jit::debug::{Compiled, Named, listing};
use inlay_jit::ic::MethodId;
use inlay_jit::inline::InlineTable;
use inlay_jit::ir::Module;
use inlay_jit::{
    Audit, Code, CodeSpace, Disassemble, Host, SourcePos, SystemMemory, Target, audit,
};
use inlay_testkit::{Dice, generate, seal};

use crate::compile::{Machine, machines};
use crate::{Seen, damaged};

/// Checks the code of a small module, for either target.
pub fn check(bytes: &[u8], seen: &mut Seen) {
    let (head, tail) = bytes.split_at(bytes.len().min(64));
    let mut dice = Dice::new(head);
    let (x86_64, aarch64) = machines(dice.any());
    let module = generate(&mut Dice::new(tail), dice.pick(&[1, 4, 12]));
    match dice.any() {
        false => check_for(x86_64, &module, &mut dice, seen),
        true => check_for(aarch64, &module, &mut dice, seen),
    }
}

fn check_for<T: Storable + Elf + Audit + Disassemble + Debug>(
    machine: Machine<T>,
    module: &Module,
    dice: &mut Dice<'_>,
    seen: &mut Seen,
) {
    let compile = |(symbol, function)| {
        let mut compiled = Compiled::new(symbol, machine.compile(function).unwrap()?);
        let mut table = InlineTable::default();
        table.add(MethodId(7), 40, SourcePos(0)).unwrap();
        table.add(MethodId(8), 90, SourcePos(2)).unwrap();
        compiled.method = (symbol.0 % 3 > 0).then_some(MethodId(7));
        compiled.inlined = (symbol.0 % 3 > 1).then_some(table);
        Some(compiled)
    };
    let (target, functions) = (&machine.target, module.functions().filter_map(compile));
    let functions: Vec<_> = functions.collect();
    let whole = store::write(target, &functions, b"the VM's").unwrap();
    let loaded = store::load(target, &whole).unwrap();
    assert_eq!((loaded.attachment, loaded.functions.len()), (&b"the VM's"[..], functions.len()));
    for (new, old) in loaded.functions.iter().zip(&functions) {
        assert_eq!((new.symbol, new.method, &new.inlined), (old.symbol, old.method, &old.inlined));
        assert_eq!(new.code, old.code);
    }

    let file = damaged(dice, &whole);
    assert!(file == *whole || store::load(target, &file).is_err(), "the damage was not noticed");
    let file = seal(file);
    let Ok(loaded) = store::load(target, &file) else { return seen.note("refused") };
    seen.note("accepted");
    let placed = Vec::from_iter(loaded.functions.iter().map(|it| (0, it.routine())));
    _ = elf::symbol_file(target, 0x1000, &placed, &Named("f"));
    _ = elf::object(target, &loaded.functions, &Named("f"));
    for function in &loaded.functions {
        listing(target, function.routine(), &Named("f")).to_string();
        _ = audit(target, &function.code);
        if T::NAME == Host::NAME {
            install(&function.code);
        }
    }
}

fn install(code: &Code) {
    let mut space = CodeSpace::new(SystemMemory);
    if let Ok(installed) = space.install(None, code, |symbol| Some(symbol.0 as usize * 16)) {
        space.free(installed).unwrap();
    }
}

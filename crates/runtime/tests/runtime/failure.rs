//! Failed allocations, of heap and of code memory.

use inlay_codegen::Code;
use inlay_ir::Symbol;
use inlay_runtime::{CodeSpace, Image, InstallError, Installed, MemoryError};
use inlay_testkit::ration::{Rationed, live_bytes, with_allocations};

use crate::space::Counting;
use crate::{asm, call, none};

#[global_allocator]
static ALLOCATOR: Rationed = Rationed;

/// Installs the first function alone and the rest as an image. A second call goes on where the
/// first failed.
fn install_all(
    space: &mut CodeSpace<Counting>,
    image: &mut Image,
    [first, rest @ ..]: &[Code; 4],
) -> Result<Installed, InstallError> {
    let first = space.install(Some(Symbol(9)), first, none)?;
    for (symbol, code) in (0..).map(Symbol).zip(rest) {
        if image.offset(symbol).is_none() {
            image.append(symbol, code)?;
        }
    }
    space.install_image(image, |_| Some(first.address()))
}

#[test]
fn each_failed_allocation_is_an_error_with_no_leak_and_no_damage() {
    let functions = [asm::sized(4, 1 << 18), asm::one_more_than(2), asm::load(0), asm::jump(9)];
    for allowed in 0.. {
        let before = live_bytes();
        let (mut space, mut image) = (CodeSpace::new(Counting::default()), Image::new());
        let first = with_allocations(allowed, || install_all(&mut space, &mut image, &functions));
        let again = install_all(&mut space, &mut image, &functions).unwrap();
        assert_eq!(call(&again, 0, 0), 5);
        let chunks = space.memory().live.clone();
        drop((space, image));
        assert_eq!(chunks.get(), 0);
        drop(chunks);
        assert_eq!(live_bytes(), before);
        match first {
            Ok(_) => return assert!(allowed > 10),
            Err(error) => assert_eq!(error, InstallError::OutOfMemory),
        }
    }
}

#[test]
fn a_failing_provider_is_an_error_and_keeps_no_chunk() {
    let mut space = CodeSpace::new(Counting::default());
    for (after, operation) in [(0, "allocate"), (1, "write")] {
        space.memory().fail_after.set(Some(after));
        let result = space.install(None, &asm::constant(1), none);
        assert_eq!(result, Err(InstallError::Memory(MemoryError { operation, code: 12 })));
        assert_eq!(space.memory().live.get(), 0);
    }
    let code = space.install(None, &asm::constant(1), none).unwrap();
    assert_eq!(call(&code, 0, 0), 1);
}

#[test]
fn freeing_and_looking_up_do_not_allocate() {
    let mut space = CodeSpace::new(Counting::default());
    let mut installed: Vec<_> =
        (0..200).map(|pos| space.install(None, &asm::load(pos), none).unwrap()).collect();
    // Every other one first, to make the most gaps.
    installed.sort_by_key(|code| code.address() % 32);
    let freed = with_allocations(0, || {
        let mut all = installed.into_iter();
        all.all(|code| space.trap_site(code.address()).is_some() && space.free(code).is_ok())
    });
    assert!(freed);
}

//! Storing code, and refusing what must not run. `inlay-stages` tries damage under a right checksum.

use inlay_aarch64::Aarch64;
use inlay_codegen::Settings;
use inlay_debug::Compiled;
use inlay_debug::store::{self, LoadError, Storable};
use inlay_ic::MethodId;
use inlay_inline::InlineTable;
use inlay_ir::SourcePos;
use inlay_testkit::ration::sweep;
use inlay_testkit::seal;
use inlay_x86_64::{Features, X86_64};

const SOURCE: &str = "extern @other
    func fast @f(a: i64, x: f64) -> f64 {
        q = udiv @other, a
        call fast @other(q)
        y = fmul x, 0.1
        return y
    }";

fn functions(target: impl Storable) -> Vec<Compiled> {
    let mut functions = crate::compile(target, SOURCE, Settings::default());
    let mut table = InlineTable::default();
    table.add(MethodId(7), 4, SourcePos(0)).unwrap();
    table.add(MethodId(8), 9, SourcePos(2)).unwrap();
    (functions[0].method, functions[0].inlined) = (Some(MethodId(7)), Some(table));
    functions
}

fn stored(target: impl Storable) -> Vec<u8> {
    store::write(&target, &functions(target), b"the VM's").unwrap().to_vec()
}

#[test]
fn every_field_comes_back() {
    fn check(target: impl Storable) {
        let (old, bytes) = (&functions(target)[0], stored(target));
        let loaded = store::load(&target, &bytes).unwrap();
        let [new] = &*loaded.functions else { panic!("{loaded:?}") };
        assert_eq!((new.symbol, new.method, &new.inlined), (old.symbol, old.method, &old.inlined));
        assert_eq!(new.code, old.code);
        assert!(
            !old.code.relocs.is_empty() && !old.code.traps.is_empty() && !old.code.data.is_empty()
        );
        assert_eq!([loaded.attachment, store::attachment(&bytes).unwrap()], [b"the VM's"; 2]);
    }
    check(X86_64::default());
    check(Aarch64::default());
}

#[test]
fn each_failed_allocation_is_an_error() {
    let target = X86_64::default();
    let functions = functions(target);
    let round_trip = |_: &mut ()| {
        let bytes = store::write(&target, &functions, b"the VM's")?;
        let loaded = store::load(&target, &bytes)?;
        Ok(store::write(&target, &loaded.functions, loaded.attachment)?)
    };
    assert_eq!(*round_trip(&mut ()).unwrap(), *stored(target));
    assert!(sweep(LoadError::OutOfMemory, || (), round_trip) > 15);
}

#[test]
fn code_for_another_machine_or_release_is_refused() {
    let with = X86_64::new;
    let (target, refusal) =
        (with(Features::BMI2), |target, bytes: &[u8]| store::load(&target, bytes).err());
    let bytes = stored(target);
    assert_eq!(refusal(with(Features::BMI2 | Features::AVX), &bytes), None);
    assert_eq!(refusal(with(Features::AVX), &bytes), Some(LoadError::Feature("BMI2")));
    assert_eq!(refusal(target, &stored(Aarch64::default())), Some(LoadError::Target("x86_64")));
    let hardened = |seed| X86_64 { env: target.env.kernel(seed), ..target };
    assert_eq!(refusal(hardened(1), &bytes), Some(LoadError::Environment("general_only")));
    assert_eq!(refusal(hardened(1), &store::write(&hardened(2), &[], &[]).unwrap()), None);
    assert_eq!(refusal(target, b"\x7fELF"), Some(LoadError::NotCode));
    for (offset, error) in [(8, LoadError::Version(store::VERSION + 1)), (16, LoadError::Release)] {
        let mut bytes = bytes.clone();
        bytes[offset] += 1;
        let bytes = seal(bytes);
        assert_eq!(refusal(target, &bytes), Some(error));
    }
}

#[test]
fn any_damage_is_refused() {
    let (target, mut bytes) = (X86_64::default(), stored(X86_64::default()));
    for index in 12..bytes.len() {
        assert_eq!(store::load(&target, &bytes[..index]).err(), Some(LoadError::Checksum));
        bytes[index] ^= 1 << (index % 8);
        assert_eq!(store::load(&target, &bytes).err(), Some(LoadError::Checksum));
        bytes[index] ^= 1 << (index % 8);
    }
    assert!((0..12).all(|len| store::load(&target, &bytes[..len]).is_err()));
}

#[test]
fn an_audit_refuses_data_that_is_not_in_the_code() {
    let target = X86_64::default();
    for (start, end) in [(0, 5000), (8, 4)] {
        let mut code = functions(target).remove(0).code;
        code.data[0] = start..end;
        let cause = inlay_debug::audit(&target, &code).unwrap_err().cause;
        assert_eq!(cause, "the data is out of order, or outside the code");
    }
}

#[test]
fn a_method_that_claims_to_be_inlined_in_itself_ends_its_chain() {
    let mut table = InlineTable::default();
    table.add(MethodId(7), 4, SourcePos(0)).unwrap();
    table.add(MethodId(8), 9, SourcePos(5)).unwrap();
    assert_eq!(table.chain(SourcePos(6)).take(3).count(), 1);
}

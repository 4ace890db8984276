//! Separately compiled modules, and their inline info.

use inlay_vm_tutorial::{Linker, Program};

use crate::{Ran, eager, oracle};

const LIBRARY: &str = include_str!("../../modules/collections.tut");
const USER: &str = include_str!("../../modules/report.tut");

fn linker<'s>(modules: &[&'s [u8]]) -> Result<Linker<'s>, String> {
    modules.iter().try_fold(Linker::default(), |linker, module| {
        // SAFETY: each is what the compiler wrote, or else fails its checksum.
        let (linker, warnings) = unsafe { linker.add(module) }?;
        assert!(warnings.is_empty(), "{warnings:?}");
        Ok(linker)
    })
}

fn compile(modules: &[&[u8]], source: &str, with_info: bool) -> Vec<u8> {
    linker(modules).unwrap().compile(source, with_info).unwrap()
}

/// Every decision, as `name binding: reason`.
fn decisions(library: &str, user: &str, with_info: bool) -> Vec<String> {
    let first = compile(&[], library, with_info);
    let second = compile(&[&first], user, with_info);
    let program = linker(&[&first, &second]).unwrap().link("").unwrap();
    let (output, report) = oracle::agree(user, &program, &eager(), &oracle::reference(&program));
    let whole: Ran = crate::run(&format!("{library}{user}"));
    assert_eq!((output, report.error), (whole.output, None));
    let decisions = report.logs.iter().flat_map(|log| log.decisions());
    let described = decisions.filter_map(|it| {
        let (method, binding) = it.target?;
        Some(format!("{} {}: {}", program.name(method)?, binding.name(), it.reason))
    });
    described.collect()
}

#[test]
fn inline_info_guides_inlining_across_modules() {
    let [with, without] = [true, false].map(|with_info| decisions(LIBRARY, USER, with_info));
    for wanted in [
        "Table.place final",
        "marked inline",
        "marked no-inline",
        "handed a closure",
        "Sequence.fold final: an override contradicts its inline info",
    ] {
        let has = |decisions: &[String]| decisions.iter().any(|it| it.contains(wanted));
        assert!(has(&with) && !has(&without), "{wanted}: {with:#?}");
    }
}

#[test]
fn inline_info_adds_at_most_three_percent() {
    let [with, without] = [true, false].map(|with_info| compile(&[], LIBRARY, with_info));
    let added = with.len() - without.len();
    assert!(added > 0 && 100 * added <= 3 * without.len(), "{added} to {}", without.len());
    assert_eq!(with, compile(&[], LIBRARY, true));
    // Either will do for a module that was compiled against the other.
    assert!(linker(&[&without, &compile(&[&with], USER, true)]).is_ok());
}

#[test]
fn damaged_and_misplaced_modules_are_refused() {
    let (library, other) = (compile(&[], LIBRARY, true), compile(&[], "let a = 1;", true));
    let user = compile(&[&library], USER, true);
    for modules in [&[&*user][..], &[&other, &user], &[&library, &library]] {
        assert!(linker(modules).err().unwrap().contains("not compiled against"));
    }
    for at in 0..other.len() {
        let mut changed = other.clone();
        changed[at] ^= 1;
        assert!(linker(&[&changed]).is_err() && linker(&[&other[..at]]).is_err());
    }
    assert!(Program::parse(USER).is_err());
}

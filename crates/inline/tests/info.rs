//! The `ScalaInlineInfo` layout.

use inlay_inline::Hint;
use inlay_inline::info::{
    ClassFacts, InfoError, InlineInfo, MethodFlags, Order, Selector, UnknownVersion,
};

const POOL: [&str; 7] = ["a", "a$1", "()V", "(I)V", "Self", "\u{ffff}", "\u{10000}"];
/// A trait with a self type, as Scala 2.11 writes it.
const EARLY: &[u8] = &[1, 2, 0, 4, 0, 2, 0, 1, 0, 2, 3, 0, 0, 0, 3, 4];
/// A final class with a single abstract method, and bits that mean nothing yet.
const LATER: &[u8] = &[1, 0x85, 0, 0, 0, 2, 0, 2, 0, 0, 0, 2, 1, 0, 0, 0, 2, 0x4c];

type Info = InlineInfo<&'static str>;

fn read(bytes: &[u8]) -> Result<(Info, Option<UnknownVersion>), InfoError> {
    InlineInfo::from_bytes(bytes, |index| POOL.get(usize::from(index)).copied())
}

fn write(info: &Info) -> Result<Vec<u8>, InfoError> {
    let index = |text: &&str| POOL.iter().position(|it| it == text).map(|index| index as u16);
    info.to_bytes(index).map(|bytes| bytes.to_vec())
}

fn with_names(names: &[&'static str], order: Order) -> Result<Info, InfoError> {
    let entry = |&name| (Selector { name, descriptor: "()V" }, MethodFlags::FINAL);
    InlineInfo::new(ClassFacts::default(), names.iter().map(entry), order)
}

#[test]
fn both_layouts_are_read_and_written_back() {
    let (early, later) = (read(EARLY).unwrap().0, read(LATER).unwrap().0);
    assert_eq!(early.class, ClassFacts { self_type: Some("Self"), ..ClassFacts::default() });
    assert_eq!(early.method("a$1", "()V"), Some(MethodFlags::FINAL | MethodFlags::STATIC_IMPL));
    assert_eq!(early.method("a", "(I)V").map(MethodFlags::hint), Some(Hint::Always));
    assert_eq!((early.method("a", "()V"), early.method("b", "()V")), (None, None));

    let single_abstract = Some(Selector { name: "a", descriptor: "()V" });
    assert_eq!(later.class, ClassFacts { is_final: true, self_type: None, single_abstract });
    assert_eq!(later.method("a", "()V").map(MethodFlags::hint), Some(Hint::Never));
    assert_eq!([write(&early).unwrap(), write(&later).unwrap()], [EARLY, LATER]);
}

#[test]
fn new_entries_are_sorted_as_scala_sorts_them() {
    for (order, sorted) in [
        (Order::Pair, ["a", "a$1", "\u{10000}", "\u{ffff}"]),
        (Order::Joined, ["a$1", "a", "\u{10000}", "\u{ffff}"]),
    ] {
        let mut names = sorted;
        for _ in 0..names.len() {
            names.rotate_left(1);
            let info = with_names(&names, order).unwrap();
            assert!(info.methods().iter().map(|entry| entry.0.name).eq(sorted));
            assert!(names.iter().all(|name| info.method(name, "()V").is_some()));
            assert_eq!(read(&write(&info).unwrap()), Ok((info, None)));
        }
    }
}

#[test]
fn what_the_layout_cannot_hold_is_refused() {
    assert_eq!(with_names(&["a", "a$1", "a"], Order::Pair), Err(InfoError::Duplicate));
    assert_eq!(write(&with_names(&["other"], Order::Pair).unwrap()), Err(InfoError::NotInPool));
    let names: Vec<_> = (0..=u16::MAX).map(|number| &*format!("{number:05}").leak()).collect();
    assert_eq!(with_names(&names, Order::Pair).err(), Some(InfoError::TooManyMethods));
    assert!(with_names(&names[1..], Order::Pair).is_ok());
}

#[test]
fn an_unknown_version_is_empty_and_damage_is_an_error() {
    assert_eq!(read(&[2, 9, 9]), Ok((Info::default(), Some(UnknownVersion(2)))));
    assert_eq!(read(&[1, 2, 0, 7, 0, 0]), Err(InfoError::NotAString { offset: 2, index: 7 }));
    for bytes in [EARLY, LATER] {
        assert_eq!(read(&[bytes, &[0]].concat()), Err(InfoError::TrailingBytes(bytes.len())));
        for at in 0..bytes.len() {
            assert!(matches!(read(&bytes[..at]), Err(InfoError::Truncated(_))));
            for byte in 0..=u8::MAX {
                let changed = [&bytes[..at], &[byte], &bytes[at + 1..]].concat();
                if let Ok((info, None)) = read(&changed) {
                    assert_eq!(write(&info), Ok(changed));
                }
            }
        }
    }
}

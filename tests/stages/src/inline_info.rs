//! Inline info, against a second reader that follows the layout in `docs/inlining.md`.

use std::collections::BTreeMap;

use inlay_jit::inline::info::{ClassFacts, InfoError, InlineInfo, MethodFlags, Order, Selector};
use inlay_testkit::Dice;

use crate::{Seen, damaged};

const POOL: [&str; 9] = ["a", "a$1", "()V", "(I)V", "Self", "\u{ffff}", "\u{10000}", "", "a("];

type Info = InlineInfo<&'static str>;
type Entries = Vec<(Selector<&'static str>, MethodFlags)>;

/// Info must read as it was written. Any bytes that read must be written back as they were.
pub fn check(bytes: &[u8], seen: &mut Seen) {
    let mut dice = Dice::new(bytes);
    let selector =
        |dice: &mut Dice<'_>| Selector { name: dice.pick(&POOL), descriptor: dice.pick(&POOL) };
    let class = ClassFacts {
        is_final: dice.any(),
        self_type: dice.one_in(2).then(|| dice.pick(&POOL)),
        single_abstract: dice.one_in(2).then(|| selector(&mut dice)),
    };
    let entries = dice.list(10, |dice| (selector(dice), MethodFlags::from_bits_retain(dice.any())));
    let order = dice.pick(&[Order::Pair, Order::Joined]);
    let info = match Info::new(class, entries.iter().copied(), order) {
        Ok(info) => info,
        Err(error) => {
            assert!(error == InfoError::Duplicate && by_name(&entries).len() < entries.len());
            Info::default()
        }
    };
    let whole = write(&info);
    assert_eq!(read(&whole, seen), Some(info));
    let file = if dice.one_in(4) { dice.rest().to_vec() } else { damaged(&mut dice, &whole) };
    read(&file, seen);
}

fn write(info: &Info) -> Vec<u8> {
    let index = |text: &&str| POOL.iter().position(|it| it == text).map(|index| index as u16);
    info.to_bytes(index).unwrap().to_vec()
}

/// Of two entries for one method, the later counts.
fn by_name(entries: &Entries) -> BTreeMap<(&'static str, &'static str), MethodFlags> {
    entries.iter().map(|&(it, flags)| ((it.name, it.descriptor), flags)).collect()
}

fn read(bytes: &[u8], seen: &mut Seen) -> Option<Info> {
    let found = Info::from_bytes(bytes, |index| POOL.get(usize::from(index)).copied());
    match (found, expected(bytes)) {
        (Ok((info, None)), Some((class, entries))) => {
            assert_eq!((info.class, info.methods()), (class, &entries[..]));
            assert_eq!(write(&info), bytes);
            let flags = by_name(&entries);
            for key in POOL.iter().flat_map(|&name| POOL.map(|descriptor| (name, descriptor))) {
                assert_eq!(info.method(key.0, key.1), flags.get(&key).copied());
            }
            seen.add("entries", entries.len());
            return Some(info);
        }
        (Ok((info, Some(_))), None) => assert!(bytes[0] != 1 && info == Info::default()),
        (Err(_), None) => seen.note("refused"),
        (found, expected) => panic!("{bytes:?} gives {found:?}, not {expected:?}"),
    }
    None
}

fn expected(bytes: &[u8]) -> Option<(ClassFacts<&'static str>, Entries)> {
    type Bytes<'a> = std::iter::Copied<std::slice::Iter<'a, u8>>;
    let number = |rest: &mut Bytes<'_>| Some(u16::from_be_bytes([rest.next()?, rest.next()?]));
    let string = |rest: &mut Bytes<'_>| POOL.get(usize::from(number(rest)?)).copied();
    let selector =
        |rest: &mut Bytes<'_>| Some(Selector { name: string(rest)?, descriptor: string(rest)? });
    let [1, flags, rest @ ..] = bytes else { return None };
    let rest = &mut rest.iter().copied();
    let class = ClassFacts {
        is_final: flags & 1 != 0,
        self_type: if flags & 2 != 0 { Some(string(rest)?) } else { None },
        single_abstract: if flags & 4 != 0 { Some(selector(rest)?) } else { None },
    };
    let entries = (0..number(rest)?)
        .map(|_| Some((selector(rest)?, MethodFlags::from_bits_retain(rest.next()?))));
    let entries = entries.collect::<Option<_>>()?;
    rest.next().is_none().then_some((class, entries))
}

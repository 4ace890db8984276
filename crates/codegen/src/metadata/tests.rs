//! What the writer is given, the reader gives back.

extern crate std;

use std::vec::Vec;

use inlay_ir::{CallConv, Reason, Resume, SourcePos, Type};

use super::*;
use crate::reg::{Reg, RegSet};

fn written(write: impl FnOnce(&mut Writer)) -> inlay_base::Vec<u8> {
    let (mut writer, mut bytes) = Default::default();
    write(&mut writer);
    writer.finish(&mut bytes).unwrap();
    bytes
}

fn every_value() -> Vec<Option<Located>> {
    let of_type = |&ty: &Type| {
        let reg = if ty.is_float() { Reg::float } else { Reg::int };
        let constants = [0, 1, 64, ty.sign_bit(), ty.mask()].map(Location::Constant);
        let words = (0..20).chain([1 << 20]).map(|word| Location::Stack(8 * word));
        let others =
            [Location::Register(reg(0)), Location::Register(reg(31)), Location::FrameAddress(4097)];
        words.chain(constants).chain(others).map(move |location| Some(Located { ty, location }))
    };
    Type::ALL.iter().flat_map(of_type).chain([None]).collect()
}

#[test]
fn an_empty_string_has_nothing() {
    let metadata = Metadata::new(&[]);
    assert!(metadata.site(0).is_none() && metadata.position(0).is_none());
    assert_eq!(metadata.sites().count() + metadata.patches().count(), 0);
}

#[test]
fn the_layout_and_patches_come_back() {
    let (saved, results) =
        ([(Reg::int(5), 4096), (Reg::float(9), 4104)], [(Type::F32, Reg::float(1))]);
    let patches =
        [Patch { offset: 4, bytes: &[0xe9] }, Patch { offset: 900, bytes: &[1, 2, 3, 4] }];
    let bytes = written(|writer| {
        let (conv, size, popped, return_address) = (CallConv::Fast, 4128, 32, 4120);
        writer
            .layout(LayoutEntry {
                conv,
                size,
                popped,
                return_address,
                saved: &saved,
                results: &results,
            })
            .unwrap();
        patches.iter().for_each(|&patch| writer.patch(patch).unwrap());
    });
    let frame = Metadata::new(&bytes).frame();
    assert_eq!(
        (frame.conv, frame.size, frame.popped, frame.return_address),
        (CallConv::Fast, 4128, 32, 4120)
    );
    assert!(frame.saved().eq(saved) && frame.results().eq(results));
    assert!(Metadata::new(&bytes).patches().eq(patches));
}

#[test]
fn every_site_is_found_at_its_offset_alone() {
    let (values, slots) = (every_value(), [0, 8, 1 << 20]);
    let call = |n: u32| CallEntry {
        offset: 5 + n * n,
        pos: SourcePos(n.wrapping_mul(0x7654_3211)),
        arg_bytes: n % 4 * 16,
        landing: (n % 5 < 2).then_some(n * 31),
        registers: RegSet::from(Reg::int(n as u8)),
        slots: &slots[..n as usize % 4],
    };
    let frames = |n: u32| {
        let (locals, stack) = values.split_at(n as usize);
        let inner =
            FrameEntry { method: n, pos: !n, resume: Resume::ALL[n as usize % 4], locals, stack };
        let outer = |pos| FrameEntry {
            method: 7,
            pos,
            resume: Resume::InCall,
            locals: stack,
            stack: locals,
        };
        [inner].into_iter().chain((0..n % 4).map(outer)).collect::<Vec<_>>()
    };
    let is_exit = |n: u32| n.is_multiple_of(3);
    let bytes = written(|writer| {
        for n in 0..100 {
            if is_exit(n) {
                frames(n)[1..].iter().rev().for_each(|&frame| writer.outer_frame(frame).unwrap());
                writer.exit(call(n).offset, Reason(n as u8), frames(n)[0]).unwrap();
            } else {
                writer.call(call(n)).unwrap();
            }
        }
    });
    let metadata = Metadata::new(&bytes);
    assert_eq!((0..11_000).filter_map(|offset| metadata.site(offset)).count(), 100);
    assert_eq!(metadata.sites().count(), 100);
    for (n, listed) in (0..).zip(metadata.sites()) {
        let call = call(n);
        for site in [listed, metadata.site(call.offset).unwrap()] {
            assert_eq!((site.offset, site.exit.is_some()), (call.offset, is_exit(n)));
            let Some(exit) = site.exit else {
                assert_eq!(
                    (site.pos, site.arg_bytes, site.landing),
                    (call.pos, call.arg_bytes, call.landing)
                );
                assert_eq!(site.references.registers, call.registers);
                assert!(site.references.slots().eq(call.slots.iter().copied()));
                continue;
            };
            assert_eq!(
                (exit.reason, exit.frames.clone().count()),
                (Reason(n as u8), frames(n).len())
            );
            for (read, given) in exit.frames.zip(frames(n)) {
                assert_eq!(
                    (read.method, read.pos, read.resume),
                    (given.method, given.pos, given.resume)
                );
                assert!(read.locals.eq(given.locals.iter().copied()));
                assert!(read.stack.eq(given.stack.iter().copied()));
            }
        }
    }
}

#[test]
fn a_position_lasts_until_the_next() {
    let pos = |n: u32| SourcePos(n.wrapping_mul(0x8765_4321));
    let bytes = written(|writer| (1..50).for_each(|n| writer.position(3 * n, pos(n)).unwrap()));
    for offset in 0..200 {
        let expected = (offset >= 3).then(|| pos((offset / 3).min(49)));
        assert_eq!(Metadata::new(&bytes).position(offset), expected);
    }
}

#[test]
fn damage_makes_no_list_longer_than_the_metadata() {
    let locals = [None; 8];
    let frame =
        FrameEntry { method: 1, pos: 2, resume: Resume::InCall, locals: &locals, stack: &[] };
    let whole = written(|writer| {
        let (pos, registers) = Default::default();
        let call =
            CallEntry { offset: 4, pos, arg_bytes: 0, landing: None, registers, slots: &[8] };
        writer.call(call).unwrap();
        writer.outer_frame(frame).unwrap();
        writer.exit(9, Reason(0), frame).unwrap();
    });
    for (at, byte) in (0..whole.len()).flat_map(|at| (0..=u8::MAX).map(move |byte| (at, byte))) {
        let mut bytes = whole.to_vec();
        bytes[at] = byte;
        for site in Metadata::new(&bytes).sites() {
            let frames = site.exit.into_iter().flat_map(|exit| exit.frames);
            let mut lengths = frames.map(|frame| frame.locals.len().max(frame.stack.len()));
            assert!(site.references.slots().len() <= bytes.len());
            assert!(lengths.by_ref().take(bytes.len()).all(|len| len <= bytes.len()));
            assert_eq!(lengths.next(), None);
        }
    }
}

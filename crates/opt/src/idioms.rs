//! Recognising rotations and byte swaps, which a bytecode without them spells out in shifts.

use arrayvec::ArrayVec;
use inlay_ir::{Body, Inst, Opcode, Value};

/// A byte of the result that an operand has no part in.
const ABSENT: u8 = u8::MAX;
/// A swap of eight bytes takes at most so many instructions, with its source counted at each use.
const MOST_STEPS: usize = 32;

/// The rotation that `or` is, if it joins opposite shifts of one value whose counts add up to a turn.
pub fn rotation(body: &Body, or: &Inst) -> Option<Inst> {
    let [a, b] = [or.args[0], or.args[1]].map(|value| &body.insts[value]);
    let (left, right) = if a.op == Opcode::Shl { (a, b) } else { (b, a) };
    if (left.op, right.op, left.args[0]) != (Opcode::Shl, Opcode::UShr, right.args[0]) {
        return None;
    }
    let is_turn = |count: u64| count.is_multiple_of(or.ty.bits().into());
    let completes = |count: Value, other: Value| {
        let inst = &body.insts[count];
        inst.op == Opcode::Sub
            && inst.args[1] == other
            && body.constant(inst.args[0]).is_some_and(is_turn)
    };
    let (up, down) = (left.args[1], right.args[1]);
    let constants = body.constant(up).zip(body.constant(down));
    if completes(down, up) {
        Some(Inst { op: Opcode::Rotl, ..*left })
    } else if completes(up, down) || constants.is_some_and(|(x, y)| is_turn(x.wrapping_add(y))) {
        Some(Inst { op: Opcode::Rotr, ..*right })
    } else {
        None
    }
}

/// The byte swap that `or` completes, if any.
///
/// The search notes for each operand which of its bytes lands in each byte of the result. An operand
/// whose bytes all land where a swap would put them is the source.
#[inline(never)]
pub fn byte_swap(body: &Body, or: &Inst) -> Option<Inst> {
    let size = or.ty.bytes() as u8;
    let in_place = core::array::from_fn(|i| if i < size.into() { i as u8 } else { ABSENT });
    let mut waiting = ArrayVec::<(Value, [u8; 8]), 8>::new();
    waiting.extend([(or.args[0], in_place), (or.args[1], in_place)]);
    let (mut source, mut found) = (None, 0_u8);
    for _ in 0..MOST_STEPS {
        let Some((value, mut bytes)) = waiting.pop() else {
            let swap = Inst::new(Opcode::Bswap, or.ty, [source?]);
            return (found.count_ones() == size.into()).then_some(swap);
        };
        let landed = || (0_u8..).zip(bytes).filter(|&(_, byte)| byte != ABSENT);
        if landed().all(|(place, byte)| place + byte == size - 1) {
            found |= landed().fold(0, |places, (place, _)| places | 1 << place);
            (*source.get_or_insert(value) == value).then_some(())?;
            continue;
        }
        let inst = &body.insts[value];
        if inst.op == Opcode::Or {
            waiting.try_push((inst.args[1], bytes)).ok()?;
        } else {
            let constant = body.constant(inst.args[1])?;
            for byte in bytes.iter_mut().filter(|byte| **byte != ABSENT) {
                *byte = origin(inst.op, constant, *byte, size)?;
            }
        }
        waiting.try_push((inst.args[0], bytes)).ok()?;
    }
    None
}

/// Which byte of its operand `op` puts in `byte`, if it only moves or clears whole bytes.
fn origin(op: Opcode, constant: u64, byte: u8, size: u8) -> Option<u8> {
    let count = (constant / 8) as u8 % size;
    let origin = match (op, (constant >> (8 * byte)) as u8) {
        (Opcode::And, 0) => ABSENT,
        (Opcode::And, 0xff) => byte,
        _ if !constant.is_multiple_of(8) => return None,
        (Opcode::Shl, _) => byte.wrapping_sub(count),
        (Opcode::UShr, _) => byte + count,
        (Opcode::Rotr, _) => (byte + count) % size,
        _ => return None,
    };
    Some(if origin < size { origin } else { ABSENT })
}

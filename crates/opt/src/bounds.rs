//! Bounds checks on a region that never shrinks, such as a WebAssembly memory.
//!
//! A check that has passed stays true, so a later one of the same index needs no more. And until
//! something happens that a trap must not undo, the earlier check can be widened to serve for both.

use inlay_base::{Id, Vec};
use inlay_ir::{Inst, IntCond, Opcode, TrapCode, Type, Value};

use crate::builder::{Builder, Step, Stop};
use crate::{Address, Pass};

/// How many indices are remembered.
const RECENT: usize = 64;
/// How many instructions a check can be widened across.
const REACH: usize = 48;

/// A region for [`Builder::check_bounds`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    /// The size that it never falls below.
    pub least: u64,
    /// Where its size is, as an `i64` that never decreases, unless it is always the least.
    pub size: Option<Address>,
    /// The trap for an access beyond its end.
    pub code: TrapCode,
}

#[derive(Clone, Copy, Default)]
struct Check {
    index: Value,
    reach: u64,
    /// The instruction, used by nothing else, whose second operand has the reach.
    measure: Value,
    trap: Value,
}

/// The recent checks on the region that was checked last.
#[derive(Default)]
pub(crate) struct Checks {
    pub region: Option<Region>,
    recent: Vec<Check>,
}

impl Builder {
    /// Traps unless `region` has `reach` bytes from the unsigned `i32` `index` on. `reach` must be
    /// below 2^62. The trap may come at an earlier check, if nothing could be seen to happen between.
    pub fn check_bounds(&mut self, index: Value, reach: u64, region: Region) {
        self.checked(Inst::new(Opcode::Zext, Type::I64, [index]), |b, _| {
            if reach >> 62 != 0 {
                return Err(b.misuse("check_bounds", "the reach is too large"));
            }
            if b.checks.region.replace(region) != Some(region) {
                b.checks.recent.reset(RECENT, Check::default())?;
            }
            if !(b.gate.allows(Pass::Bounds) && b.is_covered(index, reach, region)?) {
                b.add_check(index, reach, region)?;
            }
            Ok(Value::NONE)
        });
    }

    /// Whether the least size or an earlier check makes this one needless, or now does.
    fn is_covered(&mut self, index: Value, reach: u64, region: Region) -> Step<bool> {
        let greatest = self.constant_of(index).unwrap_or_else(|| self.upper_bound(index));
        let old = self.checks.recent[index.index() % RECENT];
        let has_passed = old.index == index && self.dominates_here(old.trap);
        if greatest + reach <= region.least || has_passed && old.reach >= reach {
            return Ok(self.gate.admits(Pass::Bounds));
        }
        let since = self.func.insts.get(old.trap.index()..).unwrap_or_default();
        let is_unseen = |inst: &Inst| match inst.op {
            Opcode::TrapIf => inst.trap_code() == region.code,
            _ => !inst.must_run() && inst.op != Opcode::Allocating,
        };
        let can_widen = has_passed
            && since.len() <= REACH
            && since.iter().all(is_unseen)
            && (region.size.is_some() || reach <= region.least);
        if can_widen && self.gate.admits(Pass::Bounds) {
            let constant = self.reach_operand(reach, region)?;
            self.body().insts[old.measure].args[1] = constant;
            self.hide(old.measure);
            self.checks.recent[index.index() % RECENT].reach = reach;
            return Ok(true);
        }
        Ok(false)
    }

    fn add_check(&mut self, index: Value, reach: u64, region: Region) -> Step {
        let above = |a, b| Inst::new(Opcode::ICmp, Type::I32, [a, b]).with(IntCond::Ugt as u64);
        let constant = self.reach_operand(reach, region)?;
        let (measure, is_outside) = match region.size {
            None if reach > region.least => {
                let always = self.int(Type::I32, 1)?;
                self.trap_if(always, region.code);
                return Ok(());
            }
            None => self.append(above(index, constant)).map(|compare| (compare, compare))?,
            Some(size) => {
                let (wide, size) = (self.zext(index), self.load(Type::I64, size));
                self.error.map_or(Ok(()), |_| Err(Stop))?;
                let end = self.append(Inst::new(Opcode::Add, Type::I64, [wide, constant]))?;
                (end, self.append(above(end, size))?)
            }
        };
        self.hide(measure);
        let trap = Inst::new(Opcode::TrapIf, Type::I32, [is_outside]);
        let trap = self.append(trap.with(region.code.to_byte().into()))?;
        self.checks.recent[index.index() % RECENT] = Check { index, reach, measure, trap };
        Ok(())
    }

    /// What is added to the index, or for a fixed size, the greatest index.
    fn reach_operand(&mut self, reach: u64, region: Region) -> Step<Value> {
        match region.size {
            Some(_) => self.int(Type::I64, reach),
            None => self.int(Type::I32, region.least.saturating_sub(reach).min(u32::MAX.into())),
        }
    }
}

//! Keeps the analyses of methods that are inlined again and again.
//!
//! A table with a fixed number of slots trades whole analyses with the frames, so nothing is copied.

use core::mem::swap;

use inlay_base::{OutOfMemory, Vec};
use inlay_ic::MethodId;

use crate::frame::Frame;
use crate::liveness::Liveness;
use crate::order::Order;
use crate::outline::Outline;

#[derive(Default)]
struct Analysis {
    method: Option<MethodId>,
    cost: usize,
    outline: Outline,
    order: Order,
    liveness: Liveness,
}

impl Analysis {
    fn trade(&mut self, frame: &mut Frame) {
        swap(&mut self.method, &mut frame.analysed);
        swap(&mut self.cost, &mut frame.cost);
        swap(&mut self.outline, &mut frame.outline);
        swap(&mut self.order, &mut frame.order);
        swap(&mut self.liveness, &mut frame.liveness);
    }
}

#[derive(Clone, Copy, Default)]
struct Slot {
    /// The last method that was offered. Keeping one takes memory, so it must be offered twice.
    offered: Option<MethodId>,
    /// An index into the kept analyses.
    kept: Option<u16>,
}

#[derive(Default)]
pub struct Analyses {
    /// The number of slots. With none, nothing is kept.
    pub size: u16,
    slots: Vec<Slot>,
    kept: Vec<Analysis>,
}

impl Analyses {
    /// Takes the analysis that `frame` has finished with. It gives the frame that of `wanted` if it
    /// has one, and says whether it did.
    pub fn exchange(
        &mut self,
        frame: &mut Frame,
        wanted: Option<MethodId>,
    ) -> Result<bool, OutOfMemory> {
        if self.size == 0 || frame.analysed.is_some() && frame.analysed == wanted {
            return Ok(self.size > 0);
        }
        self.slots.resize(self.size.into(), Slot::default())?;
        let place = |method: MethodId| (method.0 % u32::from(self.size)) as usize;
        if let Some(method) = frame.analysed {
            let slot = &mut self.slots[place(method)];
            if slot.offered.replace(method) == Some(method) && slot.kept.is_none() {
                self.kept.push(Analysis::default())?;
                slot.kept = Some((self.kept.len() - 1) as u16);
            }
            slot.kept.into_iter().for_each(|index| self.kept[usize::from(index)].trade(frame));
        }
        frame.analysed = None;
        let index = wanted.and_then(|method| self.slots[place(method)].kept);
        let found =
            index.map(|it| &mut self.kept[usize::from(it)]).filter(|it| it.method == wanted);
        Ok(found.map(|analysis| analysis.trade(frame)).is_some())
    }
}

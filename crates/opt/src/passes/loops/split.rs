//! The pre and main loops.

use inlay_base::Sort;
use inlay_ir::{Block, IntCond, Opcode, Type, Value};

use super::count::{advance, alike, least};
use super::emit::{Emitter, Trip};
use crate::Label;
use crate::builder::Step;

/// How long a pre loop waits for the checks to pass. After that, the post loop does everything.
const MOST_PRE_TRIPS: i64 = 8;
/// With fewer trips left after the pre loop, the post loop makes them all.
const LEAST_MAIN_TRIPS: i64 = 12;
/// How many of its counters a main loop looks after.
const MOST_COUNTERS: usize = 4;

impl Emitter<'_, '_> {
    /// Makes trips until the tests pass, at least one, or else leaves the others to `rest`. Gives the
    /// head, and how many trips are sure to follow the next.
    pub fn pre_loop(&mut self, rest: Label) -> Step<(Option<Block>, Value)> {
        let b = &mut *self.c.b;
        let (top, again, ready, trips) = (b.loop_label(), b.label(), b.label(), b.var(Type::I32));
        let zero = b.i32(0);
        b.set(trips, zero);
        b.bind(top);
        let head = b.current_block();
        self.trip(Trip::First)?;
        self.invariants()?;
        // Working out how long the checks pass would cost a short loop more than it saves.
        if let Some(exit) = self.plan.exit {
            self.prepare(&exit)?;
            let further = exit.further_passes(self.c);
            let is_short = self.c.b.icmp_imm(IntCond::Ult, further, LEAST_MAIN_TRIPS);
            self.skip_if(is_short, rest);
        }
        let mut further = Value::NONE;
        for test in self.tests {
            self.prepare(test)?;
            let fails = test.fails(self.c);
            self.c.b.branch_if(fails, again);
            let passes = test.further_passes(self.c);
            further = least(self.c.b, further, passes);
        }
        let b = &mut *self.c.b;
        b.jump(ready);
        b.set_cold(again);
        b.bind(again);
        let made = b.get(trips);
        let made = b.binary_imm(Opcode::Add, made, 1);
        b.set(trips, made);
        let is_early = b.icmp_imm(IntCond::Ult, made, MOST_PRE_TRIPS);
        b.branch(is_early, top, rest);
        b.close_loop(top);
        b.bind(ready);
        Ok((head, further))
    }

    /// Makes the coming trip and `further` more, as far as they go `factor` at a time. Gives the head.
    pub fn main_loop(&mut self, factor: u32, further: Value, rest: Label) -> Step<Option<Block>> {
        let (source, weights) = (self.c.source, self.plan.survey.trips);
        let is_short = self.c.b.icmp_imm(IntCond::Ult, further, i64::from(factor) - 1);
        self.skip_if(is_short, rest);

        // The loop ends when a counter has the value that it has after that many trips. If that
        // wraps, it may end sooner, which does no harm.
        let mut counters = [(0, 0_i64); MOST_COUNTERS];
        let strides = source.block_params(self.head).iter().map(|&it| self.motions[it].linear);
        let found = strides.enumerate().filter_map(|(place, linear)| Some((place, linear?.stride)));
        counters.iter_mut().zip(found.filter(|it| it.1 != 0)).for_each(|(slot, it)| *slot = it);
        counters.order_by_key(|&(place, stride)| (stride.trailing_zeros(), place));
        let (place, stride) = counters[0];
        let start = self.counter(place);
        let [further, _] = alike(self.c.b, [further, start]);
        let trips = self.c.b.binary_imm(Opcode::Add, further, 1);
        let trips = self.c.b.binary_imm(Opcode::And, trips, -i64::from(factor));
        let end = advance(self.c.b, start, stride, trips);

        let top = self.c.b.loop_label();
        self.c.b.bind(top);
        self.c.b.numbering.floor = self.c.b.facts.next_id();
        let head = self.c.b.current_block();
        let starts = counters.map(|(place, _)| self.c.b.get(self.c.param_var(self.head, place)));
        for number in 0..factor {
            self.trip(Trip::Main(number))?;
            // Each counter is one addition from the start of the row, rather than a chain of them.
            for (start, (place, stride)) in starts.into_iter().zip(counters) {
                if stride != 0 && self.c.b.type_or_any(start).is_int() {
                    let distance = stride.wrapping_mul(i64::from(number) + 1);
                    let next = self.c.b.binary_imm(Opcode::Add, start, distance);
                    self.c.b.set(self.c.param_var(self.head, place), next);
                }
            }
        }
        let now = self.counter(place);
        let goes_on = self.c.b.icmp(IntCond::Ne, now, end);
        let rounds = weights.map_or(0, |trips| (trips / factor).max(1));
        self.c.b.branch_weighted(goes_on, (top, rounds), (rest, rounds.min(1)));
        self.c.b.close_loop(top);
        Ok(head)
    }

    pub fn skip_if(&mut self, condition: Value, rest: Label) {
        let (next, weight) = (self.c.b.label(), u32::from(self.plan.survey.trips.is_some()));
        self.c.b.branch_weighted(condition, (rest, weight), (next, 63 * weight));
        self.c.b.bind(next);
    }

    /// The bits that a parameter of the head has on the coming trip.
    fn counter(&mut self, place: usize) -> Value {
        let value = self.c.b.get(self.c.param_var(self.head, place));
        match self.c.b.type_of(value) {
            Some(Type::Ref) => self.c.b.bitcast(Type::I64, value),
            _ => value,
        }
    }
}

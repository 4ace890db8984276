//! The choices that make up a random loop.
//!
//! Every number is known here, so a limit can be put just where a counter will be after a few trips,
//! however extreme its start and stride.

use inlay_ir::{IntCond, Opcode, Overflow, Type};

use crate::dice::Dice;

/// The size in bytes of the array that the loop works on.
pub const ARRAY_BYTES: u64 = 512;

/// A number, which the compiler may or may not be told.
#[derive(Clone, Copy)]
pub struct Number {
    pub ty: Type,
    pub bits: u64,
    pub is_hidden: bool,
}

#[derive(Clone, Copy)]
pub struct Counter {
    pub start: Number,
    pub stride: u64,
    /// Whether it goes round the loop as a reference.
    pub is_tagged: bool,
}

/// `convert(counter * scale + inner) + outer`.
#[derive(Clone, Copy)]
pub struct Linear {
    pub counter: usize,
    pub scale: u64,
    pub inner: Number,
    pub convert: Option<Opcode>,
    pub outer: Number,
}

#[derive(Clone, Copy)]
pub enum Condition {
    Compare(Linear, IntCond, Number),
    Overflows(Overflow, Linear, u64),
    /// One that is the same on every trip.
    Fixed(Number),
    /// One that depends on the data, and holds once in so many trips.
    Data(u64),
}

/// How a failed test leaves the loop.
#[derive(Clone, Copy)]
pub enum Way {
    Trap,
    Deopt,
    Branch,
}

#[derive(Clone)]
pub enum Step {
    /// Leaves if the condition holds. If that is so on the first trip, no later pointer is valid.
    Test(Condition, Way),
    /// Checks an index against a length, then loads or stores.
    Element {
        index: Linear,
        length: Number,
        way: Way,
        stores: bool,
    },
    /// The same through `check_bounds`, with an offset.
    Byte {
        index: Linear,
        offset: u32,
        stores: bool,
    },
    /// Loads or stores a word at a fixed address.
    Word {
        word: u32,
        stores: bool,
    },
    Mix(Linear),
    Divide(Number),
    Call,
    Continue(Condition),
    If(Condition, [Vec<Step>; 2]),
}

pub struct Recipe {
    pub counters: Vec<Counter>,
    pub steps: Vec<Step>,
    /// How many of the steps come before the counters advance.
    pub before_advance: usize,
    pub has_anchor: bool,
    pub is_weighted: bool,
    /// How often an outer loop enters it.
    pub entries: u32,
}

struct Cook<'d, 'b> {
    dice: &'d mut Dice<'b>,
    counters: Vec<Counter>,
    /// About how many trips the loop should make.
    trips: u64,
}

impl Recipe {
    pub fn new(dice: &mut Dice<'_>) -> Self {
        let trips = dice.pick(&[9, 30, 0, 1, 2, 4, 5, 17]);
        let mut cook = Cook { dice, counters: Vec::new(), trips };
        for _ in 0..cook.dice.range(1..=3) {
            let counter = cook.counter();
            cook.counters.push(counter);
        }
        let most = cook.dice.pick(&[2, 4, 8]);
        let mut steps = cook.steps(most, 2);
        let exit = Step::Test(cook.comparison(trips), Way::Branch);
        let Cook { dice, counters, .. } = cook;
        let anywhere = dice.below(steps.len() + 1);
        steps.insert(dice.pick(&[0, 0, steps.len(), anywhere]), exit);
        Self {
            before_advance: steps.len() - dice.pick(&[0, 0, 1]),
            counters,
            steps,
            has_anchor: !dice.one_in(3),
            is_weighted: dice.one_in(2),
            entries: dice.pick(&[1, 1, 2]),
        }
    }
}

impl Cook<'_, '_> {
    fn number(&mut self, ty: Type, bits: u64) -> Number {
        Number { ty, bits: bits & ty.mask(), is_hidden: self.dice.one_in(2) }
    }

    fn nudge(&mut self) -> u64 {
        self.dice.pick(&[0, 0, 1, -1, 2, -3]) as u64
    }

    fn counter(&mut self) -> Counter {
        let ty = self.dice.pick(&[Type::I32, Type::I32, Type::I64]);
        let stride = match self.dice.one_in(6) {
            true => self.dice.bits(ty),
            false => self.dice.pick(&[1, 1, -1, 2, -2, 3, 4, -7]) as u64,
        };
        // It starts at an edge, or comes to one on the way.
        let edge = self.dice.pick(&[0, 0, ty.sign_bit(), 1 << 32, 1 << 31]);
        let trips = self.dice.pick(&[0, 0, self.trips, self.trips / 2, self.trips + 1]);
        let start = edge.wrapping_sub(stride.wrapping_mul(trips)).wrapping_add(self.nudge());
        let is_tagged = ty == Type::I64 && self.dice.one_in(4);
        Counter { start: self.number(ty, start), stride, is_tagged }
    }

    fn linear(&mut self) -> Linear {
        use Opcode::*;
        let counter = self.dice.below(self.counters.len());
        let ty = self.counters[counter].start.ty;
        let any = self.dice.bits(ty);
        let (scale, inner) =
            (self.dice.pick(&[1, 1, 1, 2, u64::MAX, 3]), self.dice.pick(&[0, 0, 1, any]));
        let conversions: &[_] = if ty.is_wide() { &[Wrap] } else { &[Zext, Sext] };
        let convert = self.dice.one_in(4).then(|| self.dice.pick(conversions));
        let outer_ty = if ty.is_wide() == convert.is_some() { Type::I32 } else { Type::I64 };
        let outer = self.nudge();
        Linear {
            counter,
            scale,
            inner: self.number(ty, inner),
            convert,
            outer: self.number(outer_ty, outer),
        }
    }

    fn value_after(&self, linear: Linear, trips: u64) -> u64 {
        let Counter { start, stride, .. } = self.counters[linear.counter];
        let counter = start.bits.wrapping_add(stride.wrapping_mul(trips));
        let sum =
            counter.wrapping_mul(linear.scale).wrapping_add(linear.inner.bits) & start.ty.mask();
        let converted =
            if linear.convert == Some(Opcode::Sext) { start.ty.signed(sum) as u64 } else { sum };
        converted.wrapping_add(linear.outer.bits) & linear.outer.ty.mask()
    }

    /// A comparison that mostly begins to hold after about `trips`.
    fn comparison(&mut self, trips: u64) -> Condition {
        let linear = self.linear();
        let (ty, near) =
            (linear.outer.ty, self.value_after(linear, trips).wrapping_add(self.nudge()));
        let limit = if self.dice.one_in(8) { self.dice.bits(ty) } else { near & ty.mask() };
        let cond = self.dice.pick(IntCond::ALL);
        let holds = inlay_ir::eval::compare_ints(cond, ty, self.value_after(linear, 0), limit);
        let cond = if holds && !self.dice.one_in(8) { cond.inverse() } else { cond };
        Condition::Compare(linear, cond, self.number(ty, limit))
    }

    fn condition(&mut self) -> Condition {
        match self.dice.below(9) {
            0..4 => {
                let trips = self.dice.pick(&[
                    self.trips + 1,
                    self.trips,
                    self.trips + 9,
                    self.trips / 2,
                    2,
                ]);
                self.comparison(trips)
            }
            4 | 8 => {
                let mut linear = self.linear();
                let ty = linear.outer.ty;
                let any = self.dice.bits(ty);
                let bits = self.dice.pick(&[1, 2, u64::MAX, any]);
                // The sum or difference comes to an edge on the way.
                let edge = self.dice.pick(&[ty.sign_bit(), ty.sign_bit(), 0]);
                let near = self.dice.pick(&[edge.wrapping_sub(bits), edge.wrapping_add(bits)]);
                let trips = self.dice.pick(&[self.trips / 2, self.trips]);
                let distance = near.wrapping_sub(self.value_after(linear, trips));
                linear.outer.bits = linear.outer.bits.wrapping_add(distance) & ty.mask();
                Condition::Overflows(self.dice.pick(Overflow::ALL), linear, bits)
            }
            5 | 6 => {
                let holds = self.dice.one_in(8);
                Condition::Fixed(Number { ty: Type::I32, bits: holds.into(), is_hidden: true })
            }
            _ => Condition::Data(self.dice.pick(&[2, 32])),
        }
    }

    /// An index that starts at about the low end of its range if it rises, and else at the high end.
    fn index(&mut self, needs_i32: bool) -> (Linear, u64) {
        let mut index = self.linear();
        if needs_i32 && index.outer.ty.is_wide() {
            (index.convert, index.outer.ty) =
                (index.inner.ty.is_wide().then_some(Opcode::Wrap), Type::I32);
        }
        let ty = index.outer.ty;
        let [first, last] = [0, self.trips].map(|trips| self.value_after(index, trips));
        let span = ty.signed(last.wrapping_sub(first));
        let low = if span < 0 { last } else { first };
        index.outer.bits =
            index.outer.bits.wrapping_sub(low).wrapping_add(self.nudge()) & ty.mask();
        (index, span.unsigned_abs().wrapping_add(self.dice.pick(&[2, 4, 1, 0, 40])))
    }

    fn steps(&mut self, most: u32, depth: u32) -> Vec<Step> {
        (0..self.dice.range(0..=most)).map(|_| self.step(depth)).collect()
    }

    fn step(&mut self, depth: u32) -> Step {
        let way = self.dice.pick(&[Way::Deopt, Way::Deopt, Way::Trap, Way::Branch]);
        let stores = self.dice.one_in(3);
        match self.dice.below(20) {
            0..6 => {
                let (index, length) = self.index(false);
                let length = self.number(index.outer.ty, length.min(ARRAY_BYTES / 4));
                Step::Element { index, length, way, stores }
            }
            6..9 => Step::Test(self.condition(), way),
            9..11 => Step::Byte {
                index: self.index(true).0,
                offset: self.dice.pick(&[0, 4, 480]),
                stores,
            },
            11..14 => Step::Word { word: self.dice.range(0..=2), stores },
            14 => {
                let divisor = self.dice.pick(&[3, 7, 0]);
                Step::Divide(self.number(Type::I64, divisor))
            }
            15 if stores => Step::Call,
            16 if stores => Step::Continue(self.condition()),
            17 | 18 if depth > 0 => {
                Step::If(self.condition(), [2, 1].map(|most| self.steps(most, depth - 1)))
            }
            _ => Step::Mix(self.linear()),
        }
    }
}

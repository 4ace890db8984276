//! The functions that every compiler is given, as steps for its builder.

/// The arguments are the first values: memory, a callee, a count of trips, and three numbers.
pub const ARGS: usize = 6;
/// The value that loads and stores are relative to.
pub const MEMORY: usize = 0;
/// The value that calls go to.
pub const CALLEE: usize = 1;
const TRIPS: usize = 2;
/// Loads read the first half of these words, and stores write the second.
pub const MEMORY_WORDS: usize = 1024;
/// How many of the latest values an operand is chosen from, and so about how many are live.
const WINDOW: usize = 8;

#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub enum Op {
    Add,
    Sub,
    Mul,
    Xor,
    Rotate,
}

/// One call of a builder. Values, variables and labels are numbered in the order they are made.
/// `replay.c` declares the same layout.
#[derive(Clone, Copy)]
#[repr(C)]
pub enum Step {
    Constant { bits: i64 },
    Binary { op: Op, x: usize, y: usize },
    Load { offset: i32 },
    Store { value: usize, offset: i32 },
    Call { x: usize, y: usize },
    NewVariable,
    Get { variable: usize },
    Set { variable: usize, value: usize },
    NewLabel,
    NewLoop,
    Bind { label: usize },
    BindLoop { label: usize },
    CloseLoop { label: usize },
    Jump { label: usize },
    BranchIfLess { x: usize, y: usize, then: usize, otherwise: usize },
    Return { value: usize },
}

impl Step {
    /// How many instructions of IR it stands for.
    fn instructions(self) -> usize {
        use Step::*;
        match self {
            BranchIfLess { .. } => 2,
            Constant { .. } | Binary { .. } | Load { .. } | Store { .. } | Call { .. } => 1,
            Jump { .. } | Return { .. } => 1,
            NewVariable | Get { .. } | Set { .. } => 0,
            NewLabel | NewLoop | Bind { .. } | BindLoop { .. } | CloseLoop { .. } => 0,
        }
    }
}

pub type Kind = fn(&mut Writer);

pub const KINDS: [(&str, Kind); 5] = [
    ("arithmetic", |_| {}),
    ("memory", Writer::memory),
    ("branches", Writer::branches),
    ("loops", Writer::loops),
    ("calls", Writer::calls),
];

/// A function of exactly `size` instructions.
pub fn write(kind: Kind, size: usize, seed: u64) -> Vec<Step> {
    let mut writer = Writer {
        steps: Vec::new(),
        random: fastrand::Rng::with_seed(seed),
        left: size - 1,
        values: ARGS,
        variables: 0,
        labels: 0,
        recent: (TRIPS..ARGS).collect(),
        last_op: Op::Rotate,
    };
    kind(&mut writer);
    writer.arithmetic(writer.left);
    writer.steps.push(Step::Return { value: writer.latest() });
    writer.steps
}

/// Each result goes into the next, so that nothing is dead.
pub struct Writer {
    steps: Vec<Step>,
    random: fastrand::Rng,
    /// The instructions still to write, before the return.
    left: usize,
    values: usize,
    variables: usize,
    labels: usize,
    /// The values that can be operands here.
    recent: Vec<usize>,
    last_op: Op,
}

impl Writer {
    fn push(&mut self, step: Step) {
        self.left = self.left.strict_sub(step.instructions());
        self.steps.push(step);
    }

    fn value(&mut self, step: Step) -> usize {
        self.push(step);
        self.values += 1;
        self.values - 1
    }

    fn keep(&mut self, step: Step) {
        let value = self.value(step);
        self.recent.push(value);
    }

    fn label(&mut self, step: Step) -> usize {
        self.push(step);
        self.labels += 1;
        self.labels - 1
    }

    fn variable(&mut self, value: usize) -> usize {
        self.push(Step::NewVariable);
        self.push(Step::Set { variable: self.variables, value });
        self.variables += 1;
        self.variables - 1
    }

    fn latest(&self) -> usize {
        self.recent[self.recent.len() - 1]
    }

    fn earlier(&mut self) -> usize {
        let end = self.recent.len() - 1;
        self.recent[self.random.usize(end.saturating_sub(WINDOW)..end)]
    }

    /// Combines the latest value with `y`, in a way that cannot undo the operation before.
    fn mix(&mut self, y: usize) {
        let choices: &[Op] = match self.last_op {
            Op::Add | Op::Sub => &[Op::Mul, Op::Xor, Op::Rotate],
            Op::Xor => &[Op::Add, Op::Sub, Op::Mul],
            Op::Mul | Op::Rotate => &[Op::Add, Op::Sub, Op::Xor],
        };
        self.last_op = choices[self.random.usize(..choices.len())];
        self.keep(Step::Binary { op: self.last_op, x: self.latest(), y });
    }

    fn arithmetic(&mut self, count: usize) {
        let end = self.left - count;
        while self.left > end {
            let y = if self.left - end > 1 && self.random.u8(..4) == 0 {
                let bits = self.random.i64(1..1000) * 2 + 1;
                self.value(Step::Constant { bits })
            } else {
                self.earlier()
            };
            self.mix(y);
        }
    }

    /// No address is used twice, so every access has to stay.
    fn memory(&mut self) {
        for word in 0..self.left as i32 / 3 {
            let loaded = self.value(Step::Load { offset: 8 * word });
            self.mix(loaded);
            let offset = 8 * (MEMORY_WORDS as i32 / 2 + word);
            self.push(Step::Store { value: self.latest(), offset });
        }
    }

    fn calls(&mut self) {
        while self.left >= 3 {
            let y = self.earlier();
            self.keep(Step::Call { x: self.latest(), y });
            self.arithmetic(2);
        }
    }

    /// A row of two-way branches, whose arms each change one of four variables.
    fn branches(&mut self) {
        const FRAME: usize = 4;
        let mut variables = [0, 1, 2, 3].map(|index| self.variable(TRIPS + index));
        let to_combine = variables.len() - 1;
        while self.left >= FRAME + 2 + to_combine {
            let longest = ((self.left - FRAME - to_combine) / 2).min(5);
            self.random.shuffle(&mut variables);
            let [a, b, c, d] = variables;
            let [then, otherwise, join] = [(); 3].map(|()| self.label(Step::NewLabel));
            let [x, y] = [a, c].map(|variable| self.value(Step::Get { variable }));
            self.push(Step::BranchIfLess { x, y, then, otherwise });
            for (label, read, changed) in [(then, b, a), (otherwise, d, c)] {
                self.push(Step::Bind { label });
                self.recent.clear();
                self.keep(Step::Get { variable: read });
                self.keep(Step::Get { variable: changed });
                let count = self.random.usize(1..=longest);
                self.arithmetic(count);
                self.push(Step::Set { variable: changed, value: self.latest() });
                self.push(Step::Jump { label: join });
            }
            self.push(Step::Bind { label: join });
        }
        self.recent.clear();
        self.keep(Step::Get { variable: variables[0] });
        for &variable in &variables[1..] {
            let y = self.value(Step::Get { variable });
            self.mix(y);
        }
    }

    /// A row of counted loops, each of which carries one value round.
    fn loops(&mut self) {
        const FRAME: usize = 6;
        let [counter, carried] = [TRIPS, self.latest()].map(|value| self.variable(value));
        while self.left >= FRAME + 3 {
            let count = self.random.usize(3..=(self.left - FRAME).min(40));
            let (head, exit) = (self.label(Step::NewLoop), self.label(Step::NewLabel));
            let zero = self.value(Step::Constant { bits: 0 });
            self.push(Step::Set { variable: counter, value: zero });
            self.push(Step::Jump { label: head });
            self.push(Step::BindLoop { label: head });
            let trip = self.value(Step::Get { variable: counter });
            self.recent.pop();
            self.keep(Step::Get { variable: carried });
            self.mix(trip);
            self.arithmetic(count - 1);
            self.push(Step::Set { variable: carried, value: self.latest() });
            let one = self.value(Step::Constant { bits: 1 });
            let next = self.value(Step::Binary { op: Op::Add, x: trip, y: one });
            self.push(Step::Set { variable: counter, value: next });
            self.push(Step::BranchIfLess { x: next, y: TRIPS, then: head, otherwise: exit });
            self.push(Step::CloseLoop { label: head });
            self.push(Step::Bind { label: exit });
        }
    }
}

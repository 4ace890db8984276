//! A small structured language, whose values are all 32-bit integers.

use inlay_jit::Opcode;

/// A local's number. The first holds the argument, and the others start at zero.
pub type Local = u32;
/// The position of the [`Op`] that opened a block, a loop or an `if`.
pub type Scope = u32;

/// An index that passes an [`Op::Check`] is below this.
pub const LENGTH: u32 = (1 << 16) - 3;

/// The second operand of arithmetic.
#[derive(Clone, Copy, Debug)]
pub enum Operand {
    /// A local's value.
    Local(Local),
    /// A constant.
    Constant(u32),
}

/// One instruction. As in WebAssembly, a branch goes to the start of a loop and the end of a block.
#[derive(Clone, Debug)]
pub enum Op {
    /// Sets the first local to the outcome of an operation on the second and the operand.
    Compute(Local, Opcode, Local, Operand),
    /// Opens a block.
    Block,
    /// Opens a loop.
    Loop,
    /// Opens a block, and leaves it at once if the local is zero.
    If(Local),
    /// Closes the innermost scope.
    End(Scope),
    /// Branches.
    Jump(Scope),
    /// Branches unless the local is zero.
    Branch(Local, Scope),
    /// Branches to the scope that the local picks, or else to the last.
    Switch(Local, Vec<Scope>),
    /// Deoptimises unless the local is zero. WebAssembly traps instead.
    Guard(Local),
    /// Traps unless the local is below [`LENGTH`]. WebAssembly loads from that address.
    Check(Local),
    /// Passes the local to the method with this number, and sets it to the result.
    Call(Local, u32),
    /// Returns the local.
    Return(Local),
}

/// A function of one argument.
#[derive(Clone, Debug, Default)]
pub struct Method {
    /// Its instructions, of which the last is a return.
    pub code: Vec<Op>,
    /// How many locals it has.
    pub locals: u32,
}

/// Methods, of which the first is the one to run.
pub type Program = Vec<Method>;

impl Method {
    /// Adds an instruction, and gives its position.
    pub fn add(&mut self, op: Op) -> Scope {
        let (reads, written) = op.accesses();
        let highest = reads.into_iter().chain([written]).flatten().max();
        self.locals = self.locals.max(highest.unwrap_or(0) + 1);
        self.code.push(op);
        self.code.len() as Scope - 1
    }

    /// For the position of each scope, the position that a branch to it goes to.
    pub fn targets(&self) -> Vec<u32> {
        let mut targets = Vec::from_iter(0..self.code.len() as u32);
        for (pos, op) in (0..).zip(&self.code) {
            if let &Op::End(scope) = op
                && !matches!(self.code[scope as usize], Op::Loop)
            {
                targets[scope as usize] = pos;
            }
        }
        targets
    }
}

impl Op {
    /// The locals that it reads, and the one that it writes.
    pub fn accesses(&self) -> ([Option<Local>; 2], Option<Local>) {
        match *self {
            Self::Compute(to, _, a, Operand::Local(b)) => ([Some(a), Some(b)], Some(to)),
            Self::Compute(to, _, a, Operand::Constant(_)) => ([Some(a), None], Some(to)),
            Self::Call(local, _) => ([Some(local), None], Some(local)),
            Self::If(local)
            | Self::Branch(local, _)
            | Self::Switch(local, _)
            | Self::Guard(local)
            | Self::Check(local)
            | Self::Return(local) => ([Some(local), None], None),
            Self::Block | Self::Loop | Self::End(_) | Self::Jump(_) => ([None; 2], None),
        }
    }
}

//! Decodes a method: follows its control flow, puts the pieces in order and adds its landings.

use inlay_jit::{IntCond, Type};
use noak::reader::AttributeContent;
use noak::reader::attributes::{Code, RawInstruction};

use super::stack::Assembler;
use super::{Body, Op};
use crate::class::Method;
use crate::class::file::ClassFile;
use crate::error::{Damage, Read, Result, raise, unsupported};
use crate::vm::Map;

pub type Instruction = RawInstruction<'static>;

struct Handler {
    range: std::ops::Range<u32>,
    target: u32,
    class: Option<&'static str>,
}

/// Until the end, branches hold positions in the bytecode.
pub struct Decoder {
    pub asm: Assembler,
    pub file: &'static ClassFile,
    pub result: Option<Type>,
    /// The types on the stack at each position that a branch has reached.
    stacks: Map<u32, Vec<Type>>,
    pending: Vec<u32>,
}

impl Method {
    #[inline]
    pub fn body(&'static self) -> Result<&'static Body> {
        match self.body.get() {
            Some(body) => Ok(body),
            None => self.decode(),
        }
    }

    fn code(&'static self) -> Read<Option<(&'static ClassFile, Code<'static>)>> {
        let (Some(file), Some(code)) = (&self.class.file, &self.code) else { return Ok(None) };
        let AttributeContent::Code(code) = file.content(code)? else { return Ok(None) };
        Ok(Some((file, code)))
    }

    #[cold]
    fn decode(&'static self) -> Result<&'static Body> {
        let Some((file, code)) = self.code().map_err(|damage| damage.at(self))? else {
            return Err(match self.is_abstract() {
                true => raise("java/lang/AbstractMethodError", self),
                false => unsupported(format_args!("the native method {self}")),
            });
        };
        let asm = Assembler::new(&self.params).map_err(|damage| damage.at(self))?;
        let (stacks, pending) = Default::default();
        let mut decoder = Decoder { asm, file, result: self.result, stacks, pending };
        let place = |decoder: &Decoder| format!("{self} at {}", decoder.asm.bci);
        decoder.run(&code).map_err(|damage| damage.at(place(&decoder)))?;
        let mut body = decoder.asm.body;
        // The attribute has two 16-bit limits, and then this length.
        let header = self.code.as_ref().and_then(|code| code.content().get(4..)?.first_chunk());
        body.size = header.map_or(0, |&length| u32::from_be_bytes(length));
        Ok(self.set_body(body))
    }

    /// The source line of an instruction.
    pub fn line(&'static self, position: u32) -> Option<u16> {
        let bci = self.body.get()?.notes.get(position as usize)?.bci;
        let (file, code) = self.code().ok()??;
        let table = file.find(code.attributes(), "LineNumberTable").ok()??;
        // `noak` takes these entries' 16-bit positions for 32-bit ones.
        let entries = table.content().get(2..)?.as_chunks::<4>().0.iter();
        let lines = entries.map(|&[a, b, c, d]| [[a, b], [c, d]].map(u16::from_be_bytes));
        lines.filter(|&[start, _]| start <= bci).max_by_key(|&[start, _]| start).map(|it| it[1])
    }
}

impl Decoder {
    /// Notes that control goes to `target` with the present stack.
    pub fn reach(&mut self, target: u32) -> Read {
        self.reach_with(target, self.asm.stack_types())
    }

    fn reach_with(&mut self, target: u32, types: Vec<Type>) -> Read {
        match self.stacks.get(&target) {
            Some(known) if *known == types => {}
            Some(_) => return Err("paths meet with different operand stacks".into()),
            None => {
                self.stacks.insert(target, types);
                self.pending.push(target);
            }
        }
        Ok(())
    }

    fn run(&mut self, code: &Code<'static>) -> Read {
        let mut instructions = Vec::new();
        // For each position that is branched to, whether a branch goes back to it.
        let mut labels = Map::<u32, bool>::default();
        for instruction in code.raw_instructions() {
            let (bci, instruction) = instruction?;
            let bci = u16::try_from(bci.as_u32()).map_err(|_| "the code is too long")?;
            for offset in super::instructions::offsets(&instruction) {
                *labels.entry(u32::from(bci).wrapping_add_signed(offset)).or_default() |=
                    offset <= 0;
            }
            instructions.push((bci, instruction));
        }
        let mut handlers = Vec::new();
        for handler in code.exception_handlers() {
            let (range, target) =
                (handler.start().as_u32()..handler.end().as_u32(), handler.handler().as_u32());
            let class = handler.catch_type().map(|class| self.file.class(class)).transpose()?;
            labels.entry(target).or_default();
            self.reach_with(target, vec![Type::Ref])?;
            handlers.push(Handler { range, target, class });
        }

        self.reach_with(0, Vec::new())?;
        while let Some(start) = self.pending.pop() {
            let first = instructions.binary_search_by_key(&start, |it| it.0.into());
            let first = first.map_err(|_| Damage(format!("no instruction starts at {start}")))?;
            self.asm.enter(&self.stacks[&start])?;
            self.asm.bci = start as u16;
            if labels.get(&start) == Some(&true) {
                self.asm.emit(Op::Loop);
            }
            for (index, (bci, instruction)) in instructions.iter().enumerate().skip(first) {
                self.asm.bci = *bci;
                if !self.instruction(instruction)? {
                    break;
                }
                let next = instructions.get(index + 1).ok_or("control runs off the end")?.0.into();
                if labels.contains_key(&next) {
                    self.asm.leave([])?;
                    self.reach(next)?;
                    break;
                }
            }
        }

        let body = &mut self.asm.body;
        let mut sorted: Vec<_> = body.notes.drain(..).zip(body.ops.drain(..)).collect();
        sorted.sort_by_key(|(note, _)| note.bci);
        (body.notes, body.ops) = sorted.into_iter().unzip();
        let end = body.ops.len();
        self.add_landings(&handlers)?;
        self.place_targets(end);
        Ok(())
    }

    /// Gives each set of handlers that covers some instruction a landing.
    fn add_landings(&mut self, handlers: &[Handler]) -> Read {
        let mut landings = Map::<Vec<(u32, Option<&str>)>, u32>::default();
        for index in 0..if handlers.is_empty() { 0 } else { self.asm.body.ops.len() } {
            let asm = &mut self.asm;
            asm.bci = asm.body.notes[index].bci;
            let covering = handlers.iter().filter(|it| it.range.contains(&asm.bci.into()));
            let covering: Vec<_> = covering.map(|it| (it.target, it.class)).collect();
            if covering.is_empty() || !asm.body.ops[index].may_throw() {
                continue;
            }
            if !landings.contains_key(&covering) {
                landings.insert(covering.clone(), asm.body.ops.len() as u32);
                landing(asm, &covering)?;
            }
            asm.body.notes[index].landing = Some(landings[&covering]);
        }
        Ok(())
    }

    /// Makes branches name instructions, of which the first `end` are in the bytecode's order.
    fn place_targets(&mut self, end: usize) {
        let Body { ops, notes, switches, .. } = &mut self.asm.body;
        let branches = ops.iter_mut().filter_map(|op| match op {
            Op::If { target, .. } | Op::Goto { target } => Some(target),
            _ => None,
        });
        for target in branches.chain(switches.iter_mut().flat_map(|it| &mut it.targets)) {
            *target = notes[..end].partition_point(|note| u32::from(note.bci) < *target) as u32;
        }
    }
}

fn landing(asm: &mut Assembler, handlers: &[(u32, Option<&'static str>)]) -> Read {
    asm.enter(&[Type::Ref])?;
    let exception = asm.pop(Type::Ref)?;
    asm.emit(Op::Catch { dst: exception });
    asm.push(exception)?;
    for &(target, class) in handlers {
        let Some(class) = class else {
            asm.emit(Op::Goto { target });
            return Ok(());
        };
        asm.push(exception)?;
        asm.instance_of(class)?;
        asm.branch_zero(IntCond::Ne, Type::I32, target)?;
    }
    asm.emit(Op::Throw { exception });
    Ok(())
}

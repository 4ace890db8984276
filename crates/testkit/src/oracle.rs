//! Runs a test module in the reference interpreter.

use inlay_ir::interpret::{Fault, Host, HostCall, HostDeopt, Interpreter, Stop, symbol_address};
use inlay_ir::{CallConv, Module, SourcePos, Symbol, TrapCode};

use crate::contract::{End, External, Outcome, digest, initial_buffer, main_args, poke};
use crate::vm::Vm;

/// Any address will do, since none reaches an outcome. This one does not fit in 32 bits.
const BUFFER: u64 = 0x7123_4567_8000;

const HEAP_WORD: u64 = BUFFER - 4096;

pub(crate) struct World<'m> {
    module: &'m Module,
    buffer: Vec<u8>,
    vm: Vm,
    /// The instruction of each deoptimisation.
    pub deopts: Vec<(Symbol, SourcePos)>,
}

impl World<'_> {
    fn bytes(&mut self, address: u64, len: usize) -> Option<&mut [u8]> {
        self.buffer.get_mut(address.wrapping_sub(BUFFER) as usize..)?.get_mut(..len)
    }
}

impl Host for World<'_> {
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), Fault> {
        if address == HEAP_WORD {
            bytes.copy_from_slice(&self.vm.heap.to_le_bytes());
            return Ok(());
        }
        self.bytes(address, bytes.len()).map(|source| bytes.copy_from_slice(source)).ok_or(Fault)
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Fault> {
        self.bytes(address, bytes.len()).map(|place| place.copy_from_slice(bytes)).ok_or(Fault)
    }

    fn address_of(&mut self, symbol: Symbol) -> u64 {
        match External::of(self.module, symbol) {
            Some(External::Scratch) => BUFFER,
            Some(External::Heap) => HEAP_WORD,
            _ => symbol_address(symbol),
        }
    }

    fn call(&mut self, call: HostCall<'_>) -> Result<(), Stop> {
        let external =
            External::of(self.module, call.callee).ok_or(Stop::Undefined(call.callee))?;
        if external.signature() != Some(call.signature) {
            return Err(Stop::BadSignature(call.callee));
        }
        if external == External::Poke {
            let address = call.args[0];
            let bytes = call.machine.slot_bytes(address, 8).or_else(|| self.bytes(address, 8));
            poke(
                bytes.and_then(<[u8]>::as_mut_array).ok_or(Stop::BadAccess(address))?,
                call.args[1],
            );
        }
        let results = match call.signature.conv {
            CallConv::Runtime => {
                self.vm.help(external, call.args, &mut call.machine.pins[1]).or(Err(Stop::Throw))?
            }
            _ => digest(call.args),
        };
        call.results.copy_from_slice(&results[..call.results.len()]);
        Ok(())
    }

    fn is_invalidated(&mut self, _: Symbol) -> bool {
        self.vm.invalidated
    }

    fn deopt(&mut self, deopt: HostDeopt<'_>) -> Result<(), Stop> {
        self.deopts.push((deopt.function, deopt.pos));
        let mut read = |address: u64| {
            let in_buffer =
                || self.buffer.get(address.wrapping_sub(BUFFER) as usize..)?.first_chunk().copied();
            let in_slot =
                deopt.machine.slot_bytes(address, 8).and_then(|bytes| bytes.as_array().copied());
            u64::from_le_bytes(in_slot.or_else(in_buffer).expect("a frame's pointer can be read"))
        };
        let frames = deopt.frames.iter().map(|frame| {
            let lists = [frame.locals, frame.stack].map(<[_]>::to_vec);
            self.vm.describe((frame.method, frame.pos, frame.resume), lists, &mut read)
        });
        let frames: Vec<_> = frames.collect();
        let results = self.vm.deopt(deopt.reason, &frames).or(Err(Stop::Throw))?;
        deopt.results.copy_from_slice(&results[..deopt.results.len()]);
        Ok(())
    }
}

/// Runs `@main`, and returns its result and what it did.
pub(crate) fn run(module: &Module) -> (Result<u64, Stop>, World<'_>) {
    let main = module.lookup("main").expect("a test module has a @main");
    let count = module.function(main).map_or(0, |function| function.params.len());
    let mut world = World { module, buffer: initial_buffer(), vm: Vm::new(), deopts: Vec::new() };
    let mut interpreter = Interpreter::default();
    // Far more than a generated module needs, so that only an endless one runs out.
    let insts: usize = module.functions().map(|(_, function)| function.insts.len()).sum();
    interpreter.fuel = Some(500_000 + 400 * insts as u64);
    let results = interpreter.run(module, &mut world, main, &main_args(BUFFER)[..count]);
    (results.map(|results| results[0]), world)
}

/// The outcome that `module` should have. An error means that it breaks the
/// [contract](crate::contract).
pub fn interpret(module: &Module) -> Result<Outcome, Stop> {
    let (result, World { buffer, vm, .. }) = run(module);
    let end = match result {
        Ok(bits) => End::Returned(bits),
        Err(Stop::Trap { code, pos, .. }) if code != TrapCode::STACK_OVERFLOW => {
            End::trap(code, pos)
        }
        Err(Stop::Throw) => End::Threw,
        Err(stop) => return Err(stop),
    };
    Ok(Outcome { end, buffer, events: vm.events })
}

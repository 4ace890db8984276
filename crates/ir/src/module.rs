//! Functions that know each other by name.

use core::hash::BuildHasher;

use inlay_base::{Error, Map, Result, Vec};
use rustc_hash::FxBuildHasher;

use crate::text::is_name_char;
use crate::{Function, Opcode, Symbol};

#[derive(Debug)]
struct Entry {
    name: Vec<u8>,
    function: Option<Function>,
}

/// A table of named symbols, numbered from 0 in order of declaration. Each is either one of the
/// module's functions or an external, whose address the embedder supplies.
#[derive(Debug, Default)]
pub struct Module {
    entries: Vec<Entry>,
    /// Symbols by the hash of their name. One whose hash is taken has the next free number.
    by_hash: Map<u64, Symbol>,
}

impl Module {
    /// Adds an external symbol. The name, without `@`, has letters, digits and `_ . $ %` only.
    pub fn declare(&mut self, name: &str) -> Result<Symbol> {
        let invalid = |cause| Error::Invalid { operation: "symbol", cause };
        if name.is_empty() || !name.chars().all(is_name_char) {
            return Err(invalid("a name consists of letters, digits and _ . $ %"));
        }
        let Err(key) = self.search(name) else { return Err(invalid("the name is already taken")) };
        let number = u32::try_from(self.entries.len());
        let symbol = Symbol(number.map_err(|_| invalid("there are too many symbols"))?);
        let name = Vec::from_slice(name.as_bytes())?;
        self.entries.reserve(1)?;
        self.by_hash.insert(key, symbol)?;
        self.entries.push(Entry { name, function: None })?;
        Ok(symbol)
    }

    /// Makes `symbol` stand for `function`, in place of whatever it stood for.
    pub fn define(&mut self, symbol: Symbol, function: Function) -> Result<()> {
        let unknown = Error::Invalid { operation: "symbol", cause: "it is not declared" };
        self.entries.get_mut(symbol.0 as usize).ok_or(unknown)?.function = Some(function);
        Ok(())
    }

    /// The symbol with this name, which has no `@`.
    pub fn lookup(&self, name: &str) -> Option<Symbol> {
        self.search(name).ok()
    }

    /// The symbol with this name, or else the key that is free for it.
    fn search(&self, name: &str) -> Result<Symbol, u64> {
        let mut key = FxBuildHasher.hash_one(name);
        while let Some(&symbol) = self.by_hash.get(&key) {
            if self.name(symbol) == Some(name) {
                return Ok(symbol);
            }
            key = key.wrapping_add(1);
        }
        Err(key)
    }

    /// The name of a declared symbol, without `@`.
    pub fn name(&self, symbol: Symbol) -> Option<&str> {
        str::from_utf8(&self.entries.get(symbol.0 as usize)?.name).ok()
    }

    /// The function that `symbol` stands for, unless it is external or undeclared.
    pub fn function(&self, symbol: Symbol) -> Option<&Function> {
        self.entries.get(symbol.0 as usize)?.function.as_ref()
    }

    /// The same function, for a pass to change.
    pub fn function_mut(&mut self, symbol: Symbol) -> Option<&mut Function> {
        self.entries.get_mut(symbol.0 as usize)?.function.as_mut()
    }

    /// Every symbol, in order.
    pub fn symbols(&self) -> impl ExactSizeIterator<Item = Symbol> + use<> {
        (0..self.entries.len() as u32).map(Symbol)
    }

    /// Every function, in order.
    pub fn functions(&self) -> impl Iterator<Item = (Symbol, &Function)> {
        self.symbols().filter_map(|symbol| Some((symbol, self.function(symbol)?)))
    }

    /// How many registers must be pinned for these functions, which is the least `Settings::pinned`.
    pub fn pins_used(&self) -> u8 {
        let insts = self.functions().flat_map(|(_, function)| function.insts.iter());
        let pins = insts.filter_map(|inst| match inst.op {
            Opcode::GetPinned | Opcode::SetPinned => Some(inst.pin()),
            Opcode::Load | Opcode::Store => inst.mem().pin,
            _ => None,
        });
        pins.map(|pin| pin as u8 + 1).max().unwrap_or(0)
    }

    /// The name of every external symbol, in order.
    pub fn externals(&self) -> impl Iterator<Item = (Symbol, &str)> {
        let externals = self.symbols().filter(|&symbol| self.function(symbol).is_none());
        externals.filter_map(|symbol| Some((symbol, self.name(symbol)?)))
    }
}

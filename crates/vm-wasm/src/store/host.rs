//! What the host offers to modules, and what a host function sees of its caller.

use alloc::collections::BTreeMap;
use alloc::rc::Rc;
use alloc::string::String;
use alloc::vec::Vec;
use core::ops::Deref;

use super::Store;
use crate::{Extern, Func, FuncType, Instance, Result, Val};

type Body = dyn Fn(&mut Caller<'_>, &[Val], &mut [Val]) -> Result<()>;

#[derive(Clone)]
pub(super) enum Definition {
    Extern(Extern),
    Host(FuncType, Rc<Body>),
}

/// Definitions for imports, by their two names. A later one replaces an earlier one.
#[derive(Clone, Default)]
pub struct Imports(BTreeMap<String, BTreeMap<String, Definition>>);

impl Imports {
    /// No definitions.
    pub fn new() -> Self {
        Self::default()
    }

    /// Defines a host function. It gets arguments of the types in `ty`, and zeroed results to
    /// replace. If it fails or panics, the guest's frames are dropped, and the error or the panic
    /// comes out of the innermost [`Store::call`].
    pub fn func(
        &mut self,
        module: &str,
        name: &str,
        ty: FuncType,
        body: impl Fn(&mut Caller<'_>, &[Val], &mut [Val]) -> Result<()> + 'static,
    ) {
        self.insert(module, name, Definition::Host(ty, Rc::new(body)));
    }

    /// Defines something that a store owns.
    pub fn define(&mut self, module: &str, name: &str, item: Extern) {
        self.insert(module, name, Definition::Extern(item));
    }

    /// Makes the exports of `instance` the whole of `module`.
    pub fn instance(&mut self, module: &str, store: &Store, instance: Instance) -> Result<()> {
        let exports = store.exports(instance)?;
        let items = exports.map(|(name, item)| (name.into(), Definition::Extern(item)));
        self.0.insert(module.into(), items.collect());
        Ok(())
    }

    fn insert(&mut self, module: &str, name: &str, definition: Definition) {
        self.0.entry(module.into()).or_default().insert(name.into(), definition);
    }

    pub(super) fn get(&self, module: &str, name: &str) -> Option<&Definition> {
        self.0.get(module)?.get(name)
    }
}

/// The instance that imported the running host function, and its store. The store is not lent
/// mutably, because replacing it would free the code that is running.
#[derive(Debug)]
pub struct Caller<'a> {
    store: &'a mut Store,
    instance: usize,
}

impl Caller<'_> {
    /// The instance.
    pub fn instance(&self) -> Instance {
        Instance(self.store.handle(self.instance))
    }

    /// The bytes of its memory, exported or not. They are empty if it has none.
    pub fn bytes(&mut self) -> &mut [u8] {
        self.store.memory_of(self.instance)
    }

    /// As [`Store::call`].
    pub fn call(&mut self, func: Func, args: &[Val]) -> Result<Vec<Val>> {
        self.store.call(func, args)
    }
}

impl Deref for Caller<'_> {
    type Target = Store;

    fn deref(&self) -> &Store {
        self.store
    }
}

impl Store {
    /// Runs the host function behind an import, and replaces its arguments with its results.
    ///
    /// # Safety
    /// `array` must start with arguments, from this store, of the import's types.
    pub(super) unsafe fn call_host(
        &mut self,
        instance: usize,
        import: u32,
        array: &mut [[u8; 8]],
    ) -> Result<()> {
        let data = &self.instances[instance];
        let (module, body) = (data.module.clone(), data.hosts[import as usize].clone());
        let body = body.expect("a thunk calls the host only for a host function");
        let ty = &module.info().type_of(import).ty;

        let args = array.iter().zip(&ty.params).map(|(&word, &ty)| {
            // SAFETY: the caller vouches for the arguments.
            unsafe { self.decode(u64::from_le_bytes(word), ty) }
        });
        let mut values: Vec<_> =
            args.chain(ty.results.iter().map(|&ty| Val::from_bits(ty, 0))).collect();
        let (args, results) = values.split_at_mut(ty.params.len());
        body(&mut Caller { store: self, instance }, args, results)?;
        for ((word, &value), &ty) in array.iter_mut().zip(&*results).zip(&ty.results) {
            *word = self.encode(value, ty)?.to_le_bytes();
        }
        Ok(())
    }
}

/// The closure of a host function.
pub(super) type HostFunc = Rc<Body>;

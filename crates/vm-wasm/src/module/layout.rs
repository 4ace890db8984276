//! Where compiled code finds things in an instance's context.
//!
//! A context is an array of 64-bit words, which the first pinned register points to. After a fixed
//! header come the globals, then the tables, the imported functions, the types and the fixed table.

use inlay_jit::{Address, AliasClass, Pin};

/// The zeros that follow a memory whose accesses are confined. Only speculation can reach them.
pub const CONFINED_PADDING: u64 = 4096;

/// The register that holds the context.
pub const CONTEXT: Pin = Pin::P0;
/// The register that holds the address of the memory.
pub const HEAP: Pin = Pin::P1;

/// The lowest address that the stack may reach.
pub const STACK_LIMIT: usize = 0;
/// The address of the memory.
pub const MEMORY_BASE: usize = 1;
/// Its size in bytes. Like a table's, this follows its address.
pub const MEMORY_SIZE: usize = 2;
/// The address of the store's [`Gate`](crate::store::Gate).
pub const GATE: usize = 3;
/// The instance's position in the store.
pub const INSTANCE: usize = 4;
/// The address of the instance's array of [`Record`](crate::store::Record).
pub const RECORDS: usize = 5;
const HEADER_WORDS: usize = 6;

/// The alias classes. Nothing in a context is read-only, because the pins change within functions.
pub mod class {
    use super::AliasClass;

    /// The bytes of the memory.
    pub const HEAP: AliasClass = AliasClass(1);
    /// What no instruction stores to, though a call may.
    pub const STABLE: AliasClass = AliasClass(2);
    /// The elements of tables.
    pub const ELEMENTS: AliasClass = AliasClass(3);
    /// Mutable imported globals, two of which may be the same one.
    pub const IMPORTED_GLOBALS: AliasClass = AliasClass(4);
    /// The store's fuel.
    pub const FUEL: AliasClass = AliasClass(5);

    /// A global that the module defines. The builder tells 64 classes apart.
    pub fn global(index: u32) -> AliasClass {
        AliasClass(8 + (index % 56) as u16)
    }
}

/// The distance of a word from the start. The validator's limits keep it far below 2^31.
pub const fn offset(word: usize) -> i32 {
    word as i32 * 8
}

/// A word of the running function's context.
#[inline]
pub fn word(word: usize) -> Address {
    Address::pinned(CONTEXT).offset(offset(word)).alias(class::STABLE)
}

/// The first word of each part of one module's contexts.
#[derive(Clone, Copy, Debug, Default)]
pub struct Layout {
    tables: usize,
    imports: usize,
    types: usize,
    fixed_table: usize,
}

impl Layout {
    pub fn new(globals: usize, tables: usize, imported_functions: usize, types: usize) -> Self {
        let first_table = HEADER_WORDS + globals;
        let imports = first_table + 2 * tables;
        let first_type = imports + imported_functions;
        Self { tables: first_table, imports, types: first_type, fixed_table: first_type + types }
    }

    /// A global's value, or its address if it is imported and mutable.
    pub fn global(&self, index: u32) -> usize {
        HEADER_WORDS + index as usize
    }

    /// The address of a table's elements. The next word has their number.
    pub fn table(&self, index: u32) -> usize {
        self.tables + 2 * index as usize
    }

    /// The address of an imported function's record.
    pub fn import(&self, index: u32) -> usize {
        self.imports + index as usize
    }

    /// The number that the store gives to a type.
    pub fn type_id(&self, index: u32) -> usize {
        self.types + index as usize
    }

    /// The first of the fixed table's tags, the first of its code addresses, and the context's end.
    pub fn fixed_table(&self, elements: usize) -> [usize; 3] {
        [0, 1, 2].map(|part| self.fixed_table + part * elements)
    }
}

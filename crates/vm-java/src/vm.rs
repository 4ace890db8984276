//! The state of one VM.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::time::{Duration, Instant};

use inlay_jit::ic::{Profile, Stored};
use inlay_jit::inline;

use crate::class::path::Source;
use crate::class::{Class, Method};
use crate::error::{Abrupt, Error};
use crate::heap::Heap;
use crate::jit::{Compiling, ThreadCell};
use crate::memory::{Context, Globals};
use crate::stack::Stack;

pub type Map<K, V> = HashMap<K, V, rustc_hash::FxBuildHasher>;

/// Classes and code are never unloaded, so they can simply point at one another.
pub fn leak<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

/// How a VM is set up.
#[derive(Clone)]
#[non_exhaustive]
pub struct Config {
    /// The JDK 17 whose `jmods/java.base.jmod` is the class library.
    pub jdk: PathBuf,
    /// Folders, jars and jmods, which are searched in order after the class library.
    pub class_path: Vec<PathBuf>,
    /// System properties, by name.
    pub properties: Vec<(String, String)>,
    /// The most bytes that live objects may take. The collector reserves twice as much.
    pub heap_bytes: usize,
    /// Whether to use no compiled code.
    pub interpret: bool,
    /// How often a method is called before it is compiled. Ten trips round a loop count as a call.
    pub threshold: u32,
    /// Whether compiled code has calls inlined.
    pub inline: bool,
    /// Whether to run the IR verifier and the register allocator's checker, and to warn of a method
    /// that fails to compile.
    pub self_check: bool,
    /// The optimisations; by default, all.
    pub passes: inlay_jit::Passes,
    /// A method that is past these stays in the interpreter.
    pub limits: inlay_jit::Limits,
    /// The machine to compile for; by default, this one. A method that its environment refuses stays
    /// in the interpreter.
    pub target: inlay_jit::Host,
    /// What to do far more often than is needed.
    pub stress: Stress,
    /// What takes the log, with names and offsets in the bytecode.
    pub log: Option<Log>,
    /// Is told of all compiled code.
    pub debugger: Option<&'static dyn inlay_jit::debug::Debugger>,
    /// A profile to start from. Its hot methods are compiled when they are first called.
    pub profile: Option<Arc<Stored>>,
    /// Where to save this run's profile, if the program's `main` is reached.
    pub record: Option<PathBuf>,
}

/// Takes the decisions of each compilation.
pub type Log = Arc<dyn Fn(&inline::Log, &dyn inline::Names) + Send + Sync>;

/// Ways to test the compiler. None changes what a program does.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stress {
    /// Fail guards in turn.
    pub guards: bool,
    /// Collect at every allocation once the class library has started.
    pub collect: bool,
    /// Invalidate the newest compiled frames whenever one calls the interpreter or a native.
    pub invalidate: bool,
}

impl Config {
    /// The defaults, with an empty class path.
    pub fn new(jdk: PathBuf) -> Self {
        Self {
            jdk,
            class_path: Vec::new(),
            properties: Vec::new(),
            heap_bytes: 1 << 30,
            interpret: false,
            target: inlay_jit::detect_host(),
            threshold: 500,
            inline: true,
            self_check: false,
            limits: inlay_jit::Limits::default(),
            passes: inlay_jit::Passes::ALL,
            stress: Stress::default(),
            log: None,
            debugger: None,
            profile: None,
            record: None,
        }
    }
}

/// What a VM has done.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Stats {
    /// The CPU time spent on compiling and installing, snapshots of the profile included.
    pub compile_time: Duration,
    /// How many compilations succeeded.
    pub compiled: u64,
    /// How many failed.
    pub failed: u64,
    /// The size of the compiled methods and of each copy that was inlined in them.
    pub bytecode_bytes: u64,
    /// The size of their machine code.
    pub code_bytes: u64,
    /// How many calls were inlined.
    pub inlined: u64,
    /// How often compiled code handed its frames to the interpreter.
    pub deopts: u64,
    /// How many functions were thrown away.
    pub invalidations: u64,
    /// How often the interpreter entered compiled code at a loop.
    pub osr_entries: u64,
    /// How often it collected garbage.
    pub collections: u64,
    /// How many things in the stored profile did not apply to the program.
    pub profile_skipped: u64,
    /// The time spent on loading and linking what it names.
    pub profile_time: Duration,
}

pub struct Vm {
    pub config: Config,
    pub globals: Globals,
    pub heap: Heap,
    pub stack: Stack,
    /// The class library, then the class path.
    pub sources: Vec<Source>,
    pub locale_data: OnceCell<Option<Source>>,
    /// In the order in which they were defined.
    pub classes: RefCell<Vec<&'static Class>>,
    pub by_name: RefCell<Map<&'static str, &'static Class>>,
    /// The classes that are waiting for their supertypes.
    pub loading: RefCell<Vec<String>>,
    /// How many classes have a place in the secondary tables.
    pub secondaries: Cell<u32>,
    /// By id.
    pub methods: RefCell<Vec<&'static Method>>,
    /// The global that holds each interned string.
    pub strings: RefCell<Map<Vec<u16>, u32>>,
    /// The globals that hold the one thread, and an `OutOfMemoryError` that was made in time.
    pub thread: Cell<u32>,
    pub out_of_memory: Cell<u32>,
    /// How many exceptions the VM is in the middle of making.
    pub raising: Cell<u32>,
    /// The compiler, unless everything is interpreted.
    pub compiling: OnceCell<RefCell<Compiling>>,
    pub compiled: ThreadCell,
    /// The profile that the program started from, which is empty if there was none.
    pub stored: OnceCell<Profile>,
    /// Under stress, the guard that brings this to zero fails.
    pub fuse: AtomicU32,
    /// Why compiled frames are unwinding, if that is not for an exception.
    pub stopping: Cell<Option<Box<Abrupt>>>,
    pub started: Instant,
    pub stats: RefCell<Stats>,
}

impl Vm {
    pub fn new(config: Config) -> Result<&'static Self, Error> {
        let library = config.jdk.join("jmods/java.base.jmod");
        if !library.is_file() {
            let cause = "this is not a JDK 17 with jmods/java.base.jmod; set JAVA_HOME to one";
            return Err(Error::file(&config.jdk, cause));
        }
        let paths = [&library].into_iter().chain(&config.class_path);
        let sources = Source::open_all(paths)?;
        let object =
            sources[0].read("java/lang/Object.class").map_err(|it| Error::file(&library, it))?;
        if object.is_none_or(|bytes| bytes.get(6..8) != Some(&[0, 61])) {
            return Err(Error::file(
                &config.jdk,
                "this JDK is not version 17; set JAVA_HOME to one",
            ));
        }
        let vm = leak(Self {
            globals: Globals::new()?,
            heap: Heap::new(config.heap_bytes)?,
            stack: Stack::new()?,
            config,
            sources,
            locale_data: OnceCell::new(),
            classes: RefCell::default(),
            by_name: RefCell::default(),
            loading: RefCell::default(),
            secondaries: Cell::new(0),
            methods: RefCell::default(),
            strings: RefCell::default(),
            thread: Cell::new(0),
            out_of_memory: Cell::new(0),
            raising: Cell::new(0),
            compiling: OnceCell::new(),
            fuse: AtomicU32::new(1),
            compiled: ThreadCell::default(),
            stored: OnceCell::new(),
            stopping: Cell::new(None),
            started: Instant::now(),
            stats: RefCell::default(),
        });
        let context = vm.context();
        context.vm.set(std::ptr::from_ref(vm) as usize);
        context.top.set(vm.heap.space().start);
        context.end.set(vm.heap.space().start);
        vm.limit_stack();
        Ok(vm)
    }

    #[inline(always)]
    pub fn context(&self) -> &'static Context {
        self.globals.context()
    }
}

//! Starts the class library, and runs a program's `main`.

#![expect(unsafe_code)]

use noak::AccessFlags;

use crate::error::{Abrupt, Error, Result};
use crate::heap::HEAP_SPACE;
use crate::kind::Kind;
use crate::memory::{Ref, poke};
use crate::stack::THREAD_BYTES;
use crate::vm::{Config, Stats, Vm};

const THREAD: &str = "java/lang/Thread";
/// The JVM tool interface's bits for "alive" and "runnable".
const RUNNABLE: u64 = 5;
const GROUP: &str = "java/lang/ThreadGroup";
const WITH_GROUP_AND_NAME: &str = "(Ljava/lang/ThreadGroup;Ljava/lang/String;)V";

/// How a piece of work ended, and what the VM did for it.
#[derive(Debug)]
pub struct Finished<T> {
    /// The result.
    pub outcome: std::result::Result<T, Error>,
    /// The counts, also after an error.
    pub stats: Stats,
}

/// Runs the `main` method of the class named `main`, on the process's standard streams. The outcome
/// is its exit status.
///
/// # Safety
///
/// The program is trusted as native code is. No verifier checks its bytecode, and it may use
/// `Unsafe`.
pub unsafe fn run(config: Config, main: &str, args: &[String]) -> Finished<i32> {
    with_vm(config, |vm| {
        let outcome = match *vm.launch(main, args).err().unwrap_or(Abrupt::Exit(0).into()) {
            Abrupt::Exit(status) => Ok(status),
            abrupt => Err(vm.describe(abrupt)),
        };
        let saved = vm.save_recording();
        outcome.and_then(|status| saved.and(Ok(status)))
    })
}

/// Gives `work` a new VM, on a thread whose stack has a known size.
pub(crate) fn with_vm<T: Send>(
    config: Config,
    work: impl FnOnce(&'static Vm) -> std::result::Result<T, Error> + Send,
) -> Finished<T> {
    let failed = |error| Finished { outcome: Err(error), stats: Stats::default() };
    let body = || match Vm::new(config) {
        Ok(vm) => Finished { outcome: work(vm), stats: *vm.stats.borrow() },
        Err(error) => failed(error),
    };
    std::thread::scope(|scope| {
        match std::thread::Builder::new().stack_size(THREAD_BYTES).spawn_scoped(scope, body) {
            Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            Err(error) => failed(Error::Stopped(format!("cannot start a thread: {error}"))),
        }
    })
}

impl Vm {
    fn launch(&self, main: &str, args: &[String]) -> Result {
        let stop = |message| Box::new(Abrupt::Stop(Error::Stopped(message)));
        let explain =
            |what: &str, abrupt: Box<Abrupt>| stop(format!("{what}: {}", self.describe(*abrupt)));
        if !self.config.interpret {
            self.start_jit()?;
        }
        let class = self.load(&main.replace('.', "/"));
        let class =
            class.map_err(|it| explain(&format!("cannot load the main class {main}"), it))?;
        let method = class.ancestry().find_map(|it| it.method(("main", "([Ljava/lang/String;)V")));
        let method =
            method.filter(|it| it.flags.contains(AccessFlags::PUBLIC | AccessFlags::STATIC));
        let method = method
            .ok_or_else(|| stop(format!("{main} has no `public static void main(String[])`")))?;
        self.start_library().map_err(|it| explain("cannot start the class library", it))?;
        self.start_from_profile().map_err(|it| stop(format!("cannot apply the profile: {it}")))?;

        self.heap.stress.set(self.config.stress.collect);
        // Compiled code must find no room either.
        self.context().end.set(self.context().top.get());
        let outcome = self.initialize(class).and_then(|()| {
            let args = self.array("[Ljava/lang/String;", args, |arg| self.string(arg))?;
            self.call(method, &[args.0])
        });
        let Err(abrupt) = outcome else { return Ok(()) };
        let exception = self.heap.hold(self.catch(abrupt)?);
        let report =
            self.find_method(THREAD, "dispatchUncaughtException", "(Ljava/lang/Throwable;)V")?;
        self.call(report, &[self.root(self.thread.get()).0, exception.get().0])?;
        Err(Abrupt::Exit(1).into())
    }

    fn start_library(&self) -> Result {
        let constants = self.load("jdk/internal/misc/UnsafeConstants")?;
        self.initialize(constants)?;
        for (name, value) in [("ADDRESS_SIZE0", 8), ("PAGE_SIZE", 4096), ("UNALIGNED_ACCESS", 1)] {
            let field = constants.field(name);
            poke(self.globals.at(field.offset), field.kind, value);
        }
        for class in ["java/lang/String", "java/lang/System", "java/lang/Class"] {
            self.initialize(self.load(class)?)?;
        }

        // A thread's constructor asks for the current thread, so the first one is its own parent.
        let system = self.heap.hold(self.construct(GROUP, "()V", &[])?);
        let name = self.heap.hold(self.string("main")?);
        let constructor = self.find_method(THREAD, "<init>", WITH_GROUP_AND_NAME)?;
        let root = self.new_root()?;
        self.set_root(root, self.new_object(constructor.class)?);
        self.thread.set(root);
        self.set(self.root(root), "priority", 5);
        self.set(self.root(root), "threadStatus", RUNNABLE);
        let group: Ref = self.construct(GROUP, WITH_GROUP_AND_NAME, &[system.get(), name.get()])?;
        self.call(constructor, &[self.root(root).0, group.0, name.get().0])?;

        self.initialize(self.load("java/lang/reflect/Method")?)?;
        self.call(self.find_method("java/lang/System", "initPhase1", "()V")?, &[])?;
        // Every list and string builder needs this as soon as it grows.
        self.initialize(self.load("jdk/internal/util/ArraysSupport")?)?;
        let level = self.load("jdk/internal/misc/VM")?.field("initLevel");
        poke(self.globals.at(level.offset), Kind::Int, 4);

        let (root, message) = (self.new_root()?, self.string(HEAP_SPACE)?);
        let class = "java/lang/OutOfMemoryError";
        self.set_root(root, self.construct(class, "(Ljava/lang/String;)V", &[message])?);
        self.out_of_memory.set(root);
        // Its initialiser must not wait until the stack is full.
        self.construct(crate::stack::STACK_OVERFLOW, "()V", &[]).map(drop)
    }
}

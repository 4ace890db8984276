//! The methods of the class library that Rust code carries out: its natives, a few that would
//! otherwise need modules or method handles, and intrinsics.

mod arrays;
mod math;
mod mirror;
mod reflect;
mod services;
mod strict;
mod strict_trig;
mod system;
mod throwable;
mod unsafe_access;
mod values;
mod var_handle;

use inlay_jit::ir::Shape;
use inlay_jit::ir::eval::compare_ints;
use inlay_jit::{IntCond, Opcode};

pub use self::arrays::copy_array;
pub use self::var_handle::HANDLE;
use crate::class::Method;
use crate::error::{Result, unsupported};
use crate::interpret::arithmetic;
use crate::kind::Kind;
use crate::memory::{peek, poke};
use crate::stack::Registers;
use crate::vm::Vm;

/// What a method does. The compiler replaces a call of any but the first kind.
#[derive(Clone, Copy)]
pub enum Native {
    /// Anything at all. Collections update the references in the argument registers.
    Full(fn(&Vm, Registers) -> Result<u64>),
    /// Something with up to two arguments that neither throws, allocates nor writes a field.
    Leaf(fn(&Vm, u64, u64) -> u64),
    /// It only returns this, if anything.
    Constant(u64),
    /// One instruction, on the arguments.
    Arith(Opcode),
    /// The first of two integers if this holds, and else the second.
    Pick(IntCond),
    /// `Unsafe`'s accessors, which take an object and an offset.
    Peek(Kind),
    Poke(Kind),
    /// It returns the old value, or else whether it stored the new one.
    Exchange {
        kind: Kind,
        returns_old: bool,
    },
    GetClass,
}

const NOTHING: Native = Native::Constant(0);

/// Finds a class's native by its name and descriptor.
type Finder = fn(&str, &str) -> Option<Native>;

/// Ends the run with the name of a feature, at a class's initialiser or at another of its methods.
macro_rules! absent {
    ($feature:literal) => {
        absent!($feature, "<clinit>")
    };
    ($feature:literal, $method:literal) => {
        |name, _| (name == $method).then_some(Native::Full(|_, _| Err(unsupported($feature))))
    };
}

pub fn of_class(class: &str) -> Option<Finder> {
    Some(match class {
        "java/lang/Object" => system::object,
        "java/lang/System" => system::system,
        "java/lang/Runtime" | "java/lang/Shutdown" => system::runtime,
        "java/lang/Thread" => system::thread,
        "java/lang/String" | "java/lang/StringUTF16" => system::string,
        "java/lang/ref/Reference" | "java/lang/ref/PhantomReference" => system::reference,
        "java/io/FileDescriptor" | "java/io/FileInputStream" | "java/io/FileOutputStream" => {
            system::stream
        }
        "java/io/UnixFileSystem" | "sun/nio/fs/DefaultFileSystemProvider" => absent!("files"),
        "java/lang/invoke/MethodHandleNatives" => absent!("method handles"),
        "java/lang/reflect/Proxy" => absent!("dynamic proxies"),
        "java/util/concurrent/ForkJoinWorkerThread" => absent!("threads", "<init>"),
        "java/util/TimeZone" => absent!("time zones", "setDefaultZone"),
        "java/util/zip/ZipUtils" => absent!("native libraries", "loadLibrary"),
        "jdk/internal/loader/BootLoader" => absent!("class loaders"),
        "java/lang/Module" => mirror::module,
        "java/lang/Terminator" => |name, _| (name == "setup").then_some(NOTHING),
        "java/lang/ClassLoader" => system::class_loader,
        "java/security/AccessController"
        | "java/util/concurrent/atomic/AtomicLong"
        | "java/lang/ProcessEnvironment"
        | "jdk/internal/misc/CDS"
        | "jdk/internal/misc/ScopedMemoryAccess"
        | "jdk/internal/misc/VM"
        | "jdk/internal/util/SystemProps$Raw" => system::internal,
        "jdk/internal/reflect/Reflection"
        | "jdk/internal/reflect/ReflectionFactory"
        | "jdk/internal/reflect/NativeMethodAccessorImpl"
        | "jdk/internal/reflect/NativeConstructorAccessorImpl" => reflect::accessors,
        "java/lang/invoke/MethodHandles" | "java/lang/invoke/MethodHandles$Lookup" => {
            var_handle::lookup
        }
        var_handle::ACCESS => var_handle::accesses,
        "java/util/ServiceLoader" => services::service_loader,
        "java/lang/Class" => mirror::class,
        "java/lang/reflect/Array" => arrays::reflection,
        "java/lang/Throwable"
        | "java/lang/StackTraceElement"
        | "java/lang/NullPointerException" => throwable::throwable,
        "java/lang/Math" => math::math,
        "java/lang/StrictMath" => math::strict_math,
        "java/lang/Integer" | "java/lang/Long" | "java/lang/Float" | "java/lang/Double" => {
            math::bits
        }
        "jdk/internal/misc/Unsafe" => unsafe_access::find,
        _ => return None,
    })
}

impl Vm {
    /// Calls a native with the arguments that are in the next registers.
    pub fn call_native(&self, method: &'static Method, native: Native) -> Result<u64> {
        let args = self.stack.next();
        let (a, b) = (args.get(0), args.get(1));
        let address = || b.wrapping_add(args.get(2)) as usize;
        let in_frame = |work: fn(&Vm, Registers) -> Result<u64>| {
            self.with_frame(method, &method.params, |_| {
                work(self, args).or_else(|abrupt| Err(self.throw(self.catch(abrupt)?)))
            })
        };
        Ok(match native {
            Native::Full(work) => in_frame(work)?,
            Native::Leaf(work) => work(self, a, b),
            Native::Constant(bits) => bits,
            Native::Arith(op) => {
                let from = method.params[0];
                let to = method.result.filter(|_| op.shape() == Shape::Convert);
                arithmetic(op, from, to.unwrap_or(from), a, b)?
            }
            Native::Pick(cond) if compare_ints(cond, method.params[0], a, b) => a,
            Native::Pick(_) => b,
            Native::Peek(kind) => peek(address(), kind),
            Native::Poke(kind) => {
                poke(address(), kind, args.get(3));
                0
            }
            Native::Exchange { kind, returns_old } => {
                let old = peek(address(), kind);
                poke(address(), kind, if old == args.get(3) { args.get(4) } else { old });
                if returns_old { old } else { (old == args.get(3)).into() }
            }
            Native::GetClass => in_frame(|vm, args| Ok(vm.mirror(vm.class_of(args.object(0)))?.0))?,
        })
    }
}

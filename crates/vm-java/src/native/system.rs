//! Objects, the process and its one thread.

use std::io::{self, Read, Write};
use std::time::{Duration, SystemTime};

use super::NOTHING;
use super::Native::{self, Constant, Full, Leaf};
use crate::error::{Abrupt, Result, raise, raise_plain, unsupported};
use crate::kind::Kind;
use crate::memory::{Ref, peek};
use crate::stack::Registers;
use crate::vm::Vm;

const STRINGS: &str = "[Ljava/lang/String;";
pub const NO_FILES: Native = Full(|_, _| Err(unsupported("files")));
const HASH: Native = Leaf(|vm, it, _| if it == 0 { 0 } else { vm.heap.identity_hash(Ref(it)) });

pub fn object(name: &str, descriptor: &str) -> Option<Native> {
    Some(match name {
        "getClass" => Native::GetClass,
        "hashCode" => HASH,
        "notify" | "notifyAll" => NOTHING,
        "wait" if descriptor == "(J)V" => Full(|_, _| Err(unsupported("threads"))),
        "clone" => Full(|vm, args| {
            if !vm.is_instance(args.object(0), vm.load("java/lang/Cloneable")?) {
                let class = vm.class_of(args.object(0));
                return Err(raise("java/lang/CloneNotSupportedException", class));
            }
            Ok(vm.clone_object(args.object(0))?.0)
        }),
        _ => return None,
    })
}

pub fn system(name: &str, _: &str) -> Option<Native> {
    fn set(vm: &Vm, name: &str, args: Registers) -> Result<u64> {
        vm.set_root(vm.load("java/lang/System")?.field(name).offset, args.object(0));
        Ok(0)
    }
    Some(match name {
        "registerNatives" => NOTHING,
        "arraycopy" => Native::ArrayCopy,
        "identityHashCode" => HASH,
        "nanoTime" => Full(|vm, _| Ok(vm.started.elapsed().as_nanos() as u64)),
        "currentTimeMillis" => {
            Full(|_, _| Ok(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64))
        }
        "setIn0" => Full(|vm, args| set(vm, "in", args)),
        "setOut0" => Full(|vm, args| set(vm, "out", args)),
        "setErr0" => Full(|vm, args| set(vm, "err", args)),
        "load" | "loadLibrary" => Full(|_, _| Err(unsupported("native libraries"))),
        _ => return None,
    })
}

pub fn runtime(name: &str, _: &str) -> Option<Native> {
    Some(match name {
        "availableProcessors" => Constant(1),
        "maxMemory" | "totalMemory" => Full(|vm, _| Ok(vm.heap.space().size as u64)),
        "freeMemory" => Full(|vm, _| {
            Ok((vm.heap.space().start + vm.heap.space().size - vm.context().top.get()) as u64)
        }),
        "gc" => Full(|vm, _| {
            vm.collect(0);
            Ok(0)
        }),
        "addShutdownHook" => Full(|_, _| Err(unsupported("threads"))),
        "beforeHalt" => NOTHING,
        "halt0" => Full(|_, args| Err(Abrupt::Exit(args.int(0)).into())),
        _ => return None,
    })
}

pub fn thread(name: &str, descriptor: &str) -> Option<Native> {
    Some(match name {
        "registerNatives"
        | "setPriority0"
        | "setNativeName"
        | "yield"
        | "interrupt0"
        | "clearInterruptEvent" => NOTHING,
        "holdsLock" => Constant(1),
        "currentThread" => Full(|vm, _| Ok(vm.root(vm.thread.get()).0)),
        "sleep" if descriptor == "(J)V" => Full(|_, args| {
            let negative =
                |_| raise("java/lang/IllegalArgumentException", "timeout value is negative");
            let millis = u64::try_from(args.get(0) as i64).map_err(negative)?;
            std::thread::sleep(Duration::from_millis(millis));
            Ok(0)
        }),
        "start0" => Full(|vm, args| match vm.class_of(args.object(0)).name {
            // Every reference is strong, so this would have nothing to do.
            "java/lang/ref/Reference$ReferenceHandler" => Ok(0),
            _ => Err(unsupported("threads")),
        }),
        _ => return None,
    })
}

pub fn string(name: &str, _: &str) -> Option<Native> {
    Some(match name {
        "isBigEndian" => Constant(0),
        "intern" => Full(|vm, args| {
            let known = vm.interned(&vm.units(args.object(0))?);
            Ok(vm.root(known.map_or_else(|| vm.add_interned(args.object(0)), Ok)?).0)
        }),
        _ => return None,
    })
}

pub fn reference(name: &str, _: &str) -> Option<Native> {
    Some(Full(match name {
        "refersTo0" => |vm, args| Ok((vm.get(args.object(0), "referent") == args.get(1)).into()),
        "clear0" => |vm, args| {
            vm.set(args.object(0), "referent", 0);
            Ok(0)
        },
        _ => return None,
    }))
}

pub fn class_loader(name: &str, _: &str) -> Option<Native> {
    Some(match name {
        "registerNatives" => NOTHING,
        "getSystemClassLoader" | "getPlatformClassLoader" | "checkCreateClassLoader" => {
            Full(|_, _| Err(unsupported("class loaders")))
        }
        _ => return None,
    })
}

pub fn stream(name: &str, _: &str) -> Option<Native> {
    Some(match name {
        "initIDs" | "getAppend" | "close0" | "available0" | "length0" | "position0" => NOTHING,
        "getHandle" => Constant(u64::MAX),
        "open0" => NO_FILES,
        "writeBytes" => Full(|vm, args| {
            let bytes = span(args)?;
            let written = match descriptor(vm, args) {
                1 => io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()),
                2 => io::stderr().write_all(bytes),
                _ => Err(io::Error::other("Stream Closed")),
            };
            written.and(Ok(0)).map_err(io_exception)
        }),
        "readBytes" => Full(|vm, args| {
            let bytes = span(args)?;
            let count = match descriptor(vm, args) {
                0 => io::stdin().read(bytes).map_err(io_exception)?,
                _ => return Err(io_exception(io::Error::other("Stream Closed"))),
            };
            Ok(if count == 0 && !bytes.is_empty() { u32::MAX.into() } else { count as u64 })
        }),
        _ => return None,
    })
}

fn descriptor(vm: &Vm, args: Registers) -> u64 {
    vm.get(Ref(vm.get(args.object(0), "fd")), "fd")
}

/// The bytes that a stream's arguments name: an array, an offset and a length.
fn span<'a>(args: Registers) -> Result<&'a mut [u8]> {
    let (start, length) = (args.get(2) as usize, args.get(3) as usize);
    let bytes = args.object(1).non_null()?.bytes().get_mut(start..start + length);
    bytes.ok_or_else(|| raise_plain("java/lang/IndexOutOfBoundsException"))
}

fn io_exception(error: io::Error) -> Box<Abrupt> {
    raise("java/io/IOException", error)
}

pub fn internal(name: &str, _: &str) -> Option<Native> {
    Some(match name {
        "registerNatives"
        | "initialize"
        | "initializeFromArchive"
        | "isDumpingClassList0"
        | "isDumpingArchive0"
        | "isSharingEnabled0"
        | "getRandomSeedForDumping"
        | "getStackAccessControlContext"
        | "getInheritedAccessControlContext"
        | "ensureMaterializedForStackWalk" => NOTHING,
        "VMSupportsCS8" => Constant(1),
        // This native, the method that asks, and that method's caller.
        "getCallerClass" => {
            Full(|vm, _| vm.trace(3).get(2).map_or(Ok(0), |it| Ok(vm.mirror(it.0.class)?.0)))
        }
        "vmProperties" => Full(|vm, _| {
            let jdk = vm.config.jdk.to_string_lossy();
            let own = [("java.home", &*jdk), ("java.vm.name", "Inlay")];
            let given = vm.config.properties.iter().map(|(name, value)| (&**name, &**value));
            let texts: Vec<_> = own.into_iter().chain(given).flat_map(<[_; 2]>::from).collect();
            Ok(vm.array(STRINGS, &texts, |text| vm.string(text))?.0)
        }),
        "platformProperties" => Full(platform_properties),
        _ => return None,
    })
}

/// The class's constants say at which index it expects each property.
fn platform_properties(vm: &Vm, _: Registers) -> Result<u64> {
    let class = vm.load("jdk/internal/util/SystemProps$Raw")?;
    let constant = |name: &str| peek(vm.globals.at(class.field(name).offset), Kind::Int) as usize;
    let variable = |name| std::env::var(name).unwrap_or_else(|_| "?".into());
    let folder = std::env::current_dir().unwrap_or_default();
    let mut values = vec![None; constant("FIXED_LENGTH")];
    for (name, value) in [
        ("display_language", "en"),
        ("display_country", "US"),
        ("format_language", "en"),
        ("format_country", "US"),
        ("file_encoding", "UTF-8"),
        ("sun_jnu_encoding", "UTF-8"),
        ("file_separator", "/"),
        ("path_separator", ":"),
        ("line_separator", "\n"),
        ("java_io_tmpdir", "/tmp"),
        ("os_name", "Linux"),
        ("os_arch", if cfg!(target_arch = "aarch64") { "aarch64" } else { "amd64" }),
        ("os_version", "?"),
        ("user_dir", &folder.to_string_lossy()),
        ("user_home", &variable("HOME")),
        ("user_name", &variable("USER")),
    ] {
        values[constant(&format!("_{name}_NDX"))] = Some(value.to_owned());
    }
    Ok(vm.array(STRINGS, &values, |it| it.as_ref().map_or(Ok(Ref::NULL), |it| vm.string(it)))?.0)
}

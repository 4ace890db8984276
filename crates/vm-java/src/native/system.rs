//! Objects, the process and its one thread.

use std::io::{self, Read, Write};
use std::time::{Duration, SystemTime};

use super::NOTHING;
use super::Native::{self, Constant, Full, Leaf};
use crate::error::{Abrupt, Result, raise, raise_plain, unsupported};
use crate::kind::Kind;
use crate::memory::{FIELDS, Ref, peek};
use crate::stack::Registers;
use crate::vm::Vm;

const STRINGS: &str = "[Ljava/lang/String;";
/// What a stream gives at its end.
const END: u64 = u32::MAX as u64;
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
        "arraycopy" => Full(|vm, args| {
            let (from, to) = ((args.object(0), args.int(1)), (args.object(2), args.int(3)));
            super::copy_array(vm, from, to, args.int(4)).and(Ok(0))
        }),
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
        "isAlive" => Leaf(|vm, it, _| (it == vm.root(vm.thread.get()).0).into()),
        "currentThread" => Leaf(|vm, _, _| vm.root(vm.thread.get()).0),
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
    Some(match name {
        // The referent is the first field, and each use of a `ThreadLocal` asks this.
        "refersTo0" => Leaf(|_, this, it| (peek(Ref(this).at(FIELDS), Kind::Ref) == it).into()),
        "clear0" => Full(|vm, args| {
            vm.set(args.object(0), "referent", 0);
            Ok(0)
        }),
        _ => return None,
    })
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

pub fn stream(name: &str, descriptor: &str) -> Option<Native> {
    Some(match name {
        "initIDs" | "getAppend" | "close0" | "available0" | "length0" | "position0" => NOTHING,
        "getHandle" => Constant(u64::MAX),
        "open0" => Full(|_, _| Err(unsupported("files"))),
        "writeBytes" => Full(|vm, args| write(vm, args, span(args)?)),
        "write" if descriptor == "(IZ)V" => Full(|vm, args| write(vm, args, &[args.get(1) as u8])),
        "read0" => Full(|vm, args| {
            let mut byte = [0];
            Ok(if read(vm, args, &mut byte)? == END { END } else { byte[0].into() })
        }),
        "readBytes" => Full(|vm, args| read(vm, args, span(args)?)),
        _ => return None,
    })
}

fn descriptor(vm: &Vm, args: Registers) -> u64 {
    vm.get(Ref(vm.get(args.object(0), "fd")), "fd")
}

fn write(vm: &Vm, args: Registers, bytes: &[u8]) -> Result<u64> {
    let written = match descriptor(vm, args) {
        1 => io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()),
        2 => io::stderr().write_all(bytes),
        _ => Err(io::Error::other("Stream Closed")),
    };
    written.and(Ok(0)).map_err(io_exception)
}

fn read(vm: &Vm, args: Registers, bytes: &mut [u8]) -> Result<u64> {
    let count = match descriptor(vm, args) {
        0 => io::stdin().read(bytes).map_err(io_exception)?,
        _ => return Err(io_exception(io::Error::other("Stream Closed"))),
    };
    Ok(if count == 0 && !bytes.is_empty() { END } else { count as u64 })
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
        "environ" => Full(|vm, _| {
            let texts: Vec<_> = std::env::vars_os().flat_map(<[_; 2]>::from).collect();
            Ok(vm.array("[[B", &texts, |text| vm.byte_array(text.as_encoded_bytes()))?.0)
        }),
        "getNanoTimeAdjustment" => Leaf(|_, seconds, _| {
            let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
            let nanos = now as i128 - i128::from(seconds as i64) * 1_000_000_000;
            i64::try_from(nanos).unwrap_or(-1) as u64
        }),
        "vmProperties" => Full(|vm, _| {
            let jdk = vm.config.jdk.to_string_lossy();
            let path = std::env::join_paths(&vm.config.class_path).unwrap_or_default();
            let path = path.to_string_lossy();
            let own =
                [("java.home", &*jdk), ("java.vm.name", "Inlay"), ("java.class.path", &*path)];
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

//! Compares `inlay java` with the JDK on the programs in `tests/java`, and tries `inlay ctw`.
//!
//! The ignored tests need a JDK 17 and Debian's Scala. `cargo xtask test` installs those and runs them.

mod common;
#[path = "tools/gdb.rs"]
mod gdb;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{fs, thread};

use common::{Folder, Printed, finish};

const SCALA: &str = "/usr/share/java/scala-library.jar";

static JDK: LazyLock<PathBuf> = LazyLock::new(|| inlay_vm_java::find_jdk().unwrap());

/// The folder of compiled programs.
static CLASSES: LazyLock<PathBuf> = LazyLock::new(|| {
    let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/java");
    let classes = Path::new(env!("CARGO_TARGET_TMPDIR")).join("java");
    let _ = fs::remove_dir_all(&classes);
    fs::create_dir_all(&classes).unwrap();
    let compile = |compiler: &mut Command, extension: &str| {
        let files = fs::read_dir(&sources).unwrap().map(|entry| entry.unwrap().path());
        let files = files.filter(|path| path.extension().is_some_and(|it| it == extension));
        let (status, out, err) =
            finish(compiler.args(["-encoding", "UTF-8", "-d"]).arg(&classes).args(files));
        assert_eq!(status, 0, "{out}{err}");
    };
    thread::scope(|scope| {
        scope.spawn(|| compile(Command::new("scalac").arg("-nobootcp"), "scala"));
        compile(&mut Command::new(JDK.join("bin/javac")), "java");
    });
    classes
});

/// A folder with a link to the compiled programs, named `classes`.
fn folder() -> Folder {
    let folder = Folder::with(&[]);
    std::os::unix::fs::symlink(&*CLASSES, folder.0.path().join("classes")).unwrap();
    folder
}

/// Takes the line of statistics off the end of what was printed.
fn split_stats((status, out, err): Printed) -> (Printed, impl Fn(&str) -> u64) {
    let (err, stats) = err.rsplit_once('{').unwrap_or_else(|| panic!("no statistics in {err}"));
    let stats = stats.to_owned();
    let count = move |key: &str| {
        let rest = stats.split_once(&format!("\"{key}\": ")).unwrap().1;
        rest.split([',', '}']).next().unwrap().parse().unwrap()
    };
    ((status, out, err.strip_suffix('\n').unwrap_or(err).into()), count)
}

/// Ways to run, each with a count that shows that it had its effect.
const MODES: [(&str, Option<&str>); 6] = [
    ("--interpret", None),
    ("--check", Some("inlined")),
    ("--check --threshold 3", Some("invalidations")),
    ("--check --threshold 20 --stress guards", Some("deopts")),
    ("--threshold 20 --stress invalidate", Some("invalidations")),
    ("--threshold 20 --stress collect", Some("collections")),
];

fn agrees_with_the_jdk(program: &str, modes: &[(&str, Option<&str>)]) {
    let folder = folder();
    let arguments = format!("-cp classes:{SCALA} -Danswer=42 {program} one --two -cp");
    let mut java = Command::new(JDK.join("bin/java"));
    java.args(["-Xmx32m", "-XX:-OmitStackTraceInFastThrow", "-Dfile.encoding=UTF-8"]);
    java.args(["-Duser.language=en", "-Duser.country=US"]).env_remove("JAVA_TOOL_OPTIONS");
    let expected = finish(java.args(arguments.split(' ')).current_dir(&folder.0));
    assert!(!expected.1.is_empty(), "{expected:?}");
    for (mode, effect) in modes {
        let line = format!("java --stats --heap 32 {mode} {arguments}");
        let (printed, count) = split_stats(folder.inlay(&line));
        assert_eq!(printed, expected, "{line}");
        assert_eq!(count("failed"), 0, "{line}");
        assert!(effect.map_or(count("compiled") == 0, |key| count(key) > 0), "{line}");
    }
}

macro_rules! needing_a_jdk {
    ($(fn $name:ident() $body:block)*) => {$(
        #[test]
        #[ignore = "needs a JDK 17 and Scala: run `cargo xtask test`"]
        fn $name() $body
    )*};
}

needing_a_jdk! {
    fn a_method_past_a_limit_fails_alone_and_names_it() {
        use inlay_vm_java::{Config, Event, compile_world};
        const SOURCE: &str = "class Two {
            static int many(int a, int b, int c, int d, int e, int f, int g) { return a + b + c + d + e + f + g; }
        }";
        let folder = Folder::with(&[("Two.java", SOURCE)]);
        let mut javac = Command::new(JDK.join("bin/javac"));
        assert_eq!(finish(javac.arg("Two.java").current_dir(&folder.0)).0, 0);
        let (mut config, mut failures) = (Config::new(JDK.clone()), Vec::new());
        config.limits.locals = 6;
        let report = &mut |event: Event<'_>| if let Event::Failed(error) = event {
            failures.push(error.to_string());
        };
        // SAFETY: the JDK is a real one.
        let finished = unsafe { compile_world(config, folder.0.path(), inlay_jit::detect_host(), 1..=1, report) };
        assert_eq!((finished.stats.compiled, failures.len()), (1, 1), "{failures:?}");
        assert!(failures[0].contains("the number of locals exceeds the limit of 6"), "{failures:?}");
    }

    fn gdb_passes_through_compiled_frames_and_names_inlined_ones() {
        const SOURCE: &str = "class Nested {
            static int inner(int n) { return n % 64 == 0 ? print(n) : n; }
            static int middle(int n) { return 2 * inner(n); }
            static void outer() { for (int i = 0; i < 100000; i++) middle(i); }
            static int print(int n) { if (n > 90000) System.out.println(n); return n; }
            public static void main(String[] args) { outer(); }
        }";
        let folder = Folder::with(&[("Nested.java", SOURCE)]);
        let mut javac = Command::new(JDK.join("bin/javac"));
        assert_eq!(finish(javac.arg("Nested.java").current_dir(&folder.0)).0, 0);
        let (line, commands) = ("java --gdb -cp . Nested", "catch syscall write; run");
        if let Some(frames) = gdb::backtrace(&folder, line, commands) {
            let own = [
                " Nested.inner(I)I () at Nested.java:2",
                " Nested.middle(I)I () at Nested.java:3",
                " Nested.outer()V () at Nested.java:4",
            ];
            gdb::assert_frames(&frames, &own, &["inlay_entry", "thread_start"]);
        }
    }

    fn programs_use_the_language() {
        agrees_with_the_jdk("Language", &MODES);
    }

    fn programs_throw_and_catch() {
        agrees_with_the_jdk("Exceptions", &MODES);
        agrees_with_the_jdk("Exceptions", &[("--threshold 20 --preset kernel", Some("compiled"))]);
    }

    fn programs_use_the_class_library() {
        agrees_with_the_jdk("Library", &MODES);
    }

    fn programs_reflect_and_use_locales() {
        agrees_with_the_jdk("Reflective", &[MODES[2], MODES[5]]);
        agrees_with_the_jdk("Locales", &MODES[1..2]);
    }

    fn programs_work_on_whole_arrays() {
        agrees_with_the_jdk("WholeArrays", &MODES);
    }

    fn programs_fail_in_optimised_loops() {
        agrees_with_the_jdk("Loops", &[MODES[1], MODES[3], MODES[4], MODES[5]]);
    }

    fn programs_fill_the_heap() {
        // Copying a full heap at each allocation would take hours.
        agrees_with_the_jdk("Memory", &MODES[..5]);
    }

    fn a_full_heap_during_deoptimisation_skips_no_handler() {
        // The JDK is no oracle here, since it may skip them.
        for mode in ["--interpret", "--threshold 100"] {
            assert_eq!(folder().prints(&format!("java --heap 4 {mode} -cp classes FullHeap")), "7 -1\n");
        }
    }

    fn programs_outlive_their_profiles() {
        agrees_with_the_jdk("Speculation", &MODES);
    }

    fn programs_in_scala_run() {
        agrees_with_the_jdk("ScalaCollections", &MODES);
    }

    fn a_star_or_a_manifest_adds_jars() {
        let folder = folder();
        std::os::unix::fs::symlink(SCALA, folder.0.path().join("library.jar")).unwrap();
        let run = |path: &str| folder.prints(&format!("java -cp classes:{path} ScalaCollections"));
        assert_eq!(run("*"), run(SCALA));
        // A plain file with the name of a package does not end the search.
        fs::write(folder.0.path().join("scala"), "").unwrap();
        assert_eq!(run(".:*"), run(SCALA));

        fs::write(folder.0.path().join("manifest"), "Class-Path: gone.jar app.jar libr\n ary.jar\n").unwrap();
        let mut jar = Command::new(JDK.join("bin/jar"));
        assert_eq!(finish(jar.args(["cfm", "app.jar", "manifest"]).current_dir(&folder.0)).0, 0);
        assert_eq!(run("app.jar"), run(SCALA));
        folder.fails("java -cp absent/* Main", 1, "absent/*: No such file");
    }

    fn the_log_and_the_counts_show_each_mechanism() {
        let folder = folder();
        let line = "java --stats --log log.xml -cp classes Speculation";
        let (_, count) = split_stats(folder.inlay(line));
        for key in ["compiled", "inlined", "deopts", "invalidations", "osr_entries", "code_bytes"] {
            assert!(count(key) > 0, "{key}");
        }
        assert!(count("invalidations") < 40, "recompiling must come to an end");
        let log = folder.read("log.xml");
        assert_eq!(log.matches("<compilation ").count() as u64, count("compiled"));
        assert!(log.starts_with("<?xml") && log.ends_with("</inlay_log>\n"));
        for words in [["Shape.area", "assumed"], ["$$Lambda$", "dispatcher"], ["Math.min", "trivial"]] {
            assert!(log.lines().any(|line| words.iter().all(|it| line.contains(it))), "{words:?}");
        }
    }

    fn the_log_has_offsets_in_the_bytecode() {
        let (_, _, log) = folder().inlay("java --print-inlining -cp classes Profiled 2000");
        // `aload_0`, five bytes of `invokeinterface`, and `aload_1`.
        assert!(log.contains("\n  @7 Profiled$Square.area()I"), "{log}");
    }

    fn what_is_unsupported_is_named_and_passes_every_handler() {
        let folder = folder();
        for mode in ["--interpret", "--threshold 10"] {
            let line = |feature| format!("java {mode} -cp classes Unsupported {feature}");
            for name in ["threads", "files", "reflection on annotations", "method handles"] {
                let feature = name.rsplit(' ').next().unwrap();
                folder.fails(&line(feature), 1, &format!("error: unsupported: {name}\n\tat "));
            }
            folder.fails(&line("native"), 1, "the native method Unsupported.outside()V");
            folder.fails(&line("exit"), 7, "");
        }
    }

    fn a_missing_or_damaged_class_is_named() {
        let folder = folder();
        folder.fails("java -cp classes Absent", 1, "main class Absent: java.lang.NoClassDef");
        folder.fails("java -cp classes Unsupported$Gone", 1, "has no `public static void main");
        folder.fails("java -cp absent.jar Main", 1, "absent.jar: No such file");
        folder.fails("java -cp classes/Memory.class Main", 1, "Memory.class: not a jar");

        let gone = folder.0.path().join("Unsupported$Gone.class");
        fs::copy(CLASSES.join("Unsupported.class"), gone.with_file_name("Unsupported.class")).unwrap();
        let fails_with = |message: &str| {
            let (status, out, _) = folder.inlay("java Unsupported class");
            assert!(status == 1 && out.contains(message), "{message} is not in {out}");
        };
        fails_with("NoClassDefFoundError: Unsupported$Gone");
        assert_eq!(folder.inlay("ctw .").0, 0);

        let whole = fs::read(CLASSES.join("Unsupported$Gone.class")).unwrap();
        let returns_one = whole.windows(2).rposition(|code| code == [0x04, 0xac]).unwrap();
        for (at, byte, message) in [
            (0, 0, "ClassFormatError: Unsupported$Gone in ."),
            (7, 65, "has version 65, and the newest is 61"),
            (returns_one, 0, "Gone.value()I at 1: an instruction lacks an operand"),
        ] {
            let mut damaged = whole.clone();
            damaged[at] = byte;
            fs::write(&gone, damaged).unwrap();
            fails_with(message);
        }
        let (status, _, err) = folder.inlay("ctw . --check --disable hoist");
        assert!(status == 1 && err.contains("--check --disable hoist --start-at 2 --stop-at 2"), "{err}");
    }

    fn damage_anywhere_in_a_class_is_no_crash() {
        let whole = fs::read(CLASSES.join("Exceptions.class")).unwrap();
        let folder = Folder::with(&[]);
        for at in (0..whole.len()).step_by(whole.len() / 24) {
            let mut damaged = whole.clone();
            damaged[at] ^= 1 << (at % 8);
            fs::write(folder.0.path().join("Exceptions.class"), damaged).unwrap();
            let (status, _, err) = folder.inlay("ctw . --no-inline");
            assert!(status < 2, "byte {at}: {err}");
        }
    }

    fn where_compiling_starts_changes_no_code() {
        let folder = folder();
        let list = |range: &str| {
            let (status, out, err) = folder.inlay(&format!("ctw {SCALA} --list --stop-at 420 {range}"));
            assert_eq!(status, 0, "{err}");
            out
        };
        let (whole, part) = (list(""), list("--start-at 400"));
        let methods = |list: &str| list[..list.trim_end().rfind('\n').unwrap()].to_owned();
        assert!(part.starts_with("400 ") && part.lines().count() > 50, "{part}");
        assert!(methods(&whole).ends_with(&methods(&part)));
        folder.fails(&format!("ctw {SCALA} --start-at 9999"), 1, "none is number 9999");
        folder.fails(&format!("ctw {SCALA} --start-at 3 --stop-at 2"), 2, "is before");
    }

    fn array_indices_are_confined() {
        let size = |options: &str| {
            let line = format!("ctw {SCALA} --stop-at 20 --no-inline --list {options}");
            let (_, out, _) = folder().inlay(&line);
            let method = out.lines().find(|line| line.contains("Array$.apply(ILscala")).unwrap();
            method.rsplit(' ').nth(1).unwrap().parse::<u32>().unwrap()
        };
        assert!(size("--harden confine") > size(""));
    }

    fn the_world_compiles_for_x86_64() {
        compiles_the_world("x86_64");
    }

    fn the_world_compiles_for_aarch64() {
        compiles_the_world("aarch64");
    }
}

fn compiles_the_world(target: &str) {
    for jar in [&*JDK.join("jmods/java.base.jmod"), SCALA.as_ref()] {
        // One of Scala's classes extends one of this module's.
        let (jar, desktop) = (jar.display(), JDK.join("jmods/java.desktop.jmod"));
        let line = format!("ctw {jar} -cp {} --check --stats --target {target}", desktop.display());
        let ((status, out, err), count) = split_stats(Folder::with(&[]).inlay(&line));
        assert!(status == 0 && out.contains(" 0 skipped"), "{out}{err}");
        assert!(count("compiled") > 30_000 && count("inlined") > 30_000, "{out}");
    }
}

#[test]
fn a_folder_that_is_no_jdk_is_named() {
    let folder = Folder::with(&[]);
    let (status, _, err) = finish(folder.command("java Main").env("JAVA_HOME", "/nowhere"));
    assert!(status == 1 && err.contains("/nowhere: this is not a JDK 17"), "{err}");
    folder.fails("java", 2, "<MAIN>");
}

mod stored;

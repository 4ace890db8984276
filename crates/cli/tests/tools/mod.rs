//! Listings, pages, objects and stored code.

mod debuggers;
mod gdb;

use std::process::Command;
use std::{env, fs};

use crate::common::{Folder, finish};
use crate::{COLLATZ, MANDELBROT};

/// Its first output comes when the loop has long been hot.
const NESTED_TUT: &str = "fn inner(n) {
    if n % 1000 == 999 { if n > 5000 { print(n); } }
    return n + 1;
}
fn middle(n) => inner(n) * 2;
fn outer(count) {
    let sum = 0;
    for i in 0..count { sum = sum + middle(i); }
    return sum;
}
outer(9000);
";

/// It ends in a trap. `$outer` takes arguments on the stack, and gets them from a tail call.
const NESTED_WAT: &str = r#"(func $inner (param i32) (result i32)
  (i32.div_u (i32.const 7) (local.get 0)))
(func $middle (param i32) (result i32)
  (i32.add (call $inner (local.get 0)) (i32.const 1)))
(func $outer (param i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32)
  (loop (drop (call $middle (local.get 13)))
    (local.set 13 (i32.sub (local.get 13) (i32.const 1))) (br 0)))
(func $pass (param i32)
  (return_call $outer (local.get 0) (local.get 0) (local.get 0) (local.get 0) (local.get 0)
    (local.get 0) (local.get 0) (local.get 0) (local.get 0) (local.get 0) (local.get 0)
    (local.get 0) (local.get 0) (local.get 0)))
(func (export "main")
  (call $pass (i32.const 5000)))"#;

const TARGETS: [&str; 2] = ["x86_64", "aarch64"];

/// Both programs, each with a profile.
fn nested() -> Folder {
    let folder = Folder::with(&[("n.tut", NESTED_TUT), ("n.wat", NESTED_WAT)]);
    folder.prints("run n.tut --record tut.profile");
    folder.fails("run n.wat --record wat.profile", 1, "divide by zero");
    folder
}

impl Folder {
    /// Runs another program, which must succeed without a warning.
    #[track_caller]
    fn runs(&self, line: &str) -> String {
        let mut words = line.split_whitespace();
        let (status, out, err) =
            finish(Command::new(words.next().unwrap()).args(words).current_dir(&self.0));
        assert_eq!((status, &*err), (0, ""), "{line}");
        out
    }
}

/// What Cargo was told of the machine that the tests are built for.
fn configured(key: &str) -> Option<String> {
    env::var(format!("CARGO_TARGET_{}_UNKNOWN_LINUX_GNU_{key}", env::consts::ARCH).to_uppercase())
        .ok()
}

#[test]
fn assembly_stands_beside_its_source() {
    let folder = nested();
    fs::write(folder.0.path().join("c.ir"), COLLATZ).unwrap();
    fs::write(
        folder.0.path().join("at.ir"),
        "func @f(a: i32) -> i32 {\n b = mul a, a at 77\n return b\n}",
    )
    .unwrap();
    for target in TARGETS {
        let line = |options: &str, instruction: &str| {
            let asm = folder.prints(&format!("compile {options} --target {target} --emit asm"));
            asm.lines().find(|line| line.contains(instruction)).expect(&asm).to_owned()
        };
        let chain = "inner at n.wat:2:4, in middle at n.wat:4:13, in outer at n.wat:6:16";
        assert!(line("n.wat --profile wat.profile --function outer", "; inner").ends_with(chain));
        assert!(
            line("n.tut --profile tut.profile --function outer", "; inner")
                .contains(", in middle at n.tut:5:")
        );
        assert!(line("c.ir", "; steps at c.ir:18").contains(":  "));
        assert!(line("at.ir", "mul").ends_with("; f @77"));
    }
    folder.fails("compile n.wat --emit asm --function absent", 1, "no function has \"absent\"");
    folder.fails("compile n.wat --emit obj --function outer", 2, "--function needs");
}

#[test]
fn an_object_links_and_runs() {
    const IR: &str = "extern @scale\nextern @total
        func fast @add(a: i64, b: i64) -> i64 {
            sum = add a, b
            return sum
        }
        func @work(n: i64) -> i64 {
            scaled: i64 = call @scale(n)
            sum = call @add(scaled, n)
            store [@total], sum
            result: i64 = call @scale(sum)
            return result
        }
        func @address() -> i64 {
            return @work
        }";
    // The count of frames shows that the unwinder gets from `scale` through `work`.
    const C: &str = r#"#include <execinfo.h>
        #include <stdio.h>
        long work(long), total; void *address(void); static int frames;
        long scale(long n) { void *found[16]; if (!frames) frames = backtrace(found, 16); return 10 * n; }
        int main(void) {
            void *found[16]; int own = backtrace(found, 16); long result = work(4);
            printf("%ld %ld %d %d\n", result, total, address() == (void *)work, frames - own);
        }"#;
    let folder = Folder::with(&[("w.ir", IR), ("main.c", C)]);
    folder.prints("compile w.ir -o w.o");
    let cc = configured("LINKER").unwrap_or("cc".into()) + " -Wl,--fatal-warnings,-z,text";
    let runner = configured("RUNNER").unwrap_or_default();
    folder.runs(&format!("{cc} -shared w.o -o libw.so"));
    for how in ["-pie -fpie w.o", "-no-pie w.o", "-L. -lw -Wl,-rpath,$ORIGIN"] {
        folder.runs(&format!("{cc} main.c {how} -o main"));
        let main = folder.0.path().join("main");
        assert_eq!(folder.runs(&format!("{runner} {}", main.display())), "440 44 1 2\n", "{how}");
    }
    let segments = folder.runs("readelf -lW libw.so");
    assert!(segments.contains("GNU_STACK") && !segments.contains("RWE"), "{segments}");
}

#[test]
fn objects_have_lines_and_inlined_frames() {
    let folder = nested();
    for kind in ["wat", "tut"] {
        for target in TARGETS {
            folder.prints(&format!(
                "compile n.{kind} --profile {kind}.profile --target {target} -o {target}.o"
            ));
            let dump =
                folder.runs(&format!("readelf -W --debug-dump=info,decodedline,frames {target}.o"));
            for part in [
                "DW_TAG_inlined_subroutine",
                "middle",
                &format!("n.{kind}"),
                "DW_CFA_def_cfa_offset",
            ] {
                assert!(dump.contains(part), "{part} is not in {dump}");
            }
        }
        let cc = configured("LINKER").unwrap_or("cc".into());
        folder.runs(&format!(
            "{cc} -Wl,--fatal-warnings,-z,text -shared {}.o -o n.so",
            env::consts::ARCH
        ));
    }
}

#[test]
fn stored_code_runs_as_its_program_does() {
    let folder = nested();
    fs::write(folder.0.path().join("m.wat"), MANDELBROT).unwrap();
    fs::write(folder.0.path().join("c.ir"), COLLATZ).unwrap();
    for bounds in ["--bounds guard", "--bounds explicit"] {
        folder.prints(&format!("compile m.wat {bounds} -o m.inlay"));
        assert_eq!(folder.prints(&format!("run m.inlay {bounds}")), folder.prints("run m.wat"));
    }
    folder.prints("compile c.ir -o c.inlay");
    assert_eq!(folder.prints("run c.inlay --invoke steps 27"), "111\n");
    folder.prints("compile n.wat --profile wat.profile -o n.inlay");
    folder.fails("run n.inlay", 1, "divide by zero in function 0 `inner`");

    folder.fails("run m.inlay", 1, "m.inlay: the stored code was compiled for other bounds");
    folder.fails("run m.inlay --interpret", 2, "stored code takes no --interpret");
    folder.fails("compile m.inlay", 2, "already compiled");
    folder.fails("compile n.tut -o t.inlay", 2, "cannot be stored");
    let other = TARGETS.into_iter().find(|&target| target != env::consts::ARCH).unwrap();
    for file in ["c.ir", "m.wat"] {
        folder.prints(&format!("compile {file} --target {other} -o other.inlay"));
        folder.fails("run other.inlay", 1, "for another target");
    }
    let mut bytes = fs::read(folder.0.path().join("n.inlay")).unwrap();
    fs::write(folder.0.path().join("disguised.wasm"), &bytes).unwrap();
    folder.fails("run disguised.wasm", 1, "not a WebAssembly binary");
    bytes[100] ^= 1;
    fs::write(folder.0.path().join("n.inlay"), &bytes).unwrap();
    folder.fails("run n.inlay", 1, "n.inlay: the stored code is damaged");
}

#[test]
fn a_page_has_every_part_and_needs_no_other_file() {
    let folder = nested();
    for target in TARGETS {
        for kind in ["wat", "tut"] {
            let options =
                format!("n.{kind} --profile {kind}.profile --target {target} --function outer");
            let page = folder.prints(&format!("compile {options} --emit html"));
            for part in [
                "<h2>outer</h2>",
                "<b>inner</b> <em>inlined: ",
                "<svg ",
                "class=\"back\" d=\"M",
                "b0:\n",
                "   0:  ",
                "middle",
            ] {
                assert!(page.contains(part), "{part} is not in {page}");
            }
            assert!(
                !["src=", "http", "url("]
                    .iter()
                    .any(|link| page.replace("http-equiv", "").contains(link))
            );
        }
    }
}

#[test]
fn a_page_shows_the_function_after_each_pass() {
    // The product does not change, and so leaves the loop.
    const IR: &str = "func @f(n: i64, k: i64) -> i64 {
            jump head(0)
        head(i: i64):
            more = icmp slt i, n
            branch more, body, done
        body:
            step = mul k, k
            next = add i, step
            jump head(next)
        done:
            return i
        }";
    const WAT: &str = "(func (param $n i32) (param $k i32) (result i32) (local $i i32)
        (block (loop (br_if 1 (i32.ge_s (local.get $i) (local.get $n)))
          (local.set $i (i32.add (local.get $i) (i32.mul (local.get $k) (local.get $k)))) (br 0)))
        (local.get $i))";
    let folder = nested();
    fs::write(folder.0.path().join("l.ir"), IR).unwrap();
    fs::write(folder.0.path().join("l.wat"), WAT).unwrap();
    const TUT: &str =
        "fn sum(all) { let n = 0; for i in 0..len(all) { n = n ^ all[i]; } return n; }";
    fs::write(folder.0.path().join("l.tut"), TUT).unwrap();
    for program in ["l.ir", "l.wat --enable all", "l.tut --function sum"] {
        let page = folder.prints(&format!("compile {program} --emit html"));
        let tabs = [">built <small>", ">loops <small>"].map(|tab| page.find(tab));
        assert!(
            tabs[0].is_some() && tabs.is_sorted() && page.matches("<svg ").count() > 1,
            "{page}"
        );
    }
}

#[test]
fn names_stay_text() {
    let wat = r#"(func $"</pre><i>\"&\00\n\1b" (result i32) i32.const 7) ;; </script><i>"#;
    let folder = Folder::with(&[("<i>.wat", wat)]);
    let page = folder.prints("compile <i>.wat --emit html");
    assert!(page.contains(r"<h2>&lt;/pre&gt;&lt;i&gt;&quot;&amp;\u{0}\n\u{1b}</h2>"), "{page}");
    assert!(!page.contains("<i>") && page.matches("</script>").count() == 1);
    assert!(!folder.prints("compile <i>.wat --emit asm").contains(['\0', '\x1b']));
    folder.prints("compile <i>.wat -o out.o");
    assert!(folder.runs("readelf --debug-dump=info out.o").contains(r#"</pre><i>"&\u{0}\n\u{1b}"#));
}

#[test]
fn an_ending_chooses_the_form_in_either_case() {
    let folder = Folder::with(&[("A.WAT", "(func)")]);
    folder.prints("compile A.WAT -o A.HTML");
    assert_eq!(folder.read("A.HTML"), folder.prints("compile A.WAT --emit html"));
}

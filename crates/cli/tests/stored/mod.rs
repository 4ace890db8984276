//! Stored profiles and Scala's inline info, in the Java VM.

use std::fs;
use std::path::Path;
use std::process::Command;

use inlay_jit::inline::info::{ClassFacts, InlineInfo, Order, Selector};

use crate::common::{Folder, finish};
use crate::{JDK, SCALA, folder, split_stats};

const TOTAL: &str =
    "LProfiled;->total(LProfiled$Shape;LProfiled$Shape;Ljava/util/function/IntUnaryOperator;)I";

fn write(folder: &Folder, name: &str, contents: impl AsRef<[u8]>) {
    fs::write(folder.0.path().join(name), contents).unwrap();
}

/// The lines of the first inlining tree of the method whose name starts with `root`.
fn tree<'a>(log: &'a str, root: &str) -> Vec<&'a str> {
    let lines = log.lines().skip_while(|line| !line.starts_with(root)).skip(1);
    lines.take_while(|line| line.starts_with(' ')).collect()
}

/// A folder with the classes of `tests/java/inline-info`, which mention one another.
fn with_traits() -> Folder {
    let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/java/inline-info");
    let (folder, java) = (Folder::with(&[]), sources.join("Rogues.java"));
    let [mut scalac, mut javac] = [Command::new("scalac"), Command::new(JDK.join("bin/javac"))];
    scalac.arg("-nobootcp").arg(sources.join("Traits.scala"));
    javac.args(["-cp", &format!(".:{SCALA}")]);
    for mut compiler in [scalac, javac] {
        let (status, out, err) =
            finish(compiler.args(["-d", "."]).arg(&java).current_dir(&folder.0));
        assert_eq!(status, 0, "{out}{err}");
    }
    folder
}

needing_a_jdk! {
    fn a_profile_in_either_form_replaces_the_warm_up() {
        let folder = folder();
        folder.prints("java -cp classes --record recorded Profiled 400");
        let text = folder.prints("profile dump recorded");
        let groups = "]LProfiled$Shape;LProfiled$Square;,LProfiled$Strip;\
                      ]Ljava/util/function/IntUnaryOperator;LProfiled$$Lambda$0;";
        assert!(text.contains(&format!("\nHSP{TOTAL}+{groups}\n")), "{text}");
        write(&folder, "text", &text);
        assert_eq!(folder.prints("profile dump text"), text);
        assert_eq!(folder.prints("profile merge text recorded"), text);

        let expected = folder.prints("java -cp classes --interpret Profiled 4 rare");
        for (options, inlined) in [("", 0), ("--profile recorded", 5), ("--profile text", 5)] {
            let line = format!("java -cp classes --check --stats --print-inlining {options} Profiled 4 rare");
            let ((_, out, log), count) = split_stats(folder.inlay(&line));
            let tree = tree(&log, "Profiled.total(");
            let profiled = tree.iter().filter(|it| it.contains("(profiled") && it.contains("inlined"));
            assert_eq!((&out, profiled.count(), count("profile_skipped")), (&expected, inlined, 0), "{log}");
        }

        folder.prints("java -cp classes --profile text --record again Profiled 1");
        folder.prints("profile merge again recorded -o again");
        assert!(folder.prints("profile dump again").contains(&format!("HSP{TOTAL}+{groups}")));
        folder.fails("java -cp classes --profile text --record text Profiled 1", 2, "overwrite");
    }

    fn what_a_dump_omits_is_left_out_until_it_runs() {
        let folder = folder();
        folder.prints("java -cp classes --record recorded WholeArrays");
        let dump = folder.prints("profile dump recorded");
        write(&folder, "dump", &dump);
        let others = dump.split_inclusive('\n').filter(|line| !line.contains("->initPhase1("));
        write(&folder, "selection", others.collect::<String>());
        let run = |rest: &str| split_stats(folder.inlay(&format!("java -cp classes --check --stats {rest}")));
        let [pruned, whole] = ["dump", "selection"].map(|it| run(&format!("--profile {it} WholeArrays")));
        assert_eq!(pruned.0, whole.0);
        assert!(pruned.1("code_bytes") < whole.1("code_bytes"));
        // This program takes other paths through the library, such as those for UTF-16.
        assert_eq!(run("--profile dump Library").0, run("Library").0);
    }

    fn a_dump_finds_the_classes_that_the_vm_makes() {
        let folder = folder();
        let expected = folder.prints("java -cp classes --record recorded Reflective");
        write(&folder, "dump", folder.prints("profile dump recorded"));
        assert_eq!(folder.inlay("java -cp classes --profile dump Reflective"), (0, expected, "".into()));
    }

    fn a_wrong_profile_costs_only_speed() {
        let folder = folder();
        let expected = folder.prints("java -cp classes --interpret Profiled 2000 rare");
        for (text, skipped) in [
            (format!("H{TOTAL}+]LProfiled$Shape;LProfiled$Square;"), 0),
            (format!("H{TOTAL}+]LProfiled$Shape;Ljava/lang/String;,[I,I,LProfiled$Shape;"), 0),
            (format!("H{TOTAL}+]LProfiled$Shape;LGone;]LGone;\nHLProfiled;->gone()V\nLGone;"), 4),
            ("HSPLProf**->**(**)**\nHLProfiled$Noisy;->*\nHLjava/lang/Integer;->*\nV\n[[I".into(), 0),
        ] {
            write(&folder, "text", &text);
            let line = "java -cp classes --check --stats --profile text Profiled 2000 rare";
            let ((status, out, err), count) = split_stats(folder.inlay(line));
            assert_eq!((status, &out, count("profile_skipped")), (0, &expected, skipped), "{text}");
            assert_eq!(err.contains("warning: skipped"), skipped > 0, "{err}");
        }
    }

    fn scala_s_inline_info_is_used_until_it_is_contradicted() {
        let folder = with_traits();
        let run = |options: &str| folder.inlay(&format!("java -cp .:{SCALA} {options} Traits"));
        let (expected, (status, out, log)) = (run("--interpret").1, run("--check --print-inlining"));
        assert_eq!((status, &out), (0, &expected), "{log}");
        let first = tree(&log, "Traits$.work(");
        for [method, decision] in [
            ["Doubling$class.doubled(LSized;J)J (trait", "inlined"],
            ["Greeting$class.greeting(LGreeting;I)I (trait", "inlined"],
            ["Counter.step(I)I (final", "inlined"],
            ["Traits$.mixed", "inlined, marked inline"],
            ["Traits$.apart", "called, marked no-inline"],
            ["Traits$.repeat", "inlined, handed a closure"],
        ] {
            assert!(first.iter().any(|it| it.contains(method) && it.contains(decision)), "{method}: {first:#?}");
        }
        for method in ["Greeting$class.greeting", "Counter.step"] {
            assert!(log.lines().any(|it| it.contains(method) && it.contains("contradicts")), "{log}");
        }
        for mode in ["guards", "invalidate"] {
            assert_eq!(run(&format!("--threshold 20 --stress {mode}")).1, expected);
        }

        // One attribute gets a version from the future, and another a reference to nothing.
        let mut attributes = Vec::new();
        inlay_vm_java::read_inline_info(folder.0.path(), &mut |name, found| {
            attributes.extend(found.unwrap().map(|it| (format!("{name}.class"), it.bytes.to_vec())));
        })
        .unwrap();
        for (class, offset, byte) in [("Counter.class", 0, 9), ("Greeting.class", 4, 0xff)] {
            let attribute = &attributes.iter().find(|it| it.0 == class).unwrap().1;
            let mut bytes = fs::read(folder.0.path().join(class)).unwrap();
            let start = bytes.windows(attribute.len()).rposition(|it| it == attribute).unwrap();
            bytes[start + offset] = byte;
            write(&folder, class, bytes);
        }
        let ((status, listing, err), count) = split_stats(folder.inlay("inline-info . --stats"));
        assert!(status == 1 && count("failed") == 1 && listing.contains("\nDoubling self=Sized\n"), "{listing}");
        let (status, out, warnings) = run("");
        assert_eq!((status, out), (0, expected));
        for cause in ["Counter: the inline info has the unknown version 9", "Greeting: the inline info refers"] {
            assert!(err.contains(cause) && warnings.contains(cause), "{err}{warnings}");
        }
    }

    fn scala_s_library_is_counted_and_written_back() {
        let ((status, _, err), count) = split_stats(folder().inlay(&format!("inline-info {SCALA} --stats")));
        assert_eq!((status, &*err), (0, ""));
        let keys = ["classes", "with_attribute", "written_back", "methods", "no_such_method", "payload_bytes"];
        assert_eq!(keys.map(&count), [3828, 3709, 3709, 43_641, 12, 233_055]);
        assert_eq!(["effectively_final", "static_impl", "inline", "noinline"].map(&count), [23_246, 2411, 71, 3]);

        // New info from the same facts, in another order, is the same too.
        inlay_vm_java::read_inline_info(SCALA.as_ref(), &mut |name, found| {
            let Some(report) = found.unwrap() else { return };
            let (class, methods) = (&report.info.class, report.info.methods().iter().rev());
            let facts = ClassFacts { is_final: class.is_final, self_type: class.self_type.as_ref(), single_abstract: None };
            let methods = methods.map(|(it, flags)| (Selector { name: &it.name, descriptor: &it.descriptor }, *flags));
            let new = InlineInfo::new(facts, methods, Order::Joined).unwrap();
            assert_eq!(*new.to_bytes(|it| Some(it.index)).unwrap(), *report.bytes, "{name}");
        })
        .unwrap();
    }
}

//! Text profiles on the command line.

mod common;

use common::Folder;

const FIRST: &str = "\u{feff}# Mine\r\nSHLB;->m()V+]LR;LY;,LX;\r\n\r\n  LA;";
const SECOND: &str = "PLB;->m()V+[LR;LZ;\n";
const BAD: &str = "LA;\nHLA;\nHLA;->m()V\n  HLA;->m(Q)V\n";
const PROGRAM: &str = r#"(func (export "main") (result i32) i32.const 7)"#;

#[test]
fn profiles_are_dumped_and_merged() {
    let folder = Folder::with(&[("a", FIRST), ("b", SECOND), ("empty", "")]);
    assert_eq!(folder.prints("profile check a b empty"), "");
    assert_eq!(folder.prints("profile dump a"), "HSLB;->m()V+]LR;LX;,LY;\nLA;\n");
    assert_eq!(folder.prints("profile dump b empty"), "# b\nPLB;->m()V+]LR;LZ;\n# empty\n");
    let merged = "HSPLB;->m()V+]LR;LX;,LY;,LZ;\nLA;\n";
    assert_eq!(folder.prints("profile merge a empty b"), merged);
    assert_eq!(folder.prints("profile merge b a -o b"), "");
    assert_eq!(folder.read("b"), merged);
}

#[test]
fn every_malformed_line_is_listed_and_nothing_is_written() {
    let folder = Folder::with(&[("a", FIRST), ("bad", BAD), ("p.wat", PROGRAM)]);
    for line in [
        "profile check bad a",
        "profile dump bad",
        "profile merge a bad -o a",
        "run p.wat --profile bad",
    ] {
        let (status, out, err) = folder.inlay(line);
        let places: Vec<_> = err.lines().map(|it| it.split(": ").nth(1).unwrap()).collect();
        assert_eq!((status, &*out, &*places), (1, "", &["bad:2:1", "bad:4:11"][..]), "{line}");
    }
    assert_eq!(folder.read("a"), FIRST);
}

#[test]
fn text_does_not_apply_to_webassembly() {
    let folder = Folder::with(&[("a", FIRST), ("p.wat", PROGRAM)]);
    let (status, out, err) = folder.inlay("run p.wat --profile a");
    assert!((status, &*out) == (0, "7\n") && err.contains("skipped all 2 rule(s)"), "{err}");
    folder.fails("run p.wat --profile a --record a", 2, "would overwrite the text profile");
}

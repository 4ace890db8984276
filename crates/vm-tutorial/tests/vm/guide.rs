//! Keeps `docs/tutorial.md` true.

use std::fs::read_to_string;

const CRATE: &str = env!("CARGO_MANIFEST_DIR");

/// The guide's code blocks in one language.
fn blocks(language: &str) -> Vec<String> {
    let guide = read_to_string(format!("{CRATE}/../../docs/tutorial.md")).unwrap();
    let blocks = guide.split("```").skip(1).step_by(2);
    let found: Vec<_> =
        blocks.filter_map(|it| Some(it.strip_prefix(language)?.trim().into())).collect();
    assert!(!found.is_empty());
    found
}

#[test]
fn each_excerpt_is_in_the_file_that_it_names() {
    let squeezed = |text: &str| text.split_whitespace().collect::<String>();
    for block in blocks("rust") {
        let (comment, excerpt) = block.split_once('\n').unwrap();
        let source = read_to_string(format!("{CRATE}/{}", &comment[3..])).unwrap();
        assert!(squeezed(&source).contains(&squeezed(excerpt)), "{block}");
    }
}

#[test]
fn each_program_prints_what_it_says() {
    for block in blocks("tut") {
        let said = block.lines().filter_map(|line| Some(line.split_once("// prints ")?.1));
        assert_eq!(crate::run(&block).output.lines().collect::<Vec<_>>(), said.collect::<Vec<_>>());
    }
}

//! The IR's text form. What is printed must parse to the same, and anything else must give an error
//! or a module that is valid, prints as itself and compiles.

use inlay_jit::ir::Module;
use inlay_jit::ir::verify::Verifier;
use inlay_jit::{Limits, Opcode, text};
use inlay_testkit::{Dice, check, generate};

use crate::{Seen, compile};

/// Tokens that generated modules seldom have, or that lie at the edge of what is allowed.
const ODDITIES: &str = "0 -1 1 4294967296 -9223372036854775809 0x 1e999 nan nan:0x1 -inf @ @main é \
    i32 i64 f32 f64 ref , : ( ) [ ] { } = + - * -> ; _ pin3 pin4 cold weight state version extern \
    func fast c runtime \r \u{feff} \0";

/// Checks a generated module, one with damaged tokens, or the bytes themselves.
pub fn check(bytes: &[u8], seen: &mut Seen) {
    // The damage is drawn first, since a module may use up all the bytes.
    let (head, tail) = bytes.split_at(bytes.len().min(80));
    let mut dice = Dice::new(head);
    let (variant, size) = (dice.any(), dice.pick(&[3, 10, 40]));
    let module = || generate(&mut Dice::new(tail), size);
    let source = match dice.below(8) {
        0 => return check::round_trip(&module(), 0).unwrap_or_else(|failure| panic!("{failure}")),
        1 => String::from_utf8_lossy(tail).into_owned(),
        2 | 3 => with_damaged_lines(&mut dice, &module().to_string()),
        4 => with_damaged_tokens(&mut dice, &module().to_string()),
        _ => with_exchanged_words(&mut dice, &module().to_string()),
    };
    match text::parse(&source, &Limits::default()) {
        Ok(module) => accepted(&source, &module, variant, seen),
        Err(error) => {
            let lines = 1 + source.matches(['\n', '\r']).count();
            assert!((1..=lines).contains(&error.line), "{error}\n{source}");
            assert!(!error.to_string().contains("internal error"), "{error}\n{source}");
            seen.note("refused");
        }
    }
}

fn accepted(source: &str, module: &Module, variant: u16, seen: &mut Seen) {
    seen.note("accepted");
    for (_, function) in module.functions() {
        Verifier::default().verify(function).unwrap_or_else(|error| panic!("{error}\n{source}"));
    }
    let printed = module.to_string();
    let again = text::parse(&printed, &Limits::default());
    let again = again.unwrap_or_else(|error| panic!("{error}\n{printed}"));
    assert_eq!(again.to_string(), printed, "\n{source}");
    compile::both_forms(module, variant).unwrap_or_else(|failure| panic!("{failure}\n{printed}"));
}

fn with_damaged_lines(dice: &mut Dice<'_>, source: &str) -> String {
    let whole: Vec<_> = source.split_inclusive('\n').collect();
    let mut lines = whole.clone();
    dice.damage(&mut lines, |dice| dice.pick(&whole));
    lines.concat()
}

/// Words and numbers, and each character between them.
fn tokens(source: &str) -> Vec<&str> {
    let (is_mark, mut start) = (|c: char| !c.is_alphanumeric() && c != '_', 0);
    let pieces = source
        .match_indices(is_mark)
        .flat_map(|(at, mark)| [&source[std::mem::replace(&mut start, at + mark.len())..at], mark]);
    pieces.filter(|piece| !piece.is_empty()).collect()
}

fn oddity(dice: &mut Dice<'_>) -> &'static str {
    match dice.one_in(2) {
        true => dice.pick(Opcode::ALL).name(),
        false => dice.pick(&Vec::from_iter(ODDITIES.split(' '))),
    }
}

fn with_damaged_tokens(dice: &mut Dice<'_>, source: &str) -> String {
    let mut tokens = tokens(source);
    dice.damage(&mut tokens, |dice| oddity(dice));
    tokens.concat()
}

/// Replaces a few words with others that start alike, which often leaves a valid and odd module.
fn with_exchanged_words(dice: &mut Dice<'_>, source: &str) -> String {
    let mut tokens = tokens(source);
    let kind = |token: &str| token.chars().next().map(|c| if c.is_numeric() { '0' } else { c });
    let words: Vec<_> = (0..tokens.len()).filter(|&at| tokens[at].len() > 1).collect();
    for _ in 0..dice.range(1..=3) {
        let at = dice.pick(&words);
        let other = dice.find(&words, |&other| kind(tokens[other]) == kind(tokens[at]));
        tokens[at] = if dice.one_in(6) { oddity(dice) } else { tokens[other.unwrap_or(at)] };
    }
    tokens.concat()
}

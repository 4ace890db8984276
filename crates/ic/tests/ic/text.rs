//! Reading, writing and merging text profiles.

use fastrand::Rng;
use inlay_ic::text::{Member, TextProfile};
use inlay_ic::{ProfileError, State};

pub const EVERY_FORM: &str = include_str!("fixtures/every-form.txt");

pub fn read(text: &str) -> TextProfile {
    TextProfile::from_bytes(text.as_bytes()).unwrap_or_else(|error| panic!("{text}: {error}"))
}

/// Also checks that the dump is a fixed point.
pub fn dump(profile: &TextProfile) -> String {
    let text = String::from_utf8(profile.to_bytes().unwrap().to_vec()).unwrap();
    assert_eq!(&read(&text), profile);
    assert_eq!(*read(&text).to_bytes().unwrap(), *text.as_bytes());
    text
}

fn errors(bytes: &[u8]) -> (TextProfile, Vec<String>) {
    let mut errors = Vec::new();
    let profile = TextProfile::read(bytes, |error| {
        errors.push(error.to_string());
        Ok(())
    });
    (profile.unwrap(), errors)
}

#[test]
fn stored_text_keeps_its_meaning() {
    let expected = "\
HLMain;->array([I)V+[I
HLMain;->arrays([LShape;)V+[LShape;,[LShape;
HLMain;->empty()V+
HLMain;->first(LShape;LPen;)I+]LPen;megamorphic_types]LShape;LCircle;,LSquare;][I[I
HLMain;->lost()V+missing_types
HLMain;->single(LShape;)I+LCircle;,LSquare;
HLMain;->single(LShape;)I+]LShape;LOval;
HLnaïve/Café;->with a space()V
HSPLMain;->plain(I[JLShape;)V
HSPLshapes/**->get*(**)?
LMain;
LMain;->flagless()V
Lshapes/*Kt;
S
SLMain;->*
SLMain;-><init>()V+]LInk;megamorphic_types]LPen;missing_types]LShape;][I[I
[[I
{boot}HLMain;->plain(I[JLShape;)V
{boot}LMain;
";
    let profile = read(EVERY_FORM);
    assert_eq!(dump(&profile), expected);
    let first = profile.rules().find(|it| it.member() == Member::Method("first(LShape;LPen;)I"));
    let groups: Vec<_> = first.unwrap().groups().map(|it| (it.receiver(), it.state())).collect();
    let states = [State::Megamorphic, State::Polymorphic, State::Monomorphic];
    assert!(groups.into_iter().eq(["LPen;", "LShape;", "[I"].map(Some).into_iter().zip(states)));
}

#[test]
fn the_way_a_file_is_saved_changes_nothing() {
    for saved in [
        format!("\u{feff}{EVERY_FORM}\u{feff}{EVERY_FORM}"),
        EVERY_FORM.replace('\n', "\r\n"),
        EVERY_FORM.replace('\n', "\r"),
        EVERY_FORM.replace('\n', " \t\n\n \n\t "),
        EVERY_FORM.trim_end().into(),
    ] {
        assert_eq!(read(&saved), read(EVERY_FORM));
    }
    assert_eq!(dump(&read("\u{feff}")), "");
}

#[test]
fn each_malformed_line_has_a_place_and_a_cause() {
    let long = format!("L{}*", "a".repeat(1024));
    for (line, column, cause) in [
        ("HXLA;->m()V", 2, "a flag"),
        ("HILA;->m()V", 2, "a flag"),
        ("HSP", 4, "the line ends"),
        ("  HLA;", 3, "takes no flags"),
        ("{a LA;", 7, "`}`"),
        ("L;", 2, "a class name"),
        ("Ljava.lang.A;", 6, "`/`"),
        ("Lé", 3, "`;`"),
        ("LA; # why", 4, "`->`"),
        ("[V", 2, "element type"),
        ("[I;", 3, "found ';'"),
        ("HLA;->", 7, "a method name"),
        ("HLA;-> m()V", 7, "a method name"),
        ("HLA;->m", 8, "`(`"),
        ("HLA;->m(V)V", 9, "a parameter type"),
        ("HLA;->m(I", 10, "a parameter type"),
        ("HLA;->m()", 10, "a return type"),
        ("HLA;->m()VV", 11, "`+`"),
        ("HLA;->*+LB;", 8, "`(`"),
        ("HLA;->m()V+LB;,", 16, "a type"),
        ("HLA;->m()V+LB;]LC;", 15, "`,` or the end"),
        ("HLA;->m()V+]", 13, "a receiver"),
        ("HLA;->m()V+]ILB;", 13, "a receiver"),
        ("HLA;->m()V+]LB;,LC;", 16, "a type"),
        ("HLA;->m()V+]LB;LC;LD;", 19, "`,`, `]`"),
        ("HLA;->m()V+]LB;LC*;", 18, "`;`"),
        ("HLA;->m()V+]LB;missing_types,LC;", 29, "no other item"),
        ("HLA;->m()V+[LB;", 12, "a group or an array"),
        ("HLA;->m()V+[LB;[LC;", 16, "a group or an array"),
        ("HLA;->m()V+[LB;[LC;[LD;LE;", 16, "a group or an array"),
        (&long, 1, "at most 1024"),
    ] {
        let (rest, found) = errors(format!("\u{feff}LZ;\r\n{line}\r\nHLZ;->m()V").as_bytes());
        assert_eq!(dump(&rest), "HLZ;->m()V\nLZ;\n");
        let is_right = found[0].starts_with(&format!("2:{column}: ")) && found[0].contains(cause);
        assert!(found.len() == 1 && is_right, "{line}: {found:?}");
    }
    assert_eq!(errors(b"# \xe9\nL\xe9;\n\n!").1[0], "2:2: the line is not UTF-8");
    assert_eq!(errors(b"# \xe9\nL\xe9;\n\n!").1.len(), 2);
    assert!(
        matches!(TextProfile::from_bytes(b"\n!\n!"), Err(ProfileError::Syntax(it)) if it.line == 2)
    );
}

#[test]
fn the_first_marker_is_read_wherever_it_has_one_meaning() {
    for (old, new) in [
        ("[LA;LB;[LC;LD;", "]LA;LB;]LC;LD;"),
        ("[LA;[LB;LC;", "]LA;]LB;LC;"),
        ("[LA;[LB;,LC;", "]LA;LC;,[LB;"),
        ("[LA;[LB;[LC;,LD;", "]LA;]LB;LD;,[LC;"),
        ("[LA;LB;,[LC;[LD;", "]LA;LB;,[LC;]LD;"),
        ("[LA;[LB;missing_types", "]LA;]LB;missing_types"),
        ("[LA;,LB;", "LB;,[LA;"),
    ] {
        assert_eq!(dump(&read(&format!("HLM;->m()V+{old}"))), format!("HLM;->m()V+{new}\n"));
    }
}

#[test]
fn a_merge_keeps_the_least_certain_state() {
    for (a, b, merged) in [
        ("", "LA;", "LA;"),
        ("LB;,LA;", "LB;,LC;,LD;", "LA;,LB;,LC;,LD;"),
        ("LA;,LB;", "LC;,LD;,LE;", "megamorphic_types"),
        ("LA;", "megamorphic_types", "megamorphic_types"),
        ("missing_types", "megamorphic_types", "missing_types"),
        ("missing_types", "LA;,LB;,LC;,LD;,LE;", "missing_types"),
    ] {
        let [a, b] =
            [("P", a), ("H", b)].map(|it| read(&format!("{}LM;->m()V+]LR;{}", it.0, it.1)));
        assert_eq!(dump(&a.merge(&b).unwrap()), format!("HPLM;->m()V+]LR;{merged}\n"));
        assert_eq!(a.merge(&b), b.merge(&a));
    }
}

fn class_matches(pattern: &str, descriptor: &str) -> bool {
    read(pattern).rules().next().unwrap().matches_class(descriptor)
}

#[test]
fn wildcards_agree_with_a_backtracking_matcher() {
    fn naive(pattern: &[u8], name: &[u8]) -> bool {
        let (fits, rest): (&[u8], _) = match pattern {
            [] => return name.is_empty(),
            [b'*', b'*', rest @ ..] => (b"ab[$-/;", rest),
            [b'*', rest @ ..] => (b"ab[$-", rest),
            [wanted, rest @ ..] => {
                let fits =
                    |it: &u8| if *wanted == b'?' { b"ab[".contains(it) } else { it == wanted };
                return name.first().is_some_and(fits) && naive(rest, &name[1..]);
            }
        };
        let most = name.iter().take_while(|it| fits.contains(it)).count();
        (0..=most).any(|taken| naive(rest, &name[taken..]))
    }
    let (mut rng, mut matched) = (Rng::with_seed(2), 0);
    for _ in 0..20_000 {
        let mut word = |from: &str| -> String {
            (0..rng.u32(..5)).map(|_| char::from(*rng.choice(from.as_bytes()).unwrap())).collect()
        };
        let pattern = format!("L{}*{}", word("ab/?*"), word("a$/;?**"));
        let name = format!("L{}{}", word("aab/"), word("ab[$-/;."));
        let expected = naive(pattern.as_bytes(), name.as_bytes());
        assert_eq!(class_matches(&pattern, &name), expected, "{pattern} {name}");
        matched += u32::from(expected);
    }
    assert!(matched > 500);
    // Backtracking would never finish this.
    assert!(!class_matches(&format!("L{}b", "**a".repeat(300)), &format!("L{}", "a".repeat(2000))));
}

#[test]
fn the_parts_of_a_signature_match_apart() {
    let matches = |pattern: &str, signature| {
        read(&format!("HLA;->{pattern}")).rules().next().unwrap().matches_method(signature)
    };
    assert!(matches("**(**)**", "<init>(La/B;[I)V") && matches("get*(?)*", "get$x(I)[J"));
    assert!(!matches("**(*)**", "m(La/B;)V") && !matches("**()**", "m(I)V"));
    assert!(!matches("m(**)?", "m()[I") && !matches("m(**)V", "mm()V"));
}

//! Text profiles: reading, dumping, merging and applying them.

use inlay_jit::ic::text::{Call, Symbols, TextProfile};
use inlay_jit::ic::{ClassId, MethodId};
use inlay_testkit::Dice;

use crate::Seen;

const CLASSES: [&str; 8] = ["LA;", "LB;", "Lp/C;", "Lp/q/D$1;", "Lé/E;", "LF;", "[I", "[LA;"];
const PATTERNS: [&str; 5] = ["L*;", "L**;", "Lp/**", "Lp/?;", "LMissing;"];
const METHODS: [&str; 4] = ["m()V", "<init>(I[JLA;)V", "get(Lp/C;)[I", "with a space()LB;"];
const MARKS: &str = "HSPL[]+,;()*?{}#->/. \t\r\n\0é\u{feff}";

/// A valid file must read whole. In any other, each line must read as it would alone.
pub fn check(bytes: &[u8], seen: &mut Seen) {
    let mut dice = Dice::new(bytes);
    let [first, second] = [(); 2].map(|()| dice.list(8, line).concat());
    let valid = TextProfile::from_bytes(first.as_bytes());
    let valid = valid.unwrap_or_else(|error| panic!("{error}\n{first}"));
    let mut file = second.into_bytes();
    match dice.below(4) {
        0 => file = dice.rest().to_vec(),
        _ => dice.damage(&mut file, |dice| dice.pick(MARKS.as_bytes())),
    }

    let (profile, errors) = read(&file);
    let lines: Vec<_> = file.split(|byte| b"\r\n".contains(byte)).map(read).collect();
    assert_eq!(lines.iter().map(|line| line.1).sum::<usize>(), errors);
    assert_eq!(TextProfile::union(lines.iter().map(|line| &line.0)).unwrap(), profile);
    assert_eq!(TextProfile::from_bytes(&file).is_ok(), errors == 0);
    seen.add("errors", errors);

    let merged = profile.merge(&valid).unwrap();
    assert_eq!(valid.merge(&profile).unwrap(), merged);
    assert_eq!(read(&[dump(&profile), first.into_bytes()].concat()), (read(&dump(&merged)).0, 0));
    let [part, whole] = [valid, merged].map(|profile| profile.resolve(&Program).unwrap());
    assert!(part.methods.iter().all(|&(method, _)| whole.flags(method).is_some()));
    seen.add("methods", whole.methods.len());
    let caches = whole.profile.methods().flat_map(|method| method.sites());
    seen.add("caches", caches.filter(|site| site.cache().is_some()).count());
}

/// The lines that are right, and the number of the others.
fn read(bytes: &[u8]) -> (TextProfile, usize) {
    let mut errors = 0;
    let profile = TextProfile::read(bytes, |error| {
        assert!(error.line > 0 && !error.to_string().is_empty());
        errors += 1;
        Ok(())
    });
    (profile.unwrap(), errors)
}

/// The text of a profile, which must be a fixed point.
pub(crate) fn dump(profile: &TextProfile) -> Vec<u8> {
    let text = profile.to_bytes().unwrap().to_vec();
    let again = TextProfile::from_bytes(&text);
    assert_eq!(again.as_ref(), Ok(profile), "\n{}", text.escape_ascii());
    assert_eq!(*again.unwrap().to_bytes().unwrap(), *text);
    text
}

fn line(dice: &mut Dice<'_>) -> String {
    let annotation = dice.pick(&["", "", "{boot}", "{a b}"]);
    let class = if dice.one_in(4) { dice.pick(&PATTERNS) } else { dice.pick(&CLASSES[..6]) };
    let flags = dice.pick(&["HSP", "H", "", "PS", "S"]);
    let method = match dice.below(8) {
        0 => return format!("{annotation}{}\n", dice.pick(&[class, "[I", "J"])),
        1 => return format!("{annotation}{flags}{class}->*\n"),
        2 => dice.pick(&["**(**)**", "?()*", "get*(**)[?"]),
        _ => dice.pick(&METHODS),
    };
    let list = |dice: &mut Dice<'_>| match dice.below(8) {
        6 => "megamorphic_types".to_owned(),
        7 => "missing_types".to_owned(),
        _ => dice.list(5, |dice| dice.pick(&CLASSES[..6])).join(","),
    };
    let group = |dice: &mut Dice<'_>| format!("]{}{}", dice.pick(&CLASSES), list(dice));
    let caches = match dice.below(4) {
        0 => String::new(),
        1 => format!("+{}", list(dice)),
        _ => format!("+{}", dice.list(3, group).concat()),
    };
    format!("{annotation}{flags}{class}->{method}{caches}{}", dice.pick(&["\n", "\r\n", " \n#\n"]))
}

/// Every class has every method, and method number `n` has `n` calls.
struct Program;

impl Symbols for Program {
    fn class(&self, descriptor: &str) -> Option<ClassId> {
        (0..).zip(CLASSES).find(|class| class.1 == descriptor).map(|class| ClassId(class.0))
    }

    fn class_names(&self) -> impl Iterator<Item = impl AsRef<str>> {
        CLASSES.into_iter()
    }

    fn method(&self, class: ClassId, signature: &str) -> Option<MethodId> {
        self.methods(class).find(|method| method.1.as_ref() == signature).map(|method| method.0)
    }

    fn methods(&self, class: ClassId) -> impl Iterator<Item = (MethodId, impl AsRef<str>)> {
        (class.0 * METHODS.len() as u32..).map(MethodId).zip(METHODS)
    }

    fn fingerprint(&self, method: MethodId) -> u64 {
        method.0.into()
    }

    fn calls(&self, method: MethodId) -> impl Iterator<Item = Call<impl AsRef<str>>> {
        (0..method.0 % 5).map(|position| Call {
            position,
            receiver: CLASSES[..3].get(position as usize),
            target: (position == 3).then_some(MethodId(1)),
        })
    }
}

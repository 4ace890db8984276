//! Recorded profiles: the binary format, merging and the way to text.

use inlay_jit::ic::text::TextProfile;
use inlay_jit::ic::{Profile, ProfileError};
use inlay_testkit::{Dice, profiles, seal};

use crate::{Seen, damaged, text_profile};

/// Where the header states the file's length.
const LENGTH: std::ops::Range<usize> = 12..20;

/// A file must read as what was written. A damaged one must be refused, or read as a sound profile.
pub fn check(bytes: &[u8], seen: &mut Seen) {
    let (head, tail) = bytes.split_at(bytes.len().min(64));
    let (mut dice, mut rest) = (Dice::new(head), Dice::new(tail));
    let [a, b, c] = [(); 3].map(|()| profiles::generate(&mut rest));
    let ab = a.merge(&b).unwrap();
    assert_eq!(ab, b.merge(&a).unwrap());
    assert_eq!(ab.merge(&c), a.merge(&b.merge(&c).unwrap()));
    sound(&a);

    let whole = a.to_bytes().unwrap();
    let mut file = match dice.one_in(8) {
        true => [&whole[..LENGTH.end], tail].concat(),
        false => damaged(&mut dice, &whole),
    };
    if file != *whole {
        assert!(Profile::from_bytes(&file).is_err(), "the damage was not noticed: {file:?}");
    }
    // With the right length and checksum, the damage reaches the rest of the reader.
    let length = (file.len() as u64).to_le_bytes();
    file.get_mut(LENGTH).into_iter().for_each(|stated| stated.copy_from_slice(&length));
    match Profile::from_bytes(&seal(file)) {
        Ok(profile) => {
            sound(&profile);
            assert_eq!(profile.merge(&b).ok(), b.merge(&profile).ok());
            seen.note("accepted");
        }
        Err(error) => {
            assert_ne!(error, ProfileError::OutOfMemory);
            seen.note("refused");
        }
    }
}

fn sound(profile: &Profile) {
    assert_eq!(Profile::from_bytes(&profile.to_bytes().unwrap()).as_ref(), Ok(profile));
    assert_eq!(profile.merge(&Profile::default()).as_ref(), Ok(profile));
    assert!(profile.to_string().lines().count() >= profile.methods().len());
    for method in profile.methods() {
        let found = profile.method(method.id(), method.fingerprint()).map(|it| it.index());
        assert_eq!(found, Some(method.index()));
        for site in method.sites() {
            let found = method.site(site.position(), site.kind());
            assert_eq!(found.map(|it| it.count()), Some(site.count()));
        }
    }
    let renumbered = profile.renumber(Some, Some).unwrap();
    assert_eq!(renumbered.methods().len(), profile.methods().len());
    text_profile::dump(&TextProfile::from_profile(profile).unwrap().0);
}

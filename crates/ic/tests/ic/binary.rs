use inlay_ic::{Profile, ProfileError};
use inlay_testkit::{profiles, seal};

use crate::VERSION_1;

#[test]
fn a_version_1_file_opens() {
    let profile = Profile::from_bytes(VERSION_1).unwrap();
    let dump = r#"method 1 "main", fingerprint 0xabc, entries 1
  @2 branch x10, taken x9, not taken x1
  @5 call x9
  @8 switch x35, case 0 x1, case 2 x30, default x4
  @9 virtual call x30, polymorphic, class 4 x20, class 3 "Größe\n" x10
  @9 type test x7, missing types, class 3 "Größe\n" x1
  @11 virtual call x0, uninitialised
  from @5: method 2 "forEach", fingerprint 0xdef, entries 9
    @3 indirect call x90, monomorphic, method 7 x90
    from @3: method 7, fingerprint 0xffffffffffffffff, entries 90
method 2 "forEach", fingerprint 0xdef, entries 1099511627776
  @3 indirect call x140, megamorphic, method 7 x90
"#;
    assert_eq!(profile.to_string(), dump);
    assert_eq!(*profile.to_bytes().unwrap(), *VERSION_1);
}

#[test]
fn every_truncation_is_named() {
    for length in 0..VERSION_1.len() {
        let error = Profile::from_bytes(&VERSION_1[..length]).unwrap_err();
        assert!(matches!(error, ProfileError::Truncated { found, .. } if found == length as u64));
    }
}

#[test]
fn every_flipped_bit_is_an_error() {
    for bit in 0..VERSION_1.len() * 8 {
        let mut bytes = VERSION_1.to_vec();
        bytes[bit / 8] ^= 1 << (bit % 8);
        match (bit / 8, Profile::from_bytes(&bytes).unwrap_err()) {
            (0..8, ProfileError::NotAProfile)
            | (8..12, ProfileError::UnknownVersion(_))
            | (12..20, ProfileError::Truncated { .. } | ProfileError::Malformed { .. })
            | (20.., ProfileError::Checksum) => {}
            (byte, error) => panic!("byte {byte}: {error}"),
        }
    }
}

#[test]
fn a_lie_under_a_good_checksum_is_named() {
    let records = |tag| VERSION_1.windows(4).position(|found| found == tag).unwrap() + 12;
    let (method, site, name) = (records(b"METH"), records(b"SITE"), records(b"NAME"));
    for (offset, patch, cause) in [
        (8, &[2][..], "unknown profile version 2"),
        (12, &[3, 0], "byte 12: the stated length is too short"),
        (12, &[24, 0], "byte 24: the file goes on past its stated length"),
        (method - 12, b"TRAP", "unknown profile section \"TRAP\""),
        (method - 8, &[255; 8], "a section is longer than the file"),
        (method - 8, &[27], "a record is cut short"),
        (method, &[0; 4], "byte 32: a method's caller does not come before it"),
        (method + 4, &[1], "a call position but no caller"),
        (site, &[4], "a site's method does not come before it"),
        (site + 8, &[6], "unknown kind or state"),
        (site + 9, &[3], "unknown kind or state"),
        (site + 8, &[2], "do not fit its kind"),
        (site + 8, &[3], "do not fit its kind"),
        (site + 9, &[1], "do not fit its kind"),
        (site + 22, &[1], "do not fit its kind"),
        (site + 18, &[255; 4], "a site's counts pass its section"),
        (name, &[2], "neither a method nor a class"),
        (name + 1, &[2], "method 2 has two different names"),
        (name + 5, &[255; 4], "a name is longer than its section"),
        (name + 9, &[255], "not UTF-8"),
    ] {
        let mut bytes = VERSION_1.to_vec();
        bytes[offset..][..patch.len()].copy_from_slice(patch);
        let error = Profile::from_bytes(&seal(bytes)).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}, not {cause}");
    }
}

#[test]
fn deep_nesting_needs_no_stack() {
    const DEPTH: u32 = 50_000;
    let mut bytes = VERSION_1[..12].to_vec();
    bytes.extend((36 + 28 * u64::from(DEPTH)).to_le_bytes());
    bytes.extend(b"METH".iter().chain(&(28 * u64::from(DEPTH)).to_le_bytes()));
    for index in 0..DEPTH {
        bytes.extend(index.wrapping_sub(1).to_le_bytes().iter().chain(&[0; 24]));
    }
    bytes.extend([0; 4]);
    let bytes = seal(bytes);
    let work = move || {
        let profile = Profile::from_bytes(&bytes).unwrap();
        let merged = profile.merge(&profiles::seeded(1)).unwrap();
        assert_eq!(Profile::from_bytes(&merged.to_bytes().unwrap()), Ok(merged));
        profile.to_string().lines().count()
    };
    let thread = std::thread::Builder::new().stack_size(16 << 10).spawn(work).unwrap();
    assert_eq!(thread.join().unwrap(), DEPTH as usize);
}

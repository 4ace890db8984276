use std::fs;

use inlay_ic::Profile;
use tempfile::tempdir;

use crate::VERSION_1;

fn sample() -> Profile {
    Profile::from_bytes(VERSION_1).unwrap()
}

#[test]
fn saving_replaces_the_file_and_leaves_no_other() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("run.profile");
    for profile in [sample(), Profile::default()] {
        profile.save(&path).unwrap();
        assert_eq!(Profile::load(&path).unwrap(), profile);
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }
}

#[test]
fn errors_name_the_file_and_the_cause() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("run.profile");
    let prefix = format!("{}: ", path.display());
    assert!(Profile::load(&path).unwrap_err().to_string().starts_with(&prefix));
    for (contents, cause) in [
        (&b"some text"[..], "not an Inlay profile"),
        (&[], "truncated"),
        (&VERSION_1[..100], "truncated: it has 100 bytes"),
        (&[VERSION_1, b"\n"].concat(), "past its stated length"),
    ] {
        fs::write(&path, contents).unwrap();
        let error = Profile::load(&path).unwrap_err().to_string();
        assert!(error.starts_with(&prefix) && error.contains(cause), "{error}");
    }
    let lost = folder.path().join("absent/run.profile");
    assert_eq!(sample().save(&lost).unwrap_err().path, lost);
    assert!(sample().save(&folder).unwrap_err().to_string().ends_with("not a regular file"));
}

#[test]
fn a_read_only_file_survives() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("run.profile");
    sample().save(&path).unwrap();
    let mut permissions = fs::metadata(&path).unwrap().permissions();
    permissions.set_readonly(true);
    fs::set_permissions(&path, permissions).unwrap();
    assert!(Profile::default().save(&path).unwrap_err().to_string().ends_with("read-only"));
    assert_eq!(fs::read(&path).unwrap(), VERSION_1);
}

#[test]
#[cfg(unix)]
fn links_and_permissions_are_kept() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = tempdir().unwrap();
    let [real, link, plain] = ["real", "link", "plain"].map(|name| folder.path().join(name));
    let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    symlink("real", &link).unwrap();
    fs::write(&plain, "").unwrap();
    Profile::default().save(&link).unwrap();
    assert_eq!(mode(&real), mode(&plain));

    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    let old = fs::File::open(&real).unwrap();
    sample().save(&link).unwrap();
    assert!(link.is_symlink());
    assert_eq!((mode(&real), fs::read(&real).unwrap()), (0o640, VERSION_1.to_vec()));
    // The old file was replaced, not written to.
    assert_eq!(old.metadata().unwrap().len(), Profile::default().to_bytes().unwrap().len() as u64);
}

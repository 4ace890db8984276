//! Standard streams and output files.

use std::fmt::Display;
use std::fs::{self, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use crate::failure::{Failure, Outcome};

/// Writes to standard output. A reader that has gone away is no fault.
pub fn print(text: impl Display) -> Outcome {
    print_bytes(text.to_string().as_bytes())
}

pub fn print_bytes(bytes: &[u8]) -> Outcome {
    let mut out = io::stdout().lock();
    match out.write_all(bytes).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::Input(format!("standard output: {error}")))
        }
        _ => Ok(()),
    }
}

/// Writes one line for each item.
pub fn print_lines(items: impl IntoIterator<Item = impl Display>) -> Outcome {
    items.into_iter().try_for_each(|item| print(format_args!("{item}\n")))
}

/// Writes a line to standard error, where a failure has nowhere to be reported.
pub fn note(line: impl Display) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}

/// A file that the command line may have given, and what a message calls it.
pub type Role<'a> = (&'a str, Option<&'a Path>);

/// Refuses to write a file that is one of `others` too.
pub fn keep_apart<'a>(
    (writer, out): Role<'_>,
    others: impl IntoIterator<Item = Role<'a>>,
) -> Outcome {
    match others.into_iter().find(|other| out.zip(other.1).is_some_and(|(a, b)| same_file(a, b))) {
        Some((other, _)) => Err(Failure::Usage(format!("{writer} would overwrite {other}"))),
        None => Ok(()),
    }
}

/// Whether two paths lead to one regular file, through any links, or name the same new one.
fn same_file(a: &Path, b: &Path) -> bool {
    match [a, b].map(fs::metadata) {
        [Ok(a), Ok(b)] => a.is_file() && (a.dev(), a.ino()) == (b.dev(), b.ino()),
        _ => std::path::absolute(a).ok() == std::path::absolute(b).ok(),
    }
}

/// Replaces a file in one step, so that a failure leaves the old one as it was.
pub fn save(path: &Path, contents: impl AsRef<[u8]>) -> io::Result<()> {
    let old = fs::metadata(path).ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return fs::write(path, contents);
    }
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let folder = fs::canonicalize(path.parent().unwrap_or(&path))?;
    let mut file = tempfile::Builder::new()
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder)
        // Its message would name the temporary file.
        .map_err(|error| io::Error::from(error.kind()))?;
    file.as_file_mut().write_all(contents.as_ref())?;
    if let Some(old) = old {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.persist(path).map(drop).map_err(|error| error.error)
}

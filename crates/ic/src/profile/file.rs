//! Profiles on disk.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::vec::Vec;

use super::binary::{HEADER_LEN, stated_length};
use super::{Profile, ProfileError};

/// As many symbolic links as Linux follows in one path.
const MAX_LINKS: usize = 40;

/// A profile file could not be read or written.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct FileError {
    /// The file.
    pub path: PathBuf,
    /// What went wrong.
    pub cause: FileCause,
}

/// The cause of a [`FileError`].
#[derive(Debug, thiserror::Error)]
pub enum FileCause {
    /// The system refused.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The contents are at fault, or memory ran out.
    #[error(transparent)]
    Profile(#[from] ProfileError),
}

impl Profile {
    /// Reads a profile file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, FileError> {
        let path = path.as_ref();
        read(path).map_err(|cause| FileError { path: path.into(), cause })
    }

    /// Writes a profile file, by renaming a complete new one over it. On failure an old file stays
    /// as it was.
    ///
    /// This follows symbolic links and keeps an old file's permissions. It refuses to replace a
    /// read-only file, or anything but a regular file.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), FileError> {
        let path = path.as_ref();
        let write = || Ok(replace(path, &self.to_bytes()?)?);
        write().map_err(|cause| FileError { path: path.into(), cause })
    }
}

fn read(path: &Path) -> Result<Profile, FileCause> {
    let (file, mut bytes) = (File::open(path)?, Vec::new());
    // The header comes first, so that a large file of another kind is refused at once.
    (&file).take(HEADER_LEN as u64).read_to_end(&mut bytes)?;
    file.take(stated_length(&bytes)?).read_to_end(&mut bytes)?;
    Ok(Profile::from_bytes(&bytes)?)
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let permissions = match fs::metadata(path) {
        Ok(old) if !old.is_file() => return Err(io::Error::other("not a regular file")),
        Ok(old) if old.permissions().readonly() => {
            return Err(io::Error::new(ErrorKind::PermissionDenied, "the file is read-only"));
        }
        Ok(old) => Some(old.permissions()),
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        Err(error) => return Err(error),
    };
    // Unlike `canonicalize`, this also follows a link to a file that does not exist yet.
    let mut path = std::path::absolute(path)?;
    for _ in 0..MAX_LINKS {
        let Ok(target) = fs::read_link(&path) else { break };
        path.pop();
        path.push(target);
    }
    let mut options = File::options();
    options.write(true).create_new(true);
    // Nobody may open the replacement of a private file before it has the old permissions.
    #[cfg(unix)]
    if permissions.is_some() {
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    }
    let folder = path.parent().unwrap_or(&path);
    let mut new = tempfile::Builder::new().make_in(folder, |name| options.open(name))?;
    let file = new.as_file_mut();
    file.write_all(bytes)?;
    if let Some(permissions) = permissions {
        file.set_permissions(permissions)?;
    }
    file.sync_all()?;
    new.persist(&path)?;
    Ok(())
}

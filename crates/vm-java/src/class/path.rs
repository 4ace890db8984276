//! Finds the JDK, and class files in folders, jars and jmods.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufReader, ErrorKind, Read};
use std::path::{Path, PathBuf};

use zip::ZipArchive;
use zip::result::ZipError;

use crate::error::Error;

/// No class file that a compiler writes comes near this size.
const MAX_CLASS_BYTES: u64 = 64 << 20;

/// The JDK that `JAVA_HOME` names, or else the one whose `java` is on the `PATH`.
pub fn find_jdk() -> Result<PathBuf, Error> {
    if let Some(home) = std::env::var_os("JAVA_HOME").filter(|home| !home.is_empty()) {
        return Ok(home.into());
    }
    let path = std::env::var_os("PATH").unwrap_or_default();
    let java = std::env::split_paths(&path).find_map(|dir| dir.join("java").canonicalize().ok());
    java.and_then(|java| Some(java.parent()?.parent()?.into())).ok_or(Error::NoJdk)
}

/// One entry of a class path.
pub struct Source {
    pub path: PathBuf,
    /// An archive, and the folder in it that holds the classes.
    archive: Option<(RefCell<ZipArchive<BufReader<File>>>, &'static str)>,
}

impl Source {
    pub fn open(path: &Path) -> Result<Self, Error> {
        if path.is_dir() {
            return Ok(Self { path: path.into(), archive: None });
        }
        let file = File::open(path).map_err(|error| Error::file(path, error))?;
        let archive = ZipArchive::new(BufReader::new(file))
            .map_err(|error| Error::file(path, format_args!("not a jar or jmod: {error}")))?;
        let folder = if path.extension().is_some_and(|it| it == "jmod") { "classes/" } else { "" };
        Ok(Self { path: path.into(), archive: Some((RefCell::new(archive), folder)) })
    }

    /// The file with this name, if it is here.
    pub fn read(&self, name: &str) -> io::Result<Option<Vec<u8>>> {
        if name.starts_with('/') || name.contains('\0') || name.split('/').any(|it| it == "..") {
            return Ok(None);
        }
        let Some((archive, folder)) = &self.archive else {
            return match File::open(self.path.join(name)) {
                // A plain file may have the name of a package.
                Err(error)
                    if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
                {
                    Ok(None)
                }
                file => read_whole(file?),
            };
        };
        match archive.borrow_mut().by_name(&format!("{folder}{name}")) {
            Err(ZipError::FileNotFound) => Ok(None),
            file => read_whole(file?),
        }
    }

    /// The entries that a jar's manifest adds to the class path, of which any may be missing.
    fn dependencies(&self) -> Vec<PathBuf> {
        let manifest =
            self.archive.as_ref().and_then(|_| self.read("META-INF/MANIFEST.MF").ok()?);
        let manifest = String::from_utf8_lossy(&manifest.unwrap_or_default()).replace("\r\n", "\n");
        // A line that starts with a space continues the one before it.
        let manifest = manifest.replace("\n ", "");
        let list = manifest.lines().find_map(|line| line.strip_prefix("Class-Path:"));
        let jar = self.path.canonicalize().unwrap_or_default();
        let entries = list.unwrap_or_default().split_whitespace();
        entries.map(|entry| jar.with_file_name(entry.trim_start_matches("file:"))).collect()
    }

    /// Opens a class path. Each jar is followed by those that its manifest names, as in the JDK.
    pub fn open_all<'a>(paths: impl Iterator<Item = &'a PathBuf>) -> Result<Vec<Self>, Error> {
        let (mut sources, mut seen) = (Vec::new(), BTreeSet::new());
        for path in paths {
            seen.extend(path.canonicalize());
            let mut pending = vec![Self::open(path)?];
            while let Some(source) = pending.pop() {
                let mut named = source.dependencies();
                named.retain(|path| path.canonicalize().is_ok_and(|path| seen.insert(path)));
                pending.extend(named.iter().rev().filter_map(|path| Self::open(path).ok()));
                sources.push(source);
            }
        }
        Ok(sources)
    }

    /// The names of the classes here, sorted.
    pub fn classes(&self) -> Result<Vec<String>, Error> {
        let mut files = Vec::new();
        if let Some((archive, folder)) = &self.archive {
            for name in archive.borrow().file_names() {
                let name = name.map_err(|error| Error::file(&self.path, error))?;
                files.extend(name.strip_prefix(folder).map(String::from));
            }
        } else {
            list(&self.path, "", &mut files).map_err(|error| Error::file(&self.path, error))?;
        }
        let names = files.iter().filter_map(|file| file.strip_suffix(".class"));
        let names = names.filter(|name| *name != "module-info" && !name.starts_with("META-INF/"));
        let mut names: Vec<_> = names.map(String::from).collect();
        names.sort();
        Ok(names)
    }
}

fn read_whole(file: impl Read) -> io::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    if file.take(MAX_CLASS_BYTES).read_to_end(&mut bytes)? as u64 == MAX_CLASS_BYTES {
        return Err(io::Error::other("a class or resource must be under 64 MiB"));
    }
    bytes.shrink_to_fit();
    Ok(Some(bytes))
}

fn list(dir: &Path, prefix: &str, files: &mut Vec<String>) -> io::Result<()> {
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        let name = format!("{prefix}{}", entry.file_name().display());
        if entry.file_type()?.is_dir() {
            list(&entry.path(), &format!("{name}/"), files)?;
        } else {
            files.push(name);
        }
    }
    Ok(())
}

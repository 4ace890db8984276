//! Starts the `inlay` binary.

use std::process::{Command, Stdio};
use std::{env, fs};

use tempfile::TempDir;

/// A folder of files, in which commands run.
pub struct Folder(pub TempDir);

/// The exit status, standard output and standard error.
pub type Printed = (i32, String, String);

impl Folder {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let folder = TempDir::new().unwrap();
        files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
        Self(folder)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    /// A binary for another machine starts through the runner that Cargo was given.
    pub fn command(&self, line: &str) -> Command {
        let runner = format!("CARGO_TARGET_{}_UNKNOWN_LINUX_GNU_RUNNER", env::consts::ARCH);
        let runner = env::var(runner.to_uppercase()).unwrap_or_default();
        let mut words = runner.split_whitespace().chain([env!("CARGO_BIN_EXE_inlay")]);
        let mut command = Command::new(words.next().unwrap());
        command.args(words).args(line.split_whitespace()).current_dir(&self.0);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn inlay(&self, line: &str) -> Printed {
        finish(&mut self.command(line))
    }

    #[track_caller]
    pub fn prints(&self, line: &str) -> String {
        let (status, out, err) = self.inlay(line);
        assert_eq!((status, &*err), (0, ""), "{line}");
        out
    }

    #[track_caller]
    pub fn fails(&self, line: &str, status: i32, message: &str) {
        let (found, out, err) = self.inlay(line);
        assert!(
            (found, &*out) == (status, "") && err.contains(message),
            "{line}: {found} {out}{err}"
        );
    }
}

pub fn finish(command: &mut Command) -> Printed {
    let output = command.output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (output.status.code().expect("a signal ended it"), out, err)
}

//! Profile files: `--profile`, `--record` and the `profile` command.

use std::path::{Path, PathBuf};

use inlay_jit::ic::{FileError, Profile};

use crate::failure::{Failure, Outcome};
use crate::options::{InlineOptions, ProfileAction};
use crate::output;

impl From<FileError> for Failure {
    fn from(error: FileError) -> Self {
        Self::Input(error.to_string())
    }
}

impl InlineOptions {
    /// Refuses a file to write that is also `program`, or has another use in this command.
    pub fn check(&self, program: &Path) -> Outcome {
        let [record, profile, log] = [&self.record, &self.profile, &self.log].map(Option::as_deref);
        output::keep_apart(("--record", record), [("the input", Some(program))])?;
        let others =
            [("the input", Some(program)), ("the profile", profile), ("the profile", record)];
        output::keep_apart(("--log", log), others)
    }

    /// What `--profile` names.
    pub fn load(&self) -> Outcome<Option<Profile>> {
        Ok(self.profile.as_ref().map(Profile::load).transpose()?)
    }

    /// Writes the profile that `snapshot` takes, if `--record` asks for one.
    pub fn save<E: std::fmt::Display>(
        &self,
        snapshot: impl FnOnce() -> Result<Profile, E>,
    ) -> Outcome {
        let Some(path) = &self.record else { return Ok(()) };
        Ok(snapshot().map_err(|cause| Failure::in_file(path, cause))?.save(path)?)
    }
}

/// The `profile` command.
pub fn command(action: &ProfileAction) -> Outcome {
    match action {
        ProfileAction::Check { files } => each(files, |_, _| Ok(())),
        ProfileAction::Dump { files } => each(files, |path, profile| {
            if files.len() > 1 {
                output::print(format_args!("{}:\n", path.display()))?;
            }
            output::print(profile)
        }),
        ProfileAction::Merge { files, output: out } => {
            let mut sum = Profile::default();
            each(files, |path, profile| {
                sum = sum.merge(&profile).map_err(|cause| Failure::in_file(path, cause))?;
                Ok(())
            })?;
            match out {
                Some(out) => Ok(sum.save(out)?),
                None => output::print(sum),
            }
        }
    }
}

/// Visits every file, even after a failure.
fn each(files: &[PathBuf], mut visit: impl FnMut(&Path, Profile) -> Outcome) -> Outcome {
    let outcomes = files.iter().map(|path| visit(path, Profile::load(path)?));
    outcomes
        .filter_map(Result::err)
        .map(Failure::report)
        .max()
        .map(Failure::Status)
        .map_or(Ok(()), Err)
}

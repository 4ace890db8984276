//! Profile files: `--profile`, `--record` and the `profile` command.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use inlay_jit::ic::text::TextProfile;
use inlay_jit::ic::{FileError, Profile, ProfileError, Stored};
use rustix::time::{ClockId, clock_gettime};

use crate::failure::{Failure, Outcome};
use crate::options::{InlineOptions, ProfileAction};
use crate::output;
use crate::stats::{Stats, milliseconds};

impl From<FileError> for Failure {
    fn from(error: FileError) -> Self {
        Self::Input(error.to_string())
    }
}

/// What has been read, and the processor time that it took to make sense of it.
#[derive(Default)]
pub struct Reading {
    bytes: usize,
    time: Duration,
}

fn processor_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

impl Reading {
    /// Reads a profile in either form. Every malformed line is reported, and is a failure.
    pub fn load(&mut self, path: &Path) -> Outcome<Stored> {
        let read = || -> io::Result<_> {
            let mut bytes = Vec::new();
            File::open(path)?.take(TextProfile::MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
            Ok(bytes)
        };
        let bytes = read().map_err(|error| Failure::in_file(path, error))?;
        let (start, mut status) = (processor_time(), None);
        let stored = if bytes.len() > TextProfile::MAX_BYTES {
            Err(ProfileError::TooLarge)
        } else if Profile::is_binary(&bytes) {
            Profile::from_bytes(&bytes).map(Stored::Recorded)
        } else {
            let report = |error| {
                status = Some(Failure::in_text(path, error).report());
                Ok(())
            };
            TextProfile::read(&bytes, report).map(Stored::Text)
        };
        self.bytes += bytes.len();
        self.time += processor_time().saturating_sub(start);
        let stored = stored.map_err(|cause| Failure::in_file(path, cause))?;
        status.map_or(Ok(stored), |status| Err(Failure::Status(status)))
    }

    /// Reads every file, even after a failure.
    fn each<'a>(
        &mut self,
        files: &'a [PathBuf],
        mut visit: impl FnMut(&'a Path, Stored) -> Outcome,
    ) -> Outcome {
        let outcomes = files.iter().map(|path| visit(path, self.load(path)?));
        let worst = outcomes.filter_map(Result::err).map(Failure::report).max();
        worst.map(Failure::Status).map_or(Ok(()), Err)
    }
}

/// Reads what `--profile` names. A recording may replace a recording, but not a person's text.
pub fn load_apart(path: &Path, record: Option<&Path>) -> Outcome<Stored> {
    let stored = Reading::default().load(path)?;
    if let Stored::Text(_) = stored {
        output::keep_apart(("--record", record), [("the text profile", Some(path))])?;
    }
    Ok(stored)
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

    /// What `--profile` names, for a program that has none of the names in a text profile.
    pub fn load(&self) -> Outcome<Option<Profile>> {
        let Some(path) = &self.profile else { return Ok(None) };
        match load_apart(path, self.record.as_deref())? {
            Stored::Recorded(profile) => Ok(Some(profile)),
            Stored::Text(text) => {
                let (path, rules) = (path.display(), text.rules().len());
                output::note(format_args!(
                    "warning: {path}: skipped all {rules} rule(s), since text names Java classes"
                ));
                Ok(None)
            }
        }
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
    let mut reading = Reading::default();
    match action {
        ProfileAction::Check { files, stats } => {
            let outcome = reading.each(files, |_, _| Ok(()));
            if *stats {
                let mut stats = Stats::default();
                stats.add("bytes", reading.bytes);
                stats.add("read_ms", milliseconds(reading.time));
                output::note(stats);
            }
            outcome
        }
        ProfileAction::Dump { files, counts } => reading.each(files, |path, stored| {
            let text = render(path, stored, *counts)?;
            if files.len() > 1 {
                output::print(format_args!("# {}\n", path.display().to_string().escape_debug()))?;
            }
            output::print(text)
        }),
        ProfileAction::Merge { files, output: out } => {
            let mut all = Vec::new();
            reading.each(files, |path, stored| {
                all.push((path, stored));
                Ok(())
            })?;
            match (merge(all, out.as_deref())?, out) {
                (Stored::Recorded(sum), Some(out)) => Ok(sum.save(out)?),
                (sum, Some(out)) => output::save(out, &render(out, sum, false)?)
                    .map_err(|error| Failure::in_file(out, error)),
                (sum, None) => output::print(render(&files[0], sum, false)?),
            }
        }
    }
}

/// The sum of recorded profiles, or the union if any is text.
fn merge(all: Vec<(&Path, Stored)>, out: Option<&Path>) -> Outcome<Stored> {
    let (mut texts, mut recorded) = (Vec::new(), Vec::new());
    for (path, stored) in all {
        match stored {
            Stored::Text(text) => texts.push(text),
            Stored::Recorded(profile) => recorded.push((path, profile)),
        }
    }
    let failure = |cause| Failure::Input(format!("cannot merge: {cause}"));
    if !texts.is_empty() {
        for (path, profile) in &recorded {
            output::keep_apart(("text", out), [("the counts of a recording", Some(*path))])?;
            texts.push(to_text(path, profile)?);
        }
        return TextProfile::union(&texts).map(Stored::Text).map_err(failure);
    }
    let profiles = recorded.iter().map(|(_, profile)| profile);
    if profiles.clone().all(Profile::has_text_names) {
        return Profile::merge_by_name(profiles).map(Stored::Recorded).map_err(failure);
    }
    let add = |sum: Profile, (path, profile): &(&Path, Profile)| {
        sum.merge(profile).map_err(|cause| Failure::in_file(path, cause))
    };
    recorded.iter().try_fold(Profile::default(), add).map(Stored::Recorded)
}

fn to_text(path: &Path, profile: &Profile) -> Outcome<TextProfile> {
    if !profile.has_text_names() {
        return Err(Failure::in_file(path, "it names no Java method, so it has no text form"));
    }
    let (text, unnamed) =
        TextProfile::from_profile(profile).map_err(|cause| Failure::in_file(path, cause))?;
    if unnamed != Default::default() {
        let path = path.display();
        output::note(format_args!("warning: {path}: text cannot hold some names ({unnamed})"));
    }
    Ok(text)
}

/// Android's text, unless the profile lacks the names for that or `counts` are wanted.
fn render(path: &Path, stored: Stored, counts: bool) -> Outcome<String> {
    let text = match stored {
        Stored::Text(text) => text,
        Stored::Recorded(it) if counts || !it.has_text_names() => return Ok(it.to_string()),
        Stored::Recorded(it) => to_text(path, &it)?,
    };
    let bytes = text.to_bytes().map_err(|cause| Failure::in_file(path, cause))?;
    crate::input::decode(path, bytes.to_vec())
}

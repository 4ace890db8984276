//! Measures text profiles: how fast they are read, and how much warm-up they save.

use std::fs;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::bench::Stats;
use crate::inlay::Inlay;
use crate::java::Jdk;
use crate::shell::Run;
use crate::workspace;

/// Small files are read repeatedly, up to this much or this often, to give a time worth measuring.
const BATCH_BYTES: usize = 10 << 20;
const BATCH_FILES: usize = 2000;
/// A run is at its peak once this many rounds in a row are within half again of its median round.
const STEADY_ROUNDS: usize = 20;

#[derive(clap::Args)]
pub struct Options {
    /// How many processes to start for each figure; the best counts
    #[arg(long, default_value = "9")]
    runs: NonZeroU32,
    /// Text profiles to read, beside those that the benchmark records
    files: Vec<PathBuf>,
}

/// `cargo xtask bench profiles`.
pub fn bench(&Options { runs, ref files }: &Options) -> Result<()> {
    let inlay = &Inlay::release()?;
    let scratch = workspace::target_dir()?.join("bench/profiles");
    fs::create_dir_all(&scratch)?;
    let mut files = files.clone();
    for program in ["Orders", "WarmUp"] {
        files.push(warm_up(inlay, &scratch, program, runs)?);
    }
    let texts =
        files.iter().map(|it| fs::read_to_string(it).with_context(|| it.display().to_string()));
    let largest = texts.collect::<Result<Vec<_>>>()?.into_iter().max_by_key(String::len);
    let copy = |copy| {
        largest
            .iter()
            .flat_map(|it| it.lines())
            .map(move |it| it.replacen(';', &format!("{copy};"), 1) + "\n")
    };
    files.push(scratch.join("ten-times-the-largest.txt"));
    fs::write(&files[files.len() - 1], (0..10).flat_map(copy).collect::<String>())?;

    println!("\n| Text profile, best of {runs} | Bytes | MB/s |\n|---|--:|--:|");
    for file in &files {
        let (bytes, mut best) = (fs::metadata(file)?.len() as usize, 0f64);
        let batch = vec![file; (BATCH_BYTES / bytes.max(1)).clamp(1, BATCH_FILES)];
        for _ in 0..runs.get() {
            let stats =
                Stats::of(&inlay.start("profile").args(["check", "--stats"]).args(&batch).read()?)?;
            best = best.max(stats.number("bytes")? / stats.number("read_ms")? / 1e3);
        }
        println!("| {} | {bytes} | {best:.0} |", file.file_name().unwrap_or_default().display());
    }
    Ok(())
}

/// Prints the times to peak speed, and gives the text profile.
fn warm_up(inlay: &Inlay, scratch: &Path, program: &str, runs: NonZeroU32) -> Result<PathBuf> {
    let source = workspace::root().join(format!("bench/profiles/{program}.java"));
    let jdk = Jdk::prepare()?;
    jdk.tool("javac").arg("-d").arg(scratch).arg(source).run()?;
    let java = |option: Option<(&str, &Path)>| {
        let mut command = inlay.start("java");
        command.envs(jdk.variables()).args(["--stats", "-cp"]).arg(scratch);
        option.inspect(|(name, file)| _ = command.arg(name).arg(file));
        command.arg(program).read()
    };
    let [recorded, text] = ["profile", "txt"].map(|it| scratch.join(program).with_extension(it));
    let expected = java(Some(("--record", &recorded)))?.stdout;
    fs::write(&text, inlay.start("profile").arg("dump").arg(&recorded).read()?.stdout)?;

    let cases = [("None", None), ("Text", Some(&*text)), ("Recorded", Some(&*recorded))];
    let mut best = cases.map(|_| [f64::INFINITY; 5]);
    for _ in 0..runs.get() {
        for ((_, profile), best) in cases.iter().zip(&mut best) {
            let printed = java(profile.map(|file| ("--profile", file)))?;
            let mut words = printed.stdout.split_whitespace();
            ensure!(words.next() == expected.split(' ').next(), "a profile changed the result");
            let rounds: Vec<f64> = words.map(str::parse).collect::<Result<_, _>>()?;
            let (slow, median) = peak(&rounds).context("the program never settled")?;
            let stats = Stats::of(&printed)?;
            let [applying, compiling] = [stats.number("profile_ms")?, stats.number("compile_ms")?];
            let to_peak = applying + rounds[..slow].iter().sum::<f64>() / 1e6;
            let figures = [slow as f64, to_peak, applying, compiling, median / 1e3];
            best.iter_mut().zip(figures).for_each(|(best, figure)| *best = best.min(figure));
        }
    }
    println!(
        "\n| Profile of `{program}`, best of {runs} | Rounds to peak | Time to peak, ms \
         | Of which applying it | All compiling, ms | Peak round, µs |\n|---|--:|--:|--:|--:|--:|"
    );
    for ((name, _), [slow, to_peak, applying, compiling, median]) in cases.iter().zip(best) {
        println!(
            "| {name} | {slow} | {to_peak:.1} | {applying:.1} | {compiling:.1} | {median:.2} |"
        );
    }
    Ok(text)
}

/// How many rounds come before the peak, and the median round.
fn peak(rounds: &[f64]) -> Option<(usize, f64)> {
    let mut sorted = rounds.to_vec();
    sorted.sort_by(f64::total_cmp);
    let median = *sorted.get(sorted.len() / 2)?;
    let is_steady = |window: &[f64]| window.iter().all(|&round| round <= 1.5 * median);
    Some((rounds.windows(STEADY_ROUNDS).position(is_steady)?, median))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_brief_fast_spell_is_not_the_peak() {
        let rounds = [&[90.0, 10.0, 10.0, 16.0][..], &[10.0; 30], &[50.0, 10.0]].concat();
        assert_eq!(super::peak(&rounds), Some((4, 10.0)));
        assert_eq!(super::peak(&rounds[..10]), None);
    }
}

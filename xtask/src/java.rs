//! Sets up the JDK and Scala, and measures the Java VM. `docs/java.md` states the method.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::inlay::Inlay;
use crate::report::{Column, table};
use crate::shell::{self, Run, announce};
use crate::workspace;

const SCALA: &str = "/usr/share/java/scala-library.jar";
/// The libraries that the benchmark's programs use, with their Debian packages.
const JARS: [(&str, &str); 4] = [
    (SCALA, "scala-library"),
    ("/usr/share/java/jzlib.jar", "libjzlib-java"),
    ("/usr/share/java/commons-math3.jar", "libcommons-math3-java"),
    ("/usr/share/java/guava.jar", "libguava-java"),
];
/// The programs that show one case each, and stay out of the mean.
const CASES: [&str; 2] = ["FourReceivers", "SharedLoop"];
const HOTSPOT: [&str; 2] = ["-XX:TieredStopAtLevel=1", "-XX:-TieredCompilation"];

pub struct Jdk(PathBuf);

impl Jdk {
    /// Debian's JDK 17 and Scala 2.11, installed if need be.
    pub fn prepare() -> Result<Self> {
        let arch = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
        let home = format!("/usr/lib/jvm/java-17-openjdk-{arch}");
        let library = format!("{home}/jmods/java.base.jmod");
        shell::require(&[(&library, "openjdk-17-jdk-headless"), ("scalac", "scala"), JARS[0]])?;
        Ok(Self(home.into()))
    }

    pub fn variables(&self) -> [(&str, &Path); 1] {
        [("JAVA_HOME", &self.0)]
    }

    pub fn tool(&self, name: &str) -> Command {
        Command::new(self.0.join("bin").join(name))
    }
}

#[derive(clap::Args)]
pub struct Options {
    /// How many processes to start for each program and engine; the best counts
    #[arg(long, default_value = "3")]
    runs: NonZeroU32,
    /// How long each process repeats its work, in milliseconds
    #[arg(long, default_value = "3000")]
    time: u32,
    /// Programs in bench/java [default: all]
    names: Vec<String>,
}

/// The best figures of Inlay, C1 and C2, in that order.
struct Row {
    name: String,
    run_ms: [f64; 3],
    /// Thousands of bytes of bytecode compiled in a second.
    speed: [f64; 3],
}

impl AsRef<str> for Row {
    fn as_ref(&self) -> &str {
        &self.name
    }
}

/// `cargo xtask bench java`.
pub fn bench(options: &Options) -> Result<()> {
    let jdk = Jdk::prepare()?;
    shell::require(&JARS)?;
    let inlay = Inlay::release()?;
    let (class_path, mut names) = build(&jdk)?;
    if let Some(unknown) = options.names.iter().find(|name| !names.contains(name)) {
        anyhow::bail!("there is no program {unknown}; choose from {}", names.join(", "));
    }
    names.retain(|name| options.names.is_empty() || options.names.contains(name));
    let row = |name| Row { name, run_ms: [f64::INFINITY; 3], speed: [0.0; 3] };
    let mut rows: Vec<_> = names.into_iter().map(row).collect();

    for round in 1..=options.runs.get() {
        announce(format!("round {round} of {}", options.runs));
        for row in &mut rows {
            let mut commands = [inlay.start("java"), jdk.tool("java"), jdk.tool("java")];
            commands[0].arg("--stats").envs(jdk.variables());
            for (command, compiler) in commands[1..].iter_mut().zip(HOTSPOT) {
                command.args([compiler, "-XX:+UseSerialGC", "-XX:+CITime"]);
            }
            let mut checksums = Vec::new();
            for (engine, command) in commands.iter_mut().enumerate() {
                command.args(["-cp", &class_path, &row.name, &options.time.to_string()]);
                let printed = command.read()?;
                let result = printed.stdout.lines().next().and_then(|line| line.split_once(' '));
                let (checksum, nanoseconds) = result.context("a program printed no result")?;
                checksums.push(checksum.to_owned());
                let speed = match engine {
                    0 => inlay_speed(&printed.stderr),
                    _ => hotspot_speed(&printed.stdout),
                };
                let speed = speed.context("an engine did not say how fast it compiled")?;
                row.run_ms[engine] = row.run_ms[engine].min(nanoseconds.parse::<f64>()? / 1e6);
                row.speed[engine] = row.speed[engine].max(speed / 1e3);
            }
            let agree = checksums.iter().all(|checksum| *checksum == checksums[0]);
            ensure!(agree, "{}: Inlay, C1 and C2 printed {checksums:?}", row.name);
        }
    }

    println!("\nInlay beside HotSpot 17 on {}: best of {}.", inlay.arch, options.runs);
    let (cases, programs): (Vec<_>, Vec<_>) =
        rows.into_iter().partition(|it| CASES.contains(&&*it.name));
    let engines = |rows: &[Row], figures: fn(&Row) -> [f64; 3]| {
        let column = |(title, engine): (&str, usize)| {
            Column::new(title, rows, |row| Some(figures(row)[engine]))
        };
        [("Inlay", 0), ("C1", 1), ("C2", 2)].map(column)
    };
    for (title, rows) in [("Run time, ms", &programs), ("Dispatch, ms", &cases)] {
        let [inlay, c1, c2] = engines(rows, |row| row.run_ms);
        print!("{}", table(title, rows, &[&inlay, &c1, &c2, &c1.over(&inlay), &c2.over(&inlay)]));
    }
    let [inlay, c1, c2] = engines(&programs, |row| row.speed);
    let columns = [&inlay, &c1, &c2, &inlay.over(&c1), &inlay.over(&c2)];
    print!("{}", table("Compiling, kB/s", &programs, &columns));
    Ok(())
}

/// Compiles the programs, and returns their class path and names.
fn build(jdk: &Jdk) -> Result<(String, Vec<String>)> {
    announce("compiling the Java and Scala programs");
    let classes = workspace::target_dir()?.join("bench/java");
    std::fs::create_dir_all(&classes)?;
    let class_path = format!("{}:{}", classes.display(), JARS.map(|jar| jar.0).join(":"));
    let sources = shell::entries(&workspace::root().join("bench/java"))?;
    let mut scalac = Command::new("scalac");
    scalac.arg("-nobootcp").envs(jdk.variables());
    for (mut compiler, extension) in [(jdk.tool("javac"), "java"), (scalac, "scala")] {
        let own = sources.iter().filter(|path| path.extension().is_some_and(|it| it == extension));
        compiler.args(["-cp", &class_path, "-d"]).arg(&classes).args(own).run()?;
    }
    let names = sources.iter().filter_map(|path| path.file_stem()?.to_str());
    Ok((class_path, names.filter(|&name| name != "Harness").map(String::from).collect()))
}

fn inlay_speed(stderr: &str) -> Option<f64> {
    let stats: Value = serde_json::from_str(stderr.lines().last()?).ok()?;
    Some(stats["bytecode_bytes"].as_f64()? / stats["compile_ms"].as_f64()? * 1e3)
}

/// HotSpot counts the bytes that it inlines too.
fn hotspot_speed(report: &str) -> Option<f64> {
    let rest = report.split_once("Average compilation speed :")?.1;
    rest.split_whitespace().next()?.parse().ok()
}

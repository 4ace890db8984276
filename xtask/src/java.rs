//! Sets up the JDK and Scala, and measures the Java VM. `docs/java.md` states the method.

use std::io::{BufRead, BufReader, Write};
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::inlay::Inlay;
use crate::report::{Column, table};
use crate::shell::{self, Run, announce};
use crate::workspace;

pub const SCALA: &str = "/usr/share/java/scala-library.jar";
/// The libraries that the benchmark's programs use, with their Debian packages.
const JARS: [(&str, &str); 9] = [
    (SCALA, "scala-library"),
    ("/usr/share/java/jzlib.jar", "libjzlib-java"),
    ("/usr/share/java/commons-math3.jar", "libcommons-math3-java"),
    ("/usr/share/java/guava.jar", "libguava-java"),
    ("/usr/share/java/asm-all.jar", "libasm-java"),
    ("/usr/share/java/commons-codec.jar", "libcommons-codec-java"),
    ("/usr/share/java/commons-compress.jar", "libcommons-compress-java"),
    ("/usr/share/java/jackson-core.jar", "libjackson2-core-java"),
    ("/usr/share/java/jsoup.jar", "libjsoup-java"),
];
/// The programs that show one case each, and stay out of the mean.
const CASES: [&str; 3] = ["FourReceivers", "SharedLoop", "SharedLoopOfLiterals"];
/// The programs whose argument names one of their loops, with the title of their table.
pub const LOOPS: [(&str, &str, &str); 2] = [
    (
        "ArrayLoops",
        "Array loops, µs",
        "prefix histogram sort distance relax sparse reverse interleave count points setters",
    ),
    (
        "ShortLived",
        "Short-lived objects, µs",
        "vectors iterators entries closures boxes pairs optionals",
    ),
];
const BATCH_MS: f64 = 100.0;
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
    #[arg(long, default_value = "1")]
    runs: NonZeroU32,
    /// How much CPU time each process gets, in tenths of a second
    #[arg(long, default_value = "40")]
    batches: NonZeroU32,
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
    let inlay = Inlay::release()?;
    let (class_path, mut names) = build(&jdk)?;
    let is_named = |name: &str, wanted: &String| name == wanted || program_of(name) == wanted;
    let is_known = |wanted: &&String| names.iter().any(|name| is_named(name, wanted));
    if let Some(unknown) = options.names.iter().find(|wanted| !is_known(wanted)) {
        anyhow::bail!("there is no program {unknown}; choose from {}", names.join(", "));
    }
    names.retain(|name| {
        options.names.is_empty() || options.names.iter().any(|it| is_named(name, it))
    });
    let row = |name| Row { name, run_ms: [f64::INFINITY; 3], speed: [0.0; 3] };
    let mut rows: Vec<_> = names.into_iter().map(row).collect();

    for round in 1..=options.runs.get() {
        announce(format!("round {round} of {}", options.runs));
        for row in &mut rows {
            let mut commands = [inlay.start("java"), jdk.tool("java"), jdk.tool("java")];
            commands[0].arg("--stats").envs(jdk.variables());
            for (command, compiler) in commands[1..].iter_mut().zip(HOTSPOT) {
                command.args([compiler, "-XX:+UseSerialGC", "-XX:+CITime", "-Xbatch"]);
                command.arg("-XX:-UseDynamicNumberOfCompilerThreads");
            }
            let mut checksums = Vec::new();
            for (engine, command) in commands.iter_mut().enumerate() {
                command.args(["-cp", &class_path]).args(row.name.split(' '));
                let measured = measure(command, options.batches);
                let (checksum, run_ms, speed) = measured.with_context(|| format!("{command:?}"))?;
                checksums.push(checksum);
                row.run_ms[engine] = row.run_ms[engine].min(run_ms);
                row.speed[engine] = row.speed[engine].max(speed);
            }
            let agree = checksums.iter().all(|checksum| *checksum == checksums[0]);
            ensure!(agree, "{}: Inlay, C1 and C2 printed {checksums:?}", row.name);
        }
    }

    println!("\nInlay beside HotSpot 17 on {}: best of {}.", inlay.arch, options.runs);
    let mut take = |is_wanted: &dyn Fn(&str) -> bool| {
        rows.extract_if(.., |row| is_wanted(program_of(&row.name))).collect::<Vec<_>>()
    };
    let loops = LOOPS.map(|(program, title, _)| (title, take(&|name| name == program)));
    let (cases, programs) = (take(&|name| CASES.contains(&name)), take(&|_| true));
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
    for (title, rows) in &loops {
        let [inlay, c1, c2] = engines(rows, |row| row.run_ms.map(|ms| ms * 1e3));
        print!("{}", table(title, rows, &[&inlay, &c1, &c2, &inlay.over(&c2)]));
    }
    let [inlay, c1, c2] = engines(&programs, |row| row.speed);
    let columns = [&inlay, &c1, &c2, &inlay.over(&c1), &inlay.over(&c2)];
    print!("{}", table("Compiling, kB/s", &programs, &columns));
    Ok(())
}

/// A name without the argument that may follow it.
pub fn program_of(name: &str) -> &str {
    name.split(' ').next().unwrap_or(name)
}

/// Compiles the programs, and returns their class path and names.
pub fn build(jdk: &Jdk) -> Result<(String, Vec<String>)> {
    shell::require(&JARS)?;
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
    let names = names.filter(|&name| name != "Harness").flat_map(|name| {
        match LOOPS.iter().find(|it| it.0 == name) {
            Some((_, _, loops)) => loops.split(' ').map(|it| format!("{name} {it}")).collect(),
            None => vec![name.to_owned()],
        }
    });
    Ok((class_path, names.collect()))
}

/// Has a program work in batches, and returns its checksum, the CPU milliseconds of one piece of work
/// in the best batch, and the bytes compiled in a millisecond.
pub fn measure(command: &mut Command, batches: NonZeroU32) -> Result<(String, f64, f64)> {
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let (mut input, output) =
        child.stdin.take().zip(child.stdout.take()).context("it has no pipes")?;
    let mut lines = BufReader::new(output).lines();
    let (mut checksum, mut count, mut best) = (String::new(), 1, f64::INFINITY);
    for _ in 0..batches.get() {
        let before = cpu_ms(child.id(), "")?;
        writeln!(input, "{count}")?;
        let Some(line) = lines.next() else { break };
        let each = (cpu_ms(child.id(), "")? - before) / f64::from(count);
        // A short batch could fall between two collections.
        if each * f64::from(count) > BATCH_MS / 2.0 {
            best = best.min(each);
        }
        (checksum, count) = (line?, (BATCH_MS / each).ceil().min(1e6) as u32);
    }
    let compiler_ms = cpu_ms(child.id(), "CompilerThre")?;
    drop(input);
    let report = lines.collect::<Result<String, _>>()?;
    let ended = child.wait_with_output()?;
    let stderr = String::from_utf8_lossy(&ended.stderr);
    ensure!(ended.status.success(), "it failed ({})\n{stderr}", ended.status);
    // Both count the bytes that they inline.
    let speed = || match report.split_once("Total compiled bytecodes  :") {
        Some((_, rest)) => Some(rest.split_whitespace().next()?.parse::<f64>().ok()? / compiler_ms),
        None => {
            let stats: Value = serde_json::from_str(stderr.lines().last()?).ok()?;
            Some(stats["bytecode_bytes"].as_f64()? / stats["compile_ms"].as_f64()?)
        }
    };
    Ok((checksum, best, speed().context("it did not say how much it compiled")?))
}

/// The CPU time so far of the threads of a process whose names contain `name`.
fn cpu_ms(process: u32, name: &str) -> Result<f64> {
    let mut total = 0.0;
    for thread in shell::entries(format!("/proc/{process}/task").as_ref())? {
        let read = |file| std::fs::read_to_string(thread.join(file)).unwrap_or_default();
        if read("comm").contains(name) {
            total +=
                read("schedstat").split(' ').next().and_then(|it| it.parse().ok()).unwrap_or(0.0);
        }
    }
    Ok(total / 1e6)
}

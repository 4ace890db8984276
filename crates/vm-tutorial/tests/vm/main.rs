//! Runs tutorial programs in every tier, in this process, so that they test whichever target it has.

mod guide;
mod inlining;
mod language;
mod modules;
mod objects;
mod speculation;

use inlay_stages::tutorial::oracle;
use inlay_vm_tutorial::{Config, Program, Report};

/// Compiles early, checks the compiler, and keeps its logs.
fn eager() -> Config<'static> {
    let mut config = Config::default();
    (config.threshold, config.self_check, config.log) = (100, true, true);
    config
}

struct Ran {
    program: Program,
    output: String,
    report: Report,
}

/// Runs a program, and checks that it does what the interpreter does.
fn run_with(source: &str, config: &Config<'_>) -> Ran {
    let program = Program::parse(source).unwrap();
    let (output, report) = oracle::agree(source, &program, config, &oracle::reference(&program));
    Ran { program, output, report }
}

fn run(source: &str) -> Ran {
    run_with(source, &eager())
}

impl Ran {
    /// The decisions of the last compilation of `root`, as `level name binding outcome`.
    fn decisions(&self, root: &str) -> Vec<String> {
        let name = |method| self.program.name(method).unwrap();
        let log = self.report.logs.iter().rfind(|log| name(log.root().unwrap()) == root);
        let decisions = log.unwrap_or_else(|| panic!("{root} was not compiled")).decisions().iter();
        let describe = |it: &inlay_jit::inline::Decision| match it.target {
            Some((method, binding)) => {
                format!("{} {} {} {}", it.level, name(method), binding.name(), it.outcome.name())
            }
            None => format!("{} {}", it.level, it.reason),
        };
        decisions.map(describe).collect()
    }
}

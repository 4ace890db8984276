//! The `inline-info` command.

use std::fmt::Write;
use std::path::PathBuf;

use clap::Args;
use inlay_jit::inline::info::{MethodFlags, Selector};
use inlay_vm_java::{ClassReport, Constant};

use crate::failure::{Failure, Outcome};
use crate::output;
use crate::stats::Stats;

/// Each flag's key in the statistics, and its word in the listing.
const FLAGS: [(MethodFlags, &str, &str); 4] = [
    (MethodFlags::FINAL, "effectively_final", "final"),
    (MethodFlags::STATIC_IMPL, "static_impl", "static-impl"),
    (MethodFlags::INLINE, "inline", "inline"),
    (MethodFlags::NO_INLINE, "noinline", "noinline"),
];

#[derive(Args)]
pub struct InfoOptions {
    /// A jar, a jmod or a folder of classes
    jar: PathBuf,
    /// End standard error with one line of JSON: the counts
    #[arg(long)]
    stats: bool,
}

#[derive(Default)]
struct Counts {
    classes: usize,
    with_attribute: usize,
    methods: usize,
    flags: [usize; FLAGS.len()],
    no_such_method: usize,
    payload_bytes: usize,
    written_back: usize,
    failed: usize,
}

pub fn command(options: &InfoOptions) -> Outcome {
    let (mut counts, mut text) = (Counts::default(), String::new());
    let listed = inlay_vm_java::read_inline_info(&options.jar, &mut |name, report| {
        let place = format!("{}: {}", options.jar.display(), name.escape_debug());
        counts.classes += 1;
        match report {
            Ok(None) => {}
            Ok(Some(report)) => {
                report.warning.inspect(|it| output::note(format_args!("warning: {place}: {it}")));
                counts.add(name, &report, &mut text);
            }
            Err(cause) => {
                counts.failed += 1;
                Failure::Input(format!("{place}: {cause}")).report();
            }
        }
    });
    let printed = listed.map_err(|it| Failure::Input(it.to_string())).and(output::print(text));
    let status = printed.map_or_else(Failure::report, |()| u8::from(counts.failed > 0));
    if options.stats {
        output::note(counts.stats());
    }
    if status == 0 { Ok(()) } else { Err(Failure::Status(status)) }
}

fn signature(Selector { name, descriptor }: &Selector<Constant<'_>>) -> String {
    format!("{}{}", name.text.escape_debug(), descriptor.text.escape_debug())
}

impl Counts {
    /// Counts one class, and lists it in `out`.
    fn add(&mut self, name: &str, report: &ClassReport<'_>, out: &mut String) {
        let ClassReport { info, bytes, .. } = report;
        self.with_attribute += 1;
        self.payload_bytes += bytes.len();
        let again = info.to_bytes(|constant| Some(constant.index));
        self.written_back += usize::from(again.is_ok_and(|again| *again == **bytes));

        out.extend(name.escape_debug());
        out.extend(info.class.is_final.then_some(" final"));
        out.extend(
            info.class.self_type.iter().map(|it| format!(" self={}", it.text.escape_debug())),
        );
        out.extend(info.class.single_abstract.iter().map(|it| format!(" sam={}", signature(it))));
        for (selector, flags) in info.methods() {
            self.methods += 1;
            let _ = write!(out, "\n  {}", signature(selector));
            for ((flag, _, word), count) in FLAGS.into_iter().zip(&mut self.flags) {
                if flags.contains(flag) {
                    *count += 1;
                    out.extend([" ", word]);
                }
            }
            if !report.has_method(selector) {
                self.no_such_method += 1;
                out.push_str(" (no such method)");
            }
        }
        out.push('\n');
    }

    fn stats(&self) -> Stats {
        let mut stats = Stats::default();
        stats.add("classes", self.classes);
        stats.add("with_attribute", self.with_attribute);
        stats.add("methods", self.methods);
        FLAGS.iter().zip(self.flags).for_each(|(flag, count)| stats.add(flag.1, count));
        stats.add("no_such_method", self.no_such_method);
        stats.add("payload_bytes", self.payload_bytes);
        stats.add("written_back", self.written_back);
        stats.add("failed", self.failed);
        stats
    }
}

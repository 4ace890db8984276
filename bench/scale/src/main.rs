//! `cargo xtask bench scale`: compiles each shape at a tenth of its size and in full.

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, ValueEnum};
use inlay_jit::Limits;
use inlay_jit::aarch64::Aarch64;
use inlay_jit::x86_64::X86_64;
use inlay_scale::heap::{Metered, peak_of};
use inlay_scale::shapes::{self, Shape};
use inlay_scale::{Input, Route};
use rustix::time::{ClockId, clock_gettime};

#[global_allocator]
static HEAP: Metered = Metered;

#[derive(Clone, Copy, ValueEnum)]
enum Arch {
    #[value(name = "x86_64")]
    X86_64,
    Aarch64,
}

/// Measures how the time and memory of compiling grow with the size of one function
#[derive(Parser)]
#[command(bin_name = "cargo xtask bench scale")]
struct Options {
    /// The interfaces to compile through [default: all]
    #[arg(long, value_delimiter = ',')]
    route: Vec<Route>,
    /// The instruction set to compile for
    #[arg(long, default_value = "x86_64")]
    target: Arch,
    /// How many times to compile each program; the best time counts
    #[arg(long, default_value = "3", value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// The full size, in place of each shape's own
    #[arg(long, value_parser = clap::value_parser!(u32).range(10..))]
    size: Option<u32>,
    /// Also write each full-size program to this folder, as WebAssembly or text IR
    #[arg(long, value_name = "DIR")]
    keep: Option<PathBuf>,
    /// The shapes to measure [default: all]
    #[arg(value_parser = shape_named)]
    shapes: Vec<&'static Shape>,
}

fn shape_named(name: &str) -> Result<&'static Shape, String> {
    let names = Vec::from_iter(shapes::ALL.iter().map(|shape| shape.name));
    shapes::named(name).ok_or_else(|| format!("the shapes are {}", names.join(", ")))
}

fn thread_milliseconds() -> f64 {
    let now = clock_gettime(ClockId::ThreadCPUTime);
    now.tv_sec as f64 * 1e3 + now.tv_nsec as f64 / 1e6
}

/// The best time in milliseconds, and the peak heap in megabytes.
fn measure(
    options: &Options,
    shape: &Shape,
    route: Route,
    size: u32,
) -> Result<[f64; 2], Box<dyn Error>> {
    let program = (shape.write)(size);
    let mut input = route.prepare(&program)?;
    match (&options.keep, &input) {
        (Some(dir), Input::Text(text)) => {
            std::fs::write(dir.join(shape.name).with_extension("ir"), text)?
        }
        (Some(dir), Input::Wasm(binary, _)) => {
            std::fs::write(dir.join(shape.name).with_extension("wasm"), binary)?
        }
        _ => {}
    }
    let (mut best, mut peak) = (f64::MAX, 0);
    for _ in 0..options.runs {
        let (start, outcome);
        start = thread_milliseconds();
        (outcome, peak) = peak_of(|| match options.target {
            Arch::X86_64 => input.compile(X86_64::default(), Limits::default()),
            Arch::Aarch64 => input.compile(Aarch64::default(), Limits::default()),
        });
        best = best.min(thread_milliseconds() - start);
        outcome?;
    }
    Ok([best, peak as f64 / 1e6])
}

fn main() -> ExitCode {
    let (options, mut status) = (Options::parse(), ExitCode::SUCCESS);
    // The C library would keep the pages of a small run for the next, but not those of a large one.
    #[cfg(target_env = "gnu")]
    // SAFETY: this only tunes the allocator, and no other thread is running.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 1 << 16)
    };
    let routes = if options.route.is_empty() { &Route::ALL } else { &options.route[..] };
    let all = Vec::from_iter(shapes::ALL);
    println!("| Shape | n | Route | ms, n/10 | ms, n | Ratio | MB, n/10 | MB, n | Ratio |");
    println!("|---|--:|---|--:|--:|--:|--:|--:|--:|");
    for shape in if options.shapes.is_empty() { &all } else { &options.shapes } {
        let size = options.size.unwrap_or(shape.size);
        for &route in routes {
            let both = measure(&options, shape, route, size / 10)
                .and_then(|small| Ok((small, measure(&options, shape, route, size)?)));
            print!("| {} | {size} | {route:?} |", shape.name);
            match both {
                Ok((small, large)) => {
                    for (small, large) in small.into_iter().zip(large) {
                        print!(" {small:.1} | {large:.1} | {:.1} |", large / small);
                    }
                }
                Err(error) => {
                    print!(" {error} |");
                    status = ExitCode::FAILURE;
                }
            }
            println!();
        }
    }
    status
}

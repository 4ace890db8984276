//! One page that shows how each function was compiled.
//!
//! All of its text is written here, escaped. The script only colours it and ties it together, from
//! the source position that each line carries.

mod calls;
mod graph;
mod passes;
mod source;

use alloc::collections::BTreeSet;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt::{self, Display, Formatter, Write};

use inlay_codegen::Target;
use inlay_ir::SourcePos;

use self::calls::Calls;
use self::source::{Excerpt, Files};
use crate::disasm::write_named;
use crate::sources::{printable, replacing};
use crate::{Compiled, Disassemble, Sources};

/// What [`html`] shows.
#[derive(Clone, Copy)]
pub struct Page<'a> {
    /// The name of the program.
    pub title: &'a str,
    /// Its functions, best compiled with `Settings::positions`.
    pub functions: &'a [Compiled],
    /// Their names and lines.
    pub sources: &'a dyn Sources,
    /// The path and text of each source file that is at hand.
    pub files: &'a [(&'a str, &'a str)],
}

/// An HTML document that needs no other file. For each function it has the inlining tree, the source,
/// the control-flow graph and the IR after each pass, and the machine code.
pub fn html<'a, T: Target + Disassemble>(_target: &T, page: Page<'a>) -> impl Display + use<'a, T> {
    fmt::from_fn(move |f| {
        write!(
            f,
            include_str!("head.html"),
            title = escaped(printable(page.title)),
            target = T::NAME,
            style = include_str!("page.css"),
        )?;
        for (index, function) in page.functions.iter().enumerate() {
            let name = escaped(function.routine().name(page.sources));
            let (size, inlined) = (function.code.bytes.len(), function.log.inlined());
            write!(f, "<a href=\"#f{index}\" data-inlined=\"{inlined}\">")?;
            writeln!(f, "<span>{name}</span><small>{size}</small></a>")?;
        }
        f.write_str("</div></nav>\n<main>\n")?;
        if page.functions.is_empty() {
            f.write_str("<p class=\"empty\">There are no functions.</p>\n")?;
        }
        let files = Files::new(page.files);
        for (index, function) in page.functions.iter().enumerate() {
            writeln!(f, "<section id=\"f{index}\" hidden>")?;
            write_function::<T>(f, function, page.sources, &files)?;
            f.write_str("</section>\n")?;
        }
        let script = include_str!("page.js");
        writeln!(f, "</main>\n<footer></footer>\n<script>\n{script}</script>\n</body>\n</html>")
    })
}

fn write_function<T: Disassemble>(
    f: &mut Formatter<'_>,
    function: &Compiled,
    sources: &dyn Sources,
    files: &Files<'_>,
) -> fmt::Result {
    let (routine, code) = (function.routine(), &function.code);
    let in_ir = function.passes.iter().flat_map(|(_, ir)| ir.positions.iter().copied());
    let in_code = code.metadata().positions().map(|(_, pos)| pos);
    let positions = BTreeSet::from_iter(in_ir.chain(in_code).map(|pos| pos.0));
    let lines = |pos| routine.chain(SourcePos(pos)).filter_map(|at| sources.line(at));
    let excerpt = Excerpt::new(files, positions.iter().flat_map(|&pos| lines(pos)));
    let calls = Calls::new(&function.log);

    writeln!(
        f,
        "<div class=\"title\"><h2>{}</h2><span><b>{}</b> bytes of code</span>\
         <span><b>{}</b> bytes of frame</span><span><b>{}</b> inlined</span></div>",
        escaped(routine.name(sources)),
        code.bytes.len(),
        code.frame_bytes,
        function.log.inlined(),
    )?;
    f.write_str("<div class=\"panes\"><div class=\"column\">\n")?;
    pane(f, "calls", "Inlining", |f| calls.write(f, sources))?;
    if !excerpt.is_empty() {
        pane(f, "source", "Source", |f| excerpt.write(f))?;
    }
    f.write_str("</div>\n")?;
    passes::write(f, &function.passes, sources)?;
    pane(f, "code", "Machine code", |f| {
        let (mut listing, metadata) = (Listing::default(), code.metadata());
        write_named::<T>(&mut listing.text, code, sources, &mut |_, offset| {
            listing.positions.push(metadata.position(offset));
            Ok(())
        })?;
        listing.fmt(f)
    })?;

    // For each position: the rows of the source and the calls that it lies in, and its description.
    f.write_str("</div>\n<pre class=\"places\" hidden>")?;
    for &pos in &positions {
        let rows = spaced(lines(pos).filter_map(|line| excerpt.row(line)).collect());
        let calls = spaced(calls.around(routine.chain(SourcePos(pos))));
        writeln!(f, "{pos}\t{rows}\t{calls}\t{}", escaped(routine.place(SourcePos(pos), sources)))?;
    }
    f.write_str("</pre>\n")
}

fn pane(
    f: &mut Formatter<'_>,
    class: &str,
    heading: impl Display,
    body: impl FnOnce(&mut Formatter<'_>) -> fmt::Result,
) -> fmt::Result {
    write!(f, "<div class=\"pane {class}\"><h3>{heading}</h3><div class=\"body\" tabindex=\"0\">")?;
    body(f)?;
    f.write_str("</div></div>\n")
}

/// Lines of text, each with its source position if it has one.
#[derive(Default, PartialEq, Eq)]
struct Listing {
    text: String,
    positions: Vec<Option<SourcePos>>,
}

impl Display for Listing {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str("<pre data-positions=\"")?;
        for pos in &self.positions {
            pos.map_or(Ok(()), |pos| write!(f, "{}", pos.0))?;
            f.write_char(',')?;
        }
        write!(f, "\">{}</pre>", escaped(&self.text))
    }
}

fn spaced(numbers: Vec<usize>) -> impl Display {
    fmt::from_fn(move |f| numbers.iter().try_for_each(|number| write!(f, "{number} ")))
}

/// Keeps text from being read as markup, in an element or in a quoted attribute.
fn escaped(text: impl Display) -> impl Display {
    replacing(text, |c| match c {
        '<' => Some("&lt;"),
        '>' => Some("&gt;"),
        '&' => Some("&amp;"),
        '"' => Some("&quot;"),
        '\n' | '\t' => None,
        _ => c.is_control().then_some("\u{fffd}"),
    })
}

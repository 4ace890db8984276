//! The graph and the IR after each pass.

use alloc::string::String;
use alloc::vec::Vec;
use core::fmt::{self, Formatter, Write};

use inlay_ir::{Function, SourcePos, Symbol};

use super::{Listing, escaped, graph, pane};
use crate::Sources;

/// Writes both panes. A pass that changed nothing has a tab, and shares what the one before shows.
pub fn write(
    f: &mut Formatter<'_>,
    passes: &[(&str, Function)],
    sources: &dyn Sources,
) -> fmt::Result {
    let (mut shown, mut tabs) = (Vec::<(&Function, Listing)>::new(), String::from("IR "));
    for (name, function) in passes {
        let listing = listing(function, sources)?;
        let is_new = shown.last().is_none_or(|last| last.1 != listing);
        let count = listing.positions.iter().flatten().count();
        let note =
            fmt::from_fn(|f| if is_new { write!(f, "{count}") } else { f.write_str("no change") });
        shown.extend(is_new.then_some((function, listing)));
        let (index, name) = (shown.len() - 1, escaped(name));
        write!(tabs, "<button data-version=\"{index}\">{name} <small>{note}</small></button>")?;
    }
    pane(f, "graph", "Control flow", |f| {
        shown.iter().try_for_each(|(function, _)| graph::write(f, function))
    })?;
    pane(f, "ir", tabs, |f| shown.iter().try_for_each(|(_, listing)| write!(f, "{listing}")))
}

/// The text form, with names for its symbols and with its positions taken out.
fn listing(function: &Function, sources: &dyn Sources) -> Result<Listing, fmt::Error> {
    let (mut text, mut listing) = (String::new(), Listing::default());
    write!(text, "{function}")?;
    for line in text.lines() {
        let placed =
            line.rsplit_once(" at ").and_then(|(line, pos)| Some((line, pos.parse().ok()?)));
        let (line, pos) = placed.unwrap_or((line, 0));
        let is_declaration = line.contains(" = state ") || line.contains(" = slot ");
        listing
            .positions
            .push((line.starts_with(' ') && !is_declaration).then_some(SourcePos(pos)));

        let mut parts = line.split('@');
        listing.text.extend(parts.next());
        for part in parts {
            let rest = part.trim_start_matches(|c: char| c.is_ascii_digit());
            let symbol = Symbol(part[..part.len() - rest.len()].parse().or(Err(fmt::Error))?);
            write!(listing.text, "@{}{rest}", sources.symbol_name(symbol))?;
        }
        listing.text.push('\n');
    }
    Ok(listing)
}

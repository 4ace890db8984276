//! The notes for the sites of a function's metadata.

use core::fmt::{self, Write};

use inlay_codegen::metadata::{Located, Location, Site};
use inlay_codegen::reg::Reg;
use inlay_ir::text::Literal;

type RegisterName = fn(&mut dyn Write, Reg) -> fmt::Result;

/// Writes a safepoint with its references and landing, or an exit with its frames, innermost first.
pub fn write_site(out: &mut dyn Write, site: &Site<'_>, name: RegisterName) -> fmt::Result {
    let Some(exit) = site.exit.clone() else {
        write!(out, "safepoint @{}", site.pos.0)?;
        let (registers, slots) = (site.references.registers.iter(), site.references.slots());
        let places = registers.map(Location::Register).chain(slots.map(Location::Stack));
        let ty = inlay_ir::Type::Ref;
        if places.clone().next().is_some() {
            write_list(out, places.map(|location| Some(Located { ty, location })), name)?;
        }
        return site.landing.map_or(Ok(()), |landing| write!(out, " catches at {landing:#x}"));
    };
    write!(out, "deopt {}:", exit.reason)?;
    for (depth, frame) in exit.frames.enumerate() {
        out.write_str(if depth == 0 { " " } else { " in " })?;
        write!(out, "{} {} {}", frame.method, frame.pos, frame.resume)?;
        write_list(out, frame.locals, name)?;
        if frame.stack.len() > 0 {
            write_list(out, frame.stack, name)?;
        }
    }
    Ok(())
}

fn write_list(
    out: &mut dyn Write,
    values: impl Iterator<Item = Option<Located>>,
    name: RegisterName,
) -> fmt::Result {
    out.write_str(" [")?;
    for (index, value) in values.enumerate() {
        out.write_str(if index == 0 { "" } else { ", " })?;
        let Some(Located { ty, location }) = value else {
            out.write_str("_")?;
            continue;
        };
        match location {
            Location::Constant(bits) => write!(out, "{}", Literal { ty, bits }),
            Location::Register(reg) => name(out, reg),
            Location::Stack(offset) => write!(out, "[sp+{offset}]"),
            Location::FrameAddress(offset) => write!(out, "sp+{offset}"),
        }?;
        write!(out, ":{ty}")?;
    }
    out.write_str("]")
}

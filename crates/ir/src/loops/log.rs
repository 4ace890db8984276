//! The loop trees of one compilation, for its log.

use core::fmt::{self, Display, Formatter};

use inlay_base::{Id, IdVec, OutOfMemory, Vec};

use super::{Loop, LoopData, Loops};
use crate::Block;

/// Which part of a split loop this is. The others name the head of the main loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// The trips before the checks are sure to pass.
    Pre(Block),
    /// The trips that need no checks.
    Main,
    /// The trips that are left.
    Post(Block),
}

/// One loop of one round.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LoggedLoop {
    /// The round, from 0 for the function as it was built.
    pub round: u32,
    /// How many loops are around it.
    pub depth: u32,
    /// Its head.
    pub head: Block,
    /// Whether it has no loop inside.
    pub is_innermost: bool,
    /// Whether it has more than one entry.
    pub is_irreducible: bool,
    /// What it is of a split loop.
    pub part: Option<Part>,
}

/// The loops of a function in each round of optimisation.
#[derive(Debug, Default)]
pub struct LoopLog {
    /// Each loop comes before those inside it.
    pub loops: Vec<LoggedLoop>,
    /// For each loop, the size of its subtree, and later the place and depth of its next child.
    places: IdVec<Loop, (usize, u32)>,
}

impl LoopLog {
    /// Adds a round. `part_of` says what the loop with a given head is.
    pub fn add_round(
        &mut self,
        loops: &Loops,
        part_of: impl Fn(Block) -> Option<Part>,
    ) -> Result<(), OutOfMemory> {
        let round = self.loops.last().map_or(0, |last| last.round + 1);
        self.places.reset(loops.all.len(), (1, 0))?;
        for id in loops.all.ids().filter(|&id| loops.all[id].parent != Loop::NONE) {
            self.places[loops.all[id].parent].0 += self.places[id].0;
        }
        // Each loop takes a run of places, for its whole subtree, from that of its parent.
        let mut top = (self.loops.len(), 0);
        for id in loops.all.ids().rev() {
            let LoopData { head, parent, is_innermost, is_irreducible, .. } = loops.all[id];
            let size = self.places[id].0;
            let around = self.places.get_mut(parent.index()).unwrap_or(&mut top);
            let (place, depth) = *around;
            around.0 += size;
            self.places[id] = (place + 1, depth + 1);
            let part = part_of(head);
            let logged = LoggedLoop { round, depth, head, is_innermost, is_irreducible, part };
            self.loops.resize(top.0, logged)?;
            self.loops[place] = logged;
        }
        Ok(())
    }
}

/// A `<loop_tree>` element for each round.
pub fn xml(loops: &[LoggedLoop]) -> impl Display {
    fmt::from_fn(move |f| {
        for round in loops.chunk_by(|a, b| a.round == b.round) {
            writeln!(f, "  <loop_tree round=\"{}\">", round[0].round)?;
            for (index, it) in round.iter().enumerate() {
                indent(f, it.depth)?;
                write!(f, "<loop idx=\"{}\"", it.head.index())?;
                if it.is_innermost {
                    f.write_str(" inner_loop=\"1\"")?;
                }
                if it.is_irreducible {
                    f.write_str(" irreducible=\"1\"")?;
                }
                match it.part {
                    Some(Part::Pre(main)) => write!(f, " pre_loop=\"{}\"", main.index())?,
                    Some(Part::Main) => write!(f, " main_loop=\"{}\"", it.head.index())?,
                    Some(Part::Post(main)) => write!(f, " post_loop=\"{}\"", main.index())?,
                    None => {}
                }
                f.write_str(if it.is_innermost { "/>\n" } else { ">\n" })?;
                for depth in (round.get(index + 1).map_or(0, |next| next.depth)..it.depth).rev() {
                    indent(f, depth)?;
                    f.write_str("</loop>\n")?;
                }
            }
            f.write_str("  </loop_tree>\n")?;
        }
        Ok(())
    })
}

/// Deep nests stop moving right, so that the text stays in proportion.
fn indent(f: &mut Formatter<'_>, depth: u32) -> fmt::Result {
    write!(f, "{:1$}", "", 4 + 2 * depth.min(16) as usize)
}

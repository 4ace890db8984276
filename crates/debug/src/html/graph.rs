//! The control-flow graph, drawn in rows.
//!
//! Each block lies in the row below its lowest predecessor. An edge that passes a row takes a place
//! in it, so that it never crosses a block. All such edges into one block share a lane.

use alloc::collections::BTreeSet;
use alloc::vec::Vec;
use alloc::{format, vec};
use core::fmt::{self, Formatter};
use core::ops::Range;

use inlay_base::Id;
use inlay_ir::{Block, Function};

const MAX_BLOCKS: usize = 1000;
/// The places that lanes may take in all, for each block.
const MAX_PLACES: usize = 64;

const WIDTH: i32 = 84;
const HEIGHT: i32 = 36;
const ROW_GAP: i32 = 30;
const GAP: i32 = 14;
const MARGIN: i32 = 22;

/// The edges that pass some rows on their way down, or back up, to one block.
struct Lane {
    to: usize,
    is_back: bool,
    rows: Range<usize>,
    /// Its place in the first row. The others follow.
    first: usize,
}

impl Lane {
    fn place(&self, row: usize) -> usize {
        self.first + row - self.rows.start
    }
}

/// A block, or a lane in one row.
#[derive(Clone, Default)]
struct Place {
    row: usize,
    x: i32,
    /// The places that it should be centred on, each with a nudge that breaks ties.
    anchors: Vec<(usize, i32)>,
}

struct Layout {
    /// The blocks come first.
    places: Vec<Place>,
    blocks: usize,
    lanes: Vec<Lane>,
    /// The block that each edge leaves, the place that it goes to first, and whether it goes back.
    exits: Vec<(usize, usize, bool)>,
}

impl Layout {
    fn new(function: &Function) -> Option<Self> {
        let blocks = Some(function.blocks.len()).filter(|&count| count <= MAX_BLOCKS)?;
        let mut places = vec![Place::default(); blocks];
        let edges =
            BTreeSet::from_iter(function.edges.iter().map(|it| (it.to.index(), it.from.index())));
        for &(to, from) in edges.iter().filter(|(to, from)| from < to) {
            places[to].row = places[to].row.max(places[from].row + 1);
        }
        let mut layout = Self { places, blocks, lanes: Vec::new(), exits: Vec::new() };
        for into in Vec::from_iter(edges).chunk_by(|a, b| a.0 == b.0) {
            let (to, from) = (into[0].0, into.iter().map(|edge| edge.1));
            let (back, down): (Vec<_>, Vec<_>) =
                from.partition(|&it| layout.row(it) >= layout.row(to));
            layout.route_down(to, &down);
            layout.route_back(to, &back);
            if layout.places.len() > MAX_PLACES * blocks {
                return None;
            }
        }
        layout.arrange();
        Some(layout)
    }

    fn row(&self, place: usize) -> usize {
        self.places[place].row
    }

    fn add_lane(&mut self, to: usize, is_back: bool, rows: Range<usize>) -> Lane {
        let first = self.places.len();
        for row in rows.clone() {
            let above = (row > rows.start).then(|| (self.places.len() - 1, 0));
            self.places.push(Place { row, x: 0, anchors: Vec::from_iter(above) });
        }
        Lane { to, is_back, rows, first }
    }

    fn route_down(&mut self, to: usize, sources: &[usize]) {
        let Some(top) = sources.iter().map(|&from| self.row(from)).min() else { return };
        let lane = self.add_lane(to, false, top + 1..self.row(to));
        for &from in sources {
            let row = self.row(from) + 1;
            let next = if lane.rows.contains(&row) { lane.place(row) } else { to };
            self.exits.push((from, next, false));
            // A lane runs straight on, whatever joins it.
            if next == to || row == lane.rows.start {
                self.places[next].anchors.push((from, 0));
            }
        }
        if !lane.rows.is_empty() {
            self.places[to].anchors.push((lane.place(lane.rows.end - 1), 0));
            self.lanes.push(lane);
        }
    }

    fn route_back(&mut self, to: usize, sources: &[usize]) {
        let Some(bottom) = sources.iter().map(|&from| self.row(from)).max() else { return };
        let lane = self.add_lane(to, true, self.row(to)..bottom + 1);
        let beside = self.places[to].anchors.iter().map(|&(above, _)| (above, -WIDTH / 2 - GAP));
        self.places[lane.first].anchors = beside.collect();
        for &from in sources {
            self.exits.push((from, lane.place(self.row(from)), true));
        }
        self.lanes.push(lane);
    }

    fn width(&self, place: usize) -> i32 {
        if place < self.blocks { WIDTH } else { 0 }
    }

    /// Row by row, puts each place as near to its anchors as its neighbours allow.
    fn arrange(&mut self) {
        let mut order =
            Vec::from_iter((0..self.places.len()).map(|place| (self.row(place), place)));
        order.sort_unstable();
        for row in order.chunk_by(|a, b| a.0 == b.0) {
            let mut wishes = Vec::from_iter(row.iter().map(|&(_, place)| {
                let anchors = &self.places[place].anchors;
                let sum: i32 = anchors.iter().map(|&(it, nudge)| self.places[it].x + nudge).sum();
                (sum / anchors.len().max(1) as i32, place)
            }));
            wishes.sort_unstable();

            // The row is packed tight, and then runs of it move together. Each run has its length
            // and the sum of the distances that its places wish to move.
            let (mut runs, mut end) = (Vec::<(i64, i64)>::new(), 0);
            for &(wish, place) in &wishes {
                self.places[place].x = end + self.width(place) / 2;
                end += self.width(place) + GAP;
                let mut run = (1, i64::from(wish - self.places[place].x));
                while let Some(left) = runs.pop_if(|left| left.1 / left.0 > run.1 / run.0) {
                    run = (run.0 + left.0, run.1 + left.1);
                }
                runs.push(run);
            }
            let moves = runs.iter().flat_map(|&(len, sum)| (0..len).map(move |_| sum / len));
            wishes
                .iter()
                .zip(moves)
                .for_each(|(&(_, place), by)| self.places[place].x += by as i32);
        }
    }

    /// The middle of a place's upper side.
    fn top(&self, place: usize) -> (i32, i32) {
        (self.places[place].x, self.row(place) as i32 * (HEIGHT + ROW_GAP))
    }

    fn write_edges(&self, f: &mut Formatter<'_>, is_back: bool) -> fmt::Result {
        let descend = |f: &mut Formatter<'_>, from: usize, to: usize| {
            let ((x0, _), (x, y)) = (self.top(from), self.top(to));
            let middle = y - ROW_GAP / 2;
            write!(f, "M{x0} {}C{x0} {middle} {x} {middle} {x} {y}", y - ROW_GAP)
        };
        // Joins two places of one row, above or below it.
        let turn = |f: &mut Formatter<'_>, from: usize, to: usize, (side, bulge): (i32, i32)| {
            let ((x0, y), (x, _)) = (self.top(from), self.top(to));
            let (y, far) = (y + side, y + side + bulge);
            write!(f, "M{x0} {y}C{x0} {far} {x} {far} {x} {y}")
        };
        write!(f, "<path class=\"{}\" d=\"", if is_back { "back" } else { "edge" })?;
        for &(from, to, _) in self.exits.iter().filter(|exit| exit.2 == is_back) {
            if is_back { turn(f, from, to, (HEIGHT, 22)) } else { descend(f, from, to) }?;
        }
        for lane in self.lanes.iter().filter(|lane| lane.is_back == is_back) {
            let last = lane.place(lane.rows.end - 1);
            for place in lane.first..=last {
                let (x, y) = self.top(place);
                write!(f, "M{x} {y}v{HEIGHT}")?;
                if place < last {
                    descend(f, place, place + 1)?;
                }
            }
            if is_back {
                turn(f, lane.first, lane.to, (0, -26))
            } else {
                descend(f, last, lane.to)
            }?;
        }
        f.write_str("\"/>")
    }
}

pub fn write(f: &mut Formatter<'_>, function: &Function) -> fmt::Result {
    let Some(layout) = Layout::new(function) else {
        let blocks = function.blocks.len();
        return write!(
            f,
            "<p class=\"empty\">This graph of {blocks} blocks is too large to draw.</p>"
        );
    };
    let (mut left, mut right, mut bottom) = (0, 0, 0);
    for place in 0..layout.places.len() {
        let ((x, y), half) = (layout.top(place), layout.width(place) / 2);
        (left, right, bottom) = (left.min(x - half), right.max(x + half), bottom.max(y + HEIGHT));
    }
    let (width, height) = (right - left + 2 * MARGIN, bottom + 2 * MARGIN);
    let view = format!("{} {} {width} {height}", left - MARGIN, -MARGIN);
    write!(f, "<svg viewBox=\"{view}\" style=\"--width:{width}px\">")?;
    layout.write_edges(f, false)?;
    layout.write_edges(f, true)?;

    let heads = BTreeSet::from_iter(layout.lanes.iter().filter(|it| it.is_back).map(|it| it.to));
    for index in 0..layout.blocks {
        let (block, (x, y)) = (Block::new(index), layout.top(index));
        let cold = if function.blocks[block].cold { " cold" } else { "" };
        let head = if heads.contains(&index) { " head" } else { "" };
        let arrow = if index == 0 { "" } else { "<path d=\"M-4-6H4L0 0z\"/>" };
        writeln!(
            f,
            "<g class=\"block{cold}{head}\" transform=\"translate({x} {y})\">{arrow}\
             <rect x=\"{}\" width=\"{WIDTH}\" height=\"{HEIGHT}\" rx=\"6\"/>\
             <text y=\"15\">{block}</text><text y=\"29\">{}</text></g>",
            -WIDTH / 2,
            function.insts[function.terminator(block)].op.name(),
        )?;
    }
    f.write_str("</svg>")
}

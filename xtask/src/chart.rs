//! Draws the README's chart from the benchmark's figures.

use std::path::Path;

use anyhow::{Context, Result};
use svg::Document;
use svg::node::element::{Group, Line, Rectangle, Text};

use crate::report::{Figures, Row, geometric_mean};

const LINE: f64 = 18.0;
const NAMES_WIDTH: f64 = 120.0;
const PANEL_WIDTH: f64 = 230.0;
/// The longest bar, which leaves room for its number.
const BAR_WIDTH: f64 = 170.0;
const TOP: f64 = 48.0;

/// A bar for each program, as a multiple of Cranelift's figure, and one for their mean.
pub fn save(path: &Path, rows: &[&Row]) -> Result<()> {
    let ratios = |figure: fn(&Figures) -> Option<f64>| {
        let ratio = |row: &&Row| Some(figure(&row.inlay)? / figure(&row.cranelift)?);
        let mut ratios: Vec<_> = rows.iter().map(ratio).collect();
        ratios.push(geometric_mean(ratios.iter().flatten().copied()));
        ratios
    };
    let panels = [
        ("Compile speed", "longer is better", ratios(|it| Some(1.0 / it.compile_ms?))),
        ("Run time", "shorter is better", ratios(|it| it.run_ms)),
        ("Code size", "shorter is better", ratios(|it| it.code_bytes)),
    ];
    let (width, bottom) = (NAMES_WIDTH + 3.0 * PANEL_WIDTH, top_of(rows.len() + 1));
    let height = bottom + 26.0;
    let mut chart = Document::new()
        .set("viewBox", (0, 0, width, height))
        .set("width", width)
        .set("font-family", "sans-serif")
        .set("font-size", 12)
        .add(Rectangle::new().set("width", width).set("height", height).set("fill", "white"));
    let names = rows.iter().map(|row| row.name.as_str()).chain(["geometric mean"]);
    for (line, name) in names.enumerate() {
        let label = text(name, NAMES_WIDTH - 8.0, top_of(line) + 11.0);
        chart = chart.add(label.set("text-anchor", "end"));
    }
    for (left, (title, hint, ratios)) in (0..).map(|n| f64::from(n) * PANEL_WIDTH).zip(panels) {
        let panel = panel(&ratios)
            .add(text(title, 0.0, 20.0).set("font-weight", "bold").set("font-size", 14))
            .add(text(hint, 0.0, 36.0));
        chart = chart.add(panel.set("transform", format!("translate({})", NAMES_WIDTH + left)));
    }
    svg::save(path, &chart).with_context(|| format!("cannot write {}", path.display()))
}

/// The bars, the last of them darker, and a line where Cranelift's would end.
fn panel(ratios: &[Option<f64>]) -> Group {
    let unit = (BAR_WIDTH / ratios.iter().flatten().fold(1.0, |most, &it| it.max(most))).floor();
    let (mut panel, bottom) = (Group::new(), top_of(ratios.len()));
    for (line, ratio) in ratios.iter().enumerate() {
        let Some(ratio) = ratio else { continue };
        let colour = if line + 1 == ratios.len() { "#1d4f91" } else { "#7fb0e6" };
        let (width, digits) = ((ratio * unit).round(), if *ratio < 2.0 { 2 } else { 1 });
        let bar = Rectangle::new().set("y", top_of(line)).set("width", width).set("height", 14);
        let number = text(&format!("{ratio:.digits$}x"), BAR_WIDTH + 6.0, top_of(line) + 11.0);
        panel = panel.add(bar.set("fill", colour)).add(number);
    }
    let peer = Line::new().set("x1", unit).set("x2", unit).set("y1", TOP - 3.0).set("y2", bottom);
    let label = text("Cranelift", unit, bottom + 14.0).set("text-anchor", "middle");
    panel.add(peer.set("stroke", "#b3261e")).add(label.set("fill", "#b3261e"))
}

fn top_of(line: usize) -> f64 {
    TOP + line as f64 * LINE
}

fn text(content: &str, x: f64, y: f64) -> Text {
    Text::new(content).set("x", x).set("y", y)
}

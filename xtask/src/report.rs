//! Lays out the benchmark's figures as Markdown tables.

use std::iter::once;

use crate::corpus::TABLE_PROGRAMS;

/// What was measured of one engine on one program.
#[derive(Default)]
pub struct Figures {
    pub compile_ms: Option<f64>,
    pub run_ms: Option<f64>,
    pub code_bytes: Option<f64>,
    pub peak_bytes: Option<f64>,
}

/// What was measured on one program.
#[derive(Default)]
pub struct Row {
    pub name: String,
    pub bytecode_bytes: f64,
    pub inlay: Figures,
    /// Inlay, from a profile of the same run.
    pub profiled: Figures,
    /// Inlay, compiling on two threads.
    pub two_threads: Figures,
    pub cranelift: Figures,
    pub native: Figures,
    pub stages_ms: Vec<(String, f64)>,
}

pub struct Column {
    title: String,
    /// One for each program.
    values: Vec<Option<f64>>,
    /// Ratios get a geometric mean.
    is_ratio: bool,
}

impl Column {
    pub fn new<R>(title: &str, rows: &[R], value: impl Fn(&R) -> Option<f64>) -> Self {
        Self { title: title.into(), values: rows.iter().map(value).collect(), is_ratio: false }
    }

    pub fn over(&self, other: &Self) -> Self {
        let ratio = |(a, b): (&Option<f64>, &Option<f64>)| Some((*a)? / (*b)?);
        let values = self.values.iter().zip(&other.values).map(ratio);
        let values = values.map(|ratio| ratio.filter(|ratio| ratio.is_normal())).collect();
        Self { title: format!("{} / {}", self.title, other.title), values, is_ratio: true }
    }

    fn cells(&self) -> Vec<String> {
        let digits = if self.is_ratio { 2 } else { 1 };
        let cell =
            |value: Option<f64>| value.map_or("-".into(), |value| format!("{value:.digits$}"));
        let mean = geometric_mean(self.values.iter().flatten().copied());
        let mean = if self.is_ratio { cell(mean) } else { String::new() };
        let values = self.values.iter().copied().map(cell);
        once(self.title.clone()).chain(values).chain([mean]).collect()
    }
}

/// No ratios have no mean.
pub fn geometric_mean(ratios: impl Iterator<Item = f64>) -> Option<f64> {
    let logarithms: Vec<_> = ratios.map(f64::ln).collect();
    let mean = logarithms.iter().sum::<f64>() / logarithms.len() as f64;
    (!logarithms.is_empty()).then_some(mean.exp())
}

/// Every table. The table programs stand apart, so that they flatter no other mean.
pub fn render(rows: Vec<Row>) -> String {
    let (small, rows): (Vec<_>, Vec<_>) =
        rows.into_iter().partition(|row| TABLE_PROGRAMS.contains(&&*row.name));
    let mut text = String::new();
    if !rows.is_empty() {
        text += &unprofiled(&rows);
        text += &profiled("Run time with a profile, ms", &rows);
        text += &cost_of_profile(&rows);
    }
    if !small.is_empty() {
        text += &profiled("Calls through tables, ms", &small);
    }
    text
}

fn profiled(title: &str, rows: &[Row]) -> String {
    let with = Column::new("profiled", rows, |row| row.profiled.run_ms);
    let without = Column::new("unprofiled", rows, |row| row.inlay.run_ms);
    let peer = Column::new("Cranelift", rows, |row| row.cranelift.run_ms);
    let native = Column::new("native", rows, |row| row.native.run_ms);
    table(title, rows, &[&with, &without, &peer, &native, &without.over(&with), &peer.over(&with)])
}

fn cost_of_profile(rows: &[Row]) -> String {
    let ratio = |title: &str, figure: fn(&Figures) -> Option<f64>| {
        let with = Column::new("", rows, |row| figure(&row.profiled));
        Column {
            title: title.into(),
            ..with.over(&Column::new("", rows, |row| figure(&row.inlay)))
        }
    };
    let time = ratio("compile time", |figures| figures.compile_ms);
    let size = ratio("code size", |figures| figures.code_bytes);
    table("Profiled / unprofiled", rows, &[&time, &size])
}

fn unprofiled(rows: &[Row]) -> String {
    let engines = |figure: fn(&Figures) -> Option<f64>, unit: f64| {
        let scaled = |figures: &Figures| Some(figure(figures)? / unit);
        [
            Column::new("Inlay", rows, |row| scaled(&row.inlay)),
            Column::new("Cranelift", rows, |row| scaled(&row.cranelift)),
            Column::new("native", rows, |row| scaled(&row.native)),
        ]
    };
    let mut text = String::new();

    let [inlay, peer, _] = engines(|figures| figures.compile_ms, 1.0);
    let pace = |row: &Row| Some(row.inlay.compile_ms? * 1e6 / row.bytecode_bytes);
    let pace = Column::new("Inlay, ns a byte", rows, pace);
    let two = Column::new("two threads", rows, |row| row.two_threads.compile_ms);
    let columns = [&inlay, &peer, &peer.over(&inlay), &pace, &two, &inlay.over(&two)];
    text += &table("Compile time, ms", rows, &columns);

    for (title, [inlay, peer, native]) in [
        ("Run time, ms", engines(|figures| figures.run_ms, 1.0)),
        ("Code size, KiB", engines(|figures| figures.code_bytes, 1024.0)),
    ] {
        let [a, b, c] = [inlay.over(&peer), inlay.over(&native), peer.over(&native)];
        text += &table(title, rows, &[&inlay, &peer, &native, &a, &b, &c]);
    }

    let [inlay, peer, _] = engines(|figures| figures.peak_bytes, 1024.0 * 1024.0);
    text += &table("Peak memory of compiling, MiB", rows, &[&inlay, &peer, &inlay.over(&peer)]);

    let stage = |(name, _): &(String, f64)| {
        Column::new(name, rows, |row| Some(row.stages_ms.iter().find(|stage| stage.0 == *name)?.1))
    };
    let stages: Vec<_> = rows.iter().take(1).flat_map(|row| &row.stages_ms).map(stage).collect();
    text + &table("Inlay's stages, ms", rows, &stages.iter().collect::<Vec<_>>())
}

impl AsRef<str> for Row {
    fn as_ref(&self) -> &str {
        &self.name
    }
}

/// One table, with a line for each name in `rows`, and without the columns that have no figure.
pub fn table(title: &str, rows: &[impl AsRef<str>], columns: &[&Column]) -> String {
    let is_measured = |column: &&&Column| column.values.iter().any(Option::is_some);
    let columns: Vec<_> = columns.iter().filter(is_measured).collect();
    if columns.is_empty() {
        return String::new();
    }
    let names = rows.iter().map(|row| row.as_ref().replace('|', "\\|"));
    let names = once(title.into()).chain(names).chain(["geometric mean".into()]).collect();
    let has_mean = columns.iter().any(|column| column.is_ratio);
    let mut lines = vec![String::from("|"); 1 + rows.len() + usize::from(has_mean)];
    let mut rule = String::from("|");
    for (index, cells) in once(names).chain(columns.iter().map(|it| it.cells())).enumerate() {
        let width = cells.iter().map(|cell| cell.chars().count()).max().unwrap_or(0);
        rule += &format!("-{}{}|", "-".repeat(width), if index == 0 { '-' } else { ':' });
        for (line, cell) in lines.iter_mut().zip(cells) {
            let cell =
                if index == 0 { format!("{cell:width$}") } else { format!("{cell:>width$}") };
            *line += &format!(" {cell} |");
        }
    }
    lines.insert(1, rule);
    format!("\n{}\n", lines.join("\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn means_are_geometric_and_leave_out_what_was_not_measured() {
        let row = |name: &str, [inlay, cranelift, native]: [Option<f64>; 3]| Row {
            name: name.into(),
            inlay: Figures { run_ms: inlay, ..Figures::default() },
            cranelift: Figures { run_ms: cranelift, ..Figures::default() },
            native: Figures { run_ms: native, ..Figures::default() },
            ..Row::default()
        };
        let rows = vec![
            row("a", [Some(8.0), Some(4.0), Some(2.0)]),
            row("b", [Some(8.0), Some(1.0), None]),
            row("shapes", [Some(1.0); 3]),
        ];
        let expected = "
| Run time, ms   | Inlay | Cranelift | native | Inlay / Cranelift | Inlay / native | Cranelift / native |
|----------------|------:|----------:|-------:|------------------:|---------------:|-------------------:|
| a              |   8.0 |       4.0 |    2.0 |              2.00 |           4.00 |               2.00 |
| b              |   8.0 |       1.0 |      - |              8.00 |              - |                  - |
| geometric mean |       |           |        |              4.00 |           4.00 |               2.00 |
";
        let text = render(rows);
        assert!(text.contains(expected), "{text}");
    }
}

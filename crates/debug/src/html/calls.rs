//! The inlining tree.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::fmt::{self, Formatter};

use inlay_ic::MethodId;
use inlay_inline::{Decision, Location, Log, Outcome};

use super::escaped;
use crate::Sources;

/// A call: the inlined copy that it lies in, its position, and its method if that was inlined too.
type Key = (Option<usize>, u32, Option<MethodId>);

/// Numbers the decisions, so that code can say which it came from. Those that code cannot tell
/// apart share a number.
pub struct Calls<'a> {
    decisions: &'a [Decision],
    root: MethodId,
    numbers: Vec<usize>,
    by_key: BTreeMap<Key, usize>,
}

impl<'a> Calls<'a> {
    pub fn new(log: &'a Log) -> Self {
        let (decisions, mut by_key, mut open) = (log.decisions(), BTreeMap::new(), Vec::new());
        let number = |(index, decision): (usize, &Decision)| {
            open.truncate(decision.level as usize);
            let inlined = decision.target.filter(|_| decision.outcome == Outcome::Inlined);
            let key = (open.last().copied(), decision.pos, inlined.map(|target| target.0));
            let number = *by_key.entry(key).or_insert(index);
            open.push(number);
            number
        };
        let numbers = decisions.iter().enumerate().map(number).collect();
        Self { decisions, root: log.root().unwrap_or_default(), numbers, by_key }
    }

    /// The calls that a chain of places lies in, outermost first.
    pub fn around(&self, chain: impl Iterator<Item = Location>) -> Vec<usize> {
        let (mut chain, mut found) = (Vec::from_iter(chain), Vec::new());
        while let Some(at) = chain.pop()
            && let key = (found.last().copied(), at.pos, chain.last().map(|inner| inner.method))
            && let Some(&number) = self.by_key.get(&key)
        {
            found.push(number);
        }
        found
    }

    pub fn write(&self, f: &mut Formatter<'_>, sources: &dyn Sources) -> fmt::Result {
        if self.decisions.is_empty() {
            return f.write_str("<p class=\"empty\">No call was considered.</p>");
        }
        let mut callers = Vec::from([self.root]);
        for (decision, number) in self.decisions.iter().zip(&self.numbers) {
            let (outcome, level) = (decision.outcome.name(), decision.level);
            callers.truncate(level as usize + 1);
            let call = Location { method: callers[callers.len() - 1], pos: decision.pos };
            callers.extend(decision.target.map(|target| target.0));
            write!(
                f,
                "<button class=\"call {outcome}\" data-call=\"{number}\" style=\"--level:{level}\">"
            )?;
            match decision.target {
                Some((method, _)) => write!(f, "<b>{}</b>", escaped(sources.method_name(method)))?,
                None => f.write_str("<b>virtual call</b>")?,
            }
            write!(
                f,
                " <em>{outcome}: {}</em> <small>@{}",
                escaped(decision.reason),
                sources.position(call)
            )?;
            if let Some((_, binding)) = decision.target {
                write!(f, " · {} · size {}", binding.name(), decision.size)?;
            }
            decision.count.iter().try_for_each(|count| write!(f, " · ran {count}"))?;
            f.write_str("</small></button>\n")?;
        }
        Ok(())
    }
}

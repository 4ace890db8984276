//! The inliner's decisions: `--log` and `--print-inlining`.

use std::path::Path;

use inlay_jit::inline::{Log, Names, XML_END, XML_START};
use inlay_jit::ir::loops::{self, LoggedLoop};

use crate::failure::{Failure, Outcome};
use crate::options::InlineOptions;
use crate::output;

/// Collects the log of each compilation, in the forms that the options ask for.
pub struct Journal<'a> {
    xml: Option<(&'a Path, String)>,
    trees: Option<String>,
}

impl<'a> Journal<'a> {
    pub fn new(options: &'a InlineOptions) -> Self {
        Self::to(options.log.as_deref(), options.print_inlining)
    }

    pub fn to(log: Option<&'a Path>, print_trees: bool) -> Self {
        Self { xml: log.map(|path| (path, XML_START.into())), trees: print_trees.then(String::new) }
    }

    /// Whether anything is to be kept.
    pub fn is_wanted(&self) -> bool {
        self.xml.is_some() || self.trees.is_some()
    }

    /// Adds one compilation. One that had no call to decide on has no tree.
    pub fn add(&mut self, log: &Log, names: &dyn Names) {
        if let Some((_, xml)) = &mut self.xml {
            *xml += &log.xml(names).to_string();
        }
        if let Some(trees) = self.trees.as_mut().filter(|_| !log.decisions().is_empty()) {
            *trees += &log.tree(names).to_string();
        }
    }

    /// Adds a function of text IR, which has loops but no inlining.
    pub fn add_loops(&mut self, name: &str, loops: &[LoggedLoop]) {
        if let Some((_, xml)) = &mut self.xml {
            // A name in the text form has no character that XML gives a meaning.
            *xml +=
                &format!("<compilation method=\"{name}\">\n{}</compilation>\n", loops::xml(loops));
        }
    }

    /// Prints the trees on standard error, and writes the log.
    pub fn finish(self) -> Outcome {
        if let Some(trees) = self.trees.as_ref().and_then(|trees| trees.strip_suffix('\n')) {
            output::note(trees);
        }
        let Some((path, xml)) = self.xml else { return Ok(()) };
        output::save(path, &(xml + XML_END)).map_err(|error| Failure::in_file(path, error))
    }
}

//! The options that choose optimisations.

use std::fmt;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use inlay_jit::{Pass, Passes};

#[derive(Args)]
pub struct PassOptions {
    /// Switch these optimisations off
    #[arg(long, value_name = "PASS", value_delimiter = ',', value_parser = pass())]
    disable: Vec<Option<Pass>>,
    /// Switch these optimisations on, after --disable
    #[arg(long, value_name = "PASS", value_delimiter = ',', value_parser = pass())]
    enable: Vec<Option<Pass>>,
    /// Make only the first N transformations, to find one that is wrong
    #[arg(long, value_name = "N")]
    bisect: Option<u32>,
}

/// One pass, or `None` for all of them.
fn pass() -> impl TypedValueParser<Value = Option<Pass>> {
    let names = Pass::ALL.iter().map(|pass| pass.name()).chain(["all"]);
    PossibleValuesParser::new(names).map(|name| Pass::from_name(&name))
}

impl PassOptions {
    /// What the options make of a VM's usual passes. `check` has the verifier run after each.
    pub fn apply(&self, usual: Passes, check: bool) -> Passes {
        let named =
            |list: &[Option<Pass>], pass| list.contains(&None) || list.contains(&Some(pass));
        let mut passes = Pass::ALL.iter().fold(usual, |passes, &pass| match pass {
            _ if named(&self.enable, pass) => passes.with(pass),
            _ if named(&self.disable, pass) => passes.without(pass),
            _ => passes,
        });
        (passes.bisect, passes.verify) = (self.bisect, passes.verify || check);
        passes
    }
}

/// The options as they would be written, each after a space.
impl fmt::Display for PassOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (option, list) in [("--disable", &self.disable), ("--enable", &self.enable)] {
            let mut names = list.iter().map(|pass| pass.map_or("all", Pass::name));
            names.try_for_each(|name| write!(f, " {option} {name}"))?;
        }
        self.bisect.map_or(Ok(()), |count| write!(f, " --bisect {count}"))
    }
}

//! What Cargo knows of the checkout.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::shell::Run;

/// The top of the checkout.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies in the checkout")
}

/// The first block of code in this language on a page of the documentation.
pub fn example(page: &str, language: &str) -> Result<String> {
    let text = fs::read_to_string(root().join(page))?;
    let block = text.split("```").find_map(|it| it.strip_prefix(language)?.strip_prefix('\n'));
    Ok(block.with_context(|| format!("{page} has no example"))?.into())
}

/// Cargo, at the top of the checkout, with the space-separated `args`.
pub fn cargo(args: &str) -> Command {
    let mut command = Command::new("cargo");
    command.current_dir(root()).args(args.split(' '));
    command
}

fn metadata() -> Result<Value> {
    Ok(serde_json::from_str(&cargo("metadata --no-deps --format-version 1").read()?.stdout)?)
}

/// Where Cargo puts what it builds.
pub fn target_dir() -> Result<PathBuf> {
    Ok(metadata()?["target_directory"].as_str().context("Cargo named no target folder")?.into())
}

/// The items of a list in Cargo's metadata.
pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// A member of the workspace.
pub struct Package {
    pub name: String,
    pub version: String,
}

/// The packages that may be published.
pub fn published_packages() -> Result<Vec<Package>> {
    let metadata = metadata()?;
    let published = items(&metadata["packages"]).filter(|package| package["publish"].is_null());
    let packages = published.map(|package| {
        let [name, version] = ["name", "version"].map(|key| package[key].as_str());
        Some(Package { name: name?.into(), version: version?.into() })
    });
    packages.collect::<Option<_>>().context("Cargo left out a name or a version")
}

/// The packages whose library can be `no_std`.
pub fn no_std_packages() -> Result<Vec<String>> {
    let mut names = Vec::new();
    for package in items(&metadata()?["packages"]) {
        let library = items(&package["targets"])
            .find(|target| target["kind"][0].as_str().is_some_and(|kind| kind.ends_with("lib")));
        let Some(path) = library.and_then(|library| library["src_path"].as_str()) else { continue };
        let source = fs::read_to_string(path).with_context(|| format!("cannot read {path}"))?;
        if source.lines().any(|line| line.starts_with("#![") && line.contains("no_std")) {
            names.extend(package["name"].as_str().map(String::from));
        }
    }
    Ok(names)
}

#[cfg(test)]
mod tests {
    #[test]
    fn libraries_are_found_and_tools_are_not() {
        let names = super::no_std_packages().unwrap();
        for library in ["inlay-base", "inlay-runtime", "inlay-jit"] {
            assert!(names.iter().any(|name| name == library), "{library} is not in {names:?}");
        }
        assert!(!names.iter().any(|name| name == "xtask"));
    }
}

//! Functions on the names of files.

use super::{exactly, known};
use crate::eval::Failure::{self, Invalid};
use crate::eval::datum::Datum;
use crate::eval::{Computed, Evaluator, Trail};

/// The shortest spelling of a path, found without looking at any file.
pub fn cleaned(path: &str) -> String {
    let root = if path.starts_with('/') { "/" } else { "" };
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." if parts.pop_if(|last| *last != "..").is_some() || !root.is_empty() => {}
            _ => parts.push(part),
        }
    }
    match [root, &parts.join("/")].concat() {
        path if path.is_empty() => ".".to_owned(),
        path => path,
    }
}

pub fn base_name(path: &str) -> Computed {
    match path.trim_end_matches('/') {
        _ if path.is_empty() => known("."),
        "" => known("/"),
        path => known(path.rsplit('/').next().unwrap_or(path)),
    }
}

pub fn directory_name(path: &str) -> Computed {
    known(cleaned(
        &path[..path.rfind('/').map_or(0, |slash| slash + 1)],
    ))
}

pub fn absolute(evaluator: &mut Evaluator, arguments: &[Datum], _: &mut Trail) -> Computed {
    let [path] = exactly(arguments)?;
    match path.string()? {
        path if path.starts_with('/') => known(cleaned(&path)),
        path => known(cleaned(&format!("{}/{path}", evaluator.root_directory()?))),
    }
}

pub fn expand(evaluator: &mut Evaluator, arguments: &[Datum], _: &mut Trail) -> Computed {
    let [path] = exactly(arguments)?;
    known(evaluator.expanded(&path.string()?)?)
}

impl Evaluator<'_> {
    pub(in crate::eval) fn root_directory(&self) -> Result<String, Failure> {
        self.inputs.files.whereabouts().root.ok_or(Failure::Unknown)
    }

    /// With the home directory for a leading `~`.
    pub(super) fn expanded(&self, path: &str) -> Result<String, Failure> {
        match path.strip_prefix('~') {
            None => Ok(path.to_owned()),
            Some(rest) if rest.is_empty() || rest.starts_with(['/', '\\']) => {
                let home = self
                    .inputs
                    .files
                    .whereabouts()
                    .home
                    .ok_or(Failure::Unknown)?;
                Ok(cleaned(&format!("{home}/{rest}")))
            }
            Some(_) => Err(Invalid),
        }
    }
}

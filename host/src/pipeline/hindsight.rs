//! Lets settings that were written after a migration replay a recording that starts before it.

use std::path::Path;
use std::sync::Arc;

use super::recording::Lines;
use crate::evidence::boundary::Boundary;
use crate::evidence::decode::Decoder;
use crate::evidence::record::Record;
use crate::plugin::{Plugin, Spec, Start};

/// `file` is the recording's, if it can be read twice.
pub fn start_of(spec: &Arc<Spec>, first: &Arc<Boundary>, file: Option<&Path>) -> Start {
    let as_of = |boundary: &Boundary| Start { names_as_of: boundary.renames, ..Start::default() };
    let fits = |boundary: &Arc<Boundary>| {
        Plugin::start(spec.clone(), boundary.clone(), as_of(boundary)).ok()
    };
    let last = file.filter(|_| fits(first).is_none()).and_then(last_boundary);
    match last.and_then(|last| Some((fits(&last)?.fit(), last))) {
        Some((fit, last)) => {
            Start { fit: Some(fit), hindsight: Some(last.clone()), ..as_of(&last) }
        }
        None => as_of(first),
    }
}

/// As far as the recording reads. The replay itself reports what does not.
fn last_boundary(file: &Path) -> Option<Arc<Boundary>> {
    let (mut lines, mut last) = (Lines::open(file).ok()?, None);
    while let Ok(Some((_, line))) = lines.next() {
        if line.contains("\"boundary\"")
            && let Ok((Record::Boundary(boundary), _)) = Decoder::default().decode_linked(line)
        {
            last = Some(boundary);
        }
    }
    last
}

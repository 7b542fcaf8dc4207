//! What the host adds to a plugin's findings, where the call saw or said less than all.

use super::context::Reported;
use crate::evidence::record::{Class, Severity};
use crate::evidence::transaction::flag;
use crate::text;

/// One finding for each kind of thing that was asked for and not kept.
pub fn unseen_findings(mut unseen: Vec<(&'static str, String)>) -> Vec<Reported> {
    unseen.sort();
    let finding = |same: &[(&str, String)]| {
        let what = text::first_few(same.iter().map(|(_, what)| what), "; ");
        Reported::gap(same[0].0, Severity::Warning, &format!("not fully checked: {what}"))
    };
    unseen.chunk_by(|a, b| a.0 == b.0).map(finding).collect()
}

/// Notes on each violation which rows were asked for and not kept, if any.
pub fn mark_partial(reported: &mut [Reported], unseen: &[(&'static str, String)]) {
    let cut = unseen.iter().filter(|(code, _)| *code == flag::IMAGES_TRUNCATED);
    let what = Some(text::first_few(cut.map(|(_, what)| what), "; ")).filter(|it| !it.is_empty());
    for finding in reported.iter_mut().filter(|finding| finding.class == Class::Violation) {
        finding.partial.clone_from(&what);
    }
}

/// Stands for the findings that came past the limit.
pub fn surplus_finding((count, class, severity): (u64, Class, Severity)) -> Reported {
    let message = format!(
        "it reported {} past its limit (limits.findings)",
        text::counted(count, "more finding")
    );
    Reported { class, ..Reported::gap("more_findings", severity, &message) }
}

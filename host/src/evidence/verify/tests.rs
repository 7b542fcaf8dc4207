//! Verdicts that an export states, against those that its records give.

use serde_json::{Value, json};

use super::*;
use crate::evidence::tests::chained;

/// Five transactions, whose true verdicts are [`TRUE`].
fn export(verdicts: [&str; 5]) -> Vec<String> {
    let tx = |lsn| json!({"type": "transaction", "commit_lsn": lsn, "changes": []});
    let finding = |lsn, class| {
        json!({"type": "finding", "plugin": "p", "code": "c", "class": class, "severity": "info",
               "message": "", "commit_lsn": lsn})
    };
    let records = [
        json!({"type": "boundary"}),
        tx("0/10"),
        finding("0/10", "note"),
        tx("0/20"),
        finding("0/20", "violation"),
        tx("0/30"),
        finding("0/30", "gap"),
        tx("0/40"),
        json!({"type": "checkpoint", "complete_through": "0/40"}),
        // It comes after the checkpoint that had made its transaction clean.
        json!({"type": "gap", "code": "commits_lost", "from_lsn": "0/30", "to_lsn": "0/40"}),
        tx("0/50"),
        json!({"type": "event", "code": "end"}),
    ];
    let decode = |record: Value| Decoder::default().decode(&record.to_string()).unwrap();
    let (mut lines, mut verdicts) = (chained(&records.map(decode)), verdicts.into_iter());
    for line in lines.iter_mut().filter(|line| line.contains(r#""type":"transaction""#)) {
        line.insert_str(line.len() - 1, &format!(r#","verdict":"{}""#, verdicts.next().unwrap()));
    }
    lines
}

const TRUE: [&str; 5] = ["clean", "violation", "unverifiable", "unverifiable", "pending"];
const NUMBERS: [u64; 5] = [2, 4, 6, 8, 11];

fn verified(lines: &[String], head: Option<Hash>) -> Verified {
    let mut verifier = Verifier::new(super::Against { head, trust: None });
    lines.iter().for_each(|line| verifier.add_line(line));
    verifier.finish()
}

#[test]
fn an_edited_verdict_fails_an_export_that_ends_at_its_head() {
    let honest = verified(&export(TRUE), None);
    assert_eq!((honest.fault.is_none(), honest.verdicts_confirmed), (true, 5));
    for (at, n) in NUMBERS.into_iter().enumerate() {
        for word in ["clean", "unverifiable", "violation", "fine"] {
            let mut verdicts = TRUE;
            verdicts[at] = word;
            let fault = verified(&export(verdicts), Some(honest.head.hash)).fault;
            assert_eq!(fault.map(|it| it.n), (verdicts != TRUE).then_some(n), "{verdicts:?}");
        }
    }
}

#[test]
fn pending_may_be_outdated_but_hides_no_finding() {
    let pending_at = |at: usize| {
        let mut verdicts = TRUE;
        verdicts[at] = "pending";
        verified(&export(verdicts), None)
    };
    assert_eq!((pending_at(0).fault.is_none(), pending_at(0).verdicts_outdated), (true, 1));
    assert_eq!([1, 2].map(|at| pending_at(at).fault.unwrap().n), [4, 6]);
}

#[test]
fn an_export_that_is_cut_short_counts_the_verdicts_that_it_cannot_bear_out() {
    let cut = verified(&export(TRUE)[..8], None);
    assert!(cut.fault.is_none());
    assert_eq!((cut.verdicts_confirmed, cut.verdicts_unconfirmed), (2, 2));
}

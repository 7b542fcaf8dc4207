//! A scenario, as steps that can be printed, run again, and thinned out.

use std::fmt;

#[derive(Debug, Clone, PartialEq)]
pub struct Policies {
    /// `schema.table.column`, for `column-guard` and for a plugin that never resolves the name.
    pub guarded: String,
    pub append_only: Vec<String>,
}

/// SQL joins the open transaction, and is skipped if Postgres refuses it. Any other step commits.
#[derive(Debug, Clone)]
pub enum Step {
    Write(String),
    Ddl(String),
    /// DDL that runs outside a transaction, with `CONCURRENTLY`.
    Concurrently(String),
    Commit,
    Rollback,
    /// A write in a second session, which stays uncommitted until `Release`.
    Hold(String),
    Release,
    Start,
    Stop,
    Kill,
    RestartServer,
    /// Holds a running host's stream back while its looks go on, until it is stopped.
    Lag,
    /// Long enough that a running host will probably look.
    Pause,
    /// Stops the host and runs it to the end of the WAL, so that it has certainly looked.
    Look,
    Init,
    Watch(Vec<String>),
    Conceal(Vec<String>),
    /// Leaves a syntax error in the config, until a start is refused for it.
    Mistype,
    /// After a `Look`.
    Load(Policies),
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Write(sql) | Self::Ddl(sql) => write!(f, "{sql};"),
            Self::Commit => write!(f, "COMMIT;"),
            Self::Rollback => write!(f, "ROLLBACK;"),
            other => write!(f, "-- {other:?}"),
        }
    }
}

/// Drops ever smaller runs of steps for as long as the script still `fails`.
pub fn shrink<T: Clone>(mut steps: Vec<T>, mut fails: impl FnMut(&[T]) -> bool) -> Vec<T> {
    let mut run = steps.len().div_ceil(2);
    while run > 0 {
        let before = steps.len();
        let mut end = steps.len();
        while end > 0 {
            let start = end.saturating_sub(run);
            let shorter = [&steps[..start], &steps[end..]].concat();
            if fails(&shorter) {
                steps = shorter;
            }
            end = start;
        }
        if run > 1 || steps.len() == before {
            run /= 2;
        }
    }
    steps
}

#[test]
fn shrinking_leaves_only_what_the_failure_needs() {
    let fails = |steps: &[u32]| [3, 17, 18].iter().all(|needed| steps.contains(needed));
    assert_eq!(shrink((0..40).collect(), fails), [3, 17, 18]);
}

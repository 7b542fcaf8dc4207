//! Verdicts over time.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;
use tokio_util::sync::CancellationToken;
use utoipa::ToSchema;

use super::evidence::Evidence;
use crate::evidence::Time;
use crate::evidence::verdict::Verdict;
use crate::store::Scan;
use crate::store::filter::Filter;

const MOST_STEPS: i64 = 60;
const ROUND_MINUTES: [i64; 11] = [1, 2, 5, 15, 30, 60, 180, 360, 720, 1440, 7 * 1440];

#[derive(Serialize, ToSchema)]
pub struct Trend {
    step_minutes: i64,
    /// Oldest first, with the empty ones between.
    steps: Vec<Step>,
    /// Why it may be incomplete; absent if it is not.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

/// The transactions that committed from a time on, by verdict.
#[derive(Default, Serialize, ToSchema)]
pub struct Step {
    #[schema(value_type = String)]
    at: Time,
    clean: u64,
    pending: u64,
    unverifiable: u64,
    violation: u64,
}

impl Evidence {
    /// Up to now, from the minute of `since`. Without that, from the first transaction to the last.
    pub fn trend(&self, since: Option<Time>, abandoned: &CancellationToken) -> Result<Trend> {
        let mut counts = BTreeMap::<(i64, Verdict), u64>::new();
        let from = since.map(Time::unix_minute);
        let (view, gives_up) = (self.0.view()?, || abandoned.is_cancelled());
        view.count_verdicts(
            from.unwrap_or(i64::MIN)..=i64::MAX,
            &gives_up,
            |minute, verdict, count| {
                *counts.entry((minute, verdict)).or_default() += count;
            },
        )?;
        let pruned_through = view.pruned_through()?;
        drop(view);

        let mut minutes = counts.keys().map(|(minute, _)| *minute);
        let (earliest, latest) = (minutes.clone().next(), minutes.next_back());
        let last = latest.max(since.map(|since| since.max(Time::now()).unix_minute()));
        let mut trend = match from.or(earliest).zip(last) {
            Some((first, last)) => in_steps(first, last, &counts),
            None => Trend { step_minutes: 1, steps: Vec::new(), warnings: Vec::new() },
        };
        if pruned_through > 0 && self.may_have_pruned_since(since, pruned_through)? {
            trend
                .warnings
                .push(format!("this starts late: records up to {pruned_through} were pruned"));
        }
        let filter = Filter { since, ..Filter::default() };
        trend.warnings.extend(super::summary::gap_warning(&Scan::new(&self.0, &filter, 0)?));
        Ok(trend)
    }

    fn may_have_pruned_since(&self, since: Option<Time>, pruned_through: u64) -> Result<bool> {
        let oldest = Scan::new(&self.0, &Filter::default(), pruned_through)?.next()?;
        Ok(oldest.map(|group| group.first.record.time()) > since)
    }
}

fn in_steps(first: i64, last: i64, counts: &BTreeMap<(i64, Verdict), u64>) -> Trend {
    let least = ((last - first) as u64).div_ceil(MOST_STEPS as u64) as i64;
    let step_minutes = ROUND_MINUTES.into_iter().find(|it| *it >= least).unwrap_or(least);
    let start = first.div_euclid(step_minutes);
    let empty = |step| Step { at: Time::from_unix_minute(step * step_minutes), ..Step::default() };
    let mut steps: Vec<_> = (start..=last.div_euclid(step_minutes)).map(empty).collect();
    for ((minute, verdict), count) in counts {
        let step = &mut steps[(minute.div_euclid(step_minutes) - start) as usize];
        *match verdict {
            Verdict::Clean => &mut step.clean,
            Verdict::Pending => &mut step.pending,
            Verdict::Unverifiable => &mut step.unverifiable,
            Verdict::Violation => &mut step.violation,
        } += count;
    }
    Trend { step_minutes, steps, warnings: Vec::new() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_stretch_of_time_has_few_steps_and_loses_no_count() {
        for (first, last) in [(0, 0), (7, 67), (-5, 1440), (-6_000_000_000, 4_000_000_000)] {
            let counts = [((first, Verdict::Clean), 2), ((last, Verdict::Violation), 3)];
            let Trend { steps, .. } = in_steps(first, last, &counts.into());
            assert!(steps.len() <= 62, "{first} to {last}");
            assert_eq!((steps[0].clean, steps[steps.len() - 1].violation), (2, 3));
        }
    }
}

//! The alerts that a sink refused: seeing them, sending them again, and giving them up.

use anyhow::{Result, bail};

use super::{Alert, Sink};
use crate::config::Config;
use crate::store::{Location, PendingAlert, SetAside};

/// What became of one sink's.
#[derive(Default, serde::Serialize)]
pub struct Cleared {
    pub sink: String,
    pub cleared: u64,
    pub left: u64,
    /// Why the last of those left is.
    pub error: Option<String>,
}

/// Of one sink, or of all that have any.
fn queues(location: &Location, only: Option<&str>) -> Result<Vec<SetAside>> {
    let mut queues = Vec::new();
    for sink in location.open()?.view()?.sink_health(&[])? {
        if sink.set_aside > 0 && only.is_none_or(|name| name == sink.name) {
            queues.push(SetAside::new(location.open()?, sink.name));
        }
    }
    Ok(queues)
}

/// Gives each with its sink's name.
pub fn list(
    location: &Location,
    only: Option<&str>,
    mut see: impl FnMut(&str, Alert) -> Result<()>,
) -> Result<()> {
    for mut queue in queues(location, only)? {
        while let Some(batch) = queue.next_batch()? {
            for pending in &batch {
                see(&queue.sink, Alert::read(&location.connector, pending)?)?;
            }
        }
    }
    Ok(())
}

pub fn discard(location: &Location, only: Option<&str>) -> Result<Vec<Cleared>> {
    let mut outcomes = Vec::new();
    for mut queue in queues(location, only)? {
        let mut outcome = Cleared { sink: queue.sink.clone(), ..Cleared::default() };
        while let Some(batch) = queue.next_batch()? {
            queue.keep_of_batch(&[])?;
            outcome.cleared += batch.len() as u64;
        }
        outcomes.push(outcome);
    }
    Ok(outcomes)
}

/// From this process, to where the config now says.
pub fn resend(location: &Location, config: &Config, only: Option<&str>) -> Result<Vec<Cleared>> {
    let mut outcomes = Vec::new();
    for mut queue in queues(location, only)? {
        let mut outcome = Cleared { sink: queue.sink.clone(), ..Cleared::default() };
        let Some(sink) = config.sinks.iter().find(|sink| sink.name == queue.sink) else {
            bail!(
                "the config has no sink {}; add it, choose another with --sink, or --discard its alerts",
                queue.sink
            )
        };
        let mut sink = super::open(sink)?;
        while let Some(batch) = queue.next_batch()? {
            let refused = send(&mut *sink, &location.connector, &batch, &mut outcome)?;
            queue.keep_of_batch(&refused)?;
        }
        outcomes.push(outcome);
    }
    Ok(outcomes)
}

/// Returns those that are refused again. Any other failure would be met by all the rest too.
fn send(
    sink: &mut dyn Sink,
    connector: &str,
    batch: &[PendingAlert],
    outcome: &mut Cleared,
) -> Result<Vec<PendingAlert>> {
    let mut refused = Vec::new();
    for part in batch.chunks(sink.capacity()) {
        let alerts = part.iter().map(|pending| Alert::read(connector, pending));
        match sink.deliver(&alerts.collect::<Result<Vec<_>>>()?) {
            Ok(()) => outcome.cleared += part.len() as u64,
            Err(failure) if failure.refusal.is_none() => {
                bail!(
                    "the sink {} failed, and its alerts stay set aside: {}",
                    outcome.sink,
                    failure.cause
                )
            }
            Err(failure) => {
                outcome.left += part.len() as u64;
                outcome.error = Some(failure.with_reason());
                refused.extend_from_slice(part);
            }
        }
    }
    Ok(refused)
}

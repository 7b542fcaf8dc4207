//! Maintenance windows, in which alerts are kept from sinks. Their records are stored as ever.

use serde::{Deserialize, Serialize};

use super::Time;
pub use super::orders::Silence;
use super::record::{Event, Record};

/// A host that lags needs those that are over, too.
const MAX_KEPT_ONCE_OVER: usize = 100;

impl Silence {
    /// By the record's own time, so that it makes no difference how far behind the host is.
    pub fn mutes(&self, record: &Record, sink: &str) -> bool {
        let admits =
            |list: &[String], name: &str| list.is_empty() || list.iter().any(|it| it == name);
        (self.from..self.until).contains(&record.time())
            && !record.is_pressing()
            && admits(&self.sinks, sink)
            && record.concern().is_some_and(|it| {
                admits(&self.codes, it.code) && admits(&self.plugins, it.source())
            })
    }

    pub fn in_words(&self) -> String {
        let filter = |word: &str, list: &[String]| {
            if list.is_empty() { String::new() } else { format!(" {word} {}", list.join(", ")) }
        };
        let filters = [
            filter("with the code", &self.codes),
            filter("from", &self.plugins),
            filter("to", &self.sinks),
        ];
        format!(
            "alerts{} until {} UTC, by {}: {}",
            filters.concat(),
            self.until.brief(),
            self.by,
            self.note
        )
    }
}

/// What the command `silence` asks for.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    Begin(Silence),
    /// All that are open.
    End {
        at: Time,
        by: String,
    },
}

/// A connector's, as its store keeps them.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Silences {
    pub open: Vec<Silence>,
    over: Vec<Silence>,
}

impl Silences {
    pub fn mute(&self, record: &Record, sink: &str) -> bool {
        self.open.iter().chain(&self.over).any(|silence| silence.mutes(record, sink))
    }

    pub fn reflect(&self, order: &Order) -> bool {
        match order {
            Order::Begin(silence) => {
                self.open.iter().chain(&self.over).any(|it| it.id == silence.id)
            }
            Order::End { at, .. } => self.open.iter().all(|it| it.from > *at || it.until <= *at),
        }
    }

    /// Returns the events to record, which are none if it has been followed already.
    pub fn follow(&mut self, order: &Order) -> Vec<Record> {
        let event = |at, code, detail, silence: &Silence| {
            Record::Event(Box::new(Event {
                silence: Some(silence.clone()),
                ..Event::new(at, code, detail)
            }))
        };
        match order {
            _ if self.reflect(order) => Vec::new(),
            Order::Begin(silence) => {
                self.open.push(silence.clone());
                vec![event(silence.from, Event::SILENCED, silence.in_words(), silence)]
            }
            Order::End { at, by } => {
                let running = self.open.iter_mut().filter(|it| (it.from..it.until).contains(at));
                let end = |silence: &mut Silence| {
                    silence.until = *at;
                    event(
                        *at,
                        Event::SILENCE_ENDED,
                        format!("{by} ended it early: {}", silence.note),
                        silence,
                    )
                };
                running.map(end).collect()
            }
        }
    }

    /// Returns those whose time has run out since this was last asked.
    pub fn expire(&mut self, now: Time) -> Vec<Silence> {
        let expired: Vec<_> = self.open.extract_if(.., |silence| silence.until <= now).collect();
        self.over.extend(expired.iter().cloned());
        self.over.drain(..self.over.len().saturating_sub(MAX_KEPT_ONCE_OVER));
        expired
    }
}

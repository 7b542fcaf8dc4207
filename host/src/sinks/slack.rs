//! Slack's incoming webhooks: one message for each interval, however many alerts it brought.

use std::collections::BTreeMap;
use std::time::Duration;

use super::http::Endpoint;
use super::{Alert, Sink, Undelivered};
use crate::text;

const ALERTS_IN_A_MESSAGE: usize = 5000;
const KINDS_SHOWN: usize = 10;
const MESSAGE_BYTES_SHOWN: usize = 300;

pub struct Slack {
    pub endpoint: Endpoint,
    pub interval: Duration,
}

impl Sink for Slack {
    fn capacity(&self) -> usize {
        ALERTS_IN_A_MESSAGE
    }

    fn deliver(&mut self, alerts: &[Alert]) -> Result<(), Undelivered> {
        // Row values end up here: no markup, no mentions, and no fetching of links.
        let text = summary(alerts).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        let body = serde_json::json!({"text": text, "mrkdwn": false, "unfurl_links": false, "unfurl_media": false});
        self.endpoint.post(&[], &body.to_string())
    }

    fn rest(&self) -> Duration {
        self.interval
    }
}

/// A line for each kind of alert, the most severe first.
fn summary(alerts: &[Alert]) -> String {
    let Some(last) = alerts.last() else { return String::new() };
    let mut kinds = BTreeMap::new();
    for alert in alerts {
        kinds
            .entry((std::cmp::Reverse(alert.severity), &alert.plugin, &alert.code))
            .or_insert((alert, 0))
            .1 += 1;
    }
    let mut lines = vec![format!(
        "pgwitness {}: {}",
        last.connector,
        text::counted(alerts.len() as u64, "alert")
    )];
    for (first, count) in kinds.values().take(KINDS_SHOWN) {
        let field = |column| first.action.as_ref()?.get(column)?.as_deref();
        let by = field("action_id")
            .map(|id| format!(" (action {id} by {})", field("agent_id").unwrap_or("no agent")));
        let what = format!(
            "{}{}",
            text::shortened(&first.message, MESSAGE_BYTES_SHOWN),
            text::shortened(&by.unwrap_or_default(), 200)
        );
        let more =
            if *count > 1 { format!(", and {} more like it", count - 1) } else { String::new() };
        let source = first.plugin.as_deref().unwrap_or(first.r#type.into_str());
        lines.push(format!(
            "• {} {source} {}: {}{more}",
            first.severity,
            first.code,
            text::printable(&what)
        ));
    }
    if kinds.len() > KINDS_SHOWN {
        lines.push(format!(
            "• and {} more kinds; see `pgwitness findings`",
            kinds.len() - KINDS_SHOWN
        ));
    }
    lines.push(format!("head {} (record {})", last.head, last.head_n));
    lines.join("\n")
}

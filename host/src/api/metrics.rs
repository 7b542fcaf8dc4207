//! Prometheus metrics, made afresh from the connectors' stats at each scrape.

use std::sync::atomic::AtomicU64;

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::{Metric, Registry};

use super::reply::Refusal;
use super::state::Shared;
use crate::query::Evidence;
use crate::witness::Handle;
use crate::witness::stats::Phase;

type Labels = Vec<(&'static str, String)>;
type Gauges = Family<Labels, Gauge<u64, AtomicU64>>;
type Counters = Family<Labels, Counter>;

/// Prometheus metrics.
#[utoipa::path(get, path = "/metrics", responses((
    status = 200,
    description = "In the OpenMetrics text format.",
    body = String,
    content_type = "application/openmetrics-text",
)))]
pub async fn metrics(State(api): Shared) -> Result<impl IntoResponse, Refusal> {
    api.require_host("has metrics")?;
    let connectors = api.connectors.clone();
    let text = api.brief_work.run(move |_| Ok(render(&connectors)?)).await?;
    Ok((
        [(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")],
        text,
    ))
}

fn family<F: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> F {
    let family = F::default();
    registry.register(name, help, family.clone());
    family
}

fn render(connectors: &[Handle]) -> anyhow::Result<String> {
    let registry = &mut Registry::with_prefix("pgwitness");
    let streaming: Gauges =
        family(registry, "streaming", "1 while the connector is streaming and storing");
    let standing_by: Gauges =
        family(registry, "standing_by", "1 while the connector is left to another host");
    let halted: Gauges = family(registry, "halted", "1 once the connector has halted");
    let stalled: Gauges =
        family(registry, "stalled", "1 while the server holds the stream back for a standby");
    let unsettled: Gauges = family(
        registry,
        "unsettled_seconds",
        "For how long unfinished DDL has kept verdicts pending",
    );
    let lag: Gauges =
        family(registry, "lag_bytes", "WAL between the stored position and the server's end");
    let retained: Gauges =
        family(registry, "retained_wal_bytes", "WAL that the slot holds on the server");
    let open_gaps: Gauges = family(registry, "open_gaps", "Gaps that have not closed");
    let transactions: Counters = family(registry, "transactions", "Transactions stored");
    let changes: Counters = family(registry, "changes", "Changes in them");
    let gaps: Counters = family(registry, "gaps", "Gaps opened");
    let findings: Counters = family(registry, "findings", "Findings stored");
    let calls: Counters = family(
        registry,
        "plugin_transactions",
        "Transactions handed to the plugin since it was loaded",
    );
    let seconds: Family<Labels, Counter<f64, AtomicU64>> =
        family(registry, "plugin_seconds", "Time spent in the plugin");
    let failures: Counters = family(registry, "plugin_failures", "Calls that failed");
    let suspended: Gauges = family(registry, "plugin_suspended", "1 while the plugin is suspended");
    let unloaded: Gauges =
        family(registry, "plugin_problems", "Plugins whose files do not load or start");
    let outbox: Gauges = family(registry, "outbox_depth", "Alerts waiting for the sink");
    let set_aside: Gauges = family(registry, "alerts_set_aside", "Alerts that the sink refused");

    for handle in connectors {
        let (stats, config) = (handle.stats.lock().clone(), handle.configs.borrow().clone());
        let with = |more: &[(&'static str, &str)]| -> Labels {
            [("connector", &*handle.connector.id)]
                .iter()
                .chain(more)
                .map(|(name, value)| (*name, (*value).to_owned()))
                .collect()
        };
        for (family, value) in [
            (&streaming, u64::from(stats.is_at_work())),
            (&standing_by, u64::from(stats.is_standing_by)),
            (&halted, u64::from(stats.health.phase == Phase::Halted)),
            (&stalled, u64::from(stats.health.phase == Phase::Stalled)),
            (&unsettled, stats.unsettled_for.as_secs()),
            (&lag, stats.lag_bytes()),
            (&retained, stats.retained_wal_bytes),
            (&open_gaps, stats.open_gaps as u64),
            (&unloaded, stats.health.plugin_problems.len() as u64),
        ] {
            family.get_or_create(&with(&[])).set(value);
        }
        let totals = &stats.totals;
        for (family, value) in
            [(&transactions, totals.transactions), (&changes, totals.changes), (&gaps, totals.gaps)]
        {
            family.get_or_create(&with(&[])).inc_by(value);
        }
        for ((plugin, class), count) in &totals.findings {
            findings
                .get_or_create(&with(&[("plugin", plugin), ("class", class.into_str())]))
                .inc_by(*count);
        }
        for ((plugin, stats), health) in stats.plugin_stats.iter().zip(&stats.health.plugins) {
            let labels = with(&[("plugin", plugin)]);
            calls.get_or_create(&labels).inc_by(stats.transactions);
            seconds.get_or_create(&labels).inc_by(stats.time.as_secs_f64());
            failures.get_or_create(&labels).inc_by(stats.failures);
            suspended.get_or_create(&labels).set(health.suspended.is_some().into());
        }
        if stats.is_standing_by {
            continue;
        }
        // A store that is gone must not take the other figures with it: they say that it halted.
        let sinks = Evidence::open(&handle.location).and_then(|evidence| evidence.sinks(&config));
        for sink in sinks.unwrap_or_default() {
            let labels = with(&[("sink", &sink.name)]);
            outbox.get_or_create(&labels).set(sink.pending);
            set_aside.get_or_create(&labels).set(sink.set_aside);
        }
    }
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, registry)?;
    Ok(text)
}

//! The `[[sinks]]` of a connector: where its alerts go, and which.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use serde::Deserialize;
use toml::Spanned;

use super::period::Period;
use super::toml_file::TomlFile;
use super::{EnvText, SigningConfig};
use crate::evidence::record::{Class, Concern, Record, Severity};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_SUBJECT_BYTES: usize = 255;
const DEFAULT_SLACK_INTERVAL: Duration = Duration::from_secs(30);

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Deserialize)]
#[derive(strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum SinkKind {
    File,
    Stdout,
    Webhook,
    Slack,
    Nats,
}

#[derive(Debug, Clone, PartialEq)]
pub struct SinkConfig {
    /// Its undelivered alerts are kept under this name.
    pub name: String,
    pub destination: Destination,
    pub timeout: Duration,
    pub group_for: Option<Duration>,
    /// How often it is sent the signed head, if it wants that.
    pub heads_every: Option<Duration>,
    /// It is sent the whole chain, in place of alerts.
    pub takes_records: bool,
    min_severity: Severity,
    classes: Option<Vec<Class>>,
    plugins: Option<Vec<String>>,
    codes: Option<Vec<String>>,
    except_codes: Vec<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Destination {
    File(PathBuf),
    Stdout,
    Webhook { url: EnvText, secret: EnvText },
    Slack { url: EnvText, interval: Duration },
    Nats(NatsConfig),
}

#[derive(Debug, Clone, PartialEq)]
pub struct NatsConfig {
    pub url: EnvText,
    pub subject: String,
    pub credentials: Option<PathBuf>,
    pub tls_ca: Option<PathBuf>,
    /// A certificate and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SinkSection {
    kind: SinkKind,
    name: Option<String>,
    path: Option<PathBuf>,
    url: Option<EnvText>,
    secret: Option<EnvText>,
    interval: Option<Period>,
    timeout: Option<Period>,
    min_severity: Option<Severity>,
    classes: Option<Vec<Class>>,
    plugins: Option<Vec<String>>,
    codes: Option<Vec<String>>,
    #[serde(default)]
    except_codes: Vec<String>,
    group_for: Option<Period>,
    #[serde(default)]
    heads: bool,
    subject: Option<String>,
    #[serde(default)]
    records: bool,
    credentials: Option<PathBuf>,
    tls_ca: Option<PathBuf>,
    tls_cert: Option<PathBuf>,
    tls_key: Option<PathBuf>,
}

impl SinkSection {
    fn has_nats_keys(&self) -> bool {
        let files = [&self.credentials, &self.tls_ca, &self.tls_cert, &self.tls_key];
        self.records || self.subject.is_some() || files.iter().any(|file| file.is_some())
    }

    fn picks_or_adds(&self) -> bool {
        self.min_severity.is_some()
            || self.classes.is_some()
            || self.plugins.is_some()
            || self.codes.is_some()
            || !self.except_codes.is_empty()
            || self.group_for.is_some()
            || self.heads
    }

    fn nats(&self) -> Result<NatsConfig, &'static str> {
        let (Some(url), Some(subject), None, None, None) =
            (&self.url, &self.subject, &self.path, &self.secret, &self.interval)
        else {
            return Err("a nats sink takes `url` and `subject`, and no path, secret or interval");
        };
        let is_plain = |word: &str| {
            !["", "*", ">"].contains(&word)
                && !word.contains(|c: char| c.is_whitespace() || c.is_control())
        };
        if subject.len() > MAX_SUBJECT_BYTES || !subject.split('.').all(is_plain) {
            return Err(
                "`subject` takes up to 255 bytes of words joined by dots, with no space or wildcard",
            );
        }
        if self.records && self.picks_or_adds() {
            return Err(
                "`records` sends the whole chain and nothing else; put filters, `group_for` \
                        and `heads` on a second sink",
            );
        }
        if self.tls_cert.is_some() != self.tls_key.is_some() {
            return Err("`tls_cert` and `tls_key` go together; give both");
        }
        Ok(NatsConfig {
            url: url.clone(),
            subject: subject.clone(),
            credentials: self.credentials.clone(),
            tls_ca: self.tls_ca.clone(),
            identity: self.tls_cert.clone().zip(self.tls_key.clone()),
        })
    }
}

impl SinkConfig {
    pub fn wants(&self, record: &Record) -> bool {
        let Some(concern) = record.concern() else { return false };
        let has = |list: &[String], name: &str| list.iter().any(|it| it == name);
        !self.takes_records
            && !matches!(record, Record::Finding(finding) if !finding.is_for_sinks())
            && concern.severity >= self.min_severity
            && self.classes.as_ref().is_none_or(|classes| classes.contains(&concern.class))
            && self.plugins.as_ref().is_none_or(|plugins| has(plugins, concern.source()))
            && self.codes.as_ref().is_none_or(|codes| has(codes, concern.code))
            && !has(&self.except_codes, concern.code)
    }

    /// The plugins that its filter names.
    pub fn named_plugins(&self) -> impl Iterator<Item = &str> {
        self.plugins.iter().flatten().map(String::as_str).filter(|name| *name != Concern::HOST)
    }
}

pub(super) fn read_all(
    source: &TomlFile<'_>,
    sections: Vec<Spanned<SinkSection>>,
    signing: Option<&SigningConfig>,
) -> Result<Vec<SinkConfig>> {
    let mut sinks: Vec<SinkConfig> = Vec::new();
    for section in sections {
        let span = section.span();
        let sink = read(section.into_inner(), signing)
            .map_err(|problem| source.error_at(span.clone(), problem))?;
        if sinks.iter().any(|other| other.name == sink.name) {
            let problem = format!("two sinks are named `{}`; give each its own `name`", sink.name);
            return Err(source.error_at(span, &problem));
        }
        sinks.push(sink);
    }
    Ok(sinks)
}

fn read(section: SinkSection, signing: Option<&SigningConfig>) -> Result<SinkConfig, &'static str> {
    let SinkSection { kind, ref path, ref url, ref secret, interval, .. } = section;
    if kind != SinkKind::Nats && section.has_nats_keys() {
        return Err(
            "only a nats sink takes `subject`, `records`, `credentials` or the `tls_` keys",
        );
    }
    let destination = match (kind, path.clone(), url.clone(), secret.clone(), interval) {
        (SinkKind::Nats, ..) => Destination::Nats(section.nats()?),
        (SinkKind::File, Some(path), None, None, None) => Destination::File(path),
        (SinkKind::File, ..) => {
            return Err("a file sink takes `path`, and no url, secret or interval");
        }
        (SinkKind::Stdout, None, None, None, None) => Destination::Stdout,
        (SinkKind::Stdout, ..) => {
            return Err("a stdout sink takes no path, url, secret or interval");
        }
        (SinkKind::Webhook, None, Some(url), Some(secret), None) => {
            Destination::Webhook { url, secret }
        }
        (SinkKind::Webhook, ..) => {
            return Err("a webhook sink takes `url` and `secret`, and no path or interval");
        }
        (SinkKind::Slack, None, Some(url), None, interval) => Destination::Slack {
            url,
            interval: interval.map_or(DEFAULT_SLACK_INTERVAL, |period| period.0),
        },
        (SinkKind::Slack, ..) => return Err("a slack sink takes `url`, and no path or secret"),
    };
    if section.codes.as_ref().is_some_and(Vec::is_empty) {
        return Err("`codes` is empty, so the sink would get nothing; list some, or leave it out");
    }
    let heads_every = match (section.heads, signing) {
        (false, _) => None,
        (true, _) if kind == SinkKind::Slack => {
            return Err("a slack sink takes no `heads`; send them to a webhook or a file");
        }
        (true, None) => return Err("`heads` needs a `signing_key` under [store]"),
        (true, Some(signing)) => Some(signing.heartbeat),
    };
    Ok(SinkConfig {
        heads_every,
        takes_records: section.records,
        name: section.name.unwrap_or_else(|| kind.to_string()),
        destination,
        timeout: section.timeout.map_or(DEFAULT_TIMEOUT, |period| period.0),
        min_severity: section.min_severity.unwrap_or(Severity::Info),
        classes: section.classes,
        plugins: section.plugins,
        codes: section.codes,
        except_codes: section.except_codes,
        group_for: section.group_for.map(|period| period.0),
    })
}

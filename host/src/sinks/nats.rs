//! A NATS JetStream subject. Each message has an id, by which the stream drops repeats.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use async_nats::jetstream::context::{PublishError, PublishErrorKind};
use async_nats::jetstream::message::PublishMessage;
use async_nats::jetstream::{self, Context};
use async_nats::{ConnectOptions, ServerAddr};
use bytes::Bytes;
use percent_encoding::percent_decode_str;

use super::{Alert, Sink, Undelivered};
use crate::config::sink::NatsConfig;
use crate::driven::Driven;
use crate::store::Entry;

/// The server's limit on a message counts them too.
const ROOM_FOR_HEADERS: usize = 1024;
const MOST_IN_FLIGHT: usize = 256;

pub struct Nats {
    config: NatsConfig,
    servers: Vec<ServerAddr>,
    timeout: Duration,
    /// Given up at any failure, with whatever it had yet to send.
    connected: Option<(Driven, Publisher)>,
}

struct Publisher {
    stream: Context,
    subject: String,
    max_bytes: usize,
    in_flight: usize,
}

struct Message {
    id: String,
    /// Which of how many, if the whole is too large for the server.
    part: Option<(usize, usize)>,
    payload: Bytes,
}

impl Nats {
    pub fn new(config: &NatsConfig, timeout: Duration) -> Result<Self> {
        let server = |url: &str| {
            let server = url.trim().parse::<ServerAddr>().ok();
            server.filter(|it| ["nats", "tls"].contains(&it.scheme()) && url.contains("://"))
        };
        let servers: Option<_> = config.url.resolve("url")?.split(',').map(server).collect();
        let servers =
            servers.context("its url must be nats:// or tls:// URLs, joined by commas")?;
        let identity = config.identity.iter().flat_map(|(certificate, key)| [certificate, key]);
        for file in config.tls_ca.iter().chain(identity) {
            ensure!(file.is_file(), "there is no file {}; check the path", file.display());
        }
        let nats = Self { config: config.clone(), servers, timeout, connected: None };
        nats.options().map(|_| nats)
    }

    /// The files are read again for each connection, so that renewed ones count.
    fn options(&self) -> Result<ConnectOptions> {
        let NatsConfig { credentials, tls_ca, identity, .. } = &self.config;
        let mut options = ConnectOptions::new()
            .name("pgwitness")
            .connection_timeout(self.timeout)
            .require_tls(tls_ca.is_some() || identity.is_some());
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        options = match self.servers.iter().find_map(|it| Some((it.username()?, it.password()))) {
            Some((user, Some(password))) => {
                options.user_and_password(decoded(user), decoded(password))
            }
            Some((token, None)) => options.token(decoded(token)),
            None => options,
        };
        if let Some(file) = credentials {
            options = with_credentials(options, file)?;
        }
        if let Some(file) = tls_ca {
            options = options.add_root_certificates(file.clone());
        }
        if let Some((certificate, key)) = identity.clone() {
            options = options.add_client_certificate(certificate, key);
        }
        Ok(options)
    }

    fn connect(&self) -> Result<(Driven, Publisher)> {
        let runtime = Driven::start("nats")?;
        let publisher = runtime.block_on(async {
            let client = self.options()?.connect(&self.servers[..]).await?;
            let max_bytes = client.max_payload().saturating_sub(ROOM_FOR_HEADERS).max(1);
            let mut stream = jetstream::new(client);
            stream.set_timeout(self.timeout);
            anyhow::Ok(Publisher {
                stream,
                subject: self.config.subject.clone(),
                max_bytes,
                in_flight: 1,
            })
        })?;
        Ok((runtime, publisher))
    }

    /// Ids and bodies. On a failure, some at the front may have been stored.
    fn publish(
        &mut self,
        bodies: impl Iterator<Item = (String, String)>,
    ) -> Result<(), Undelivered> {
        let was_connected = self.connected.take();
        let (runtime, mut publisher) = was_connected
            .map_or_else(|| self.connect(), Ok)
            .map_err(|error| format!("cannot connect to NATS: {error}"))?;
        // A stream drops a repeated id whatever its subject, and two sinks may send it the same.
        let (max_bytes, subject) = (publisher.max_bytes, &self.config.subject);
        let messages: Vec<_> = bodies
            .flat_map(|(id, body)| split(format!("{id}@{subject}"), body, max_bytes))
            .collect();
        runtime.block_on(publisher.publish(&messages))?;
        self.connected = Some((runtime, publisher));
        Ok(())
    }
}

/// A `.creds` file, or one that holds only an NKey's seed.
fn with_credentials(options: ConnectOptions, file: &Path) -> Result<ConnectOptions> {
    let text = crate::text::read_file(file)?;
    if text.trim().starts_with("SU") {
        return Ok(options.nkey(text.trim().into()));
    }
    options.credentials(&text).ok().with_context(|| {
        format!("{} holds neither a user's credentials nor an NKey's seed", file.display())
    })
}

fn split(id: String, body: String, max_bytes: usize) -> Vec<Message> {
    let (body, mut messages) = (Bytes::from(body), Vec::new());
    if body.len() <= max_bytes {
        return vec![Message { id, part: None, payload: body }];
    }
    let parts = body.len().div_ceil(max_bytes);
    for (part, chunk) in (1..).zip(body.chunks(max_bytes)) {
        let id = format!("{id}.{part}.{parts}");
        messages.push(Message { id, part: Some((part, parts)), payload: body.slice_ref(chunk) });
    }
    messages
}

impl Publisher {
    async fn publish(&mut self, mut messages: &[Message]) -> Result<(), String> {
        while !messages.is_empty() {
            let sent = &messages[..self.in_flight.min(messages.len())];
            let stored =
                self.publish_together(sent).await.map_err(|error| self.in_words(&error))?;
            if stored < sent.len() || sent.len() == self.in_flight {
                self.in_flight =
                    if stored == sent.len() { (2 * stored).min(MOST_IN_FLIGHT) } else { stored };
            }
            messages = &messages[stored..];
        }
        Ok(())
    }

    /// Each but the first is taken only straight after the one before it, so none can pass one that
    /// was lost or refused. Returns how many were stored before another publisher came between.
    async fn publish_together(&self, messages: &[Message]) -> Result<usize, PublishError> {
        let (mut answers, mut previous) = (Vec::new(), None);
        for Message { id, part, payload } in messages {
            let mut message = PublishMessage::build().payload(payload.clone()).message_id(id);
            if let Some((part, parts)) = part {
                message = message.header("Pgwitness-Part", format!("{part}/{parts}"));
            }
            if let Some(previous) = previous.replace(id) {
                message = message.expected_last_message_id(previous);
            }
            answers.push(self.stream.send_publish(self.subject.clone(), message).await?);
        }
        for (stored, answer) in answers.into_iter().enumerate() {
            match answer.await {
                // A cluster gives this for a repeat of one that it has yet to store or refuse.
                Ok(answer) if answer.sequence == 0 => return Err(PublishErrorKind::TimedOut.into()),
                Ok(_) => {}
                Err(error)
                    if stored > 0 && error.kind() == PublishErrorKind::WrongLastMessageId =>
                {
                    return Ok(stored);
                }
                Err(error) => return Err(error),
            }
        }
        Ok(messages.len())
    }

    fn in_words(&self, error: &PublishError) -> String {
        let subject = &self.subject;
        match error.kind() {
            PublishErrorKind::StreamNotFound => {
                format!("no JetStream stream takes the subject {subject}; add one that does")
            }
            PublishErrorKind::TimedOut => format!(
                "NATS did not confirm in time; check that it is up, and that this user may publish \
                 to {subject} and subscribe to _INBOX.>"
            ),
            _ => format!("NATS did not take a message: {error}"),
        }
    }
}

impl Sink for Nats {
    fn capacity(&self) -> usize {
        MOST_IN_FLIGHT
    }

    fn deliver(&mut self, alerts: &[Alert]) -> Result<(), Undelivered> {
        self.publish(alerts.iter().map(|alert| (alert.id.clone(), alert.json())))
    }

    fn deliver_head(&mut self, id: &str, json: &str) -> Result<(), Undelivered> {
        self.publish([(id.to_owned(), json.to_owned())].into_iter())
    }

    fn deliver_records(&mut self, entries: &[Entry]) -> Result<(), Undelivered> {
        self.publish(entries.iter().map(|entry| (entry.hash.to_string(), entry.line())))
    }
}

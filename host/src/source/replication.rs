//! The replication connection: slots, the stream, and the status messages that free WAL.

use std::time::Duration;

use bytes::{Buf, BufMut, BytesMut};
use postgres_protocol::message::{backend, frontend};
use tokio::io::{AsyncWriteExt, WriteHalf};
use tokio::time::timeout;

use super::Database;
use super::incoming::{Incoming, server_words};
use super::settings::{self, Settings};
use crate::boundary::history::{System, WalSource};
use crate::evidence::name::quoted;
use crate::evidence::{Position, Time};
use crate::pg::channel::Channel;
use crate::pg::handshake::Wire;
use crate::pg::{Error, pooler};
use crate::pgoutput::Packet;

const COMMAND_TIMEOUT: Duration = Duration::from_secs(60);
const UNDEFINED_FILE: &str = "58P01";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SlotLife {
    Durable,
    /// Dropped by the server when the connection ends, however it ends.
    Temporary,
}

pub struct Replication {
    wire: Wire,
    database_oid: u32,
    /// Of the server's process.
    pub pid: i32,
}

impl Replication {
    /// Connects to the same server, in the same way, as `database`.
    pub async fn connect(database: &Database) -> Result<Self, Error> {
        Self::connect_tagged(database, None).await
    }

    /// The tag ends its `application_name`, of which the server keeps 63 bytes.
    pub async fn connect_tagged(database: &Database, tag: Option<&str>) -> Result<Self, Error> {
        let mut name = database.dsn.application_name().to_owned();
        if let Some(tag) = tag {
            name = name.chars().filter(char::is_ascii_graphic).take(62 - tag.len()).collect();
            name = format!("{name} {tag}");
        }
        let connected = timeout(database.dsn.connect_timeout, Self::log_in(database, &name)).await;
        let connected = connected.unwrap_or_else(|late| Err(late.into()));
        connected.map_err(|error| error.connecting_to(&database.server))
    }

    async fn log_in(database: &Database, name: &str) -> Result<Self, Error> {
        let Database { dsn, server, encryption, facts, .. } = database;
        // Making a slot waits for running transactions, and a stream lasts.
        let mut own = vec![("client_encoding", &*facts.encoding), ("statement_timeout", "0")];
        own.extend(facts.has_transaction_timeout.then_some(("transaction_timeout", "0")));
        let settings = Settings::with(&own);
        let parameters = [
            ("user", &*dsn.user),
            ("database", &dsn.database),
            ("replication", "database"),
            ("application_name", name),
            ("options", &settings.options(dsn)),
        ];
        let channel = Channel::open(dsn, server, *encryption).await?;
        let password = dsn.password(server);
        let mut wire = Wire::start(channel, dsn, password.as_deref(), &parameters).await?;
        settings.verify(&value::<String>(&wire.command(settings::READ_BACK).await?, 0)?, server)?;
        let process = "SELECT pid, backend_type FROM pg_stat_get_activity(pg_backend_pid())";
        let process = wire.command(process).await?;
        if value::<String>(&process, 1)? == "client backend" {
            let advice = pooler::advice(server);
            return Err(Error::Refused(format!("it is no replication connection, so {advice}")));
        }
        Ok(Self { wire, database_oid: facts.oid, pid: value(&process, 0)? })
    }

    pub async fn identify(&mut self) -> Result<System, Error> {
        let row = timeout(COMMAND_TIMEOUT, self.wire.command("IDENTIFY_SYSTEM")).await??;
        let mut origin = WalSource {
            system_id: value(&row, 0)?,
            timeline: value(&row, 1)?,
            database_oid: self.database_oid,
            forks: Vec::new(),
        };
        if origin.timeline > 1 {
            let command = format!("TIMELINE_HISTORY {}", origin.timeline);
            let history = match timeout(COMMAND_TIMEOUT, self.wire.command(&command)).await? {
                // A backup can leave it out, and only a change of timeline needs it.
                Err(error) if error.code() == Some(UNDEFINED_FILE) => String::new(),
                row => value(&row?, 1)?,
            };
            let fork = |line: &str| {
                let mut words = line.split_whitespace();
                Some((words.next()?.parse().ok()?, words.next()?.parse().ok()?))
            };
            origin.forks.extend(history.lines().filter_map(fork));
        }
        Ok(System { origin, wal_end: value(&row, 2)? })
    }

    /// Returns the position from which the slot holds every commit, and the name of the snapshot
    /// that sees all before, which lasts until the next command. Waits for running transactions.
    pub async fn create_slot(
        &mut self,
        name: &str,
        life: SlotLife,
        exports_snapshot: bool,
        is_failover: bool,
    ) -> Result<(Position, Option<String>), Error> {
        let temporary = if life == SlotLife::Temporary { "TEMPORARY" } else { "" };
        let snapshot = if exports_snapshot { "export" } else { "nothing" };
        let failover = if is_failover { ", FAILOVER true" } else { "" };
        let command = format!(
            "CREATE_REPLICATION_SLOT {} {temporary} LOGICAL pgoutput (SNAPSHOT '{snapshot}'{failover})",
            quoted(name)
        );
        let row = self.wire.command(&command).await?;
        Ok((value(&row, 1)?, exports_snapshot.then(|| value(&row, 2)).transpose()?))
    }

    /// Lets standbys copy a slot that is idle.
    pub async fn make_failover(&mut self, slot: &str) -> Result<(), Error> {
        let command = format!("ALTER_REPLICATION_SLOT {} (FAILOVER true)", quoted(slot));
        timeout(COMMAND_TIMEOUT, self.wire.command(&command)).await?.map(drop)
    }

    pub async fn stream(
        mut self,
        slot: &str,
        publication: &str,
        from: Position,
    ) -> Result<(Incoming, Outgoing), Error> {
        const COPY_BOTH_RESPONSE: u8 = b'W';
        let command = format!(
            "START_REPLICATION SLOT {} LOGICAL {from} (proto_version '1', publication_names '{}', messages 'true')",
            quoted(slot),
            quoted(publication).replace('\'', "''"),
        );
        self.wire.send(|out| frontend::query(&command, out)).await?;
        loop {
            let Some(packet) = Packet::first_in(&self.wire.received)? else {
                timeout(COMMAND_TIMEOUT, self.wire.read_more()).await??;
                continue;
            };
            let (tag, size) = (packet.tag, packet.size());
            if tag == backend::ERROR_RESPONSE_TAG {
                return Err(server_words(&self.wire.received[..size]));
            }
            self.wire.received.advance(size);
            if tag == COPY_BOTH_RESPONSE {
                let (reader, writer) = tokio::io::split(self.wire.channel);
                return Ok((Incoming::new(reader, self.wire.received), Outgoing(writer)));
            }
        }
    }
}

fn value<T: std::str::FromStr>(row: &[String], index: usize) -> Result<T, Error> {
    let parsed = row.get(index).and_then(|text| text.parse().ok());
    parsed.ok_or_else(|| {
        Error::Refused("the server's answer to a replication command makes no sense".into())
    })
}

/// The writing half of a stream.
pub struct Outgoing(WriteHalf<Channel>);

impl Outgoing {
    /// Tells the server that all before `stored` is safe, and may ask it for a sign of life.
    pub async fn status(&mut self, stored: Position, reply_wanted: bool) -> Result<(), Error> {
        let mut body = vec![b'r'];
        (0..3).for_each(|_| body.put_u64(stored.bytes()));
        body.put_i64(Time::now().postgres_micros());
        body.put_u8(reply_wanted.into());
        let mut message = BytesMut::new();
        frontend::CopyData::new(&body[..])?.write(&mut message);
        self.send(&message).await
    }

    /// Ends the session, which releases the slot.
    pub async fn terminate(&mut self) -> Result<(), Error> {
        let mut message = BytesMut::new();
        frontend::terminate(&mut message);
        self.send(&message).await
    }

    async fn send(&mut self, message: &[u8]) -> Result<(), Error> {
        self.0.write_all(message).await?;
        Ok(self.0.flush().await?)
    }
}

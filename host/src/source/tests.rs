//! The pgoutput parser against what a real server sends.

use std::collections::BTreeSet;

use super::Database;
use super::incoming::Received;
use super::replication::{Replication, SlotLife};
use super::throwaway::{self, Throwaway};
use crate::pg::Dsn;
use crate::pgoutput::{Frame, Message, ParseError};

const EVERY_KIND: &str = "
    SELECT pg_replication_origin_session_setup('upstream');
    SELECT pg_replication_origin_xact_setup('0/1', now());
    INSERT INTO t VALUES (1, 'calm', NULL), (2, 'calm', repeat('x', 3000));
    UPDATE t SET mood = NULL;
    UPDATE t SET id = 3 WHERE id = 1;
    DELETE FROM t WHERE id = 3;
    ALTER TABLE t REPLICA IDENTITY FULL;
    UPDATE t SET mood = 'calm';
    DELETE FROM t;
    SELECT pg_logical_emit_message(true, 'prefix', 'content');
    TRUNCATE t";

async fn real_messages() -> anyhow::Result<Vec<Vec<u8>>> {
    let bin =
        std::env::var_os("PGWITNESS_POSTGRES_18").map(Into::into).or_else(throwaway::find_bin);
    let mut server = Throwaway::create(&bin.expect("a Postgres server; run ./dev test"), "pw")?;
    server.start(&[])?;
    let dsn =
        format!("host=127.0.0.1 port={} user=postgres password=pw dbname=postgres", server.port);
    let database = Database::connect(&Dsn::parse(&dsn)?).await?;
    let schema = "CREATE TYPE mood AS ENUM ('calm');
                  CREATE TABLE t (id int PRIMARY KEY, mood mood, note text STORAGE EXTERNAL);
                  CREATE PUBLICATION p FOR TABLE t; SELECT pg_replication_origin_create('upstream')";
    database.execute(schema).await?;
    let mut replication = Replication::connect(&database).await?;
    let (start, _) = replication.create_slot("s", SlotLife::Temporary, false, false).await?;
    database.execute(EVERY_KIND).await?;

    let (mut incoming, _outgoing) = replication.stream("s", "p", start).await?;
    let mut messages: Vec<Vec<u8>> = Vec::new();
    while messages.last().is_none_or(|message| message[0] != b'C') {
        match incoming.next()? {
            Some(Received::Frame(Frame::Data { message, .. })) => messages.push(message.to_vec()),
            Some(_) => {}
            None => _ = incoming.fill().await?,
        }
    }
    Ok(messages)
}

#[tokio::test]
async fn a_real_message_parses_and_nothing_shorter_or_longer_does() {
    let messages = real_messages().await.unwrap();
    let kinds: BTreeSet<_> = messages.iter().map(|message| message[0] as char).collect();
    assert_eq!(String::from_iter(kinds), "BCDIMORTUY");
    for message in messages {
        Message::parse(&message).unwrap();
        for len in 0..message.len() {
            assert_eq!(Message::parse(&message[..len]).unwrap_err(), ParseError::Truncated);
        }
        assert_eq!(
            Message::parse(&[&message[..], &[0]].concat()).unwrap_err(),
            ParseError::Trailing(1)
        );
    }
}

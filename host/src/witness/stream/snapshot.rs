//! Reads one mirrored table into the chain, while the stream waits.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::task::JoinSet;
use tokio::time::sleep;

use super::state::Stream;
use crate::boundary::catalog::ColumnVersions;
use crate::boundary::tracker::SnapshotPlan;
use crate::evidence::rows::{Label, Rows, Snapshot};
use crate::evidence::table::Table;
use crate::evidence::{Position, Value};
use crate::pg::Error;
use crate::source::{Database, RowReader, RowStream};
use crate::text::counted;
use crate::witness::failure::Failure;

const LOCK_POLL: Duration = Duration::from_millis(100);
const FLUSH_POLL: Duration = Duration::from_millis(5);

pub enum Taken {
    Whole,
    /// The next look may do.
    NotYet,
    Failed(String),
}

impl Stream<'_> {
    /// Nothing that goes wrong with a snapshot ends the stream.
    pub(super) async fn take_snapshot(
        &mut self,
        plan: &SnapshotPlan,
        exported: Option<&RowReader>,
    ) -> Result<Taken, Failure> {
        let taken = match exported {
            Some(reader) => self.read_table(plan, reader, Some(self.position())).await,
            None => self.read_table_now(plan).await,
        };
        match taken {
            Err(Failure::Postgres(error)) => Ok(Taken::Failed(error.without_values().to_string())),
            taken => taken,
        }
    }

    async fn read_table_now(&mut self, plan: &SnapshotPlan) -> Result<Taken, Failure> {
        let reader = self.session.or_stop(self.database.row_reader(None)).await?;
        let writers = self.session.or_stop(self.database.writers_of(&plan.family)).await?;
        let (snapshots, tracker) = (&self.session.snapshots, &self.session.tracker);
        if writers.into_iter().any(|xid| snapshots.may_have_streamed(tracker.widen(xid))) {
            return Ok(Taken::NotYet);
        }
        self.read_table(plan, &reader, None).await
    }

    /// `exact_from` is given for a snapshot that the slot exported.
    async fn read_table(
        &mut self,
        plan: &SnapshotPlan,
        reader: &RowReader,
        exact_from: Option<Position>,
    ) -> Result<Taken, Failure> {
        let (opened, then) = self.session.or_stop(reader.open(plan)).await?;
        let now = self.session.or_stop(self.database.columns_now(plan.oid)).await?;
        let is_as_seen = |columns: Option<ColumnVersions>| {
            columns.is_some_and(|it| self.session.tracker.is_as_last_seen(plan.oid, &it))
        };
        if !opened.is_as_seen || ![then, now].into_iter().all(is_as_seen) {
            return Ok(Taken::NotYet);
        }
        let columns = plan.layout.columns.iter().zip(&plan.sensitive);
        let snapshot = Snapshot {
            at: opened.at,
            exact_from: exact_from.unwrap_or(opened.wal).first_ahead(),
            concealed: columns.filter(|it| *it.1).map(|it| it.0.name.clone()).collect(),
            key_id: self.assembler.concealer().key_id().map(Into::into),
        };
        tracing::info!("{}: taking a snapshot of {}", self.session.id(), plan.name);
        let mut giving_way = JoinSet::from_iter([give_way(self.database.clone(), reader.pid)]);
        match self.record_rows(plan, reader, snapshot).await {
            Err(Failure::Postgres(_)) if has_ended(&mut giving_way).await => Ok(Taken::Failed(
                "it gave way to a session that waited for the table's lock".into(),
            )),
            recorded => recorded.map(|()| Taken::Whole),
        }
    }

    async fn record_rows(
        &mut self,
        plan: &SnapshotPlan,
        reader: &RowReader,
        snapshot: Snapshot,
    ) -> Result<(), Failure> {
        let (table, began, mut count) = (Table::new(plan.layout.clone()), Instant::now(), 0);
        let mut stream = self.session.or_stop(reader.rows(plan)).await?;
        for part in 1.. {
            let label = Label { snapshot: snapshot.clone(), part, is_last: false };
            let mut rows = Rows::new(table.clone(), label);
            let is_last = self.session.or_stop(self.fill(&mut rows, &mut stream, plan)).await?;
            if is_last {
                let end = Position::before(snapshot.exact_from);
                self.session.or_stop(self.until_durable(end, began)).await?;
            }
            rows.label.is_last = is_last;
            count += rows.inserts.total;
            self.session.tracker.record_rows(rows);
            self.flush().await?;
            if is_last {
                break;
            }
        }
        tracing::info!(
            "{}: mirrored {} of {}",
            self.session.id(),
            counted(count, "row"),
            plan.name
        );
        Ok(())
    }

    /// Returns whether the table has ended.
    async fn fill(
        &self,
        rows: &mut Rows,
        stream: &mut RowStream,
        plan: &SnapshotPlan,
    ) -> Result<bool, Error> {
        let (charset, concealer) = (self.assembler.charset(), self.assembler.concealer());
        while !rows.is_full() {
            let Some(copied) = stream.next().await? else { return Ok(true) };
            let fields: Vec<_> = copied.values().collect();
            if fields.len() != plan.sensitive.len() {
                return Err(Error::Refused("a row does not have its table's columns".into()));
            }
            let values = fields.iter().zip(&plan.sensitive).map(|(field, &is_sensitive)| {
                let Some(bytes) = field else { return Value::Null };
                let value =
                    charset.decode(bytes).map_or(Value::Raw(Cow::Borrowed(bytes)), Value::Text);
                if is_sensitive { concealer.conceal(value) } else { value }
            });
            rows.add(&values.collect::<Vec<_>>()).map_err(Error::Refused)?;
        }
        Ok(false)
    }

    /// A snapshot can see a commit that a crash would still lose.
    async fn until_durable(&self, end: Position, began: Instant) -> Result<(), Error> {
        loop {
            let is_overdue = began.elapsed() > self.latest.look.flush_delay;
            if self.database.wal_end().await? >= end || is_overdue {
                return Ok(());
            }
            sleep(FLUSH_POLL).await;
        }
    }
}

/// Ends the reader as soon as DDL waits for it, since every writer would queue behind that DDL.
async fn give_way(database: Arc<Database>, pid: i32) -> Result<(), Error> {
    loop {
        sleep(LOCK_POLL).await;
        if database.is_holding_up(pid).await? {
            return database.end_own_sender(pid).await;
        }
    }
}

/// The server answers it only once the reader has gone, so a moment after the reader's own error.
async fn has_ended(giving_way: &mut JoinSet<Result<(), Error>>) -> bool {
    let ended = tokio::time::timeout(3 * LOCK_POLL, giving_way.join_next()).await;
    matches!(ended, Ok(Some(Ok(Ok(())))))
}

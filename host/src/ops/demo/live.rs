//! Performs the demo against a real server, through the same code as `init` and `run`.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};

use super::narrator::{Judged, Narrator};
use super::story::{self, Actor, SCENES};
use super::traffic;
use crate::boundary::ledger;
use crate::config::Connector;
use crate::evidence::record::Record;
use crate::ops::init::{Installation, Login, generate_password};
use crate::pg::Dsn;
use crate::source::Database;
use crate::source::throwaway::Throwaway;
use crate::store::filter::Filter;
use crate::store::{Group, Scan};
use crate::witness::Handle;
use crate::witness::host::{Host, Options};
use crate::witness::signals::{Repeat, hangups, stop_on_signal};
use crate::witness::stats::Phase;

const POLL: Duration = Duration::from_millis(20);

/// Returns the story's records.
pub async fn perform(
    bin: &Path,
    folder: &Path,
    narrator: &mut dyn Narrator,
) -> Result<Vec<Record>> {
    let (interrupted, hangups) = (stop_on_signal(Repeat::Ignored)?, hangups()?);
    let password = generate_password()?;
    let mut server = Throwaway::create(bin, &password)?;
    server.start(&[])?;
    narrator.say(&format!("Started a throwaway Postgres on 127.0.0.1:{}.", server.port))?;

    // Spelt out, so that no PG… variable of the user's points the demo anywhere else.
    let place = format!(
        "host=127.0.0.1 hostaddr=127.0.0.1 port={} dbname=postgres sslmode=disable channel_binding=disable",
        server.port
    );
    let admin_dsn = Dsn::parse(&format!("{place} user=postgres password={password}"))?;
    let admin = Database::connect(&admin_dsn).await?;
    admin.execute(story::SCHEMA).await?;
    let (connector, agent) = set_up(admin_dsn, folder).await?;
    let agent = Database::connect(&agent).await?;

    let plugins = folder.join("plugins");
    story::install_plugins(&plugins)?;
    let host = Host::prepare(Options {
        connectors: vec![connector],
        plugins,
        data_dir: folder.to_owned(),
        until: None,
    })?;
    let (handle, stop) = (host.handles().remove(0), interrupted.child_token());
    let mut is_told = false;
    let tell = async {
        let _stops_the_host = stop.drop_guard_ref();
        while handle.stats.lock().health.phase != Phase::Streaming {
            tokio::time::sleep(POLL).await;
        }
        narrator.say(&format!(
            "Watching public.orders with the plugins {}.",
            story::PLUGINS.map(|(name, _)| name).join(", ")
        ))?;
        let mut after = 0;
        for scene in &SCENES {
            (if matches!(scene.actor, Actor::Agent) { &agent } else { &admin })
                .execute(scene.sql)
                .await?;
            let group = next_decided(&handle, after).await?;
            let (Some(tx), Some(verdict)) = (group.transaction(), group.verdict) else { continue };
            let findings = group.findings.iter().map(|entry| &entry.record).collect();
            narrator.scene(scene, Judged { tx, verdict, findings, gaps: &group.gaps })?;
            after = group.last_n();
        }
        is_told = true;
        if narrator.open_console(handle.clone(), true).await? {
            traffic::run(&agent, &admin).await?;
        }
        anyhow::Ok(())
    };
    let witness = async {
        let _ends_the_story = stop.drop_guard_ref();
        host.run(stop.clone(), hangups).await
    };
    let (witnessed, told) = tokio::join!(witness, stop.run_until_cancelled(tell));
    witnessed?;
    told.transpose()?;
    if !is_told {
        bail!("the demo was interrupted; its server and files are removed");
    }
    let (store, everything, mut records) = (handle.location.open()?, Filter::default(), Vec::new());
    let mut scan = Scan::new(&store, &everything, 0)?;
    while let Some(group) = scan.next()? {
        records.push(group.first.record);
    }
    drop(server);
    narrator.say("")?;
    narrator.say(
        "The server is removed. To watch your own database, start with `pgwitness connector new`.",
    )?;
    Ok(records)
}

/// Applies `init`'s plan, and returns the connector and the agent's login.
async fn set_up(admin: Dsn, folder: &Path) -> Result<(Connector, Dsn)> {
    let connector = Connector { id: "shop".into(), path: folder.join("shop.toml") };
    let config = |dsn: &str| format!("witness_dsn = '{dsn}'{}", story::LISTS);
    let draft = crate::config::Config::parse(&connector, &config(""))?;
    let mut agent = String::new();
    let keep = |logins: &[Login]| {
        let url =
            |role| logins.iter().find(|login| login.role == role).map_or("", |login| &login.url);
        agent = url(ledger::AGENT).to_owned();
        Ok(std::fs::write(&connector.path, config(url(ledger::WITNESS)))?)
    };
    Installation::plan(admin, &draft).await?.apply(Duration::from_secs(5), keep).await?;
    Ok((connector, Dsn::parse(&agent)?))
}

/// The next transaction, once a look at the catalogs has covered it.
async fn next_decided(handle: &Handle, after: u64) -> Result<Group> {
    let (store, everything) = (handle.location.open()?, Filter::default());
    loop {
        let complete_through = store.view()?.cursor()?.checkpointed();
        let mut scan = Scan::new(&store, &everything, after)?;
        while let Some(group) = scan.next()? {
            if group.transaction().is_some_and(|tx| tx.commit_lsn <= complete_through) {
                return Ok(group);
            }
        }
        tokio::time::sleep(POLL).await;
    }
}

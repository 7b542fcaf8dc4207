//! `run`.

use std::path::PathBuf;

use anyhow::Result;

use super::{Common, Outcome, select};
use crate::api::{self, Service, Source, TlsFiles, Tokens};
use crate::config::Connector;
use crate::witness::host::{Host, Options};
use crate::witness::signals::{Repeat, stop_on_signal};
use crate::witness::{Until, block_on};

/// Witness: stream, check with the plugins, store and alert. The first run creates the slot
#[derive(clap::Args)]
#[command(after_help = "Examples:
  pgwitness run                                      every connector in connectors/
  pgwitness run --connector orders --until-lsn now   catch up, then exit
  pgwitness run --listen 127.0.0.1:9464              with the console, the API and metrics

SIGINT and SIGTERM stop it cleanly. SIGHUP reloads configs and plugins, as saving them does.")]
pub struct Args {
    /// A name, for connectors/NAME.toml, or a config's path. Repeat it for several [default: all]
    #[arg(long, short, value_name = "NAME")]
    connector: Vec<String>,
    /// Exit once everything up to this position is stored
    #[arg(long, value_name = "LSN|now")]
    until_lsn: Option<Until>,
    /// Serve HTTP here. Needs a bearer token in PGWITNESS_API_TOKEN, PGWITNESS_READ_TOKEN or PGWITNESS_VERDICT_TOKEN
    #[arg(long, value_name = "HOST:PORT")]
    listen: Option<String>,
    /// Serve HTTPS, with this certificate chain in PEM form. It is read again when it changes
    #[arg(long, value_name = "FILE", requires_all = ["listen", "tls_key"])]
    tls_cert: Option<PathBuf>,
    /// The certificate's key, in PEM form
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
}

pub fn run(args: Args, common: &Common) -> Result<Outcome> {
    let named = args.connector.iter().map(|name| Connector::named(name));
    let connectors = if args.connector.is_empty() {
        select::known(common)?
    } else {
        named.collect::<Result<_>>()?
    };
    let options = Options {
        connectors,
        plugins: common.plugins_to_load()?,
        data_dir: common.data_dir.clone(),
        until: args.until_lsn,
    };
    block_on(async {
        let (stop, hangups) = (stop_on_signal(Repeat::Exits)?, crate::witness::signals::hangups()?);
        // Compiling a large plugin takes a while, and a stop must not wait for it.
        let preparing = tokio::task::spawn_blocking(|| Host::prepare(options));
        let Some(host) = stop.run_until_cancelled(preparing).await else {
            return Ok(Outcome::Fine);
        };
        let host = host??;
        if let Some(address) = &args.listen {
            let tls = args.tls_cert.zip(args.tls_key);
            let tls = tls.map(|(certificate, key)| TlsFiles { certificate, key });
            let (connectors, tokens) = (host.handles(), Tokens::from_environment()?);
            let service = Service { source: Source::Host, connectors, tokens };
            tracing::info!("the console is at {}", api::serve(address, tls, service).await?);
        }
        host.run(stop, hangups).await.map(|()| Outcome::Fine)
    })
}

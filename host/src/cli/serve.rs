//! `serve`.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::output::Out;
use super::{Common, Outcome, replay, select};
use crate::api::{self, Power, Service, Source, TlsFiles, Tokens};
use crate::config::Connector;
use crate::ops::init::generate_password;
use crate::ops::serve;
use crate::witness::signals::{Repeat, stop_on_signal};
use crate::witness::{Handle, block_on};

/// Serve the console and the API from the stores, or from a replayed recording. No host need run
#[derive(clap::Args)]
#[command(after_help = "Examples:
  pgwitness serve --listen 127.0.0.1:9465
  pgwitness serve today.jsonl.zst --plugins candidates

The stores need a token in PGWITNESS_API_TOKEN or PGWITNESS_READ_TOKEN. A file does not: without
one, it prints a link that signs in.")]
pub struct Args {
    /// A recording or an export, to replay through the plugins; or a backup
    file: Option<PathBuf>,
    /// Serve only this connector, or for a recording use its plugins. Repeat it for several [default: all]
    #[arg(long, short, value_name = "NAME")]
    connector: Vec<String>,
    /// Serve HTTP here
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:9465")]
    listen: String,
    /// Serve HTTPS, with this certificate chain in PEM form. It is read again when it changes
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's key, in PEM form
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
}

pub fn run(args: Args, common: &Common, out: &mut Out) -> Result<Outcome> {
    let tokens = match args.file {
        Some(_) => Tokens::if_any_is_set()?,
        None => Some(Tokens::from_environment()?),
    };
    let scratch = tempfile::Builder::new().prefix("pgwitness-serve-").tempdir()?;
    let named = args.connector.iter().map(|name| Connector::named(name));
    let named: Vec<_> = named.collect::<Result<_>>()?;
    let (source, connectors) = match &args.file {
        Some(file) => (Source::File, vec![open_file(file, &named, scratch.path(), common)?]),
        None => (Source::Stores, open_stores(named, common)?),
    };
    let tls =
        args.tls_cert.zip(args.tls_key).map(|(certificate, key)| TlsFiles { certificate, key });
    block_on(async {
        let stop = stop_on_signal(Repeat::Ignored)?;
        let link = match tokens {
            Some(tokens) => {
                api::serve(&args.listen, tls, Service { source, connectors, tokens }).await?
            }
            None => serve_by_link(&args.listen, tls, source, connectors).await?,
        };
        announce(&link, common.json, out)?;
        stop.cancelled().await;
        Ok(Outcome::Fine)
    })
}

fn open_stores(named: Vec<Connector>, common: &Common) -> Result<Vec<Handle>> {
    let connectors = if named.is_empty() { select::known(common)? } else { named };
    let open = |connector| serve::of_store(connector, &common.data_dir, &common.plugins_dir());
    connectors.into_iter().map(open).collect()
}

fn open_file(file: &Path, named: &[Connector], scratch: &Path, common: &Common) -> Result<Handle> {
    anyhow::ensure!(named.len() <= 1, "a file is of one connector; give --connector once");
    if let Some(backup) = serve::of_backup(file)? {
        return Ok(backup);
    }
    let connector = named.first().map(|it| &*it.id);
    serve::of_recording(file, &replay::load_plugins(common)?, connector, scratch)
}

/// With a token of its own, which lasts as long as the process. Returns a link that signs in.
pub(super) async fn serve_by_link(
    address: &str,
    tls: Option<TlsFiles>,
    source: Source,
    connectors: Vec<Handle>,
) -> Result<String> {
    let token = generate_password()?;
    let tokens = Tokens::only(&token, Power::Everything);
    let console = api::serve(address, tls, Service { source, connectors, tokens }).await?;
    // A browser sends what follows `#` to no server, and so to no log.
    Ok(format!("{console}#token={token}"))
}

pub(super) fn announce(link: &str, is_json: bool, out: &mut Out) -> Result<()> {
    if is_json {
        out.json(&serde_json::json!({"console": link}))?;
    } else {
        out.line(format_args!("The console is at {link}"))?;
        out.line("Press Ctrl-C to stop.")?;
    }
    Ok(out.flush()?)
}

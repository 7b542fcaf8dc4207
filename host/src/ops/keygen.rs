//! `keygen`.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};

use crate::evidence::signed::{SigningKey, VerifierKey};

/// Writes a new signing key to a new file, which only its owner can read.
pub fn keygen(name: &str, path: &Path) -> Result<VerifierKey> {
    let mut seed = [0; 32];
    getrandom::fill(&mut seed).map_err(|error| anyhow!("cannot get random bytes: {error}"))?;
    let text = SigningKey::text_of(name, seed).map_err(|problem| anyhow!(problem))?;
    let key =
        SigningKey::parse(&text).context("the new key does not read back; please report it")?;
    if path == "-" {
        bail!("a signing key is never printed; name a file");
    }
    let cannot_write = || format!("cannot write {}", path.display());
    let mut file = match File::options().write(true).create_new(true).mode(0o600).open(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            bail!("{} already exists, and may be a key in use; name another file", path.display())
        }
        file => file.with_context(cannot_write)?,
    };
    writeln!(file, "{text}").and_then(|()| file.sync_all()).with_context(cannot_write)?;
    Ok(key.verifier().clone())
}

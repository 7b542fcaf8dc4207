//! Fetches a component whose hash is known.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use ureq::http::Uri;

use crate::evidence::chain::Hash;
use crate::evidence::conceal::sha256_of;
use crate::plugin::MAX_COMPONENT_BYTES;
use crate::sinks::agent_for;

const TIMEOUT: Duration = Duration::from_secs(300);

/// Returns the plugin's name, and the component. A URL can hold a token, so errors name only its host.
pub fn component(url: &str, sha256: Hash) -> Result<(String, Vec<u8>)> {
    let url = url.parse::<Uri>().ok().filter(|url| url.scheme_str() == Some("https"));
    let url = url.context("a plugin's URL must be a valid https:// one")?;
    let is_plain = |name: &&str| {
        name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    let Some(name) =
        url.path().rsplit('/').next().and_then(|it| it.strip_suffix(".wasm")).filter(is_plain)
    else {
        bail!(
            "the URL must end in NAME.wasm, which names the plugin; or download it, and add the file"
        );
    };
    let agent: ureq::Agent = agent_for(&url, TIMEOUT)?.https_only(true).build().into();
    let fetch = || {
        agent.get(&url).call()?.body_mut().with_config().limit(MAX_COMPONENT_BYTES).read_to_vec()
    };
    let bytes = fetch().map_err(|error| {
        let cause = match error {
            ureq::Error::BadUri(_) | ureq::Error::RequireHttpsOnly(_) => {
                "it redirects to a URL that is not https".into()
            }
            ureq::Error::BodyExceedsLimit(_) => {
                "it is past the limit of 64 MiB for a component".into()
            }
            error => error.to_string(),
        };
        anyhow!(
            "cannot download {name}.wasm from {}: {cause}; check the URL",
            url.host().unwrap_or_default()
        )
    })?;
    let digest = sha256_of(&bytes);
    ensure!(
        digest == sha256.to_string(),
        "the download is {digest}, and not the {sha256} that was given; nothing was installed; \
         check both with whoever published it"
    );
    Ok((name.into(), bytes))
}

//! Which proxy a sink's requests go through. ureq by itself would ignore the URL's scheme.

use anyhow::{Context, Result};
use ureq::Proxy;
use ureq::http::Uri;

pub fn for_url(url: &Uri) -> Result<Option<Proxy>> {
    let variable = |name: &str| {
        let value = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
        value(name).or_else(|| value(&name.to_uppercase()))
    };
    let own = format!("{}_proxy", url.scheme_str().unwrap_or_default());
    let Some(address) = variable(&own).or_else(|| variable("all_proxy")) else { return Ok(None) };
    // This one has read `NO_PROXY`.
    if Proxy::try_from_env().is_some_and(|any| any.is_no_proxy(url)) {
        return Ok(None);
    }
    // Without the cause, which may quote a password.
    let proxy = Proxy::new(&address).ok();
    proxy.with_context(|| format!("{own} or all_proxy is not a proxy's URL")).map(Some)
}

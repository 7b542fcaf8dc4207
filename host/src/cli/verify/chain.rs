//! What `verify` says of a store, a backup or an export.

use anyhow::Result;

use crate::cli::output::{BAD, DOUBTFUL, GOOD, Out};
use crate::cli::{Common, Outcome};
use crate::evidence::verify::Verified;
use crate::text::counted;

pub fn print(
    verified: &Verified,
    has_key: bool,
    common: &Common,
    out: &mut Out,
) -> Result<Outcome> {
    if common.json {
        let mut json = serde_json::to_value(verified)?;
        json["ok"] = verified.fault.is_none().into();
        out.json(&json)?;
    } else if let Some(fault) = &verified.fault {
        out.put(BAD, "failed")?.line(format_args!(": record {} {}", fault.n, fault.problem))?;
        out.line(if has_key {
            "Check that the key is the signer's, and that an export is whole and unfiltered. If so, distrust this copy."
        } else {
            "Compare it with a backup or an earlier export. Only an export made without filters can verify."
        })?;
    } else {
        print_sound(verified, out)?;
    }
    Ok(Outcome::failed_if(verified.fault.is_some()))
}

fn print_sound(verified: &Verified, out: &mut Out) -> Result<()> {
    let (records, digests) =
        (counted(verified.records, "record"), counted(verified.digests_recomputed, "digest"));
    let pruned =
        verified.pruned_through.map(|n| format!("; pruned through record {n}")).unwrap_or_default();
    let verdicts = counted(verified.verdicts_confirmed, "verdict");
    out.put(GOOD, "verified")?.line(format_args!(
        ": {records} chained, {digests} recomputed, {verdicts} derived again{pruned}"
    ))?;
    if verified.verdicts_unconfirmed > 0 {
        let verdicts = counted(verified.verdicts_unconfirmed, "verdict");
        out.styled_line(
            DOUBTFUL,
            format_args!("not borne out: {verdicts}, which only records past its end could settle"),
        )?;
    }
    out.line(format_args!("head {} (record {})", verified.head.hash, verified.head.n))?;
    if verified.signature_unchecked {
        out.styled_line(DOUBTFUL, "not checked: its signature; pass --key")?;
    }
    verified.signature.iter().try_for_each(|signature| super::print_signature(signature, out))
}

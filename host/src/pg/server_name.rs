//! Whether a certificate names a host by libpq's rules, which are older than the web's.

use std::net::IpAddr;

use x509_cert::TbsCertificate;
use x509_cert::der::oid::db::rfc4519;
use x509_cert::ext::pkix::SubjectAltName;
use x509_cert::ext::pkix::name::GeneralName;

/// Leaves addresses among the alternative names to rustls.
pub fn is_in(certificate: &TbsCertificate, host: &str) -> bool {
    let Ok(alternatives) = certificate.get::<SubjectAltName>() else { return false };
    let is_address = host.parse::<IpAddr>().is_ok();
    let mut has_own_kind = false;
    for name in alternatives.iter().flat_map(|(_, names)| &names.0) {
        match name {
            GeneralName::DnsName(pattern) if matches(pattern.as_bytes(), host) => return true,
            GeneralName::DnsName(_) => has_own_kind |= !is_address,
            GeneralName::IpAddress(_) => has_own_kind |= is_address,
            _ => {}
        }
    }
    let mut attributes = certificate.subject.0.iter().flat_map(|name| name.0.iter());
    let common_name = attributes.find(|part| part.oid == rfc4519::CN);
    !has_own_kind && common_name.is_some_and(|name| matches(name.value.value(), host))
}

/// A leading `*` stands for one whole label.
fn matches(pattern: &[u8], host: &str) -> bool {
    match (pattern.strip_prefix(b"*."), host.split_once('.')) {
        (Some(domain @ [_, ..]), Some((label, rest))) if !label.is_empty() => {
            domain.eq_ignore_ascii_case(rest.as_bytes())
        }
        _ => pattern.eq_ignore_ascii_case(host.as_bytes()),
    }
}

#[cfg(test)]
mod tests {
    use super::matches;

    #[test]
    fn a_wildcard_stands_for_exactly_one_label() {
        assert!(matches(b"*.Example.test", "db.example.test"));
        for host in ["example.test", "a.db.example.test", ".example.test", "db.example.test.x"] {
            assert!(!matches(b"*.example.test", host), "{host}");
        }
        assert!(!matches(b"d*.example.test", "db.example.test") && !matches(b"*.", "db."));
    }
}

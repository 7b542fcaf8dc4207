//! Names a connection pooler, which can carry neither a stream nor a session's settings.

use super::dsn::Server;

const PGBOUNCER_PORT: u16 = 6432;

/// What to do about the one that seems to answer at this address.
pub fn advice(server: &Server) -> &'static str {
    known_by_address(server).unwrap_or(
        "a connection pooler such as PgBouncer answers there; connect directly to Postgres. The \
         application can go on using the pooler",
    )
}

pub fn known_by_address(Server { host, port, .. }: &Server) -> Option<&'static str> {
    let host = host.to_lowercase();
    if host.ends_with(".neon.tech") && host.contains("-pooler.") {
        Some("that is Neon's pooler; connect directly, by the host name without `-pooler`")
    } else if host.ends_with(".pooler.supabase.com") {
        Some("that is Supabase's pooler, Supavisor; connect directly, to db.PROJECT.supabase.co")
    } else if host.ends_with(".rds.amazonaws.com") && host.contains(".proxy-") {
        Some(
            "that is the pooler RDS Proxy; connect directly, to the instance or the cluster's writer",
        )
    } else if host.ends_with(".postgres.database.azure.com") && *port == PGBOUNCER_PORT {
        Some("that is Azure's pooler, PgBouncer; connect directly, on port 5432")
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_service_s_pooler_is_told_from_its_server() {
        for (pooled, port, direct, name) in [
            ("ep-a-pooler.eu.aws.neon.tech", 5432, "ep-a.eu.aws.neon.tech", "Neon"),
            ("aws-0-eu.pooler.supabase.com", 6543, "db.a.supabase.co", "Supavisor"),
            ("a.proxy-b.eu.rds.amazonaws.com", 5432, "a.b.eu.rds.amazonaws.com", "RDS Proxy"),
            ("a.postgres.database.azure.com", 6432, "a.postgres.database.azure.com", "Azure"),
        ] {
            let server = |host: &str, port| Server { host: host.into(), address: None, port };
            assert!(advice(&server(pooled, port)).contains(name), "{pooled}");
            assert_eq!(known_by_address(&server(direct, 5432)), None, "{direct}");
        }
    }
}

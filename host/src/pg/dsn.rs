//! Where and how to connect, with libpq's defaults and environment variables.

use std::path::{Path, PathBuf};
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::conninfo::{self, Parameters};
use super::{Error, passfile};

pub const DEFAULT_APPLICATION_NAME: &str = "pgwitness";
const DEFAULT_PORT: u16 = 5432;
const DEFAULT_CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const SOCKET_DIRS: [&str; 2] = ["/var/run/postgresql", "/tmp"];

/// The keys that have an effect, with the variables that stand in for them.
const KEYS: [(&str, &str); 15] = [
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("application_name", "PGAPPNAME"),
    ("options", "PGOPTIONS"),
];

/// Keys that are accepted, and settled by the host itself. One that would add security is refused.
const OVERRIDDEN_KEYS: [&str; 11] = [
    "client_encoding",
    "replication",
    "target_session_attrs",
    "fallback_application_name",
    "keepalives",
    "keepalives_idle",
    "keepalives_interval",
    "keepalives_count",
    "tcp_user_timeout",
    "sslcompression",
    "sslsni",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[derive(strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "kebab-case")]
#[strum(parse_err_ty = String, parse_err_fn = crate::text::not_one_of::<Self>)]
pub enum SslMode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[derive(strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
#[strum(parse_err_ty = String, parse_err_fn = crate::text::not_one_of::<Self>)]
pub enum ChannelBinding {
    Disable,
    Prefer,
    Require,
}

#[derive(Clone)]
pub struct Dsn {
    pub servers: Vec<Server>,
    pub user: String,
    pub database: String,
    pub ssl_mode: SslMode,
    pub channel_binding: ChannelBinding,
    pub connect_timeout: Duration,
    parameters: Parameters,
}

#[derive(Debug, Clone)]
pub struct Server {
    /// A name, an address, or the folder of a Unix socket.
    pub host: String,
    /// Dialled in place of `host`, which then only names the server.
    pub address: Option<String>,
    pub port: u16,
}

impl Server {
    pub fn socket(&self) -> Option<PathBuf> {
        (self.host.starts_with('/') && self.address.is_none())
            .then(|| socket_in(&self.host, self.port))
    }

    /// The same server at each of its name's addresses.
    pub async fn at_each_address(&self) -> std::io::Result<Vec<Self>> {
        if self.socket().is_some() || self.address.is_some() || self.host.contains(':') {
            return Ok(vec![self.clone()]);
        }
        let addresses = tokio::net::lookup_host((&*self.host, self.port)).await?;
        Ok(addresses
            .map(|it| Self { address: Some(it.ip().to_string()), ..self.clone() })
            .collect())
    }

    pub fn place(&self) -> String {
        self.socket()
            .map_or(format!("{}:{}", self.host, self.port), |path| path.display().to_string())
    }
}

fn socket_in(dir: &str, port: u16) -> PathBuf {
    Path::new(dir).join(format!(".s.PGSQL.{port}"))
}

impl Dsn {
    pub fn parse(text: &str) -> Result<Self, Error> {
        Self::read(text).map_err(|cause| Error::Refused(format!("the DSN cannot be used: {cause}")))
    }

    fn read(text: &str) -> Result<Self, String> {
        let mut parameters = conninfo::parse(text)?;
        parameters.retain(|key, value| {
            let overridden =
                OVERRIDDEN_KEYS.contains(&&**key) || (key == "gssencmode" && value != "require");
            !value.is_empty() && !overridden
        });
        let known = KEYS.map(|(key, _)| key);
        if let Some(key) = parameters.keys().find(|key| !known.contains(&key.as_str())) {
            let nearest = crate::text::suggestion(key, known);
            return Err(format!(
                "pgwitness does not support its key `{}`{nearest}; the keys are {}",
                crate::text::shortened(key, 40),
                known.join(", ")
            ));
        }
        for (key, variable) in KEYS {
            if let Some(value) = std::env::var(variable).ok().filter(|value| !value.is_empty()) {
                parameters.entry(key.into()).or_insert(value);
            }
        }
        let get = |key: &str| parameters.get(key).map(String::as_str);
        let login = || {
            nix::unistd::User::from_uid(nix::unistd::geteuid()).ok().flatten().map(|user| user.name)
        };
        let user = get("user").map(str::to_owned).or_else(login).ok_or("it names no user")?;
        let default_mode =
            if get("sslrootcert") == Some("system") { "verify-full" } else { "prefer" };
        let seconds = get("connect_timeout")
            .unwrap_or("0")
            .parse::<u32>()
            .map_err(|_| "connect_timeout is not a number")?;
        Ok(Self {
            servers: servers(&parameters)?,
            database: get("dbname").unwrap_or(&user).to_owned(),
            user,
            ssl_mode: get("sslmode")
                .unwrap_or(default_mode)
                .parse()
                .map_err(|cause| format!("sslmode {cause}"))?,
            channel_binding: (get("channel_binding").unwrap_or("prefer").parse())
                .map_err(|cause| format!("channel_binding {cause}"))?,
            connect_timeout: if seconds == 0 {
                DEFAULT_CONNECT_TIMEOUT
            } else {
                Duration::from_secs(seconds.into())
            },
            parameters,
        })
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.parameters.get(key).map(String::as_str)
    }

    pub fn application_name(&self) -> &str {
        self.get("application_name").unwrap_or(DEFAULT_APPLICATION_NAME)
    }

    /// The file that `key` names or, if it exists, the one at `default` under the home folder.
    pub fn file(&self, key: &str, default: &str) -> Option<PathBuf> {
        let at_home =
            || std::env::home_dir().map(|home| home.join(default)).filter(|path| path.exists());
        self.get(key).map(PathBuf::from).or_else(at_home)
    }

    pub fn password(&self, server: &Server) -> Option<String> {
        self.get("password").map(str::to_owned).or_else(|| {
            let (file, port) = (self.file("passfile", ".pgpass")?, server.port.to_string());
            let lookup =
                |host: &str| passfile::lookup(&file, [host, &port, &self.database, &self.user]);
            lookup(&server.host).or_else(|| server.socket().and_then(|_| lookup("localhost")))
        })
    }

    /// A URL for the same database under another login. It needs no escapes inside single quotes.
    pub fn url_for(&self, user: &str, password: &str) -> String {
        const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
        let escape = |text: &str| utf8_percent_encode(text, ESCAPED).to_string();
        let server = |Server { host, port, .. }: &Server| match host.parse::<std::net::Ipv6Addr>() {
            Ok(address) => format!("[{address}]:{port}"),
            Err(_) => format!("{}:{port}", escape(host)),
        };
        let servers: Vec<_> = self.servers.iter().map(server).collect();
        let shared = ["hostaddr", "sslmode", "sslrootcert", "channel_binding"].into_iter();
        let query: Vec<_> =
            shared.filter_map(|key| Some(format!("{key}={}", escape(self.get(key)?)))).collect();
        let (user, password, database) = (escape(user), escape(password), escape(&self.database));
        let url = format!(
            "postgresql://{user}:{password}@{}/{database}?{}",
            servers.join(","),
            query.join("&")
        );
        url.trim_end_matches('?').to_owned()
    }
}

fn servers(parameters: &Parameters) -> Result<Vec<Server>, &'static str> {
    let list = |key| parameters.get(key).map_or(Vec::new(), |list| list.split(',').collect());
    let (hosts, addresses, ports) = (list("host"), list("hostaddr"), list("port"));
    let server = |index| {
        let entry = |list: &[&str], index: usize| {
            list.get(index).filter(|entry| !entry.is_empty()).map(|&entry| entry.to_owned())
        };
        let port = match entry(&ports, if ports.len() == 1 { 0 } else { index }) {
            Some(port) => port.parse().map_err(|_| "a port is not a number up to 65535")?,
            None => DEFAULT_PORT,
        };
        let address = entry(&addresses, index);
        let local = || {
            SOCKET_DIRS
                .into_iter()
                .find(|dir| socket_in(dir, port).exists())
                .unwrap_or("localhost")
                .to_owned()
        };
        Ok(Server {
            host: entry(&hosts, index).or(address.clone()).unwrap_or_else(local),
            address,
            port,
        })
    };
    (0..hosts.len().max(addresses.len()).max(1)).map(server).collect()
}

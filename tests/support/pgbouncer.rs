//! A real PgBouncer on loopback, pooling transactions for a test's own server.

use std::net::TcpStream;

use super::throwaway::Throwaway;
use super::{Running, World, until};

pub struct PgBouncer {
    pub port: u16,
    _process: Running,
    _folder: Throwaway,
}

impl PgBouncer {
    /// `logins` are users and their passwords, and `settings` more lines for its config.
    pub fn start(world: &World, logins: &[(&str, &str)], settings: &str) -> Self {
        // It refuses to run as root, as Postgres does.
        let folder = Throwaway::without_data(&world.server.bin).unwrap();
        let users: String =
            logins.iter().map(|(user, password)| format!("\"{user}\" \"{password}\"\n")).collect();
        let (users, port) = (folder.write("users", &users).unwrap(), folder.port);
        let config = format!(
            "[databases]\nshop = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n\
             unix_socket_dir =\nauth_type = scram-sha-256\nauth_file = {}\npool_mode = transaction\n{settings}\n",
            world.server.port,
            users.display(),
        );
        let mut command = world.program("pgbouncer");
        if nix::unistd::geteuid().is_root() {
            command.args(["-u", "nobody"]);
        }
        let process = Running::spawn(command.arg(folder.write("pgbouncer.ini", &config).unwrap()));
        until("PgBouncer listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        Self { port, _process: process, _folder: folder }
    }
}

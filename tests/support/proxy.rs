//! A loopback relay to a test's own Postgres that can fail as networks do.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// Bytes to find in what the server sends, and as many to put in their place.
type Corruption = Arc<Mutex<Option<(Vec<u8>, Vec<u8>)>>>;

struct Link {
    sockets: [TcpStream; 2],
    state: Arc<LinkState>,
}

#[derive(Default)]
struct LinkState {
    silent: AtomicBool,
    is_stream: AtomicBool,
    held: AtomicBool,
}

pub struct Proxy {
    pub port: u16,
    links: Arc<Mutex<Vec<Link>>>,
    corruption: Corruption,
    is_black_hole: Arc<AtomicBool>,
}

impl Proxy {
    pub fn to(server_port: u16) -> Self {
        Self::start(server_port, None)
    }

    /// It passes on only these start-up parameters, and offers no TLS.
    pub fn forwarding_only(server_port: u16, parameters: &'static [&'static str]) -> Self {
        Self::start(server_port, Some(parameters))
    }

    fn start(server_port: u16, parameters: Option<&'static [&'static str]>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self {
            port: listener.local_addr().unwrap().port(),
            links: Arc::default(),
            corruption: Arc::default(),
            is_black_hole: Arc::default(),
        };
        let (links, corruption) = (proxy.links.clone(), proxy.corruption.clone());
        let is_black_hole = proxy.is_black_hole.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(server) = TcpStream::connect(("127.0.0.1", server_port)) else { continue };
                if parameters.is_some_and(|kept| filter_startup(&client, &server, kept).is_err()) {
                    continue;
                }
                let link = Link { sockets: [client, server], state: Arc::default() };
                link.state.silent.store(is_black_hole.load(SeqCst), SeqCst);
                for (from, corruption) in [(0, Corruption::default()), (1, corruption.clone())] {
                    let [from, to] =
                        [from, 1 - from].map(|side| link.sockets[side].try_clone().unwrap());
                    to.set_nodelay(true).unwrap();
                    let state = link.state.clone();
                    std::thread::spawn(move || relay(from, to, &state, &corruption));
                }
                links.lock().unwrap().push(link);
            }
        });
        proxy
    }

    pub fn cut(&self) {
        for socket in self.links.lock().unwrap().drain(..).flat_map(|link| link.sockets) {
            let _ = socket.shutdown(Shutdown::Both);
        }
    }

    /// The open connections carry nothing more, and neither end is told. New ones work.
    pub fn go_silent(&self) {
        self.links.lock().unwrap().iter().for_each(|link| link.state.silent.store(true, SeqCst));
    }

    /// As [`Self::go_silent`], for new connections too, until [`Self::heal`].
    pub fn swallow(&self) {
        self.is_black_hole.store(true, SeqCst);
        self.go_silent();
    }

    /// The silent connections are reset, as they would be once packets flow again.
    pub fn heal(&self) {
        if self.is_black_hole.swap(false, SeqCst) {
            self.cut();
        }
    }

    /// Delays the open replication streams, but no other connection, so that the looks run ahead.
    pub fn hold_streams(&self, held: bool) {
        for Link { state, .. } in self.links.lock().unwrap().iter() {
            state.held.store(held && state.is_stream.load(SeqCst), SeqCst);
        }
    }

    pub fn corrupt(&self, replacement: Option<(&[u8], &[u8])>) {
        *self.corruption.lock().unwrap() =
            replacement.map(|(from, to)| (from.to_vec(), to.to_vec()));
    }
}

fn filter_startup(
    mut client: &TcpStream,
    mut server: &TcpStream,
    kept: &[&str],
) -> std::io::Result<()> {
    let mut length = [0; 4];
    client.read_exact(&mut length)?;
    let mut body = vec![0; u32::from_be_bytes(length) as usize - 4];
    client.read_exact(&mut body)?;
    let (version, parameters) = body.split_at(4);
    if parameters.is_empty() {
        client.write_all(b"N")?;
        return filter_startup(client, server, kept);
    }
    let words: Vec<_> = parameters.split_inclusive(|byte| *byte == 0).collect();
    let is_kept =
        |pair: &&[&[u8]]| kept.iter().any(|name| pair[0] == format!("{name}\0").as_bytes());
    let parameters: Vec<_> =
        words.chunks_exact(2).filter(is_kept).flat_map(|pair| pair.concat()).collect();
    server.write_all(
        &[&(parameters.len() as u32 + 9).to_be_bytes(), version, &parameters, &[0]].concat(),
    )
}

fn relay(mut from: TcpStream, mut to: TcpStream, state: &LinkState, corruption: &Corruption) {
    let LinkState { silent, is_stream, held } = state;
    let mut buffer = vec![0; 64 << 10];
    while let Ok(read @ 1..) = from.read(&mut buffer) {
        if memchr::memmem::find(&buffer[..read], b"START_REPLICATION").is_some() {
            is_stream.store(true, SeqCst);
        }
        while held.load(SeqCst) {
            std::thread::sleep(Duration::from_millis(2));
        }
        if let Some((wanted, instead)) = &*corruption.lock().unwrap()
            && let Some(at) = memchr::memmem::find(&buffer[..read], wanted)
        {
            buffer[at..at + instead.len()].copy_from_slice(instead);
        }
        if !silent.load(SeqCst) && to.write_all(&buffer[..read]).is_err() {
            break;
        }
    }
    if !silent.load(SeqCst) {
        let _ = to.shutdown(Shutdown::Both);
    }
}

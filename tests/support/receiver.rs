//! A loopback HTTP server for alerts to be sent to.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Instant;

/// The body of every answer.
const REASON: &str = "channel_is_archived at /hook-secret-path";

#[derive(Clone)]
pub struct Delivery {
    pub headers: HashMap<String, String>,
    pub body: String,
    pub at: Instant,
    pub accepted: bool,
}

pub enum Answer {
    Accept,
    /// A status line's code and reason, and any headers after it.
    Refuse(&'static str),
    HangUp,
    Never,
}

pub struct Receiver {
    pub url: String,
    deliveries: Arc<Mutex<Vec<Delivery>>>,
}

impl Receiver {
    pub fn start(mut answer: impl FnMut() -> Answer + Send + 'static) -> Self {
        Self::judging(move |_| answer())
    }

    /// It answers by each request's body.
    pub fn judging(mut answer: impl FnMut(&str) -> Answer + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/hook-secret-path", listener.local_addr().unwrap());
        let deliveries = Arc::<Mutex<Vec<_>>>::default();
        let log = deliveries.clone();
        std::thread::spawn(move || {
            let mut kept_waiting = Vec::new();
            for mut socket in listener.incoming().flatten() {
                let Some((headers, body)) = read_request(&socket) else { continue };
                let answer = answer(&body);
                log.lock().unwrap().push(Delivery {
                    headers,
                    body,
                    at: Instant::now(),
                    accepted: matches!(answer, Answer::Accept),
                });
                let status = match answer {
                    Answer::Accept => "200 OK",
                    Answer::Refuse(status) => status,
                    Answer::HangUp => continue,
                    Answer::Never => {
                        kept_waiting.push(socket);
                        continue;
                    }
                };
                let _ = write!(socket, "HTTP/1.1 {status}\r\nconnection: close\r\n\r\n{REASON}");
            }
        });
        Self { url, deliveries }
    }

    pub fn deliveries(&self) -> Vec<Delivery> {
        self.deliveries.lock().unwrap().clone()
    }

    pub fn accepted(&self) -> Vec<serde_json::Value> {
        self.deliveries()
            .iter()
            .filter(|it| it.accepted)
            .map(|it| serde_json::from_str(&it.body).unwrap())
            .collect()
    }
}

/// `None` if the sender died midway.
fn read_request(socket: &TcpStream) -> Option<(HashMap<String, String>, String)> {
    let mut reader = BufReader::new(socket);
    let lines = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let header = |line: String| {
        line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()))
    };
    let headers: HashMap<_, _> = lines.filter_map(header).collect();
    let mut body = vec![0; headers.get("content-length")?.parse().ok()?];
    reader.read_exact(&mut body).ok()?;
    Some((headers, String::from_utf8(body).ok()?))
}

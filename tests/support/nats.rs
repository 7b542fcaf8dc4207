//! A real NATS server on loopback, and a client of its streams.

use std::net::TcpStream;

use async_nats::jetstream::{self, consumer, stream};
use async_nats::{ConnectOptions, Message};
use futures_util::StreamExt;
use tokio::runtime::Runtime;

use super::throwaway::Throwaway;
use super::{Running, Value, World, until};

pub struct Nats {
    pub port: u16,
    process: Option<Running>,
    folder: Throwaway,
    runtime: Runtime,
    /// How the tests' own client logs in.
    pub options: ConnectOptions,
}

impl Nats {
    /// `config` is more lines for its config file.
    pub fn start(world: &World, config: &str) -> Self {
        let folder = Throwaway::without_data(&world.server.bin).unwrap();
        let (port, data) = (folder.port, folder.dir().display());
        let config =
            format!("listen: 127.0.0.1:{port}\njetstream {{ store_dir: '{data}' }}\n{config}\n");
        folder.write("nats.conf", &config).unwrap();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let mut nats =
            Self { port, process: None, folder, runtime, options: ConnectOptions::new() };
        nats.resume(world);
        nats
    }

    pub fn kill(&mut self) {
        self.process = None;
    }

    pub fn resume(&mut self, world: &World) {
        let mut command = world.program("nats-server");
        let mut process =
            Running::spawn(command.arg("-c").arg(self.folder.dir().join("nats.conf")));
        process.wait_for("Server is ready");
        until("NATS listens", || TcpStream::connect(("127.0.0.1", self.port)).is_ok());
        self.process = Some(process);
    }

    /// A `[[sinks]]` section. `more` has its other keys.
    pub fn sink(&self, subject: &str, more: &str) -> String {
        let url = format!("nats://127.0.0.1:{}", self.port);
        format!(
            "[[sinks]]\nkind = 'nats'\nname = '{subject}'\nurl = '{url}'\nsubject = '{subject}'\n{more}\n"
        )
    }

    fn with_client<T>(&self, work: impl AsyncFnOnce(jetstream::Context) -> T) -> T {
        self.runtime.block_on(async {
            let client = self.options.clone().connect(format!("localhost:{}", self.port)).await;
            work(jetstream::new(client.unwrap())).await
        })
    }

    /// The stream `WITNESS`, of the subjects under `witness`.
    pub fn add_stream(&self) {
        let config = stream::Config {
            name: "WITNESS".into(),
            subjects: vec!["witness.>".into()],
            ..Default::default()
        };
        self.with_client(async |client| drop(client.create_stream(config).await.unwrap()));
    }

    pub fn messages(&self, subject: &str) -> Vec<Message> {
        self.with_client(async |client| {
            let config = consumer::pull::OrderedConfig {
                filter_subject: subject.into(),
                ..Default::default()
            };
            let consumer =
                client.get_stream("WITNESS").await.unwrap().create_consumer(config).await.unwrap();
            let count = consumer.cached_info().num_pending as usize;
            let messages = consumer.messages().await.unwrap().take(count);
            messages.map(|message| message.unwrap().message).collect().await
        })
    }

    /// Each body, with those that came in parts joined.
    pub fn json(&self, subject: &str) -> Vec<Value> {
        let (mut bodies, mut body) = (Vec::new(), Vec::new());
        for message in self.messages(subject) {
            body.extend(&message.payload);
            let part = message.headers.as_ref().unwrap().get("Pgwitness-Part");
            if part
                .is_none_or(|it| it.as_str().split_once('/').is_some_and(|(part, of)| part == of))
            {
                bodies.push(serde_json::from_slice(&std::mem::take(&mut body)).unwrap());
            }
        }
        bodies
    }
}

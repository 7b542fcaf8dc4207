//! From an action's commit to its final verdict, over HTTP.

use std::sync::Barrier;
use std::time::{Duration, Instant};

use crate::Options;
use crate::responsiveness::print_spread;
use crate::support::sql::Sql;
use crate::support::world::{SHOP, begin_action};
use crate::support::{Setup, World};

const TOKEN: &str = "a-token-for-verdicts-alone";
const RUN: Duration = Duration::from_secs(10);

/// How many agents, and the mean time that each thinks between a verdict and its next action.
const LOADS: [(usize, Duration); 4] = [
    (1, Duration::from_millis(50)),
    (100, Duration::from_secs(1)),
    (100, Duration::from_millis(100)),
    (100, Duration::ZERO),
];

struct Agent {
    number: usize,
    session: Sql,
    client: ureq::Agent,
    actions_done: u64,
}

impl Agent {
    /// From the return of `COMMIT` to the whole answer, in milliseconds.
    fn act(&mut self, url: &str) -> f64 {
        self.actions_done += 1;
        let (number, id) = (self.number, format!("{}-{}", self.number, self.actions_done));
        let update = format!("UPDATE orders SET status = '{id}' WHERE id = {number}");
        self.session.run(&format!("{}; {update}", begin_action(&id)));
        let committed = Instant::now();
        let request = self.client.get(format!("{url}/v1/connectors/shop/actions/{id}?wait=5s"));
        let response = request.header("authorization", format!("Bearer {TOKEN}")).call();
        let answer = response.unwrap().body_mut().read_to_string().unwrap();
        assert!(answer.contains(r#""state":"clean""#), "{answer}");
        committed.elapsed().as_secs_f64() * 1e3
    }

    fn work(&mut self, url: &str, thinking: Duration) -> Vec<f64> {
        let (began, mut random) = (Instant::now(), fastrand::Rng::with_seed(self.number as u64));
        let mut delays = Vec::new();
        while began.elapsed() < RUN {
            std::thread::sleep(thinking.mul_f64(2.0 * random.f64()));
            delays.push(self.act(url));
        }
        delays
    }
}

pub fn latency(options: &Options) {
    let mut world = World::new(Setup {
        settings: &["fsync=on", "max_connections=120"],
        config: "writable_tables = ['orders']\nwitness.watched_tables = ['orders', 'refunds']",
        ..SHOP
    });
    world.install("writable-watched", "");
    world.install("row-limit", "max_rows = 100");
    world.install("attribution", "");
    world.db.run("INSERT INTO orders SELECT generate_series(0, 99)");
    world.set_env("PGWITNESS_VERDICT_TOKEN", TOKEN);
    let mut host = world.spawn("run --listen 127.0.0.1:0");
    host.wait_for("streaming from");
    let output = host.output();
    let url = output.split("listening on ").nth(1).and_then(|rest| rest.lines().next()).unwrap();
    let agent = |number| Agent {
        number,
        session: world.agent(),
        client: ureq::Agent::config_builder().proxy(None).build().into(),
        actions_done: 0,
    };
    let mut agents: Vec<_> = (0..100).map(agent).collect();
    for (count, thinking) in LOADS {
        let mut run = |_| -> Vec<f64> {
            let start = &Barrier::new(count);
            std::thread::scope(|scope| {
                let threads = Vec::from_iter(agents[..count].iter_mut().map(|agent| {
                    scope.spawn(move || {
                        start.wait();
                        agent.work(url, thinking)
                    })
                }));
                threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
            })
        };
        let runs: Vec<_> = (0..options.runs).map(&mut run).collect();
        let rate = runs.concat().len() as u64 / (RUN * options.runs).as_secs();
        print_spread(&format!("{count} thinking for {thinking:?}, {rate} actions a second"), &runs);
    }
    host.stop();
}

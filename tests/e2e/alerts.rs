//! Sinks.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};

use crate::prelude::*;
use crate::support::receiver::{Answer, Receiver};

const SECRET: &[u8] = b"twenty-four secret bytes";

pub fn hmac(key: &[u8], text: &str) -> Vec<u8> {
    Hmac::<sha2::Sha256>::new_from_slice(key)
        .unwrap()
        .chain_update(text)
        .finalize()
        .into_bytes()
        .to_vec()
}

pub fn webhook(receiver: &Receiver) -> String {
    format!(
        "[[sinks]]\nkind = 'webhook'\nurl = '{}'\nsecret = 'whsec_{}'\n",
        receiver.url,
        STANDARD.encode(SECRET)
    )
}

/// Each unattributed write to orders is a violation.
fn world_with(sinks: &str) -> World {
    let world = World::shop(NEWEST);
    world.install("attribution", "tables = ['orders']");
    world.configure(&format!("{}\n{sinks}", SHOP.config));
    world
}

#[test]
fn a_webhook_is_signed_and_retried_when_told_with_the_same_id() {
    let mut answers = vec![Answer::Refuse("429 Too Many Requests\r\nretry-after: 2")].into_iter();
    let receiver = Receiver::start(move || answers.next().unwrap_or(Answer::Accept));
    let world = world_with(&webhook(&receiver));
    let host = world.start_host();
    world.db.run("INSERT INTO orders VALUES (1)");
    let alert = eventually("it is accepted", || receiver.accepted().pop());
    host.stop();

    let [refused, accepted] = &receiver.deliveries()[..] else { panic!("expected two attempts") };
    assert!((accepted.at - refused.at).as_secs() >= 2);
    let [id, timestamp, signature] =
        ["id", "timestamp", "signature"].map(|name| &accepted.headers[&format!("webhook-{name}")]);
    assert_eq!(
        *signature,
        format!(
            "v1,{}",
            STANDARD.encode(hmac(SECRET, &format!("{id}.{timestamp}.{}", accepted.body)))
        )
    );
    assert_eq!((&refused.headers["webhook-id"], &alert["id"]), (id, &json!(id)));
    assert_eq!(alert["data"], world.json("findings")[0]);
    world.ok(&format!("verify --head {}", alert["head"].as_str().unwrap()));
}

#[test]
fn a_dead_sink_holds_up_nothing_and_shows_in_status() {
    let receiver = Receiver::start(|| Answer::Never);
    let world = world_with(&format!(
        "{}timeout = '300ms'\n[[sinks]]\nkind = 'file'\npath = 'alerts.jsonl'",
        webhook(&receiver)
    ));
    let host = world.start_host();
    (0..3).for_each(|id| drop(world.db.run(&format!("INSERT INTO orders VALUES ({id})"))));
    world.settle();
    until("the file has all three", || world.read("alerts.jsonl").lines().count() == 3);
    let sink = eventually("status shows it", || {
        Some(world.status()["sinks"][1].clone()).filter(|sink| sink["failures"] != 0)
    });
    assert_eq!((&sink["name"], &sink["pending"]), (&json!("webhook"), &json!(3)));
    assert!(!(host.stop() + &world.ok("status")).contains("hook-secret-path"));

    let mended = Receiver::start(|| Answer::Accept);
    world.configure(&format!("{}\n{}", SHOP.config, webhook(&mended)));
    world.catch_up();
    assert_eq!(mended.accepted(), json_lines(&world.read("alerts.jsonl")));
}

#[test]
fn findings_gaps_and_halts_reach_the_sinks_whose_filters_they_pass() {
    let file = |name: &str, filter: &str| {
        format!("[[sinks]]\nkind = 'file'\nname = '{name}'\npath = '{name}'\n{filter}\n")
    };
    let filters = [
        ("severe", "min_severity = 'critical'"),
        ("gaps", "classes = ['gap']"),
        ("policy", "plugins = ['attribution']"),
    ];
    let world = world_with(
        &(filters.map(|(name, filter)| file(name, filter)).concat() + "[[sinks]]\nkind = 'stdout'"),
    );
    world.db.run("INSERT INTO orders VALUES (1); ALTER PUBLICATION deedglass_pub SET (publish = 'insert, update, delete, truncate')");
    assert_eq!(
        each(&json_lines(&world.ok("run --until-lsn now")), "type"),
        ["gap", "gap", "finding"]
    );
    world.db.run("SELECT pg_drop_replication_slot('pgwitness_shop')");
    world.halts("slot_missing");

    for (name, types) in
        [("severe", &["halt"][..]), ("gaps", &["gap", "gap", "halt"]), ("policy", &["finding"])]
    {
        assert_eq!(each(&json_lines(&world.read(name)), "type"), types, "{name}");
    }
}

#[test]
fn a_storm_of_findings_is_a_few_chat_messages_with_no_markup() {
    let receiver = Receiver::start(|| Answer::Accept);
    let world = world_with(&format!(
        "[[sinks]]\nkind = 'slack'\nurl = '{}'\ninterval = '1h'",
        receiver.url
    ));
    world.install("footprint", "");
    let host = world.start_host();
    world.act("<!channel>", "INSERT INTO orders VALUES (-1)");
    (0..300).for_each(|id| drop(world.db.run(&format!("INSERT INTO orders VALUES ({id})"))));
    world.settle();
    host.stop();

    let messages = receiver.accepted();
    let texts = each(&messages, "text");
    assert!(texts.len() <= 2, "{texts:#?}");
    assert_eq!(
        texts
            .iter()
            .map(|text| text.split(' ').nth(2).unwrap().parse::<u32>().unwrap())
            .sum::<u32>(),
        301
    );
    assert_says(&texts.concat(), &["&lt;!channel&gt;", "more like it", "head sha256:"]);
}

#[test]
fn an_alert_that_is_always_refused_is_set_aside_and_can_be_sent_again() {
    for status in ["422 Unprocessable Entity", "500 Internal Server Error"] {
        let receiver = Receiver::judging(move |body| match body.contains("poison") {
            true => Answer::Refuse(status),
            false => Answer::Accept,
        });
        let world = World::shop(NEWEST);
        world.install("unruly", "");
        world.configure(&format!("{}\n{}", SHOP.config, webhook(&receiver)));
        let host = world.start_host();
        world.act("poison", "INSERT INTO orders VALUES (1, NULL, 'error')");
        world.act("sound", "INSERT INTO orders VALUES (2, NULL, 'error')");
        let sink = eventually("the queue has moved on", || {
            Some(world.status()["sinks"][0].clone())
                .filter(|it| it["set_aside"] != 0 && it["pending"] == 0)
        });
        assert_says(sink["set_aside_reason"].as_str().unwrap(), &[status, "channel_is_archived"]);
        assert!(receiver.accepted().iter().any(|alert| alert["action"]["action_id"] == "sound"));
        assert!(!(host.stop() + &world.ok("status")).contains("hook-secret-path"));

        world.ok("prune --before 1ms");
        assert_eq!(world.json("findings"), [Value::Null; 0]);
        let aside: Vec<_> = world.json("alerts").iter().map(|it| it["alert"].clone()).collect();
        assert!(!aside.is_empty() && aside.iter().all(|it| it["action"]["action_id"] == "poison"));
        assert_says(&world.fails(1, "alerts --resend"), &["refused again"]);
        let mended = Receiver::start(|| Answer::Accept);
        world.configure(&format!("{}\n{}", SHOP.config, webhook(&mended)));
        world.ok("alerts --resend");
        assert_eq!(mended.accepted(), aside);
        assert_eq!(world.status()["sinks"][0]["set_aside"], 0);
    }
}

#[test]
fn a_receiver_that_is_gone_is_not_asked_again_for_the_same_alerts() {
    let receiver = Receiver::start(|| Answer::Refuse("410 Gone"));
    let world = world_with(&format!("[[sinks]]\nkind = 'slack'\nurl = '{}'", receiver.url));
    (0..3).for_each(|id| drop(world.db.run(&format!("INSERT INTO orders VALUES ({id})"))));
    world.catch_up();
    let asked = receiver.deliveries().len();
    world.catch_up();
    assert_eq!(receiver.deliveries().len(), asked);
    assert_says(&world.ok("status"), &["3 alerts set aside", "410 Gone: channel_is_archived"]);
    assert_eq!(world.json("alerts --discard")[0]["cleared"], 3);
    assert_says(&world.ok("alerts"), &["No alert"]);
}

#[test]
fn a_sink_uses_only_the_proxy_for_its_scheme() {
    let receiver = Receiver::start(|| Answer::Accept);
    let mut world = world_with(&webhook(&receiver));
    let proxy = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    proxy.set_nonblocking(true).unwrap();
    let address = format!("http://{}", proxy.local_addr().unwrap());
    for name in [
        "no_proxy",
        "NO_PROXY",
        "all_proxy",
        "ALL_PROXY",
        "http_proxy",
        "HTTP_PROXY",
        "https_proxy",
    ] {
        world.set_env(name, "");
    }
    world.set_env("HTTPS_PROXY", &address);
    world.db.run("INSERT INTO orders VALUES (1)");
    world.catch_up();
    assert!(receiver.accepted().len() == 1 && proxy.accept().is_err());

    world.set_env("HTTP_PROXY", &address);
    world.db.run("INSERT INTO orders VALUES (2)");
    let _host = world.start_host();
    until("the proxy is asked", || proxy.accept().is_ok());
    assert_eq!(receiver.accepted().len(), 1);
}

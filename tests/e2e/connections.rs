//! Each way to reach and log in to a server.

use std::os::unix::fs::PermissionsExt;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use crate::prelude::*;

const AWKWARD_PASSWORD: &str = r"p@ss:w/o rd'%#?\é";

/// Lets the superuser in as before, and the witness as `rule` says.
fn admit(world: &mut World, rule: &str) {
    world
        .server
        .write(
            "data/pg_hba.conf",
            &format!("host all postgres 127.0.0.1/32 scram-sha-256\n{rule}\n"),
        )
        .unwrap();
    world.restart_server(Signal::SIGINT);
}

fn set_password(world: &World, encryption: &str) {
    let password = AWKWARD_PASSWORD.replace('\'', "''");
    world.db.run(&format!("SET password_encryption = '{encryption}'; ALTER ROLE deedglass_witness PASSWORD '{password}'"));
}

fn run_with(world: &mut World, dsn: &str) -> Ran {
    let dsn = dsn.replace("PORT", &world.server.port.to_string());
    world.set_env("SHOP_WITNESS_DSN", dsn);
    world.run("run --until-lsn now")
}

/// Both connections must work for a new row to be witnessed.
#[track_caller]
fn assert_streams(world: &mut World, dsn: &str) {
    let id = world.db.value("INSERT INTO orders SELECT count(*) FROM orders RETURNING id");
    run_with(world, dsn).exits(0);
    assert_eq!(world.last_transaction()["changes"][0]["key"]["id"]["t"], id);
}

#[track_caller]
fn assert_refused(world: &mut World, dsn: &str, phrases: &[&str]) {
    assert_says(&run_with(world, dsn).exits(2).stderr, phrases);
}

const URL: &str = "postgresql://deedglass_witness@127.0.0.1:PORT/shop";
const ESCAPED_URL: &str =
    "postgres://deedglass_witness:p%40ss%3Aw%2Fo%20rd'%25%23%3F%5C%C3%A9@127.0.0.1:PORT/shop";
const PAIRS: &str = r"host=localhost hostaddr=127.0.0.1 port=PORT dbname=shop user=deedglass_witness password='p@ss:w/o rd\'%#?\\é'";

#[test]
fn each_password_method_works_in_both_syntaxes() {
    let mut world = World::shop(17);
    for (method, encryption) in
        [("scram-sha-256", "scram-sha-256"), ("md5", "md5"), ("password", "scram-sha-256")]
    {
        set_password(&world, encryption);
        admit(&mut world, &format!("host all all 127.0.0.1/32 {method}"));
        assert_streams(&mut world, ESCAPED_URL);
        assert_streams(&mut world, PAIRS);
        let refusal = run_with(&mut world, &format!("{URL}?password=hunter2")).exits(2).stderr;
        assert!(
            refusal.contains("check the password") && !refusal.contains("hunter2"),
            "{refusal}"
        );
    }
}

#[test]
fn trust_works_over_tcp_and_a_unix_socket() {
    let mut world = World::shop(NEWEST);
    admit(&mut world, "local all all trust");
    let sockets = world.server.dir().display().to_string();
    assert_streams(
        &mut world,
        &format!("host={sockets} port=PORT dbname=shop user=deedglass_witness"),
    );
    assert_streams(
        &mut world,
        &format!("postgresql://deedglass_witness@{}:PORT/shop", sockets.replace('/', "%2F")),
    );
    assert_refused(&mut world, URL, &["pg_hba.conf"]);
    admit(&mut world, "host all all 127.0.0.1/32 trust");
    assert_streams(&mut world, URL);
    assert_streams(
        &mut world,
        &format!("host={sockets}/none,127.0.0.1 port=PORT dbname=shop user=deedglass_witness"),
    );
}

#[test]
fn the_password_can_come_from_the_environment_or_a_private_pgpass() {
    let mut world = World::shop(NEWEST);
    set_password(&world, "scram-sha-256");
    let home = world.path("").display().to_string();
    world.set_env("HOME", home);
    assert_refused(&mut world, URL, &["asks for a password", "PGPASSWORD"]);

    let escaped = AWKWARD_PASSWORD.replace('\\', r"\\").replace(':', r"\:");
    world.write(
        ".pgpass",
        format!(
            "# comment\r\n*:*:other:*:wrong\r\n127.0.0.1:*:shop:deedglass_witness:{escaped}\r\n"
        ),
    );
    std::fs::set_permissions(world.path(".pgpass"), PermissionsExt::from_mode(0o644)).unwrap();
    assert_refused(&mut world, URL, &["chmod 600"]);
    std::fs::set_permissions(world.path(".pgpass"), PermissionsExt::from_mode(0o600)).unwrap();
    assert_streams(&mut world, URL);

    world.write(".pgpass", "*:*:*:*:wrong");
    world.set_env("PGPASSWORD", AWKWARD_PASSWORD);
    assert_streams(&mut world, URL);
}

pub fn parameters(common_name: &str, names: &[&str]) -> CertificateParams {
    let mut parameters =
        CertificateParams::new(names.iter().map(ToString::to_string).collect::<Vec<_>>()).unwrap();
    parameters.distinguished_name.push(DnType::CommonName, common_name);
    parameters
}

pub fn authority(name: &str) -> CertifiedIssuer<'static, KeyPair> {
    let mut parameters = parameters(name, &[]);
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    CertifiedIssuer::self_signed(parameters, KeyPair::generate().unwrap()).unwrap()
}

fn serve_tls(world: &mut World, certificate: &str, key: &KeyPair, rule: &str) {
    world.server.write("data/server.crt", certificate).unwrap();
    world.server.write("data/server.key", &key.serialize_pem()).unwrap();
    world.db.run("ALTER SYSTEM SET ssl = on");
    admit(world, rule);
}

const TLS_ONLY: &str = "hostssl all all 127.0.0.1/32 scram-sha-256";

#[test]
fn each_sslmode_does_what_it_says() {
    let mut world = World::shop(NEWEST);
    set_password(&world, "scram-sha-256");
    assert_refused(&mut world, &format!("{PAIRS} sslmode=require"), &["does not offer TLS"]);
    assert_refused(&mut world, &format!("{PAIRS} channel_binding=require"), &["channel"]);

    let (ca, key) = (authority("ours"), KeyPair::generate().unwrap());
    world.write("ca.pem", ca.pem());
    world.write("other.pem", authority("theirs").pem());
    serve_tls(
        &mut world,
        &parameters("db", &["localhost"]).signed_by(&key, &ca).unwrap().pem(),
        &key,
        TLS_ONLY,
    );
    for options in [
        "sslmode=allow",
        "",
        "sslmode=require channel_binding=require",
        "sslmode=verify-full sslrootcert=ca.pem",
    ] {
        assert_streams(&mut world, &format!("{PAIRS} {options}"));
    }
    assert_says(&world.ok("check"), &["pass  tls"]);
    assert_refused(&mut world, &format!("{PAIRS} sslmode=disable"), &["pg_hba.conf"]);
    for mode in ["require", "verify-ca", "verify-full"] {
        assert_refused(
            &mut world,
            &format!("{PAIRS} sslmode={mode} sslrootcert=other.pem"),
            &["TLS failed", "UnknownIssuer"],
        );
    }
    // The certificate does not name the address.
    assert_streams(&mut world, &format!("{ESCAPED_URL}?sslmode=verify-ca&sslrootcert=ca.pem"));
    assert_refused(
        &mut world,
        &format!("{ESCAPED_URL}?sslmode=verify-full&sslrootcert=ca.pem"),
        &["not valid for name"],
    );
    assert_refused(
        &mut world,
        &format!("{PAIRS} sslmode=verify-full sslrootcert=absent.pem"),
        &["absent.pem"],
    );

    admit(&mut world, "hostnossl all all 127.0.0.1/32 scram-sha-256");
    assert_streams(&mut world, &format!("{PAIRS} sslmode=prefer"));
}

#[test]
fn a_self_signed_certificate_and_a_client_certificate_work_as_in_libpq() {
    let mut world = World::shop(NEWEST);
    let (server, client_key) = (authority("localhost"), KeyPair::generate().unwrap());
    world.write("server.pem", server.pem());
    world.write(
        "client.pem",
        parameters("deedglass_witness", &[]).signed_by(&client_key, &server).unwrap().pem(),
    );
    world.write("client.key", client_key.serialize_pem());
    world.db.run("ALTER SYSTEM SET ssl_ca_file = 'server.crt'");
    serve_tls(&mut world, &server.pem(), server.key(), "hostssl all all 127.0.0.1/32 cert");

    let verified = format!("{PAIRS} sslmode=verify-full sslrootcert=server.pem");
    assert_streams(&mut world, &format!("{verified} sslcert=client.pem sslkey=client.key"));
    assert_refused(&mut world, &verified, &["client certificate"]);
    assert_refused(&mut world, &format!("{verified} host=elsewhere.invalid"), &["TLS failed"]);
}

#[test]
fn tls_is_kept_wherever_libpq_keeps_it_and_a_fallback_is_logged() {
    let mut world = World::shop(NEWEST);
    set_password(&world, "scram-sha-256");
    let (ca, key) =
        (authority("ours"), KeyPair::generate_for(&rcgen::PKCS_ECDSA_P521_SHA512).unwrap());
    world.write("ca.pem", ca.pem());
    world.write("other.pem", authority("theirs").pem());
    let certificate = parameters("*.example.test", &[]).signed_by(&key, &ca).unwrap().pem();
    world.server.write("data/ca.crt", &ca.pem()).unwrap();
    world.db.run("ALTER SYSTEM SET ssl_ca_file = 'ca.crt'");
    serve_tls(&mut world, &certificate, &key, TLS_ONLY);
    for options in [
        "sslrootcert=absent.pem",
        "sslcert=absent.pem sslkey=absent.key",
        "host=db.example.test sslmode=verify-full sslrootcert=ca.pem",
    ] {
        assert_streams(&mut world, &format!("{PAIRS} {options}"));
    }

    admit(&mut world, "host all all 127.0.0.1/32 scram-sha-256");
    let fallen_back = run_with(&mut world, &format!("{PAIRS} sslrootcert=other.pem")).exits(0);
    assert_says(&fallen_back.stderr, &["is not encrypted", "UnknownIssuer"]);

    admit(&mut world, "hostssl all all 127.0.0.1/32 cert");
    let (client, client_key) = version_1_certificate("deedglass_witness", &ca);
    world.write("client.pem", client);
    world.write("client.key", client_key.serialize_pem());
    assert_streams(&mut world, &format!("{PAIRS} sslcert=client.pem sslkey=client.key"));
}

/// With a P-521 key. rcgen makes only version 3, so that is altered and signed again.
fn version_1_certificate(name: &str, ca: &CertifiedIssuer<'_, KeyPair>) -> (String, KeyPair) {
    use base64::Engine;
    use rcgen::SigningKey;
    use x509_cert::der::{Decode, Encode, asn1::BitString};
    let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P521_SHA512).unwrap();
    let issued = parameters(name, &[]).signed_by(&key, ca).unwrap();
    let mut certificate = x509_cert::Certificate::from_der(issued.der()).unwrap();
    certificate.tbs_certificate.version = x509_cert::Version::V1;
    certificate.tbs_certificate.extensions = None;
    let signature = ca.key().sign(&certificate.tbs_certificate.to_der().unwrap()).unwrap();
    certificate.signature = BitString::from_bytes(&signature).unwrap();
    let text = base64::engine::general_purpose::STANDARD.encode(certificate.to_der().unwrap());
    (format!("-----BEGIN CERTIFICATE-----\n{text}\n-----END CERTIFICATE-----\n"), key)
}

#[test]
fn an_unknown_key_is_named_and_a_silent_host_gets_its_own_timeout() {
    let mut world = World::shop(NEWEST);
    set_password(&world, "scram-sha-256");
    assert_refused(&mut world, &format!("{PAIRS} sslcrl=x"), &["`sslcrl`"]);
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let ports = format!("port={},PORT", silent.local_addr().unwrap().port());
    assert_streams(
        &mut world,
        &format!("{PAIRS} host=a,b hostaddr=127.0.0.1,127.0.0.1 {ports} connect_timeout=2"),
    );
}

#[test]
fn a_host_that_finds_only_a_standby_among_several_waits_for_its_promotion() {
    let mut world = World::shop(NEWEST);
    world.server.write("data/standby.signal", "").unwrap();
    world.restart_server(Signal::SIGINT);
    assert_says(&world.fails(2, "run"), &["is a standby"]);
    let dsn = format!("{}?host={},127.0.0.1", world.env["SHOP_WITNESS_DSN"], "/nowhere");
    world.set_env("SHOP_WITNESS_DSN", dsn);
    let mut host = world.spawn("run");
    host.wait_for("only a standby answers");
    world.db.run("SELECT pg_promote()");
    host.wait_for("streaming from");
    host.stop();

    std::fs::remove_file(world.server.dir().join("data/pg_wal/00000002.history")).unwrap();
    world.db.run("INSERT INTO orders VALUES (1)");
    world.catch_up();
    assert_eq!(world.last_transaction()["verdict"], "clean");
    world.ok("rebaseline --yes");
}

//! The cookie for a token, and the files of the console.

use crate::api::{Api, TOKEN};
use crate::prelude::*;

struct Answer {
    status: u16,
    headers: ureq::http::HeaderMap,
    body: String,
}

fn send(api: &Api, method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> Answer {
    let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
    let agent: ureq::Agent = config.max_redirects(0).build().into();
    let request = ureq::http::Request::builder().method(method).uri(format!("{}{path}", api.base));
    let request =
        headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    let (parts, mut body) = agent.run(request.body(body).unwrap()).unwrap().into_parts();
    Answer {
        status: parts.status.as_u16(),
        headers: parts.headers,
        body: body.read_to_string().unwrap(),
    }
}

/// Returns the cookie as a browser would send it, and the word against cross-site requests.
fn sign_in(api: &Api, token: &str) -> (String, String) {
    let answer =
        send(api, "POST", "/v1/session", &[("authorization", &format!("Bearer {token}"))], "");
    let cookie = answer.headers["set-cookie"].to_str().unwrap();
    assert_says(cookie, &["; HttpOnly", "; SameSite=Strict"]);
    let csrf = json_lines(&answer.body)[0]["csrf"].as_str().unwrap().into();
    (cookie.split(';').next().unwrap().into(), csrf)
}

#[test]
fn a_cookie_has_its_token_s_power_only_from_the_console_s_own_page() {
    let mut world = World::shop(NEWEST);
    world.set_env("PGWITNESS_READ_TOKEN", "a-token-that-only-reads");
    let api = Api::start(&mut world);
    let ((cookie, csrf), (reading, its_csrf)) =
        (sign_in(&api, TOKEN), sign_in(&api, "a-token-that-only-reads"));
    let acknowledge = |headers: &[(&str, &str)]| {
        let body = r#"{"by": "me", "note": "why", "all": true}"#;
        send(&api, "POST", "/v1/connectors/shop/acknowledgements", headers, body).status
    };
    let own = [("cookie", &*cookie), ("x-csrf-token", &*csrf)];
    assert_eq!(acknowledge(&own), 200);
    assert_eq!(acknowledge(&own[..1]), 403);
    assert_eq!(acknowledge(&[own[0], ("x-csrf-token", &its_csrf)]), 403);
    assert_eq!(acknowledge(&[own[0], own[1], ("sec-fetch-site", "same-site")]), 403);
    assert_eq!(acknowledge(&[("cookie", &reading), ("x-csrf-token", &its_csrf)]), 403);
    assert_eq!(acknowledge(&[("cookie", &cookie[..cookie.len() - 1]), own[1]]), 401);

    let read = |headers: &[(&str, &str)]| send(&api, "GET", "/v1/connectors", headers, "").status;
    assert_eq!(read(&[("cookie", &format!("other=1; {reading}"))]), 200);
    assert_eq!(read(&[own[0], ("sec-fetch-site", "cross-site")]), 403);
    assert_eq!(read(&[own[0], ("authorization", "Bearer wrong")]), 401);
    assert_eq!(send(&api, "POST", "/v1/session", &own, "").status, 401, "it cannot renew itself");
    assert_eq!(send(&api, "DELETE", "/v1/session", &own, "").status, 200);
    assert_eq!([read(&own), read(&[("cookie", &reading)])], [401, 200]);

    let behind_tls =
        [("authorization", &*format!("Bearer {TOKEN}")), ("x-forwarded-proto", "https")];
    let answer = send(&api, "POST", "/v1/session", &behind_tls, "");
    assert_says(answer.headers["set-cookie"].to_str().unwrap(), &["; Secure"]);
    assert!(!api.host.stop().contains(&csrf));
}

#[test]
fn the_console_s_files_need_no_token_and_come_under_a_strict_policy() {
    let mut world = World::shop(NEWEST);
    let api = Api::start(&mut world);
    assert_eq!(send(&api, "GET", "/", &[], "").headers["location"], "/console/");
    let page = send(&api, "GET", "/console/", &[], "");
    let policy = page.headers["content-security-policy"].to_str().unwrap();
    assert_says(
        policy,
        &["default-src 'none'", "frame-ancestors 'none'", "require-trusted-types-for"],
    );
    assert!(!policy.contains("unsafe") && !page.body.contains("//"));
    for path in ["/console/shop/activity", "/console/..%2F..%2FCargo.toml"] {
        assert_eq!(send(&api, "GET", path, &[], "").body, page.body);
    }
    let script = send(&api, "GET", "/console/console.js", &[], "");
    assert_eq!(script.headers["content-type"], "text/javascript; charset=utf-8");
    api.host.stop();
}

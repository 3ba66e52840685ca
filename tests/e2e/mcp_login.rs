//! `dsh mcp login`, against a scripted server that is its own authorization server.

use crate::mcp_protocol::{look, serve};
use crate::support::*;
use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::sync::{Arc, Mutex};
use url::Url;

#[derive(Default)]
struct Issuer {
    /// The number of tokens given so far. Only the last pair is good.
    issued: usize,
    is_expired: bool,
    wants_write: bool,
    revoked: Option<String>,
}

fn fields(query: &str) -> BTreeMap<String, String> {
    url::form_urlencoded::parse(query.as_bytes()).into_owned().collect()
}

impl Issuer {
    fn answer(&mut self, request: &Request) -> Option<Reply> {
        let (origin, form) = (format!("http://{}", request.header("host")?), fields(&request.body));
        let refusal = |status, challenge: &str| Some(failure(status, "no").header("www-authenticate", challenge));
        let body = match &*request.target {
            "/resource" => json!({"resource": origin, "authorization_servers": [origin]}),
            "/.well-known/oauth-authorization-server" => json!({
                "issuer": origin, "authorization_endpoint": format!("{origin}/authorize"),
                "token_endpoint": format!("{origin}/token"), "registration_endpoint": format!("{origin}/register"),
                "revocation_endpoint": format!("{origin}/revoke"),
            }),
            "/register" => json!({"client_id": "registered"}),
            "/revoke" => json!(self.revoked.replace(form["token"].clone())),
            "/token" => {
                let is_renewal = form.get("refresh_token") == Some(&format!("refresh-token-{}", self.issued));
                if !is_renewal && form.get("code").is_none_or(|code| code != "granted") {
                    return Some(failure(400, "invalid_grant"));
                }
                (self.issued, self.is_expired) = (self.issued + 1, false);
                let [access, refresh] = ["access", "refresh"].map(|kind| format!("{kind}-token-{}", self.issued));
                json!({"access_token": access, "refresh_token": refresh})
            }
            _ if self.is_expired
                || request.header("authorization") != Some(&format!("Bearer access-token-{}", self.issued)) =>
            {
                return refusal(401, &format!(r#"Bearer resource_metadata="{origin}/resource", scope="read""#));
            }
            _ if !request.body.contains("tools/call") => return None,
            _ if self.wants_write => return refusal(403, r#"Bearer error="insufficient_scope", scope="write""#),
            _ => {
                let result = json!({"content": [{"type": "text", "text": request.header("authorization")}]});
                json!({"jsonrpc": "2.0", "id": request.json()["id"], "result": result})
            }
        };
        Some(Reply::raw(body.to_string()).header("content-type", "application/json"))
    }
}

fn protected(user: &mut User) -> (Model, Arc<Mutex<Issuer>>) {
    let browser = user.file("../browser", "#!/bin/sh\necho \"$1\" > \"$0.new\" && mv \"$0.new\" \"$0.url\"\n");
    std::fs::set_permissions(&browser, PermissionsExt::from_mode(0o755)).unwrap();
    let issuer = Arc::new(Mutex::new(Issuer::default()));
    let shared = issuer.clone();
    (
        serve(user.set("BROWSER", browser.to_str().unwrap()), move |_, request| shared.lock().unwrap().answer(request)),
        issuer,
    )
}

/// The query of the page that dsh opened.
fn opened_page(user: &User) -> BTreeMap<String, String> {
    let file = user.ws.join("../browser.url");
    wait_for("the browser", || file.exists());
    let url: Url = std::fs::read_to_string(&file).unwrap().parse().unwrap();
    std::fs::remove_file(file).unwrap();
    fields(url.query().unwrap())
}

fn come_back(page: &BTreeMap<String, String>, query: &str) -> String {
    let (url, mut response) = (Url::parse(&page["redirect_uri"]).unwrap(), String::new());
    let mut stream = std::net::TcpStream::connect(("127.0.0.1", url.port().unwrap())).unwrap();
    write!(stream, "GET {}?{query} HTTP/1.1\r\nhost: {}\r\n\r\n", url.path(), url.authority()).unwrap();
    _ = stream.read_to_string(&mut response);
    response
}

/// Returns the scopes that were asked for.
fn log_in(user: &User) -> String {
    let running = user.start(Model::new([]), &["mcp", "login", "s"]);
    let page = opened_page(user);
    assert_has(&come_back(&page, "code=forged&state=guessed"), &["404"]);
    assert_has(&come_back(&page, &format!("code=granted&state={}", page["state"])), &["200"]);
    assert_eq!(running.finish().ok().out, "Logged in to s\n");
    page["scope"].clone()
}

#[test]
fn a_login_is_used_renewed_and_revoked_and_no_plugin_sees_its_token() {
    let mut user = User::new();
    let (_server, issuer) = protected(&mut user);
    assert_has(&user.task(&[], [say("ok")]).ok().err, &["HTTP 401", "dsh mcp login s"]);

    assert_eq!(log_in(&user), "read");
    assert_has(&user.dsh(&["mcp", "list"], []).ok().out, &["[logged in]"]);
    for _ in 0..2 {
        assert_eq!(user.task(&[], [look(), say("ok")]).ok().results(), ["Bearer **************"]);
        issuer.lock().unwrap().is_expired = true;
    }

    assert_eq!(user.dsh(&["mcp", "logout", "s"], []).ok().out, "Logged out of s\n");
    assert_eq!(issuer.lock().unwrap().revoked.as_deref(), Some("refresh-token-2"));
    assert_lacks(&std::fs::read_to_string(user.home.join(".credentials.yaml")).unwrap(), "token-");
}

#[test]
fn the_next_login_adds_the_scope_that_a_call_lacked() {
    let mut user = User::new();
    let (_server, issuer) = protected(&mut user);
    let rows = std::fs::read_to_string(user.home.join("mcp.yml")).unwrap();
    let without_login = Vec::from_iter(rows.lines().filter(|line| !line.contains("login:")));
    assert_ne!(without_login.len(), rows.lines().count());
    user.file(user.home.join("mcp.yml"), without_login.join("\n"));

    log_in(&user);
    issuer.lock().unwrap().wants_write = true;
    assert_has(&user.task(&[], [look(), say("ok")]).ok().results()[0], &["HTTP 403", "dsh mcp login s"]);
    assert_eq!(log_in(&user), "read write");
}

#[test]
fn an_address_can_be_pasted_and_a_refusal_stores_nothing() {
    let mut user = User::new();
    let _server = protected(&mut user);
    for (answer, code, said) in [("error=access_denied", 1, "refused: access_denied"), ("code=granted", 0, "Logged in")]
    {
        assert_lacks(&user.dsh(&["mcp", "list"], []).ok().out, "logged in");
        let mut terminal = Terminal::start(&user, Model::new([]), &["mcp", "login", "s"], true);
        let page = opened_page(&user);
        terminal.wait_for("address here:");
        terminal.press(&format!("{}?{answer}&state={}\n", page["redirect_uri"], page["state"]));
        assert_has(&terminal.finish().exits(code).err, &[said]);
    }
}

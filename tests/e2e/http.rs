//! How a model request deals with keys, redirects, proxies and TLS. Every server is on loopback.

use crate::models::deepseek;
use crate::support::*;
use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

fn redirect(to: &str) -> Reply {
    Reply { status: 307, ..Reply::raw("") }.header("location", to)
}

#[test]
fn a_missing_or_bad_key_is_named_before_any_request() {
    let mut user = User::new();
    user.env.remove("DEEPSEEK_API_KEY");
    let run = user.task(&[], []).exits(1);
    assert_has(&run.err, &["DEEPSEEK_API_KEY", "export", ".credentials.yaml", ".env"]);
    assert!(run.model.requests().is_empty());

    let run = user.set("DEEPSEEK_API_KEY", "sk-two words").task(&[], []).exits(1);
    assert_has(&run.err, &["DEEPSEEK_API_KEY", "space"]);
    assert_lacks(&run.err, "sk-two");
}

#[test]
fn a_key_may_come_from_dotenv_and_is_trimmed() {
    let mut user = User::new();
    user.env.remove("DEEPSEEK_API_KEY");
    user.file(".env", "OTHER_KEY=' sk-from-dotenv '\r\n");
    let run = user.task(&[&deepseek(&user, "apiKeyEnv: OTHER_KEY")], [say("ok")]).ok();
    assert_eq!(run.last_request().header("authorization"), Some("Bearer sk-from-dotenv"));
}

#[test]
fn an_echoed_key_reaches_no_output_and_no_log() {
    let user = User::new();
    let echo = failure(401, &format!("{KEY} is wrong")).header("x-request-id", KEY);
    let split = Reply { parts: echo.parts.concat().chunks(3).map(Vec::from).collect(), ..echo };
    let run = user.task(&["-v"], [split]).exits(1);
    assert_has(&run.err, &["*** is wrong"]);
    assert_lacks(&format!("{}{}{}", run.out, run.err, json!(user.logged())), KEY);
}

#[test]
fn a_redirect_is_followed_only_within_the_grant_and_the_key_stays_behind() {
    let (user, other) = (User::new(), Model::new([say("from the other")]));
    let moved = user.task(&[], [redirect("/moved"), say("ok")]).ok().last_request();
    assert!(moved.target == "/moved" && moved.header("authorization").is_some() && moved.body.contains("do the task"));

    assert_has(&user.task(&[], [redirect(&other.url)]).exits(1).err, &["redirects", &other.url, "grants"]);
    assert!(other.requests().is_empty());

    let grant = user.patch(&format!(
        "- id: llm-deepseek
  grants:
    call: [attachments, llm/registry]
    env: [DEEPSEEK_BASE_URL]
    http:
      - origin: !!js process.env.DEEPSEEK_BASE_URL
        secret: {{name: DEEPSEEK_API_KEY, header: authorization}}
      - origin: {}
",
        other.url
    ));
    let run = user.task(&[&grant], [redirect(&format!("{}/?key={KEY}", other.url))]).ok();
    assert_eq!((run.out.as_str(), run.last_request().header("authorization")), ("from the other\n", Some(KEY)));
    assert_lacks(&format!("{:?}", other.last()), KEY);
}

#[test]
fn a_redirect_loop_ends() {
    let run = User::new().start_task(&[], Model::answering(|_, _| redirect("/again"))).finish().exits(1);
    assert_has(&run.err, &["10 redirects"]);
}

#[test]
fn the_proxy_carries_all_but_loopback() {
    let (mut user, proxy) = (User::new(), Model::new([say("through the proxy")]));
    user.set("HTTP_PROXY", proxy.url.replace("//", "//me:pw@"));
    assert_eq!(user.task(&[], [say("direct")]).ok().out, "direct\n");

    // The host name is a reserved one, and only the proxy sees it.
    let run = user.task(&[&deepseek(&user, "baseURL: 'http://model.invalid/v1'")], []).ok();
    assert_eq!(run.out, "through the proxy\n");
    assert_eq!(proxy.last().target, "http://model.invalid/v1/chat/completions");
    assert_eq!(proxy.last().header("proxy-authorization"), Some("Basic bWU6cHc="));
}

#[test]
fn steps_share_a_connection() {
    let run = User::new().task(&[], std::iter::repeat_n(bash("true"), 5).chain([say("ok")])).ok();
    let ports: BTreeSet<_> = run.model.requests().iter().map(|request| request.client_port).collect();
    assert!(ports.len() < 4, "six requests came from {ports:?}");
}

#[test]
fn an_unusable_address_is_named_with_the_cause() {
    let mut user = User::new();
    // A connection keeps its server's port taken. The client's port would not do: dsh could connect from it, to itself.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let _held = (TcpStream::connect(address).unwrap(), listener.accept().unwrap());
    drop(listener);
    let url = format!("http://{address}");
    user.set("DEEPSEEK_BASE_URL", &url);
    assert_has(&user.task(&[&deepseek(&user, "")], []).exits(1).err, &[&url, "refused"]);

    user.set("DEEPSEEK_BASE_URL", url.replace("http://", ""));
    assert_has(&user.task(&[], []).exits(1).err, &["llm-deepseek", "must start with http://"]);
}

/// Starts a TLS server that answers every request with `reply`. Returns its URL, and its certificate as PEM.
fn tls_server(reply: Reply) -> (String, String) {
    let issued = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let key = issued.signing_key.serialize_der().try_into().unwrap();
    #[allow(deprecated, reason = "it picks ring, which the host uses too")]
    let config = rustls::ServerConfig::builder().with_no_client_auth();
    let config = Arc::new(config.with_single_cert(vec![issued.cert.der().clone()], key).unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    let answer = move |socket: TcpStream| {
        let session = rustls::ServerConnection::new(config.clone()).unwrap();
        let mut stream = BufReader::new(rustls::StreamOwned::new(session, socket));
        stream.read_line(&mut String::new())?;
        stream.get_mut().write_all(&[b"HTTP/1.1 200 OK\r\n\r\n".to_vec(), reply.parts.concat()].concat())?;
        stream.read_to_end(&mut Vec::new())
    };
    std::thread::spawn(move || listener.incoming().flatten().map(answer).for_each(drop::<io::Result<_>>));
    (url, issued.cert.pem())
}

#[test]
fn a_certificate_is_trusted_only_once_a_variable_names_it() {
    let (url, certificate) = tls_server(say("secure"));
    let mut user = User::new();
    let patch = deepseek(&user, &format!("baseURL: '{url}'"));
    assert_has(&user.task(&[&patch], []).exits(1).err, &[&url, "certificate", "SSL_CERT_FILE"]);

    let file = user.file(user.outside.join("ca.pem"), certificate);
    for (variable, path) in
        [("NODE_EXTRA_CA_CERTS", &file), ("SSL_CERT_FILE", &file), ("SSL_CERT_DIR", &user.outside.clone())]
    {
        assert_eq!(user.set(variable, path.to_str().unwrap()).task(&[&patch], []).ok().out, "secure\n", "{variable}");
        user.env.remove(variable);
    }
}

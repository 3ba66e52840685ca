//! `web_search` with each provider, and `web_fetch`. Every server here is the test's own.

use crate::files::expect;
use crate::support::*;

fn search(query: &str) -> Reply {
    call("web_search", json!({"queries": [query]}))
}

fn fetch(url: String) -> Reply {
    call("web_fetch", json!({"url": url}))
}

fn page(content_type: &str, body: impl Into<Vec<u8>>) -> Reply {
    Reply::raw(body).header("content-type", content_type)
}

fn json_reply(body: Value) -> Reply {
    page("application/json", body.to_string())
}

fn redirect(location: &str) -> Reply {
    Reply { status: 302, ..Reply::raw("") }.header("location", location)
}

fn fetch_patch(user: &User, config: Value) -> String {
    user.patch(&json!([{"id": "web-fetch-http", "config": config}]).to_string())
}

#[test]
fn deepseek_searches_with_the_chat_key_and_only_real_results_count() {
    let result = json!({"type": "web_search_result", "url": "https://a.test/", "title": "A", "page_age": "2026-01-02"});
    let prose =
        json!({"type": "text", "text": "made up", "citations": [{"url": "https://a.test/", "cited_text": "quoted"}]});
    let api = Model::new([
        json_reply(json!({"content": [{"type": "web_search_tool_result", "content": [result]}, prose]})),
        json_reply(json!({"content": [prose]})),
        Reply::raw("<html>junk"),
        failure(500, "down"),
    ]);
    let mut user = User::new();
    user.set("DEEPSEEK_SEARCH_BASE_URL", &api.url);
    let steps = [
        (search("otters"), "A\nhttps://a.test/\n2026-01-02\nquoted"),
        (search("b"), "Error: did not search"),
        (search("c"), "Error: DeepSeek's search"),
        (search("d"), "Error: DeepSeek's search"),
        (search(" "), "Error: give 1 to 4 queries"),
    ];
    assert_lacks(&expect(&user, &[], steps).concat(), "made up");
    let request = &api.requests()[0];
    assert_eq!((request.target.as_str(), request.header("x-api-key")), ("/messages", Some(KEY)));
    assert_has(&request.body, &["otters", "web_search_20250305"]);
}

#[test]
fn exa_and_perplexity_are_chosen_by_name_and_get_their_own_keys() {
    let exa = json!({"results": [{"url": "https://a.test/", "title": "A", "highlights": ["gist"]}]});
    let results = [json!({"url": "https://a.test/", "title": "A", "snippet": "gist"})];
    let perplexity = json!({"status": "completed", "output": [{"type": "search_results", "results": results}]});
    for (name, variable, target, reply) in
        [("exa", "EXA_API_KEY", "/search", exa), ("perplexity", "PERPLEXITY_API_KEY", "/v1/agent", perplexity)]
    {
        let (api, mut user) = (Model::new([json_reply(reply)]), User::new());
        user.set("DSH_WEB_SEARCH_PROVIDER", name);
        expect(&user, &[], [(search("otters"), "Error: no row offers the web provider")]);

        let row = json!([{"id": format!("web-search-{name}"), "disabled": false, "config": {"baseURL": api.url}}]);
        let patch = user.patch(&row.to_string());
        assert_has(&expect(&user, &[&patch], [(search("otters"), "Error: ")])[0], &[variable]);
        expect(user.set(variable, "its-own"), &[&patch], [(search("otters"), "A\nhttps://a.test/\ngist")]);
        let request = api.last();
        assert_eq!((request.target.as_str(), request.header("authorization")), (target, Some("Bearer its-own")));
    }
}

#[test]
fn perplexity_is_made_to_search_and_a_failed_run_is_an_error() {
    let message = json!({"type": "message", "content": [{"type": "output_text", "text": "They float"}]});
    let api = Model::new([
        json_reply(json!({"status": "incomplete", "output": [message]})),
        json_reply(json!({"status": "failed", "output": [], "error": {"message": "no capacity"}})),
    ]);
    let mut user = User::new();
    user.set("DSH_WEB_SEARCH_PROVIDER", "perplexity").set("PERPLEXITY_API_KEY", "its-own");
    let config = json!({"baseURL": api.url, "searchRecency": "week"});
    let patch = user.patch(&json!([{"id": "web-search-perplexity", "disabled": false, "config": config}]).to_string());
    expect(&user, &[&patch], [(search("otters"), "They float [cut off]"), (search("seals"), "Error: no capacity")]);
    let expected = json!({
        "model": "perplexity/sonar", "input": "seals", "max_output_tokens": 1024, "store": false,
        "tools": [{"type": "web_search", "filters": {"search_recency_filter": "week"}}],
        "tool_choice": {"type": "web_search"},
    });
    assert_eq!(api.last().json(), expected);
}

#[test]
fn pages_become_markdown_in_any_charset() {
    let site = Model::answering(|_, request| match request.target.as_str() {
        "/moved" => redirect("/page"),
        "/page" => page("text/html", "<script>evil()</script><h1>Title</h1><p><a href='/x'>link</a> &amp; <b>bold</b>"),
        "/latin" => page("text/plain; charset=ISO-8859-1", b"caf\xe9"),
        "/meta" => page("text/html", b"<meta charset=\"Shift_JIS\"><p>\x93\xfa\x96\x7b"),
        _ => Reply { status: 404, ..page("text/plain", "no such page") },
    });
    let (user, get) = (User::new(), |path| fetch(format!("{}{path}", site.url)));
    let steps = [
        (get("/moved"), "# Title\n\n[link](/x) & **bold**"),
        (get("/latin"), "café"),
        (get("/meta"), "日本"),
        (get("/absent"), "(HTTP 404)\n\nno such page"),
    ];
    assert_lacks(&expect(&user, &[&fetch_patch(&user, json!({"allowedOrigins": [site.url]}))], steps)[0], "evil");
}

#[test]
fn a_private_address_is_fetched_only_if_the_config_names_it() {
    let other = Model::new([]);
    let target = other.url.clone();
    let (site, user) = (Model::answering(move |_, _| redirect(&target)), User::new());
    let steps = [
        (fetch(other.url.clone()), "Error: --allow-host localhost:"),
        (fetch(other.url.replace("127.0.0.1", "localhost")), "Error: --allow-host localhost:"),
        (fetch(site.url.clone()), "Error: --allow-host localhost:"),
        (fetch("file:///none".into()), "Error: http:// or https://"),
    ];
    expect(&user, &[&fetch_patch(&user, json!({"allowedOrigins": [site.url]}))], steps);
    for flags in [&["--allow-net"][..], &["--permission", "danger-full-access"]] {
        expect(&user, flags, [(fetch(other.url.clone()), "Error: --allow-host")]);
    }
    assert!(other.requests().is_empty());
}

#[test]
fn pages_that_are_endless_binary_or_stalled_end_at_a_limit() {
    let site = Model::answering(|_, request| match request.target.as_str() {
        "/endless" => page("text/plain", "x".repeat(20_000)).then(Then::Stall),
        "/image" => page("image/png", "x"),
        "/disguised" => page("text/plain", "a\0b"),
        "/loop" => redirect("/loop"),
        _ => page("text/plain", "x").then(Then::Stall),
    });
    let (user, get) = (User::new(), |path| fetch(format!("{}{path}", site.url)));
    let steps = [
        (get("/endless"), "(The page is cut here.)"),
        (get("/image"), "Error: not text but image/png"),
        (get("/disguised"), "Error: binary data"),
        (get("/loop"), "Error: after 5 redirects"),
        (get("/stalled"), "Error: /stalled took over"),
    ];
    let config = json!({"allowedOrigins": [site.url], "maxResponseBytes": 1000, "timeoutMs": 3000});
    expect(&user, &[&fetch_patch(&user, config)], steps);
}

//! A scripted model on loopback that speaks the chat-completions stream protocol.

use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

pub const DONE: &str = "data: [DONE]\n\n";

/// What happens once a reply's parts are sent.
#[derive(Clone, Copy, PartialEq)]
pub enum Then {
    End,
    /// The connection drops in mid-body.
    Cut,
    /// Nothing more comes until the client hangs up.
    Stall,
}

#[derive(Clone)]
pub struct Reply {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    /// Each part is written separately.
    pub parts: Vec<Vec<u8>>,
    /// The time from one part to the next.
    pub pace: Duration,
    pub then: Then,
}

impl Reply {
    pub fn raw(body: impl Into<Vec<u8>>) -> Self {
        Self { status: 200, headers: Vec::new(), parts: vec![body.into()], pace: Duration::ZERO, then: Then::End }
    }

    pub fn then(self, then: Then) -> Self {
        Self { then, ..self }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }
}

pub fn event(payload: Value) -> String {
    format!("data: {payload}\n\n")
}

pub fn delta(delta: Value) -> String {
    event(json!({"choices": [{"index": 0, "delta": delta, "finish_reason": null}]}))
}

pub fn ending(reason: &str) -> String {
    let usage = json!({"prompt_tokens": 100, "completion_tokens": 10});
    event(json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}], "usage": usage})) + DONE
}

pub fn say(text: &str) -> Reply {
    Reply::raw(delta(json!({"role": "assistant", "content": text})) + &ending("stop"))
}

/// A reply with one step of tool calls. Arguments that are a JSON string are sent as they are.
pub fn calls(wanted: &[(&str, Value)]) -> Reply {
    static NEXT_ID: AtomicUsize = AtomicUsize::new(0);
    let deltas = wanted.iter().enumerate().map(|(index, (name, arguments))| {
        let arguments = arguments.as_str().map_or(arguments.to_string(), String::from);
        let (id, function) =
            (format!("call_{}", NEXT_ID.fetch_add(1, Relaxed)), json!({"name": name, "arguments": arguments}));
        delta(json!({"tool_calls": [{"index": index, "id": id, "type": "function", "function": function}]}))
    });
    Reply::raw(deltas.collect::<String>() + &ending("tool_calls"))
}

pub fn call(name: &str, arguments: Value) -> Reply {
    calls(&[(name, arguments)])
}

pub fn bash(command: &str) -> Reply {
    call("bash", json!({"command": command}))
}

pub fn failure(status: u16, message: &str) -> Reply {
    Reply { status, ..Reply::raw(json!({"error": {"message": message}}).to_string()) }
        .header("content-type", "application/json")
}

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub target: String,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    pub body: String,
    /// The client's port, which tells connections apart.
    pub client_port: u16,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(other, _)| other == name).map(|(_, value)| value.as_str())
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    pub fn messages(&self) -> Vec<Value> {
        self.json()["messages"].as_array().unwrap().clone()
    }

    /// The text of each message with this role.
    pub fn texts(&self, role: &str) -> Vec<String> {
        let with_role = self.messages().into_iter().filter(|message| message["role"] == role);
        with_role.map(|message| message["content"].as_str().unwrap().into()).collect()
    }

    pub fn tools(&self) -> Vec<String> {
        let tools = self.json()["tools"].as_array().cloned().unwrap_or_default();
        tools.iter().map(|tool| tool["function"]["name"].as_str().unwrap().into()).collect()
    }

    /// Asserts what strict providers demand: call ids are unique, and each is answered before any other message.
    #[track_caller]
    pub fn assert_paired(&self) {
        let (mut seen, mut waiting) = (BTreeSet::new(), BTreeSet::new());
        for message in self.messages() {
            if let Some(id) = message["tool_call_id"].as_str() {
                assert!(waiting.remove(id), "a result without its call: {id}");
                continue;
            }
            assert!(waiting.is_empty(), "calls without results: {waiting:?}");
            for id in message["tool_calls"].as_array().into_iter().flatten().map(|call| call["id"].as_str().unwrap()) {
                assert!(!id.is_empty() && seen.insert(id.to_string()), "an empty or repeated call id: {id:?}");
                waiting.insert(id.to_string());
            }
        }
        assert!(waiting.is_empty(), "calls without results: {waiting:?}");
    }
}

type Script = dyn Fn(usize, &Request) -> Reply + Send + Sync;

/// The scripted server. It answers any method and path, so it also serves as a plain HTTP server or proxy.
pub struct Model {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
    closed: Arc<AtomicBool>,
}

impl Model {
    /// Serves the replies in order.
    pub fn new(script: impl IntoIterator<Item = Reply>) -> Self {
        let script: Vec<_> = script.into_iter().collect();
        Self::answering(move |count, _| {
            script.get(count).cloned().unwrap_or_else(|| failure(400, "the script has ended"))
        })
    }

    /// Answers each request with `script`, which gets the number of earlier requests and the request itself.
    pub fn answering(script: impl Fn(usize, &Request) -> Reply + Send + Sync + 'static) -> Self {
        Self::serving(script, true)
    }

    /// Like `answering`, but it keeps no request's body, which over a long run would add up to gigabytes.
    pub fn without_bodies(script: impl Fn(usize, &Request) -> Reply + Send + Sync + 'static) -> Self {
        Self::serving(script, false)
    }

    fn serving(script: impl Fn(usize, &Request) -> Reply + Send + Sync + 'static, keeps_bodies: bool) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let model = Self { url, requests: Arc::default(), closed: Arc::default() };
        let (script, requests, closed) = (Arc::new(script), model.requests.clone(), model.closed.clone());
        std::thread::spawn(move || {
            for connection in listener.incoming().flatten().take_while(|_| !closed.load(Relaxed)) {
                let (script, requests) = (script.clone(), requests.clone());
                std::thread::spawn(move || serve(connection, &*script, &requests, keeps_bodies));
            }
        });
        model
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    #[track_caller]
    pub fn last(&self) -> Request {
        self.requests.lock().unwrap().last().expect("the model was never asked").clone()
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.closed.store(true, Relaxed);
        _ = TcpStream::connect(self.url.trim_start_matches("http://"));
    }
}

fn serve(
    mut connection: TcpStream,
    script: &Script,
    requests: &Mutex<Vec<Request>>,
    keeps_bodies: bool,
) -> io::Result<()> {
    connection.set_nodelay(true)?;
    let mut reader = BufReader::new(connection.try_clone()?);
    while let Some(mut request) = read_request(&mut reader)? {
        let count = {
            let mut requests = requests.lock().unwrap();
            let body = std::mem::take(&mut request.body);
            requests.push(Request { body: if keeps_bodies { body.clone() } else { String::new() }, ..request.clone() });
            request.body = body;
            requests.len() - 1
        };
        let Reply { status, mut headers, parts, pace, then } = script(count, &request);
        if !headers.iter().any(|(name, _)| name == "content-type") {
            headers.push(("content-type".into(), "text/event-stream".into()));
        }
        let headers: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        connection.write_all(
            format!("HTTP/1.1 {status} Scripted\r\n{headers}transfer-encoding: chunked\r\n\r\n").as_bytes(),
        )?;
        let began = Instant::now();
        for (index, part) in (0..).zip(parts.iter().filter(|part| !part.is_empty())) {
            std::thread::sleep((pace * index).saturating_sub(began.elapsed()));
            connection.write_all(&[format!("{:x}\r\n", part.len()).as_bytes(), part, b"\r\n"].concat())?;
        }
        match then {
            Then::End => connection.write_all(b"0\r\n\r\n")?,
            Then::Cut => break,
            Then::Stall => return io::copy(&mut reader, &mut io::sink()).map(drop),
        }
    }
    Ok(())
}

fn read_request(reader: &mut BufReader<TcpStream>) -> io::Result<Option<Request>> {
    let head: Vec<String> = reader.lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let Some([method, target, _]) =
        head.first().and_then(|line| <[&str; 3]>::try_from(Vec::from_iter(line.split(' '))).ok())
    else {
        return Ok(None);
    };
    let headers = head[1..].iter().filter_map(|line| line.split_once(':'));
    let headers = headers.map(|(name, value)| (name.to_lowercase(), value.trim().to_string())).collect();
    let client_port = reader.get_ref().peer_addr()?.port();
    let mut request =
        Request { method: method.into(), target: target.into(), headers, body: String::new(), client_port };
    let length = request.header("content-length").map_or(0, |length| length.parse().unwrap());
    reader.take(length).read_to_string(&mut request.body)?;
    Ok(Some(request))
}

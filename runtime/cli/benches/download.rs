//! Measures a download through an allowed host against a direct one.

#[path = "../../../tests/e2e/support/mod.rs"]
#[allow(unused_imports, reason = "the tests use the rest")]
mod support;

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::time::{Duration, Instant};
use support::{User, bash, say};

const RUNS: usize = 5;
const MEGABYTES: u32 = 250;

/// Serves zeroes, at no more than the megabytes a second that the path names.
fn serve(listener: TcpListener) {
    for mut client in listener.incoming().flatten() {
        let head =
            Vec::from_iter(BufReader::new(&client).lines().map_while(Result::ok).take_while(|line| !line.is_empty()));
        let rate: u32 = head[0].split(['/', ' ']).nth(2).unwrap().parse().unwrap();
        let (began, part) = (Instant::now(), vec![0; 1_000_000]);
        write!(client, "HTTP/1.1 200 OK\r\ncontent-length: {MEGABYTES}000000\r\n\r\n").unwrap();
        for sent in 0..MEGABYTES {
            std::thread::sleep((Duration::from_secs(sent.into()) / rate).saturating_sub(began.elapsed()));
            client.write_all(&part).unwrap();
        }
    }
}

fn main() {
    let (user, listener) = (User::new(), TcpListener::bind("127.0.0.2:0").unwrap());
    let host = listener.local_addr().unwrap().to_string();
    std::thread::spawn(|| serve(listener));
    let ways = [
        ("--allow-net".into(), ""),
        (format!("--allow-host={host}"), "--proxytunnel"),
        (format!("--allow-host={host}"), ""),
    ];
    println!("link          direct   tunnel    plain (MB/s)");
    for (link, rate) in [("1 Gbit/s", 125), ("10 Gbit/s", 1250), ("loopback", u32::MAX)] {
        let [direct, tunnel, plain] = ways.each_ref().map(|(flag, option)| {
            let download =
                bash(&format!("curl -fsS {option} -o /dev/null -w %{{speed_download}} http://{host}/{rate}"));
            let results = user.task(&[flag], vec![download; RUNS].into_iter().chain([say("ok")])).ok().results();
            let mut speeds = Vec::from_iter(results.iter().map(|speed| speed.parse::<u64>().unwrap() / 1_000_000));
            *speeds.select_nth_unstable(RUNS / 2).1
        });
        println!("{link:10} {direct:9} {tunnel:8} {plain:8}");
    }
}

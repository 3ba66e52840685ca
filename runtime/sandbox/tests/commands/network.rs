//! Tests of sockets. Every listener here is the test's own.

use std::net::TcpListener;
use std::os::unix::net::UnixListener;

use dsh_sandbox::Exit;

use crate::lab::Lab;

scenarios!(the_hosts_network_is_off_until_opened, a_server_outlives_its_call, hidden_sockets_are_out_of_reach);

async fn the_hosts_network_is_off_until_opened(mut lab: Lab) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let connect = format!(": </dev/tcp/127.0.0.1/{}", listener.local_addr().unwrap().port());
    lab.denied(&connect).await;
    lab.confinement.network = true;
    lab.ok(&connect).await;
    lab.confinement.network = false;
    lab.denied(&connect).await;
}

async fn a_server_outlives_its_call(mut lab: Lab) {
    lab.confinement.network = !lab.has_namespaces();
    // The server logs each request to pipes that nobody holds any more.
    let server = r#"$| = 1; my $server = IO::Socket::INET->new(LocalAddr => "127.0.0.1", Listen => 5) or die $!;
        open my $port, ">", "port"; print $port $server->sockport; close $port; print "ready\n";
        while (my $client = $server->accept) { print "x" x 200000; warn "served"; print $client "hello" }"#;
    let first = lab.start_until_ready(&format!("perl -MIO::Socket::INET -e '{server}' & echo $! >pid")).await;
    assert_eq!(first.wait().await, Exit::Code(0));
    drop(first);

    let request = "cat </dev/tcp/127.0.0.1/$(cat port)";
    assert_eq!(lab.ok(request).await, "hello");
    if lab.has_namespaces() {
        let own = lab.confinement.temp.replace(lab.sandbox.new_temp().unwrap());
        lab.denied(request).await;
        lab.confinement.temp = own;
    }
    lab.ok("kill $(cat pid); while kill -0 $(cat pid); do sleep 0.01; done").await;
}

async fn hidden_sockets_are_out_of_reach(mut lab: Lab) {
    let _listeners = [".ssh/agent", "outside/socket"].map(|name| UnixListener::bind(lab.path(name)).unwrap());
    let connect = |name| format!("perl -MIO::Socket::UNIX -e 'exit !IO::Socket::UNIX->new(Peer => shift)' ~/{name}");
    for network in [false, true] {
        lab.confinement.network = network;
        lab.denied(&connect(".ssh/agent")).await;
        if lab.has_namespaces() {
            lab.ok(&connect("outside/socket")).await;
        }
    }
}

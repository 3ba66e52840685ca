//! Tests of sockets. Every listener here is the test's own.

use std::net::TcpListener;
use std::os::unix::net::UnixListener;

use dsh_sandbox::Exit;
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
use tokio::io::AsyncWriteExt;

use crate::lab::Lab;

scenarios!(
    the_hosts_network_is_off_until_opened,
    a_server_outlives_its_call,
    only_sockets_in_writable_folders_are_in_reach,
    a_server_at_another_address_does_not_open_the_hosts_port,
    a_nonblocking_client_reaches_its_own_server,
    the_caller_can_serve_a_command,
    keyrings_and_vsock_are_absent,
);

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
    // The server logs each request to pipes that nobody holds any more.
    let server = r#"$| = 1; my $server = IO::Socket::INET->new(LocalAddr => "127.0.0.1", Listen => 5) or die $!;
        open my $port, ">", "port"; print $port $server->sockport; close $port; print "ready\n";
        while (my $client = $server->accept) { print "x" x 200000; warn "served"; print $client "hello" }"#;
    let first = lab.start_until_ready(&format!("perl -MIO::Socket::INET -e '{server}' & echo $! >pid")).await;
    assert_eq!(first.wait().await, Exit::Code(0));
    drop(first);

    let request = "cat </dev/tcp/127.0.0.1/$(cat port)";
    assert_eq!(lab.ok(request).await, "hello");
    let own = lab.confinement.temp.replace(lab.sandbox.new_temp().unwrap());
    lab.denied(request).await;
    lab.confinement.temp = own;
    lab.ok("kill $(cat pid); while kill -0 $(cat pid); do sleep 0.01; done").await;
}

async fn only_sockets_in_writable_folders_are_in_reach(lab: Lab) {
    for mut lab in [lab.with_older_landlock(), lab] {
        let _listeners =
            [".ssh/agent", "outside/socket", "ws/socket"].map(|name| UnixListener::bind(lab.path(name)).unwrap());
        std::os::unix::fs::symlink("../outside/socket", lab.path("ws/link")).unwrap();
        let connect = |name| format!("perl -MIO::Socket::UNIX -e 'exit !IO::Socket::UNIX->new(Peer => shift)' {name}");
        for network in [false, true] {
            lab.confinement.network = network;
            for name in ["~/.ssh/agent", "~/outside/socket", "link"] {
                lab.denied(&connect(name)).await;
            }
            lab.ok(&connect("socket")).await;
        }
    }
}

async fn a_server_at_another_address_does_not_open_the_hosts_port(lab: Lab) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let script = r#"my $port = shift; my $own = IO::Socket::INET->new(LocalAddr => "127.0.0.2:$port", Listen => 1) or die;
        print IO::Socket::INET->new("127.0.0.1:$port") ? "reached" : "refused";
        socket my $fast, AF_INET, SOCK_STREAM, 0;
        print " fast open" if send $fast, "x", 0x20000000, pack_sockaddr_in($port, INADDR_LOOPBACK)"#;
    let port = listener.local_addr().unwrap().port();
    assert_eq!(lab.ok(&format!("perl -MIO::Socket::INET -e '{script}' {port}")).await, "refused");
}

/// The second run is as in Docker, which forbids `pidfd_getfd`.
async fn a_nonblocking_client_reaches_its_own_server(lab: Lab) {
    let script = r#"my $server = IO::Socket::INET->new(Listen => 1) or die $!;
        my $client = IO::Socket::INET->new(PeerAddr => "127.0.0.1", PeerPort => $server->sockport, Timeout => 60) or die $!;
        my $path = IO::Socket::UNIX->new(Local => "own", Listen => 1) or die $!;
        IO::Socket::UNIX->new(Peer => "own") or die $!;
        print $client "hello\n"; print scalar readline $server->accept"#;
    let script = format!("perl -MIO::Socket -e '{script}'");
    let as_in_docker = lab.with_older_landlock();
    assert_eq!(lab.ok(&script).await, "hello");
    // The filter binds only this thread and what it starts.
    let filtered = std::thread::spawn(move || {
        let (calls, denial) = ([(libc::SYS_pidfd_getfd, Vec::new())].into(), SeccompAction::Errno(libc::EPERM as u32));
        let filter =
            SeccompFilter::new(calls, SeccompAction::Allow, denial, std::env::consts::ARCH.try_into().unwrap());
        seccompiler::apply_filter(&BpfProgram::try_from(filter.unwrap()).unwrap()).unwrap();
        crate::lab::block_on(async { assert_eq!(as_in_docker.ok(&script).await, "hello") });
    });
    filtered.join().unwrap();
}

async fn the_caller_can_serve_a_command(mut lab: Lab) {
    let socket = lab.sandbox.socket(&lab.confinement, false).await.unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let (port, listener) = (socket.local_addr().unwrap().port(), socket.listen(1).unwrap());
    lab.confinement.open_ports = vec![port];
    let serve = async { listener.accept().await.unwrap().0.write_all(b"hello").await.unwrap() };
    let request = format!("cat </dev/tcp/127.0.0.1/{port}");
    assert_eq!(tokio::join!(lab.ok(&request), serve).0, "hello");
}

async fn keyrings_and_vsock_are_absent(mut lab: Lab) {
    lab.confinement.network = true;
    for (call, arguments) in [(libc::SYS_keyctl, "0, -3, 0"), (libc::SYS_socket, "40, 1, 0")] {
        assert_eq!(
            lab.ok(&format!("perl -e 'syscall {call}, {arguments}; print $! + 0'")).await,
            libc::ENOSYS.to_string()
        );
    }
}

use crate::{Outcome, read, write};
use wasip2::http::outgoing_handler;
use wasip2::http::types::{Fields, Method, OutgoingBody, OutgoingRequest, Scheme};
use wasip2::sockets::instance_network::instance_network;
use wasip2::sockets::ip_name_lookup::resolve_addresses;
use wasip2::sockets::network::{IpAddress, IpAddressFamily, IpSocketAddress, Ipv4SocketAddress};
use wasip2::sockets::tcp_create_socket::create_tcp_socket;
use wasip2::sockets::udp_create_socket::create_udp_socket;

pub fn run(words: &[&str]) -> Outcome {
    match *words {
        ["post", authority, body] => return post(authority, body),
        ["tcp", authority] => return get_over_tcp(authority),
        ["bind", authority] => {
            create_tcp_socket(IpAddressFamily::Ipv4)?.start_bind(&instance_network(), look_up(authority)?)?;
        }
        ["udp"] => drop(create_udp_socket(IpAddressFamily::Ipv4)?),
        ["method", length] => {
            let method = Method::Other("A".repeat(length.parse()?));
            OutgoingRequest::new(Fields::new()).set_method(&method).map_err(|()| "refused")?;
        }
        _ => return Err("unknown words".into()),
    }
    Ok("done".into())
}

fn look_up(authority: &str) -> Outcome<IpSocketAddress> {
    let (host, port) = authority.split_once(':').ok_or("no port")?;
    let answers = resolve_addresses(&instance_network(), host)?;
    answers.subscribe().block();
    loop {
        if let IpAddress::Ipv4(address) = answers.resolve_next_address()?.ok_or("no IPv4 address")? {
            return Ok(IpSocketAddress::Ipv4(Ipv4SocketAddress { address, port: port.parse()? }));
        }
    }
}

/// Returns the start of the status line.
fn get_over_tcp(authority: &str) -> Outcome {
    let socket = create_tcp_socket(IpAddressFamily::Ipv4)?;
    socket.start_connect(&instance_network(), look_up(authority)?)?;
    socket.subscribe().block();
    let (input, output) = socket.finish_connect()?;
    write(&output, "GET /raw HTTP/1.1\r\n\r\n")?;
    Ok(String::from_utf8(input.blocking_read("HTTP/1.1 200".len() as u64)?)?)
}

/// Returns the status, the headers and the body, one line each.
fn post(authority: &str, text: &str) -> Outcome {
    let length = ("content-length".into(), text.len().to_string().into());
    let request = OutgoingRequest::new(Fields::from_list(&[length, ("x-probe".into(), "yes".into())])?);
    (request.set_method(&Method::Post))
        .and(request.set_scheme(Some(&Scheme::Http)))
        .and(request.set_authority(Some(authority)))
        .and(request.set_path_with_query(Some("/path?query")))
        .map_err(|()| "refused")?;
    let body = request.body().unwrap();
    let pending = outgoing_handler::handle(request, None)?;
    write(&body.write().unwrap(), text)?;
    OutgoingBody::finish(body, None)?;

    pending.subscribe().block();
    let response = pending.get().unwrap().unwrap()?;
    let headers = response.headers().entries().into_iter();
    let headers: Vec<_> = headers.map(|(name, value)| format!("{name}={}", String::from_utf8_lossy(&value))).collect();
    let body = response.consume().unwrap();
    let text = read(&body.stream().unwrap())?;
    Ok(format!("{}\n{}\n{text}", response.status(), headers.join(" ")))
}

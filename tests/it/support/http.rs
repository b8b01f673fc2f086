//! `pmtop serve` on loopback, and a client for it.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpStream},
    process::Stdio,
    thread,
    time::Duration,
};

use super::{Running, ticks::typed};

/// Starts a server on a free port.
pub fn serve(flags: &str) -> (Running, SocketAddr) {
    let mut command = typed(&format!("serve --listen 0 {flags}"));
    let mut server = Running(command.stderr(Stdio::piped()).spawn().unwrap());
    let mut said = BufReader::new(server.0.stderr.take().unwrap()).lines();
    let address = said.find_map(|line| {
        line.unwrap()
            .strip_prefix("pmtop: serving http://")?
            .strip_suffix("/metrics")?
            .parse()
            .ok()
    });
    thread::spawn(move || said.count());
    (server, address.unwrap())
}

/// The status and the body.
pub fn ask(address: SocketAddr, request: &str) -> io::Result<(u16, String)> {
    let mut stream = TcpStream::connect(address)?;
    stream.set_read_timeout(Some(Duration::from_secs(20)))?;
    write!(stream, "{request} HTTP/1.0\r\n\r\n")?;
    let mut answer = String::new();
    stream.read_to_string(&mut answer)?;
    let (head, body) = answer
        .split_once("\r\n\r\n")
        .ok_or(io::ErrorKind::InvalidData)?;
    Ok((
        head.split(' ').nth(1).unwrap().parse().unwrap(),
        body.to_owned(),
    ))
}

//! HTTP and WebSocket by hand, for what a stock client will not send or does not show.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
};

use crate::support::*;

pub const UPGRADE: &str = "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n\
                           Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n";

pub fn bearer(token: &str) -> String {
    format!("Authorization: Bearer {token}\r\n")
}

pub fn request(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
}

pub fn notification(method: &str) -> Value {
    json!({"jsonrpc": "2.0", "method": method})
}

pub struct Raw(BufReader<TcpStream>);

impl Raw {
    pub fn connect(address: &str) -> Self {
        let stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(DEADLINE)).unwrap();
        stream.set_nodelay(true).unwrap();
        Self(BufReader::new(stream))
    }

    #[track_caller]
    pub fn websocket(address: &str, token: &str) -> Self {
        let mut raw = Self::connect(address);
        assert_eq!(raw.http("GET /", &(bearer(token) + UPGRADE), "").0, 101);
        raw
    }

    pub fn write(&mut self, bytes: impl AsRef<[u8]>) {
        self.0.get_mut().write_all(bytes.as_ref()).unwrap();
    }

    pub fn start(&mut self, route: &str, headers: &str, body: impl ToString) {
        let (body, host) =
            (body.to_string(), if headers.contains("Host:") { "" } else { "Host: localhost\r\n" });
        self.write(format!(
            "{route} HTTP/1.1\r\n{host}{headers}Content-Length: {}\r\n\r\n{body}",
            body.len()
        ));
    }

    /// The status, and the body if it is JSON.
    pub fn http(&mut self, route: &str, headers: &str, body: impl ToString) -> (u16, Value) {
        self.start(route, headers, body);
        let head: Vec<_> =
            (&mut self.0).lines().map(Result::unwrap).take_while(|it| !it.is_empty()).collect();
        let length = head.iter().find_map(|line| line.strip_prefix("content-length: "));
        let body =
            self.bytes(length.filter(|_| !route.starts_with("HEAD")).map_or(0, |it| it.parse().unwrap()));
        (head[0][9..12].parse().unwrap(), serde_json::from_slice(&body.unwrap()).unwrap_or_default())
    }

    /// One text frame, with a mask of zeros.
    pub fn send(&mut self, message: impl ToString) {
        let text = message.to_string();
        let length = match text.len() {
            short @ 0..126 => vec![0x80 | short as u8],
            long => [&[0xfe][..], &u16::try_from(long).unwrap().to_be_bytes()].concat(),
        };
        self.write([&[0x81][..], &length, &[0; 4], text.as_bytes()].concat());
    }

    /// The next message, or `None` once the server has closed. It answers no ping.
    pub fn receive(&mut self) -> Option<Value> {
        loop {
            let head = self.bytes(2)?;
            let number = |bytes: Vec<u8>| bytes.iter().fold(0, |sum, byte| sum * 256 + usize::from(*byte));
            let length = match head[1] {
                126 => number(self.bytes(2)?),
                127 => number(self.bytes(8)?),
                short => short.into(),
            };
            let payload = self.bytes(length)?;
            if head[0] == 0x81 {
                return Some(serde_json::from_slice(&payload).unwrap());
            }
        }
    }

    #[track_caller]
    pub fn ask(&mut self, message: impl ToString) -> Value {
        self.send(message);
        self.receive().expect("an answer")
    }

    /// The next message of a subscription.
    #[track_caller]
    pub fn step(&mut self) -> Value {
        self.receive().expect("a step")["params"]["result"].take()
    }

    fn bytes(&mut self, length: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; length];
        match self.0.read_exact(&mut bytes) {
            Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => panic!("the server is silent"),
            read => read.ok().map(|()| bytes),
        }
    }
}

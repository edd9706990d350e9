//! A webhook receiver on the loopback interface, whose answers a test writes byte by byte.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

use protobase::http::{HeaderMap, HeaderName};

use crate::waiting::Seen;

pub const SECRET: &str = "whsec_cHJvdG9iYXNlIHRlc3RzLCBub3QgYSBzZWNyZXQ=";

#[derive(Debug, Clone)]
pub struct Received {
    /// Counts the receiver's connections from 0.
    pub connection: usize,
    pub request_line: String,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Received {
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_slice(&self.body).unwrap()
    }

    pub fn is_signed_with(&self, secret: &str) -> bool {
        standardwebhooks::Webhook::new(secret).unwrap().verify(&self.body, &self.headers).is_ok()
    }
}

pub struct Receiver {
    pub port: u16,
    pub seen: Seen<Received>,
}

pub trait Stream: Read + Write + Send {}

impl<S: Read + Write + Send> Stream for S {}

impl Receiver {
    /// `answer` gives a status line's end and any headers, such as `"429 Busy\r\nRetry-After: 1"`.
    pub fn answering(answer: impl Fn(&Received) -> String + Send + Sync + 'static) -> Self {
        Self::over(|stream| stream, move |request, out| Self::write(&answer(request), out))
    }

    pub fn write(answer: &str, out: &mut dyn Write) -> std::io::Result<()> {
        out.write_all(format!("HTTP/1.1 {answer}\r\nContent-Length: 0\r\n\r\n").as_bytes())
    }

    pub fn over<S: Stream + 'static>(
        wrap: impl Fn(TcpStream) -> S + Send + 'static,
        respond: impl Fn(&Received, &mut dyn Write) -> std::io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let receiver = Self { port: listener.local_addr().unwrap().port(), seen: Seen::default() };
        let (seen, respond) = (receiver.seen.clone(), Arc::new(respond));
        std::thread::spawn(move || {
            for (connection, stream) in listener.incoming().flatten().enumerate() {
                let (seen, respond, mut stream) =
                    (seen.clone(), respond.clone(), BufReader::new(wrap(stream)));
                std::thread::spawn(move || {
                    while let Some(request) = read_request(connection, &mut stream) {
                        seen.push(request.clone());
                        if respond(&request, stream.get_mut()).is_err() {
                            break;
                        }
                    }
                });
            }
        });
        receiver
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/hooks", self.port)
    }
}

fn read_request(connection: usize, stream: &mut impl BufRead) -> Option<Received> {
    let mut lines =
        stream.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let request_line = lines.next()?;
    let header = |line: String| {
        let (name, value) = line.split_once(": ")?;
        Some((HeaderName::try_from(name).ok()?, value.parse().ok()?))
    };
    let headers: HeaderMap = lines.map(header).collect::<Option<_>>()?;
    let mut body = vec![0; headers.get("content-length")?.to_str().ok()?.parse().ok()?];
    stream.read_exact(&mut body).ok()?;
    Some(Received { connection, request_line, headers, body })
}

//! An HTTP server that says exactly what a test scripts, byte for byte, faults included.

use std::{
    collections::HashMap,
    io::{BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use serde_json::Value;

#[derive(Debug, Clone)]
pub struct Received {
    pub method: String,
    pub path: String,
    /// Names are in lower case.
    pub headers: HashMap<String, String>,
    /// `Null` if the body wasn't JSON.
    pub body: Value,
}

#[derive(Debug, Clone)]
enum Part {
    Bytes(Vec<u8>),
    Pause(Duration),
    Cut,
    Hang,
}

/// Each piece of the body is a network write of its own.
#[derive(Debug, Clone)]
pub struct Response {
    status: u16,
    headers: Vec<(String, String)>,
    parts: Vec<Part>,
}

impl Response {
    pub fn new(status: u16, content_type: &str) -> Self {
        Self { status, headers: vec![], parts: vec![] }.header("content-type", content_type)
    }

    pub fn json(status: u16, body: Value) -> Self {
        Self::new(status, "application/json").bytes(body.to_string())
    }

    pub fn events() -> Self {
        Self::new(200, "text/event-stream")
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    pub fn bytes(self, bytes: impl Into<Vec<u8>>) -> Self {
        self.then(Part::Bytes(bytes.into()))
    }

    /// One server-sent event.
    pub fn data(self, data: impl std::fmt::Display) -> Self {
        self.bytes(format!("data: {data}\n\n"))
    }

    pub fn pause(self, time: Duration) -> Self {
        self.then(Part::Pause(time))
    }

    /// Drops the connection in the middle of the body.
    pub fn cut(self) -> Self {
        self.then(Part::Cut)
    }

    /// Says no more until the client gives up.
    pub fn hang(self) -> Self {
        self.then(Part::Hang)
    }

    fn then(mut self, part: Part) -> Self {
        self.parts.push(part);
        self
    }

    fn write(self, stream: &mut TcpStream) -> std::io::Result<()> {
        let headers: String =
            self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let head =
            format!("HTTP/1.1 {} Scripted\r\ntransfer-encoding: chunked\r\n{headers}\r\n", self.status);
        stream.write_all(head.as_bytes())?;
        for part in self.parts {
            match part {
                Part::Bytes(bytes) if bytes.is_empty() => {}
                Part::Bytes(bytes) => {
                    stream.write_all(
                        &[format!("{:x}\r\n", bytes.len()).as_bytes(), &bytes, b"\r\n"].concat(),
                    )?;
                }
                Part::Pause(time) => thread::sleep(time),
                Part::Cut => return Err(std::io::ErrorKind::ConnectionAborted.into()),
                Part::Hang => return stream.read_exact(&mut [0]),
            }
        }
        stream.write_all(b"0\r\n\r\n")
    }
}

type Script = dyn Fn(&Received) -> Response + Send + Sync;

pub struct Server {
    address: SocketAddr,
    received: Arc<Mutex<Vec<Received>>>,
    connections: Arc<AtomicUsize>,
    stopped: Arc<AtomicBool>,
}

impl Server {
    /// Answers each request, on a thread for each connection, with what `script` returns.
    pub fn start(script: impl Fn(&Received) -> Response + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a free port");
        let server = Self {
            address: listener.local_addr().expect("a bound address"),
            received: Arc::default(),
            connections: Arc::default(),
            stopped: Arc::default(),
        };
        let (script, received, stopped) = (Arc::new(script), server.received.clone(), server.stopped.clone());
        let connections = server.connections.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !stopped.load(Ordering::SeqCst)) {
                connections.fetch_add(1, Ordering::SeqCst);
                let (script, received) = (script.clone(), received.clone());
                thread::spawn(move || converse(stream, &*script, &received));
            }
        });
        server
    }

    /// Answers with `responses` in order, and then with the last one again.
    pub fn replying(responses: impl IntoIterator<Item = Response>) -> Self {
        let responses = Mutex::new(responses.into_iter().collect::<Vec<_>>());
        Self::start(move |_| {
            let mut responses = responses.lock().expect("an unpoisoned script");
            if responses.len() > 1 { responses.remove(0) } else { responses[0].clone() }
        })
    }

    /// `http://127.0.0.1:PORT`
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn received(&self) -> Vec<Received> {
        self.received.lock().expect("an unpoisoned record").clone()
    }

    /// How many connections have been accepted.
    pub fn connections(&self) -> usize {
        self.connections.load(Ordering::SeqCst)
    }

    pub fn wait_for_requests(&self, count: usize) {
        wait_until(&format!("{count} requests"), || self.received().len() >= count);
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::SeqCst);
        let _ = TcpStream::connect(self.address);
    }
}

/// Polls until `condition` holds. Panics after a time that only a hang would take.
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < Duration::from_secs(60), "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(5));
    }
}

fn converse(mut stream: TcpStream, script: &Script, received: &Mutex<Vec<Received>>) -> Option<()> {
    stream.set_nodelay(true).ok()?;
    let mut input = BufReader::new(stream.try_clone().ok()?);
    loop {
        let head: Vec<_> =
            (&mut input).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let mut words = head.first()?.split(' ').map(str::to_owned);
        let headers: HashMap<_, _> = head[1..]
            .iter()
            .filter_map(|line| line.split_once(':'))
            .map(|(name, value)| (name.to_lowercase(), value.trim().to_owned()))
            .collect();
        let mut body =
            vec![0; headers.get("content-length").and_then(|length| length.parse().ok()).unwrap_or(0)];
        input.read_exact(&mut body).ok()?;
        let body = serde_json::from_slice(&body).unwrap_or_default();
        let request = Received { method: words.next()?, path: words.next()?, headers, body };
        received.lock().ok()?.push(request.clone());
        script(&request).write(&mut stream).ok()?;
    }
}

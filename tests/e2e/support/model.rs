//! A model server on loopback. It is plain HTTP, so a test can give it any wire format; the
//! shorthands speak chat completions.

use std::{
    collections::{BTreeMap, VecDeque},
    io::{self, BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    sync::{
        Arc, Condvar, Mutex,
        atomic::{AtomicBool, AtomicU32, Ordering},
    },
    thread,
};

use super::{DEADLINE, Value, json};

pub struct Model {
    address: SocketAddr,
    shared: Arc<Shared>,
}

struct Shared {
    answer: Box<dyn Fn(&Request) -> Response + Send + Sync>,
    requests: Mutex<Vec<Request>>,
    arrived: Condvar,
    stopped: AtomicBool,
}

#[derive(Debug, Clone)]
pub struct Request {
    pub method: String,
    pub path: String,
    /// By their names in lower case.
    pub headers: BTreeMap<String, String>,
    /// The body as it was sent.
    pub text: String,
    /// Null if the body is not JSON.
    pub body: Value,
}

impl Model {
    /// Answers each POST with the next response, and with a 400 once they have run out.
    pub fn plays(script: impl IntoIterator<Item = Response>) -> Self {
        let script = Mutex::new(script.into_iter().collect::<VecDeque<_>>());
        Self::answers(move |request| match request.method.as_str() {
            "POST" => (script.lock().unwrap().pop_front())
                .unwrap_or_else(|| Response::error(400, "the mock's script has run out")),
            _ => Response::error(404, "not found"),
        })
    }

    /// Answers with a function of the request, which suits tests in which requests are sent again.
    pub fn answers(answer: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        Self::answers_at("127.0.0.1", answer)
    }

    /// The same, at another loopback address.
    pub fn answers_at(host: &str, answer: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind((host, 0)).unwrap();
        let shared = Arc::new(Shared {
            answer: Box::new(answer),
            requests: Mutex::default(),
            arrived: Condvar::new(),
            stopped: AtomicBool::new(false),
        });
        let model = Self { address: listener.local_addr().unwrap(), shared: shared.clone() };
        thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !shared.stopped.load(Ordering::SeqCst))
            {
                let shared = shared.clone();
                thread::spawn(move || shared.serve(stream));
            }
        });
        model
    }

    /// `http://127.0.0.1:PORT`.
    pub fn origin(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The base URL, which ends in `/v1`.
    pub fn url(&self) -> String {
        self.origin() + "/v1"
    }

    /// The POSTs so far.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.requests.lock().unwrap().clone()
    }

    /// Drops the POSTs so far, which a long test would otherwise pile up.
    pub fn forget(&self) {
        self.shared.requests.lock().unwrap().clear();
    }

    /// Waits for a POST. They count from 0.
    #[track_caller]
    pub fn request(&self, index: usize) -> Request {
        let requests = self.shared.requests.lock().unwrap();
        let (requests, _) =
            self.shared.arrived.wait_timeout_while(requests, DEADLINE, |all| all.len() <= index).unwrap();
        let request = requests.get(index).cloned();
        drop(requests);
        request.unwrap_or_else(|| panic!("request {index} never came"))
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.shared.stopped.store(true, Ordering::SeqCst);
        _ = TcpStream::connect(self.address);
    }
}

impl Shared {
    fn serve(&self, stream: TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let mut stream = BufReader::new(stream);
        while let Some(request) = Request::read(&mut stream) {
            // A title is asked for at no fixed point, so it must not take a script's next response.
            if request.text.contains("You write titles for a list of sessions") {
                Response::text("\"A title\"").write(stream.get_mut())?;
                continue;
            }
            if request.method == "POST" {
                self.requests.lock().unwrap().push(request.clone());
                self.arrived.notify_all();
            }
            (self.answer)(&request).write(stream.get_mut())?;
        }
        Ok(())
    }
}

impl Request {
    pub fn messages(&self) -> &[Value] {
        self.body["messages"].as_array().map_or(&[], Vec::as_slice)
    }

    /// The text of each message of a role.
    pub fn texts(&self, role: &str) -> Vec<String> {
        let text = |message: &Value| match &message["content"] {
            Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
            content => content.as_str().unwrap_or_default().to_owned(),
        };
        self.messages().iter().filter(|message| message["role"] == role).map(text).collect()
    }

    /// The text of the last tool result.
    #[track_caller]
    pub fn last_result(&self) -> String {
        self.texts("tool").pop().expect("a tool result")
    }

    fn read(stream: &mut BufReader<TcpStream>) -> Option<Self> {
        let mut head = stream.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let first = head.next()?;
        let mut words = first.split(' ').map(str::to_owned);
        let header = |line: String| {
            line.split_once(':').map(|(name, value)| (name.to_lowercase(), value.trim().to_owned()))
        };
        let headers: BTreeMap<_, _> = head.filter_map(header).collect();
        let mut body = vec![0; headers.get("content-length").map_or(Some(0), |length| length.parse().ok())?];
        stream.read_exact(&mut body).ok()?;
        let text = String::from_utf8_lossy(&body).into_owned();
        let body = serde_json::from_str(&text).unwrap_or_default();
        Some(Self { method: words.next()?, path: words.next()?, headers, text, body })
    }
}

/// A response, made of parts that are sent one at a time.
#[derive(Clone)]
pub struct Response {
    status: u16,
    headers: BTreeMap<String, String>,
    parts: Vec<Part>,
}

#[derive(Clone)]
enum Part {
    Bytes(Vec<u8>),
    Gate(Gate),
    Cut,
}

impl Response {
    /// A whole reply of text.
    pub fn text(text: &str) -> Self {
        Self::stream().say(text).finish("stop")
    }

    /// A whole reply that calls a tool.
    pub fn call(name: &str, arguments: Value) -> Self {
        Self::calls([(name, arguments)])
    }

    pub fn calls<'a>(calls: impl IntoIterator<Item = (&'a str, Value)>) -> Self {
        Self::stream().calling(calls)
    }

    /// An error as OpenAI words it.
    pub fn error(status: u16, message: &str) -> Self {
        Self::json(status, json!({"error": {"message": message}}))
    }

    pub fn json(status: u16, body: Value) -> Self {
        Self { status, ..Self::stream() }.header("content-type", "application/json").raw(body.to_string())
    }

    /// An empty stream of server-sent events, to build on.
    pub fn stream() -> Self {
        Self { status: 200, headers: BTreeMap::new(), parts: Vec::new() }
            .header("content-type", "text/event-stream")
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.insert(name.to_owned(), value.to_owned());
        self
    }

    pub fn raw(self, bytes: impl Into<Vec<u8>>) -> Self {
        self.then(Part::Bytes(bytes.into()))
    }

    pub fn data(self, data: Value) -> Self {
        self.raw(format!("data: {data}\n\n"))
    }

    pub fn delta(self, delta: Value) -> Self {
        self.data(json!({"choices": [{"index": 0, "delta": delta}]}))
    }

    pub fn say(self, text: &str) -> Self {
        self.delta(json!({"content": text}))
    }

    pub fn think(self, text: &str) -> Self {
        self.delta(json!({"reasoning_content": text}))
    }

    /// Ends the reply with calls. Each gets an id that no other has.
    pub fn calling<'a>(self, calls: impl IntoIterator<Item = (&'a str, Value)>) -> Self {
        static IDS: AtomicU32 = AtomicU32::new(1);
        let add = |response: Self, (index, (name, arguments)): (usize, (&str, Value))| {
            let id = format!("call_{}", IDS.fetch_add(1, Ordering::Relaxed));
            let function = json!({"name": name, "arguments": arguments.to_string()});
            response.delta(
                json!({"tool_calls": [{"index": index, "id": id, "type": "function", "function": function}]}),
            )
        };
        calls.into_iter().enumerate().fold(self, add).finish("tool_calls")
    }

    /// Ends the reply. It used 100 input tokens, 80 of them cached, and 10 output tokens.
    pub fn finish(self, reason: &str) -> Self {
        let details = json!({"cached_tokens": 80});
        let usage = json!({"prompt_tokens": 100, "completion_tokens": 10, "prompt_tokens_details": details});
        self.data(json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}], "usage": usage}))
            .raw("data: [DONE]\n\n")
    }

    /// Holds the rest back until the gate opens.
    pub fn gate(self, gate: &Gate) -> Self {
        self.then(Part::Gate(gate.clone()))
    }

    /// Drops the connection here.
    pub fn cut(self) -> Self {
        self.then(Part::Cut)
    }

    fn then(mut self, part: Part) -> Self {
        self.parts.push(part);
        self
    }

    fn write(self, stream: &mut TcpStream) -> io::Result<()> {
        let headers = self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n"));
        let headers = headers.collect::<Vec<_>>().concat();
        let head = format!("HTTP/1.1 {} Mock\r\n{headers}transfer-encoding: chunked\r\n\r\n", self.status);
        stream.write_all(head.as_bytes())?;
        for part in self.parts {
            match part {
                Part::Bytes(bytes) if bytes.is_empty() => {}
                Part::Bytes(bytes) => {
                    stream.write_all(
                        &[format!("{:x}\r\n", bytes.len()).as_bytes(), &bytes, b"\r\n"].concat(),
                    )?;
                }
                Part::Gate(gate) => gate.pass(),
                Part::Cut => return Err(io::ErrorKind::ConnectionAborted.into()),
            }
        }
        stream.write_all(b"0\r\n\r\n")
    }
}

/// Holds a response in mid-stream, so that a test acts at a known point. Once open, it stays open.
#[derive(Clone, Default)]
pub struct Gate(Arc<(Mutex<GateState>, Condvar)>);

#[derive(Default)]
struct GateState {
    reached: bool,
    open: bool,
}

impl Gate {
    pub fn new() -> Self {
        Self::default()
    }

    /// Waits until a response has got as far as the gate.
    #[track_caller]
    pub fn reached(&self) {
        let (state, changed) = &*self.0;
        let waited = changed.wait_timeout_while(state.lock().unwrap(), DEADLINE, |state| !state.reached);
        let timed_out = waited.unwrap().1.timed_out();
        assert!(!timed_out, "no response reached the gate");
    }

    pub fn open(&self) {
        self.0.0.lock().unwrap().open = true;
        self.0.1.notify_all();
    }

    /// Marks the gate as reached, and waits until it is open.
    pub fn pass(&self) {
        let (state, changed) = &*self.0;
        let mut state = state.lock().unwrap();
        state.reached = true;
        changed.notify_all();
        drop(changed.wait_while(state, |state| !state.open));
    }
}

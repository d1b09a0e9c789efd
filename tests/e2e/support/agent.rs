//! A session in the background service, driven as a frontend would.

use std::path::PathBuf;

use super::{Client, Dshd, RpcError, Value, json};

/// A command that notes each of its runs in the file `ran`, and goes on until there is a file `go`.
pub const HELD: &str = "echo $$ >> ran; until [ -e go ]; do sleep 0.01; done; echo released";

pub struct Agent {
    pub id: String,
    socket: PathBuf,
}

impl Dshd {
    /// Opens a new session in the workspace.
    #[track_caller]
    pub fn agent(&self) -> Agent {
        self.open(json!({})).unwrap()
    }

    /// Calls `agents.open`, with the workspace and the clean environment unless `params` has others.
    #[track_caller]
    pub fn open(&self, params: Value) -> Result<Agent, RpcError> {
        let params = over(json!({"cwd": self.work, "env": self.env_json()}), params);
        let opened = Client::connect(&self.socket()).call("agents.open", params)?;
        Ok(self.session(opened["session"].as_str().unwrap()))
    }

    /// Calls the background service, which may be dead or dying. `None` if the call failed.
    pub fn attempt(&self, method: &str, params: Value) -> Option<Value> {
        let mut client = Client::try_connect(&self.socket())?;
        let id = client.start(method, params);
        client.receive(|reply| reply["id"] == id)?.get("result").cloned()
    }

    /// The heap memory of the daemon and its plugins, in KiB.
    pub fn heap(&self) -> u64 {
        self.heaps().iter().map(|(_, heap)| heap).sum()
    }

    /// The same for each process, by its entry's id or as `daemon`.
    pub fn heaps(&self) -> Vec<(String, u64)> {
        let mut all = self
            .attempt("plugin/list", json!({}))
            .and_then(|list| list.as_array().cloned())
            .unwrap_or_default();
        all.extend(self.attempt("daemon/status", json!({})));
        let of = |process: &Value| {
            let sizes = std::fs::read_to_string(format!("/proc/{}/smaps_rollup", process["pid"])).ok()?;
            let heap = sizes.split("Pss_Anon:").nth(1)?.split_whitespace().next()?.parse().ok()?;
            Some((process["id"].as_str().unwrap_or("daemon").to_owned(), heap))
        };
        all.iter().filter_map(of).collect()
    }

    /// A session that may or may not be open.
    pub fn session(&self, id: &str) -> Agent {
        Agent { id: id.to_owned(), socket: self.socket() }
    }
}

impl Agent {
    /// Calls a method, with `session` added to its params.
    #[track_caller]
    pub fn try_call(&self, method: &str, params: Value) -> Result<Value, RpcError> {
        Client::connect(&self.socket).call(method, over(json!({"session": self.id}), params))
    }

    #[track_caller]
    pub fn call(&self, method: &str, params: Value) -> Value {
        self.try_call(method, params).unwrap_or_else(|error| panic!("`{method}` failed: {error:?}"))
    }

    /// The text is also the input's key.
    #[track_caller]
    pub fn send(&self, delivery: &str, text: &str) {
        let content = json!([{"type": "text", "text": text}]);
        self.call("agents.send", json!({"content": content, "key": text, "delivery": delivery}));
    }

    /// Waits until it is idle, and returns the data of its last `turn/end`.
    #[track_caller]
    pub fn wait(&self) -> Value {
        loop {
            match self.try_call("agents.wait", json!({})) {
                Err(error) if matches!(error.code, -32001 | -32006) => {}
                ended => return ended.unwrap(),
            }
        }
    }

    #[track_caller]
    pub fn ask(&self, text: &str) -> Value {
        self.send("queue", text);
        self.wait()
    }

    /// Appends events of these types and data, and returns the position of the last.
    #[track_caller]
    pub fn append<'a>(&self, events: impl IntoIterator<Item = (&'a str, Value)>) -> Result<u64, RpcError> {
        let events: Vec<_> =
            events.into_iter().map(|(kind, data)| json!({"type": kind, "data": data})).collect();
        Ok(self.try_call("sessions.append", json!({"events": events}))?["seq"].as_u64().unwrap())
    }

    #[track_caller]
    pub fn events(&self) -> Vec<Value> {
        let (mut events, mut from) = (Vec::new(), json!(0));
        while !from.is_null() {
            let mut page = self.call("sessions.read", json!({"from": from}));
            events.append(page["events"].as_array_mut().unwrap());
            from = page["next"].take();
        }
        events
    }

    /// The data of its events of a type.
    #[track_caller]
    pub fn logged(&self, kind: &str) -> Vec<Value> {
        of_type(&self.events(), kind)
    }

    /// Checks every request's digest, and that each call has exactly one result. Returns the causes
    /// of the breaks in the prefix.
    #[track_caller]
    pub fn verify(&self) -> Vec<Value> {
        let (verified, events) = (self.call("sessions.verify", json!({})), self.events());
        assert_eq!(verified["mismatches"], json!([]));
        assert_eq!(verified["requests"], count(&events, "request/start"));
        let ids = |kind| of_type(&events, kind).iter().map(|data| data["id"].clone()).collect::<Vec<_>>();
        assert_eq!(ids("tool/call"), ids("tool/result"));
        verified["breaks"].as_array().unwrap().iter().map(|broken| broken["causes"].clone()).collect()
    }
}

/// The data of the events of a type.
pub fn of_type(events: &[Value], kind: &str) -> Vec<Value> {
    events.iter().filter(|event| event["type"] == kind).map(|event| event["data"].clone()).collect()
}

pub fn count(events: &[Value], kind: &str) -> usize {
    events.iter().filter(|event| event["type"] == kind).count()
}

fn over(mut base: Value, mut more: Value) -> Value {
    base.as_object_mut().unwrap().append(more.as_object_mut().unwrap());
    base
}

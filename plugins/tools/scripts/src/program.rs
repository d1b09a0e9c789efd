//! Runs one program in an engine of its own, makes the calls that it asks for, and holds it to its limits.

use std::{
    env,
    process::Stdio,
    time::{Duration, Instant},
};

use dshd_sdk::{Code, Context, Cx, Error, Json, Result, Shown, kernel::TREE_VARIABLE, wire};
use futures_util::{StreamExt, stream::FuturesUnordered};
use serde_json::Value;
use tokio::{
    io::AsyncWriteExt,
    process::{ChildStdin, ChildStdout, Command},
    time::timeout,
};
use tokio_util::codec::{FramedRead, LinesCodec};

use crate::engine::{self, EngineMessage, Settled, Start};

/// One print, call or result. It leaves room in a message of the wire.
const LINE_BYTES: usize = 16 << 20;

#[wire(config)]
#[serde(default)]
pub struct Limits {
    /// How long a program may compute. Waiting for its calls does not count.
    busy_ms: u64,
    /// For the program's own data, and again for the arguments of the calls that it has open.
    #[schemars(range(min = 1))]
    memory_mb: usize,
    /// How much it may print.
    output_bytes: usize,
    /// How many calls it may make.
    calls: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { busy_ms: 60_000, memory_mb: 512, output_bytes: 1 << 20, calls: 10_000 }
    }
}

pub struct Program<'a> {
    pub source: String,
    pub tools: Option<Vec<String>>,
    pub args: Value,
    pub limits: &'a Limits,
}

/// A call as the program wrote it. The numbers are the parent's own, from 1.
pub struct CallRequest {
    pub number: u64,
    pub name: String,
    pub input: String,
}

impl Program<'_> {
    /// The result is what it printed, then what it returned or why it failed.
    pub async fn run(
        self,
        cx: &Cx,
        call: impl AsyncFn(CallRequest) -> Result<Value>,
    ) -> Result<Shown<String>> {
        let mut printed = String::new();
        let (end, error) = match self.drive(cx, call, &mut printed).await {
            Ok(returned) => (returned.unwrap_or_default(), None),
            Err(error) if error.code == Code::CANCELLED => return Err(error),
            Err(error) => (error.message, Some(error.code)),
        };
        let text = match (printed + &end).trim_end() {
            "" => "It ended, and printed and returned nothing.".to_owned(),
            text => text.to_owned(),
        };
        Ok(Shown { error, ..Shown::new(text.clone(), text) })
    }

    async fn drive(
        self,
        cx: &Cx,
        call: impl AsyncFn(CallRequest) -> Result<Value>,
        printed: &mut String,
    ) -> Result<Option<String>> {
        let Self { source, tools, args, limits } = self;
        let memory_mb = limits.memory_mb;
        let mut command = Command::new(crate::sys::EXECUTABLE);
        let tree = env::var_os(TREE_VARIABLE).map(|tree| (TREE_VARIABLE, tree));
        command.arg(engine::ROLE).env_clear().envs(tree);
        command.current_dir("/").stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);
        let mut child = command.spawn().context("cannot start the engine")?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
        let mut engine =
            Engine { input, output: FramedRead::new(output, LinesCodec::new_with_max_length(LINE_BYTES)) };

        let mut line = Json::of(&Start { source, tools, args, memory_bytes: memory_mb << 20 });
        let (mut busy_left, mut made, mut open) =
            (Duration::from_millis(limits.busy_ms), 0, FuturesUnordered::new());
        let (call, mut returned, mut streamed, mut open_bytes) = (&call, None, 0, 0);
        loop {
            let compute = async {
                engine.send(&line).await?;
                loop {
                    let message = engine.receive().await?;
                    let is_idle = matches!(message, EngineMessage::Idle);
                    match message {
                        EngineMessage::Idle => {}
                        EngineMessage::Print(text) if printed.len() + text.len() >= limits.output_bytes => {
                            return Err(stopped(format!("printed more than {} bytes", limits.output_bytes)));
                        }
                        EngineMessage::Print(text) => *printed += &(text + "\n"),
                        EngineMessage::Call { .. } if made == limits.calls => {
                            return Err(stopped(format!("made more than {made} calls")));
                        }
                        EngineMessage::Call { id, name, input } => {
                            // Its arguments wait here, where the engine does not count them.
                            let bytes = name.len() + input.len();
                            (made, open_bytes) = (made + 1, open_bytes + bytes);
                            if open_bytes > memory_mb << 20 {
                                let what = "calls that had not ended; await some first";
                                return Err(stopped(format!("had more than {memory_mb} MB in {what}")));
                            }
                            let request = CallRequest { number: made, name, input };
                            open.push(async move { (id, bytes, call(request).await) });
                        }
                        EngineMessage::Returned(text) => returned = Some(text),
                        EngineMessage::Threw(error) if error.contains("out of memory") => {
                            return Err(stopped(format!("needed more than {memory_mb} MB of memory")));
                        }
                        EngineMessage::Threw(error) => return Err(Error::failed(error)),
                    }
                    // Prints that came together are one item, so that a flood of them costs few messages.
                    if streamed < printed.len() && (is_idle || !engine.output.read_buffer().contains(&b'\n'))
                    {
                        cx.progress(&&printed[streamed..]).await?;
                        streamed = printed.len();
                    }
                    if is_idle {
                        return Ok(());
                    }
                }
            };
            let began = Instant::now();
            let too_busy = |_| stopped(format!("computed for more than {} ms", limits.busy_ms));
            timeout(busy_left, compute).await.map_err(too_busy)??;
            busy_left = busy_left.saturating_sub(began.elapsed());

            // Calls that it did not await are seen to their end too.
            let Some((id, bytes, outcome)) = open.next().await else {
                return returned.ok_or_else(|| stopped("waits for a promise that nothing can settle".into()));
            };
            open_bytes -= bytes;
            line = Json::of(&match outcome {
                Ok(value) => Settled { id, value, error: None },
                Err(error) => Settled { id, value: Value::Null, error: Some(error) },
            });
        }
    }
}

struct Engine {
    input: ChildStdin,
    output: FramedRead<ChildStdout, LinesCodec>,
}

impl Engine {
    async fn send(&mut self, line: &Json) -> Result<()> {
        self.input.write_all(format!("{}\n", line.text()).as_bytes()).await.context("the engine has ended")
    }

    async fn receive(&mut self) -> Result<EngineMessage> {
        match self.output.next().await {
            Some(Ok(line)) => serde_json::from_str(&line).context("the program has broken its engine"),
            Some(Err(_)) => {
                Err(stopped(format!("printed or passed more than {} MiB at once", LINE_BYTES >> 20)))
            }
            None => Err(Error::failed("The engine crashed. The program may nest too deeply.")),
        }
    }
}

fn stopped(why: String) -> Error {
    Error::new(Code::LIMIT, format!("The program was stopped: it {why}."))
}

//! The task that owns the kernel: it feeds it what happens, and carries out what it decides.

mod restart;
mod trials;

use std::{collections::VecDeque, fs, path::PathBuf, time::Duration};

use dshd_protocol::{
    Code, Error, Json, Message, PROTOCOL, RELEASE, Result,
    kernel::{ConfigSet, EntryStatus, Level, Status},
    limits::{QUEUED_BYTES, STREAM_WINDOW},
    link::Outbox,
    open_files,
};
use foldhash::HashMap;
use nix::sys::signal::Signal;
use tokio::{
    io::AsyncWrite,
    runtime::{Builder, LocalOptions},
    signal::unix::{SignalKind, signal},
    sync::mpsc,
    task::{JoinHandle, spawn_local},
    time::{Instant, sleep, timeout},
};

use self::trials::Trial;
use crate::{
    child::{self, Children, Controls},
    config::{self, Loaded},
    events::{Event, Events},
    handover::Handover,
    janitor,
    kernel::{Action, CallId, Input, Kernel, Launch, Mount, PeerId, Question},
    launch,
    logs::{self, SpanWriter},
    reloader::{Job, Mounting, Reloader},
    setup::{self, Role, Setup},
    socket::{self, Socket},
    sys,
};

/// Runs a daemon until it is stopped. `ready` is called once the socket listens.
pub fn serve(
    setup: Setup,
    role: Role,
    handover: Option<Handover>,
    ready: impl FnOnce(&Status),
) -> Result<()> {
    let raised = open_files::raise();
    sys::reserve_descriptors();
    setup::prepare_home(&setup.home)?;
    let (lock, listener, scopes) = match handover {
        Some(Handover { lock, listener, scopes }) => (Some(lock), Some(listener), scopes),
        None => ((role == Role::Service).then(|| socket::lock(&setup.home)).transpose()?, None, Vec::new()),
    };
    logs::start(&setup.home)?;
    if let Err(error) = raised {
        tracing::warn!("the limit of open files could not be raised: {error}");
    }
    sys::adopt_orphans()?;
    // Readers wait their turn here, so a peer that floods slows only itself.
    let (sender, mut inbox) = mpsc::channel(64);
    let events = Events(sender);
    let (reloader, loaded) = Reloader::start(setup.clone(), role == Role::Service, events.clone())?;

    let runtime = Builder::new_current_thread().enable_all().build_local(LocalOptions::default())?;
    runtime.block_on(async {
        let socket = match listener {
            Some(listener) => Socket::inherit(&setup.home, listener)?,
            None => socket::listen(&setup.home, role)?,
        };
        stop_on_request(role, &events)?;
        let mut server = Server::new(setup, socket.path.clone(), reloader, events);
        server.kernel.inherit(scopes)?;
        let janitor = spawn_local(janitor::keep_running(
            server.children.clone(),
            lock.as_ref().and_then(|l| l.try_clone().ok()),
        ));
        tokio::task::yield_now().await;
        tracing::info!("dshd {RELEASE} started, with the profile `{}`", server.setup.profile);
        ready(&server.status());
        server.configure(loaded, None);

        // Nobody could stop it any more. A private one still ends with its client.
        let stop_if_unreachable = |server: &mut Server| {
            if role == Role::Service && !socket.is_reachable() {
                tracing::warn!("its socket was removed, so it stops");
                server.feed(Input::Stop);
            }
        };
        let mut timer = std::pin::pin!(sleep(Duration::ZERO));
        let (mut accepting, mut accept_again) = (true, std::pin::pin!(sleep(Duration::ZERO)));
        while !server.stopped && server.successor.is_none() {
            // A later deadline is left to the next tick, which saves moving the timer for each call.
            let deadline = server.started
                + server.kernel.next_deadline().unwrap_or(Duration::MAX).min(server.now() + DAY);
            if timer.is_elapsed() || deadline < timer.deadline() {
                timer.as_mut().reset(deadline);
            }
            tokio::select! {
                Some(event) = inbox.recv() => {
                    if matches!(event, Event::FilesChanged) {
                        stop_if_unreachable(&mut server);
                    }
                    server.handle(event);
                }
                accepted = socket.listener.accept(), if accepting => match accepted {
                    Ok((stream, _)) => server.accept(stream),
                    // Most likely there are no descriptors left. Those who are connected are served meanwhile.
                    Err(_) => {
                        accepting = false;
                        accept_again.as_mut().reset(Instant::now() + ACCEPT_RETRY);
                    }
                },
                () = &mut accept_again, if !accepting => accepting = true,
                () = &mut timer => {
                    server.tick();
                    stop_if_unreachable(&mut server);
                }
            }
        }
        if let Some(program) = server.successor.take()
            && let Some(scopes) = server.make_way(&mut inbox).await
            && let Some(lock) = lock.as_ref().map(fs::File::try_clone).transpose()?
        {
            janitor.abort();
            _ = janitor.await;
            child::kill_all();
            return Handover { lock, listener: socket.pass_on()?, scopes }.pass_to(program, &server.setup);
        }
        tracing::info!("stopped");
        drop(socket);
        janitor.abort();
        _ = janitor.await;
        child::kill_manifest_probes();
        server.finish().await;
        Ok(())
    })
}

const ACCEPT_RETRY: Duration = Duration::from_millis(20);
const DAY: Duration = Duration::from_secs(24 * 3600);

fn stop_on_request(role: Role, events: &Events) -> Result<()> {
    for kind in [SignalKind::terminate(), SignalKind::interrupt(), SignalKind::hangup()] {
        let (mut signal, events) = (signal(kind)?, events.clone());
        spawn_local(async move {
            signal.recv().await;
            events.input(Input::Stop).await;
        });
    }
    if role == Role::Private {
        let events = events.clone();
        std::thread::spawn(move || {
            // An error ends the input too.
            _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
            events.send_blocking(Event::Input(Input::Stop));
        });
    }
    Ok(())
}

/// The daemon's end of a plugin's pipes or of a client's socket.
struct Connection {
    /// `None` once it is closed.
    outbox: Option<Outbox>,
    writer: JoinHandle<()>,
    reader: Option<JoinHandle<()>>,
    /// A client has none.
    controls: Option<Controls>,
    congested: bool,
}

impl Connection {
    fn new(
        input: impl AsyncWrite + Unpin + Send + 'static,
        reader: Option<JoinHandle<()>>,
        controls: Option<Controls>,
    ) -> Self {
        let (outbox, writer) = Outbox::start(input);
        Self { outbox: Some(outbox), writer, reader, controls, congested: false }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        [&self.writer].into_iter().chain(&self.reader).for_each(JoinHandle::abort);
    }
}

struct Server {
    kernel: Kernel,
    /// What carrying out the kernel's actions has to tell it.
    inputs: VecDeque<Input>,
    connections: HashMap<PeerId, Connection>,
    clients: u64,
    children: Children,
    reloader: Reloader,
    events: Events,
    spans: SpanWriter,
    setup: Setup,
    socket: PathBuf,
    problems: Vec<String>,
    sources: Vec<PathBuf>,
    started: Instant,
    stopped: bool,
    /// The path that this process was started from.
    program: PathBuf,
    /// The executable that is about to take over.
    successor: Option<PathBuf>,
    trials: Vec<Trial>,
}

impl Server {
    fn new(setup: Setup, socket: PathBuf, reloader: Reloader, events: Events) -> Self {
        let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        Self {
            kernel: Kernel::new(std::env::vars_os().map(|(name, value)| (text(name), text(value))).collect()),
            inputs: VecDeque::new(),
            connections: HashMap::default(),
            clients: 0,
            children: Children::default(),
            reloader,
            events,
            spans: SpanWriter::new(&setup.home),
            setup,
            socket,
            problems: Vec::new(),
            sources: Vec::new(),
            started: Instant::now(),
            stopped: false,
            program: sys::own_path(),
            successor: None,
            trials: Vec::new(),
        }
    }

    fn now(&self) -> Duration {
        self.started.elapsed()
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::Input(input) => return self.feed(input),
            Event::Unreadable(peer, id, error) => {
                self.send(peer, &Message::Response { id, outcome: Err(error) })
            }
            Event::Printed { peer, entry, level, text } => {
                logs::write(level, Some(&entry), self.kernel.trace_of(peer), &text);
            }
            Event::CaughtUp(peer) => {
                self.connections.entry(peer).and_modify(|connection| connection.congested = false);
                self.inputs.push_back(Input::Congested(peer, false));
            }
            Event::Tried(call, outcome) => self.tried(call, outcome),
            Event::Changed(call, changed) => self.changed(call, *changed),
            Event::FilesChanged => self.load(None, None, None),
            Event::Loaded { loaded, reload } => self.configure(*loaded, reload),
        }
        self.run();
    }

    fn tick(&mut self) {
        self.spans.flush();
        self.feed(Input::Tick);
    }

    fn accept(&mut self, stream: tokio::net::UnixStream) {
        self.clients += 1;
        let peer = PeerId::Client(self.clients);
        let (output, input) = stream.into_split();
        let reader = spawn_local(socket::read_client(output, peer, self.events.clone()));
        self.connections.insert(peer, Connection::new(input, Some(reader), None));
        self.feed(Input::Connected(peer));
    }

    fn configure(&mut self, Loaded { tree, problems, sources, .. }: Loaded, reload: Option<String>) {
        for problem in problems.iter().filter(|problem| !self.problems.contains(problem)) {
            logs::write(Level::Error, None, None, problem);
        }
        (self.problems, self.sources) = (problems, sources);
        self.feed(Input::Configure { tree: Box::new(tree), reload });
    }

    fn feed(&mut self, input: Input) {
        self.inputs.push_back(input);
        self.run();
    }

    fn run(&mut self) {
        while let Some(input) = self.inputs.pop_front() {
            if let Input::Gone { peer, .. } = &input {
                self.connections.remove(peer);
            }
            for action in self.kernel.handle(self.now(), input) {
                self.perform(action);
            }
            if self.inputs.is_empty() {
                self.advance_trials();
            }
        }
    }

    fn perform(&mut self, action: Action) {
        match action {
            Action::Send(peer, message) => self.send(peer, &message),
            Action::Spawn { peer, entry, launch } => self.spawn(peer, &entry, &launch),
            Action::Close(peer) => _ = self.connections.entry(peer).and_modify(|it| it.outbox = None),
            Action::Read(peer, on) => self.control(peer, |process| process.read(on)),
            Action::Terminate(peer) => self.control(peer, |process| process.signal(Signal::SIGTERM)),
            Action::Kill(peer) => self.control(peer, |process| process.signal(Signal::SIGKILL)),
            Action::Ask(call, question) => self.ask(call, question),
            // It fails, as it should, if the entry has stored anything.
            Action::Disposed(entry) => _ = fs::remove_dir(setup::data_dir(&self.setup.home, &entry)),
            Action::Log { level, entry, trace, message } => {
                logs::write(level, entry.as_deref(), trace.as_deref(), &message)
            }
            Action::Span(span) => self.spans.add(*span),
            Action::Stopped => self.stopped = true,
        }
    }

    fn send(&mut self, peer: PeerId, message: &Message) {
        let Some(connection) = self.connections.get_mut(&peer) else { return };
        let Some(outbox) = &connection.outbox else { return };
        outbox.send(message.encode());
        if outbox.queued() > 4 * QUEUED_BYTES {
            connection.outbox = None;
            connection.writer.abort();
            let why = format!("it left {} MiB of its input unread", 4 * (QUEUED_BYTES >> 20));
            self.inputs.push_back(match peer {
                PeerId::Plugin(_) => Input::Fault { peer, why },
                PeerId::Client(_) => Input::Gone { peer, how: why },
            });
        } else if outbox.queued() > STREAM_WINDOW && !std::mem::replace(&mut connection.congested, true) {
            self.inputs.push_back(Input::Congested(peer, true));
            let (outbox, events) = (outbox.clone(), self.events.clone());
            spawn_local(async move {
                outbox.down_to(STREAM_WINDOW / 4).await;
                events.send(Event::CaughtUp(peer)).await;
            });
        }
    }

    fn spawn(&mut self, peer: PeerId, entry: &str, launch: &Launch) {
        let data = setup::data_dir(&self.setup.home, entry);
        let spawned = fs::create_dir_all(&data)
            .map_err(|error| format!("making {}: {error}", data.display()))
            .and_then(|()| {
                self.children
                    .spawn(peer, entry, launch, self.events.clone())
                    .map_err(|error| launch::cannot_start(launch, &error))
            });
        self.inputs.push_back(match spawned {
            Ok((pid, input, controls)) => {
                self.connections.insert(peer, Connection::new(input, None, Some(controls)));
                Input::Spawned { peer, pid }
            }
            Err(why) => Input::SpawnFailed { peer, why },
        });
    }

    fn control(&self, peer: PeerId, act: impl FnOnce(&Controls)) {
        if let Some(Connection { controls: Some(controls), .. }) = self.connections.get(&peer) {
            act(controls);
        }
    }

    fn ask(&mut self, call: CallId, question: Question) {
        let measure = |status: &mut EntryStatus| status.memory = status.pid.and_then(sys::memory);
        let answer = match question {
            Question::Status => {
                self.spans.flush();
                Ok(Json::of(&self.status()))
            }
            Question::List => {
                let mut statuses = self.kernel.supervisor().statuses();
                statuses.iter_mut().for_each(measure);
                Ok(Json::of(&statuses))
            }
            Question::Info(id) => match self.kernel.supervisor().details(&id) {
                Some(mut details) => {
                    measure(&mut details.status);
                    Ok(Json::of(&details))
                }
                None => Err(Error::new(Code::NOT_FOUND, format!("there is no entry `{id}`"))),
            },
            Question::Restart(restart) => return self.try_restart(call, restart),
            Question::GetConfig(key) => return self.reloader.submit(Job::Get { call, key }),
            Question::CheckPreset(draft) => return self.reloader.submit(Job::Check { call, draft }),
            Question::SetConfig(change) => return self.load(Some(call), Some(change), None),
            Question::EntryConfig(id) => return self.reloader.submit(Job::GetEntry { call, id }),
            Question::ChangeConfig(change) => return self.begin_trial(call, change),
            Question::HidesValue(asked) => Ok(Json::of(&config::hides(&asked))),
            Question::Reload(id) => return self.load(Some(call), None, id),
            Question::Resolve { id, mount } => {
                let mounting = Mounting { call, id, mount: *mount, since: std::time::Instant::now() };
                return self.reloader.submit(Job::Resolve(Box::new(mounting)));
            }
        };
        self.inputs.push_back(Input::Answer(call, answer));
    }

    fn load(&self, call: Option<CallId>, change: Option<ConfigSet>, reload: Option<String>) {
        self.reloader.submit(Job::Load { call, change, reload, mounted: self.mounted() });
    }

    fn mounted(&self) -> Vec<(String, Mount)> {
        self.kernel.supervisor().mounted().map(|(id, mount)| (id.to_owned(), mount.clone())).collect()
    }

    fn status(&self) -> Status {
        Status {
            pid: std::process::id(),
            socket: self.socket.clone(),
            home: self.setup.home.path().to_owned(),
            profile: self.setup.profile.clone(),
            patches: self.setup.patches.clone(),
            safe_mode: self.setup.safe_mode,
            sources: self.sources.clone(),
            secrets: self.kernel.supervisor().secret_places(),
            release: RELEASE.to_owned(),
            protocol: PROTOCOL,
            uptime_seconds: self.now().as_secs(),
            problems: self.problems.clone(),
            program: Some(self.program.clone()),
            is_replaced: sys::is_replaced(&self.program),
        }
    }

    /// Lets the clients read their last answers.
    async fn finish(&mut self) {
        self.spans.flush();
        let outboxes = self.connections.values().filter_map(|connection| connection.outbox.as_ref());
        _ = timeout(Duration::from_secs(1), futures_util::future::join_all(outboxes.map(|o| o.down_to(0))))
            .await;
    }
}

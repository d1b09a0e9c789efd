//! Model requests, which name a position in the log: sealing, handing out and checking them.

use dshd_sdk::{
    Code, Cx, Error, Json, Result,
    api::{
        log::{NewEvent, Record, RequestStart},
        sessions::{
            GetHistory, GetRequest, History, ModelRequest, PrefixBreak, Seal, Sealed, Verified, Verify,
        },
    },
    wire,
};

use crate::{
    Sessions,
    history::digest,
    log::Log,
    view::{Request, View},
};

/// Names a prefix of a request. It holds no reference to this process, so it survives a restart.
#[wire]
struct Cursor {
    messages: usize,
    digest: String,
}

impl Cursor {
    fn at(request: &Request, messages: usize) -> Self {
        Self { messages, digest: digest(request.head, &request.items[..messages]) }
    }

    fn starts(&self, request: &Request) -> bool {
        self.messages <= request.items.len() && *self == Self::at(request, self.messages)
    }
}

impl Sessions {
    pub(crate) async fn seal(&'static self, cx: Cx, seal: Seal) -> Result<Sealed> {
        let Seal { session, position, attempt, key } = seal;
        let describe = |request: Request| {
            let (model, purpose) = (request.head.header.model.clone(), request.purpose.map(str::to_owned));
            let max_event_bytes = Some(self.config.max_event_bytes);
            let size = Some(crate::history::size(request.head, request.items));
            (digest(request.head, request.items), Sealed { model, purpose, max_event_bytes, size })
        };
        let stage = async |cx: &Cx, log: &mut Log| {
            let (digest, sealed) = match look_up(log, position, describe)? {
                Some(described) => described,
                None => rebuild(cx, &session, position, describe).await?,
            };
            let start = RequestStart { position, digest, attempt, purpose: sealed.purpose.clone() };
            log.stage(cx, NewEvent { key: Some(key), ..start.into() }, &self.config).await?;
            Ok(sealed)
        };
        self.change(&cx, &session, true, stage, |sealed, _| sealed).await
    }

    pub(crate) async fn history(&'static self, cx: Cx, asked: GetHistory) -> Result<History> {
        let GetHistory { session, position, since } = asked;
        let since: Option<Cursor> = since.and_then(|since| since.parse().ok());
        let page = |request: Request| {
            let known = since.as_ref().filter(|since| since.starts(&request)).map(|since| since.messages);
            let start = known.unwrap_or(0);
            let (mut end, mut bytes) = (start, 0);
            while let Some(item) = request.items.get(end).filter(|_| bytes <= self.config.page_bytes) {
                (end, bytes) = (end + 1, bytes + item.body.bytes);
            }
            let items = &request.items[start..end];
            History {
                header: known.is_none().then(|| request.head.header.clone()),
                messages: items.iter().map(|item| item.body.message.clone()).collect(),
                places: items.iter().map(|item| item.place).collect(),
                cursor: Json::of(&Cursor::at(&request, end)),
                more: end < request.items.len(),
            }
        };
        match self.inspect(&cx, &session, |log| look_up(log, position, page)).await?? {
            Some(history) => Ok(history),
            None => rebuild(&cx, &session, position, page).await,
        }
    }

    pub(crate) async fn request(&'static self, cx: Cx, asked: GetRequest) -> Result<ModelRequest> {
        let GetRequest { session, step } = asked;
        let find = |found: &mut Option<u64>, view: &View, (_, record): (u64, &Record)| match record {
            Record::RequestStart(start) if view.state.steps == step && start.purpose.is_none() => {
                *found = Some(start.position);
            }
            _ => {}
        };
        let (log, found) = Log::replay(&cx, &session, u64::MAX, find).await?;
        let steps = log.view.state.steps;
        let position = found.ok_or_else(|| {
            let message =
                format!("session `{session}` sent no request in step {step}; it has {steps} steps, from 1");
            Error::new(Code::NOT_FOUND, message)
        })?;
        let whole = |request: Request| ModelRequest {
            position,
            digest: digest(request.head, request.items),
            header: request.head.header.clone(),
            messages: request.items.iter().map(|item| item.body.message.clone()).collect(),
        };
        rebuild(&cx, &session, position, whole).await
    }

    pub(crate) async fn verify(&'static self, cx: Cx, Verify { session }: Verify) -> Result<Verified> {
        let (log, audit) = Log::replay(&cx, &session, u64::MAX, Audit::visit).await?;
        let mut verified = Verified { events: log.view.state.seq + 1, ..audit.verified };
        for (seq, start) in audit.deferred {
            match rebuild(&cx, &session, start.position, |request| digest(request.head, request.items)).await
            {
                Ok(digest) if digest == start.digest => {}
                Err(error) if error.code != Code::INVALID_PARAMS => return Err(error),
                _ => verified.mismatches.push(seq),
            }
        }
        verified.mismatches.sort_unstable();
        Ok(verified)
    }
}

#[derive(Default)]
struct Audit {
    verified: Verified,
    /// Requests that were sent after the history had been rewritten, so each needs its own replay.
    deferred: Vec<(u64, RequestStart)>,
    last: Option<Cursor>,
    causes: Vec<String>,
}

impl Audit {
    fn visit(&mut self, view: &View, (seq, record): (u64, &Record)) {
        match record {
            Record::RequestHeader(header) => self.causes.extend(header.changed.iter().cloned()),
            Record::HistoryReplaced(replaced) => self.causes.push(replaced.reason.clone()),
            Record::HistoryRewound(_) => self.causes.push("rewind".to_owned()),
            Record::RequestStart(start) => {
                self.verified.requests += 1;
                let Some(request) = view.request(start.position) else {
                    return self.deferred.push((seq, start.clone()));
                };
                let whole = Cursor::at(&request, request.items.len());
                if whole.digest != start.digest {
                    self.verified.mismatches.push(seq);
                }
                if request.purpose.is_none() {
                    let causes = std::mem::take(&mut self.causes);
                    if self.last.replace(whole).is_some_and(|last| !last.starts(&request)) {
                        self.verified.breaks.push(PrefixBreak { seq, causes });
                    }
                }
            }
            _ => {}
        }
    }
}

/// `None` if the request is no longer in memory.
fn look_up<T>(log: &Log, position: u64, look: impl FnOnce(Request) -> T) -> Result<Option<T>> {
    let (session, last) = (&log.session, log.view.state.seq);
    if position > last {
        return Err(Error::invalid(format!(
            "session `{session}` has no position {position}; its last is {last}"
        )));
    }
    Ok(log.view.request(position).map(look))
}

async fn rebuild<T>(cx: &Cx, session: &str, position: u64, look: impl FnOnce(Request) -> T) -> Result<T> {
    look_up(&Log::read(cx, session, position).await?, position, look)?.ok_or_else(|| {
        Error::invalid(format!("session `{session}` has no `request/header` up to position {position}"))
    })
}

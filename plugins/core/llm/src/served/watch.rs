//! Watches a request, so that no server drops part of a prompt in silence, and adds remedies to its errors.

use dshd_model_http::EMPTY_REPLY;
use dshd_sdk::{
    Cx, Error, Result,
    api::{
        llm::{Generate, Hints, NO_MODEL, OVERFLOW, Reply, TRANSIENT, UNREACHABLE},
        log::Notice,
        sessions::{Append, RequestSize},
    },
};

use super::{Known, Server, cut::LEAST_COUNT, is_nearby, servers::how_to_enlarge};
use crate::{
    Llm,
    providers::{ENV, Route},
};

/// In percent of the window: a prompt and tools that leave little room for work, and that leave none.
const LARGE_HEADER: u64 = 50;
const HUGE_HEADER: u64 = 75;

/// What Ollama answers once it has cut away the user's last message.
const TASK_WAS_CUT: &str = "no user query found in messages";

struct Watch<'a> {
    llm: &'a Llm,
    cx: &'a Cx,
    route: &'a Route,
    request: &'a Generate,
    size: RequestSize,
}

impl Llm {
    /// A prompt that was cut, or would be, is an overflow. So room is made, and the request is sent again.
    pub(crate) async fn watched(
        &self,
        cx: &Cx,
        route: &Route,
        request: &Generate,
        size: Option<RequestSize>,
        reply: impl Future<Output = Result<Reply>>,
    ) -> Result<Reply> {
        let endpoint = &route.endpoint;
        // A vendor's own API refuses what is too long.
        let is_unknown = endpoint.context_window.is_none() || endpoint.provider == ENV || is_nearby(endpoint);
        let is_watched = self.server_of(route).is_some()
            || self.servers.get(cx, route).asked_in.is_some()
            || (endpoint.base_url.is_some() && is_unknown);
        let Some(size) = size.filter(|_| is_watched) else { return reply.await };

        let watch = Watch { llm: self, cx, route, request, size };
        let known = watch.known();
        if known.facts.drops_tools {
            let remedy = "Use a model that can call tools, or start llama-server with `--chat-template-file`";
            watch
                .tell(format!("The chat template of {} shows the model no tools. {remedy}.", route.name))
                .await;
        }
        let outcome = match known.cuts_to() {
            Some(window) if known.counts.tokens(size.text_bytes) > window => {
                Err(watch.cut(window, "would cut this prompt").await)
            }
            _ => match reply.await {
                Ok(reply) => watch.check_count(reply.usage.input).await.map(|()| reply),
                Err(error) => Err(watch.check_error(error).await),
            },
        };
        outcome.map_err(|error| watch.with_room_remedy(self.with_server_remedy(route, error)))
    }

    pub(crate) fn with_server_remedy(&self, route: &Route, error: Error) -> Error {
        let Some(server) = self.server_of(route) else { return error };
        let (code, remedy) = match error.code {
            UNREACHABLE => (UNREACHABLE, server.how_to_start().map(str::to_owned)),
            NO_MODEL if server != Server::Gguf => (NO_MODEL, Some(server.how_to_get(route))),
            _ if error.message.contains("does not support tools") => {
                (NO_MODEL, Some("an agent needs a model that can call tools".to_owned()))
            }
            _ if server == Server::Vllm && error.message.contains("--enable-auto-tool-choice") => {
                (NO_MODEL, Some("start `vllm serve` with those two flags".to_owned()))
            }
            code => (code, None),
        };
        match remedy {
            Some(remedy) => Error { code, message: format!("{error}; {remedy}"), ..error },
            None => error,
        }
    }
}

impl Known {
    /// The window, if the server is one that cuts prompts to it.
    fn cuts_to(&self) -> Option<u64> {
        self.facts.cut_by.and(self.facts.window)
    }
}

impl Watch<'_> {
    async fn check_count(&self, count: u64) -> Result<()> {
        if count < LEAST_COUNT {
            return Ok(());
        }
        let (is_side, known) = (self.request.purpose.is_some(), self.known());
        if !is_side && known.facts.window.is_none() && !known.asked_after_reply {
            self.llm.ask_and_keep(self.cx, self.route, true).await;
        }

        let known = self.known();
        let mut counts = known.counts;
        let is_guessed = counts.window() == self.window() && known.facts.window.is_none();
        let cut_to = match known.cuts_to() {
            Some(window) => counts.is_cut_to(window, self.size, count).then_some(window),
            None if is_guessed && !is_side => counts.infer(self.size, count),
            None => None,
        };
        if !is_side {
            if cut_to.is_none() {
                counts.note(self.size, count);
            }
            self.update(|known| known.counts = counts);
        }
        if let Some(window) = cut_to {
            return Err(self.cut(window, "has cut this prompt, so its reply is not used").await);
        }
        if let Some(window) = known.facts.window.and(self.window())
            && !is_side
            && self.header_tokens() * 100 > window.saturating_mul(LARGE_HEADER)
        {
            let (name, remedy) = (&self.route.name, self.room_remedy());
            self.tell(format!(
                "The system prompt and the tools take over half of the window of {name}, which is {window} tokens. \
                 For more room, {remedy}."
            ))
            .await;
        }
        Ok(())
    }

    async fn check_error(&self, error: Error) -> Error {
        let has_no_window = self.known().facts.window.is_none();
        if error.message.contains(TASK_WAS_CUT) {
            let facts = self.llm.ask_and_keep(self.cx, self.route, true).await;
            if let Some(window) = facts.window.filter(|_| facts.cut_by.is_some()) {
                return self.cut(window, "has cut this prompt").await;
            }
        } else if error.message == EMPTY_REPLY && has_no_window && !self.known().asked_after_reply {
            // A model may have nothing to say to a prompt that was cut. The next attempt then knows the window.
            self.llm.ask_and_keep(self.cx, self.route, true).await;
        } else if self.llm.server_of(self.route).is_some() {
            match error.code {
                // The request may have loaded the model.
                OVERFLOW if has_no_window => _ = self.llm.ask_and_keep(self.cx, self.route, true).await,
                // It may be starting, perhaps with another window.
                TRANSIENT | UNREACHABLE => self.update(|known| known.asked_in = None),
                _ => {}
            }
        }
        error
    }

    async fn cut(&self, window: u64, what: &str) -> Error {
        let remedy = match self.known().facts.window {
            Some(_) => format!("For a larger one, {}", how_to_enlarge(self.server(), self.route)),
            None => format!(
                "That figure is from its counts of tokens. If it is wrong, set `providers.{}.context_window` in the \
                 config of `llm`",
                self.route.endpoint.provider
            ),
        };
        self.tell(format!(
            "The server of {} drops part of a long prompt and reports no error, so dshd now keeps within its \
             window of {window} tokens. {remedy}.",
            self.route.name
        ))
        .await;
        Error::new(OVERFLOW, format!("the server has a window of {window} tokens, and {what}"))
    }

    /// Making room cannot help with the header, so the user has to.
    fn with_room_remedy(&self, error: Error) -> Error {
        let tokens = self.header_tokens();
        let is_huge = |window: &u64| tokens * 100 > window.saturating_mul(HUGE_HEADER);
        let window = Hints::of(&error).context_window.or(self.window());
        let Some(window) = window.filter(is_huge).filter(|_| error.code == OVERFLOW) else { return error };
        let message = format!(
            "{error}; the system prompt and the tools alone take about {tokens} tokens, and the window is {window}: {}",
            self.room_remedy()
        );
        Error { message, ..error }
    }

    fn room_remedy(&self) -> String {
        format!("use `--preset small`, or {}", how_to_enlarge(self.server(), self.route))
    }

    fn header_tokens(&self) -> u64 {
        self.size.header_bytes / 4
    }

    fn server(&self) -> Option<Server> {
        self.llm.server_of(self.route).or(self.known().facts.cut_by)
    }

    fn window(&self) -> Option<u64> {
        self.llm.window_of(self.route, &self.known())
    }

    fn known(&self) -> Known {
        self.llm.servers.get(self.cx, self.route)
    }

    fn update(&self, change: impl FnOnce(&mut Known)) {
        self.llm.servers.update(self.cx, self.route, change);
    }

    /// Each text is appended once, and not at each step.
    async fn tell(&self, text: String) {
        if !self.known().told.contains(&text) {
            self.update(|known| known.told.push(text.clone()));
            let appended = self.cx.call(Append::new(&self.request.session, [Notice::once(text)])).await;
            self.cx.warn_on_error("a notice about the window", appended);
        }
    }
}

//! One server of the config: what is offered in its name, and which of its running copies serves a session.
//!
//! Sessions share one copy where they can. They cannot where their environments fill in its variables
//! differently, or where it keeps the roots of a session in another directory.

use std::{
    cell::{Cell, RefCell},
    collections::HashSet,
    path::PathBuf,
    rc::Rc,
};

use dshd_mcp_config::Variables;
use dshd_sdk::{
    Added, Cx, Declare, Error, Next, Result,
    api::{
        agents::Request,
        llm::Header,
        log::Notice,
        prompt::{Build, Section},
        sessions::Append,
    },
    kernel::ScopeList,
    spawn,
};
use futures_util::future::join_all;
use tokio::sync::Mutex;

use crate::{
    Inquiry, Mcp, McpServer, Status,
    catalog::{Catalog, full_name},
    config::Written,
    handler::lock,
    listing,
    server::Server,
    session::Counted,
    target::{Caller, Target},
};

/// When a copy has had this many users, the closed ones are forgotten.
const USERS_KEPT: usize = 256;

/// How many of the parts that are left out are named in one message.
const FAULTS_SHOWN: usize = 20;

/// Other listeners may turn the tools of a request into something else.
const FIRST: i32 = 1000;

pub struct Configured {
    pub name: String,
    pub written: Written,
    pub plugin: &'static Mcp,
    pub cx: Cx,
    /// Oldest first. It has one at least, until it is stopped.
    copies: RefCell<Vec<Rc<Server>>>,
    /// Held while a copy is chosen.
    choosing: Mutex<()>,
    /// What all its copies have. It stays on offer while they are down, so that the model's tools do not change.
    offered: Mutex<Option<(Offer, Added)>>,
    /// Counts its listeners, since a new one is added before the old one goes.
    offers: Cell<u64>,
    /// Its status and its section of the prompt.
    added: Cell<Option<Added>>,
}

#[derive(PartialEq)]
struct Offer {
    all: Catalog,
    /// Not every copy has all the tools.
    is_uneven: bool,
}

impl Configured {
    pub async fn start(plugin: &'static Mcp, cx: &Cx, name: String, written: Written) -> Result<Rc<Self>> {
        let this = Rc::new(Self {
            name,
            written,
            plugin,
            cx: cx.clone(),
            copies: RefCell::default(),
            choosing: Mutex::default(),
            offered: Mutex::default(),
            offers: Cell::default(),
            added: Cell::default(),
        });
        let roots = Caller::of(cx).await?.roots();
        this.copies.borrow_mut().push(Server::start(&this, this.target(None), roots));
        let (name, asked, prompted) = (&this.name, this.clone(), this.clone());
        let added = cx.add(plugin, |declare| {
            declare
                .contribute(name, McpServer {}, async move |_, cx, inquiry| asked.status(&cx, inquiry).await);
            let section = Section { order: 500, ..Section::default() };
            declare.contribute(&format!("mcp__{name}"), section, async move |_, cx, build| {
                prompted.instructions(&cx, build).await
            });
        });
        this.added.set(Some(added.await?));
        this.offer().await?;
        Ok(this)
    }

    /// Gives what it has added, for the caller to remove if the plugin stays active.
    pub async fn stop(&self) -> Vec<Added> {
        let copies = self.copies.take();
        join_all(copies.iter().map(|copy| copy.stop())).await;
        let offered = self.offered.lock().await.take();
        offered.map(|(_, added)| added).into_iter().chain(self.added.take()).collect()
    }

    pub fn shows(&self, tool: &str) -> bool {
        self.written.server.as_ref().is_ok_and(|server| listing::shows(&server.launch, tool))
    }

    /// The copy that serves the session of a call.
    pub async fn for_call(self: &Rc<Self>, cx: &Cx) -> Result<Rc<Server>> {
        self.copy_for(cx, None).await
    }

    /// `env` counts where the call's scope has none.
    async fn copy_for(self: &Rc<Self>, cx: &Cx, env: Option<Variables>) -> Result<Rc<Server>> {
        let caller = Caller::of(cx).await?;
        if cx.scope() == self.cx.scope()
            && let Ok(place) = &mut *self.plugin.place.borrow_mut()
        {
            place.follow(&caller);
        }
        let choosing = self.choosing.lock().await;
        let copies = self.copies.borrow().clone();
        let removed = || Error::failed(format!("the MCP server `{}` was removed from the config", self.name));
        let newest = copies.iter().rfind(|copy| copy.target.is_ok()).or(copies.last()).ok_or_else(removed)?;
        let Some(env) = caller.env.as_ref().or(env.as_ref()) else { return Ok(newest.clone()) };
        let (target, roots) = (self.target(Some(env)), caller.roots());

        let shared = copies.iter().find(|copy| runs(copy, &target) && may_share(copy, &roots));
        let copy = match shared.filter(|copy| copies.len() == 1 && copy.users.borrow().len() < USERS_KEPT) {
            Some(copy) => copy.clone(),
            None => {
                let mut unused = self.unused(cx.scope(), &copies).await?;
                let fitting = shared.or(unused.iter().find(|copy| runs(copy, &target))).cloned();
                // A caller who lacks a variable does not cost the next one a start.
                unused.retain(|copy| target.is_ok() || copy.target.is_err());
                unused.retain(|copy| fitting.as_ref().is_none_or(|fitting| !Rc::ptr_eq(copy, fitting)));
                // The old ones end first, since one may hold a port or a lock. The next call tidies up
                // if this one is cancelled meanwhile.
                join_all(unused.iter().map(|copy| copy.stop())).await;
                let mut copies = self.copies.borrow_mut();
                let copy = match fitting {
                    Some(copy) => copy,
                    None if copies.is_empty() => return Err(removed()),
                    None => copies.push_mut(Server::start(self, target, roots.clone())).clone(),
                };
                copies.retain(|copy| !copy.is_stopped());
                copy
            }
        };
        if !self.copies.borrow().iter().map(Rc::as_ptr).eq(copies.iter().map(Rc::as_ptr)) {
            self.offer().await?;
        }
        if caller.env.is_some() {
            copy.users.borrow_mut().insert(cx.scope().to_owned());
        }
        if !roots.is_empty() {
            copy.set_roots(roots).await;
        }
        drop(choosing);
        Ok(copy)
    }

    fn target(&self, env: Option<&Variables>) -> Result<Target> {
        let launch = self.written.server.clone()?.launch;
        self.plugin.place.borrow().as_ref().map_err(Clone::clone)?.target(launch, env)
    }

    /// The copies that no open scope but this one has used.
    async fn unused(&self, scope: &str, copies: &[Rc<Server>]) -> Result<Vec<Rc<Server>>> {
        let open: HashSet<_> =
            self.cx.call(ScopeList {}).await?.into_iter().map(|scope| scope.name).collect();
        let is_unused = |copy: &&Rc<Server>| {
            let mut users = copy.users.borrow_mut();
            users.retain(|user| user != scope && open.contains(user));
            users.is_empty() && *copy.open_calls.borrow() == 0 && *copy.inquiries.borrow() == 0
        };
        Ok(copies.iter().filter(is_unused).cloned().collect())
    }

    /// Offers what its copies have now. The work is a task, since stopping it half-way would lose effects.
    pub async fn offer(self: &Rc<Self>) -> Result<()> {
        let this = self.clone();
        let offer = async move {
            let mut offered = this.offered.lock().await;
            let all = this
                .copies
                .borrow()
                .iter()
                .filter_map(|it| it.catalog.borrow().clone())
                .reduce(Catalog::merge);
            let new = all.map(|all| {
                let has_all = |copy: &Rc<Server>| {
                    copy.catalog.borrow().as_ref().is_some_and(|own| own.tools.len() == all.tools.len())
                };
                let is_uneven = !this.copies.borrow().iter().all(has_all);
                Offer { all, is_uneven }
            });
            let Some(new) = new.filter(|new| offered.as_ref().is_none_or(|(old, _)| old != new)) else {
                return Ok(());
            };
            let declare = |declare: &mut Declare<Mcp>| {
                new.all.declare(&this, declare);
                if new.is_uneven {
                    let server = this.clone();
                    let filter =
                        async move |_, cx: Cx, request, next| server.own_tools(&cx, request, next).await;
                    let name = format!("tools {} {}", this.name, this.offers.replace(this.offers.get() + 1));
                    declare.wrap(&name, filter).priority(FIRST).writes("header");
                }
            };
            let added = this.cx.add(this.plugin, declare).await?;
            match offered.replace((new, added)) {
                Some((_, old)) => old.remove().await,
                None => Ok(()),
            }
        };
        spawn(offer).await?.unwrap_or(Ok(()))
    }

    /// Takes out of a request the tools that only other sessions' copies have.
    async fn own_tools(
        self: &Rc<Self>,
        cx: &Cx,
        mut request: Request,
        next: Next<Request>,
    ) -> Result<Header> {
        let own = self.for_call(cx).await?;
        let names = |copy: &Rc<Server>| -> HashSet<String> {
            let catalog = copy.catalog.borrow();
            catalog.iter().flat_map(|it| &it.tools).map(|tool| full_name(&self.name, &tool.name)).collect()
        };
        let (own, all): (_, HashSet<_>) =
            (names(&own), self.copies.borrow().iter().flat_map(names).collect());
        request.header.tools.retain(|tool| own.contains(&tool.name) || !all.contains(&tool.name));
        next.run(request).await
    }

    /// Its keys and its parts that are left out or changed.
    fn faults(&self, catalog: &Catalog) -> Option<String> {
        let keys = self.written.server.iter().flat_map(|server| &server.left_out);
        let keys = keys.map(|it| format!("the key `{}` is left out: {}", it.key, it.why));
        let is_program = self.written.server.as_ref().is_ok_and(|it| it.launch.command.is_some());
        let place = self.plugin.place.borrow();
        let variables =
            place.iter().filter(|_| is_program).flat_map(|place| &place.withheld).map(|name| {
                format!("it does not inherit `{name}`, which names files that the agent can change")
            });
        let mut all: Vec<_> = keys.chain(variables).chain(catalog.faults.iter().cloned()).collect();
        if all.len() > FAULTS_SHOWN {
            let rest = all.split_off(FAULTS_SHOWN);
            all.push(format!("and {} more", rest.len()));
        }
        Some(all.join("; ")).filter(|text| !text.is_empty())
    }

    async fn status(self: &Rc<Self>, cx: &Cx, Inquiry { wait, env, account }: Inquiry) -> Result<Status> {
        let copy = self.copy_for(cx, env).await?;
        let _waiting = Counted::new(&copy.inquiries);
        let (state, failure) = copy.state(wait).await;
        let catalog = copy.catalog.borrow().clone().unwrap_or_default();
        Ok(Status {
            name: self.name.clone(),
            entry: self.plugin.entry.clone(),
            state: state.into(),
            reason: failure.or_else(|| self.faults(&catalog)),
            tools: catalog.tools.len(),
            prompts: catalog.prompts.len(),
            account: copy
                .login()
                .filter(|_| account && cx.caller().is_none())
                .map(|login| login.account().clone()),
        })
    }

    /// A turn lists the tools after it has built the prompt, so this is where it waits for new ones.
    async fn instructions(self: &Rc<Self>, cx: &Cx, Build { session }: Build) -> Result<String> {
        let copy = match self.for_call(cx).await {
            Err(_) if self.copies.borrow().is_empty() => return Ok(String::new()),
            copy => copy?,
        };
        let trouble = copy.trouble().await;
        copy.retry_for_turn(cx.trace());
        let catalog = copy.catalog.borrow().clone().unwrap_or_default();
        let faults = self.faults(&catalog).map(|faults| format!("is used in part: {faults}"));
        for trouble in trouble.into_iter().chain(catalog.cuts()).chain(faults) {
            let notice = Notice::once(format!("The MCP server `{}` {trouble}", self.name));
            cx.call(Append::new(&session, [notice])).await?;
        }
        let text = catalog
            .instructions
            .map(|text| format!("The MCP server `{}` says of its tools:\n{text}", self.name));
        Ok(text.unwrap_or_default())
    }
}

/// Whether a copy is the server that `wanted` describes.
fn runs(copy: &Server, wanted: &Result<Target>) -> bool {
    !copy.is_stopped()
        && match (&copy.target, wanted) {
            // Its program may be found only with the caller's `PATH`.
            (Ok(own), Ok(wanted)) if copy.is_down() && own.env.get("PATH") != wanted.env.get("PATH") => false,
            (Ok(own), Ok(wanted)) => own.launch == wanted.launch,
            (Err(own), Err(wanted)) => own == wanted,
            _ => false,
        }
}

/// A copy that has read the roots keeps them, so it serves only sessions in the same directory.
fn may_share(copy: &Server, roots: &[PathBuf]) -> bool {
    let own = lock(&copy.handler.roots);
    *copy.handler.roots_read.borrow() == 0
        || own.first().zip(roots.first()).is_none_or(|(own, new)| own == new)
}

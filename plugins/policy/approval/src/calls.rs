//! Approving a call as a whole: one that wants a wider permission, or that a listener wants asked about.

use dshd_sdk::{
    Code, Cx, Result,
    api::{
        agents::SessionData,
        approval::{Exhibit, ExhibitFormat},
        log::Permission,
        tools::{PreExecute, Role, ToolKind, Verdict},
    },
};

use crate::{
    Approval,
    exceptions::{Sandbox, Wanted},
    grants::{CallGrant, Grant},
    offer::{Kept, Lasting, Offer, exhibits},
    scripts,
};

/// More would not be read in a choice's label.
const MAX_PREFIXES: usize = 3;

pub enum Approved {
    Verdict(Verdict),
    /// It needs no wider permission after all.
    Confined,
}

impl Approval {
    pub(crate) async fn approve_call(
        &self,
        cx: &Cx,
        call: &PreExecute,
        wider: Option<Permission>,
        data: &SessionData,
    ) -> Result<Approved> {
        let mut offer = Offer {
            title: match wider {
                Some(Permission::Full) => format!("Run `{}` outside the sandbox?", call.name),
                Some(_) => format!("Let `{}` change the workspace?", call.name),
                None => format!("Run `{}`?", call.name),
            },
            exhibits: Vec::new(),
            same: None,
            similar: None,
            lacks: match wider {
                Some(wider) => format!("granted the permission `{}`", wider.name()),
                None => format!("approved it ({})", call.ask.as_deref().unwrap_or_default()),
            },
        };
        // A listener that sets `ask` wants a question each time, so no grant is used or saved.
        if let (Some(wider), None) = (wider, &call.ask) {
            let (grant, known) = self.wanted_and_known(cx, call, wider, data).await?;
            if grant.is_covered_by(&known) {
                return Ok(Approved::Verdict(Verdict::Allow));
            }
            if known.iter().filter_map(Grant::as_call).any(|known| known.covers_call(&grant)) {
                let text = "You allowed this before, but a script that it names has changed since.";
                offer.exhibits.push(Exhibit::new(ExhibitFormat::Text, text));
            }
            (offer.similar, offer.same) = (by_prefix(&grant), Some(exactly(grant)));
        }
        if wider == Some(Permission::Full)
            && let Some((sandbox, file)) = self.file_of(cx, call, data).await?
        {
            offer.title = format!("Write {}?", sandbox.quoted(&file.real));
            if call.ask.is_none() && sandbox.can_keep(&file) {
                // With no wider permission, a link that is changed from now on leads nowhere else.
                if sandbox.allows_without(&file) {
                    return Ok(Approved::Confined);
                }
                offer.similar = sandbox.directory_of(&file).map(|dir| Lasting {
                    text: format!("all of {}", sandbox.quoted(&dir)),
                    kept: Kept::Exceptions(vec![dir]),
                });
                offer.same = Some(Lasting::exceptions(vec![file.real]));
            }
        }
        offer.exhibits.extend(exhibits(cx, call, &["sandbox_permissions"]).await?);
        self.offer(cx, call, data, offer).await.map(Approved::Verdict)
    }

    pub(crate) async fn has_grant_for_full(
        &self,
        cx: &Cx,
        call: &PreExecute,
        data: &SessionData,
    ) -> Result<bool> {
        let (grant, known) = self.wanted_and_known(cx, call, Permission::Full, data).await?;
        Ok(grant.is_covered_by(&known))
    }

    async fn wanted_and_known(
        &self,
        cx: &Cx,
        call: &PreExecute,
        permission: Permission,
        data: &SessionData,
    ) -> Result<(CallGrant, Vec<Grant>)> {
        let mut grant = CallGrant::of(call, permission, data);
        grant.scripts = scripts::versions(cx, call).await?;
        Ok((grant, self.grants(cx, data).await?.into_iter().map(|(grant, _)| grant).collect()))
    }

    /// The file that the call changes, if that is all that it does and an exception can allow it.
    async fn file_of(
        &self,
        cx: &Cx,
        call: &PreExecute,
        data: &SessionData,
    ) -> Result<Option<(Sandbox, Wanted)>> {
        let traits = call.traits();
        let given =
            traits.roles.iter().filter(|(name, role)| role.is_target() && !call.arguments[name].is_null());
        let path = match given.collect::<Vec<_>>()[..] {
            [(name, Role::Path)] if traits.kind == Some(ToolKind::Edit) => call.arguments[name].as_str(),
            _ => None,
        };
        let Some(path) = path else { return Ok(None) };
        let found = async {
            let sandbox = self.sandbox(cx, data).await?;
            let file = sandbox.look_up(cx, &[Wanted::path(path)]).await?.pop();
            Result::<_>::Ok(file.map(|file| (sandbox, file)))
        };
        match found.await {
            // The second is from a world that has no `fs.locate`.
            Err(error) if matches!(error.code, Code::INVALID_PARAMS | Code::UNKNOWN_METHOD) => Ok(None),
            found => found,
        }
    }
}

fn exactly(grant: CallGrant) -> Lasting {
    let names: Vec<&str> = grant.arguments.keys().map(String::as_str).collect();
    let which = if names.is_empty() { String::new() } else { format!(" with this {}", names.join(" and ")) };
    Lasting {
        text: format!("Every `{}` call{which}", grant.tool),
        kept: Kept::Calls(vec![Grant::Call(grant)]),
    }
}

fn by_prefix(grant: &CallGrant) -> Option<Lasting> {
    let prefixes = Some(grant.line()?.prefixes()).filter(|all| (1..=MAX_PREFIXES).contains(&all.len()))?;
    let patterns: Vec<_> = prefixes.iter().map(|prefix| format!("`{prefix} *`")).collect();
    let grants = prefixes.iter().map(|prefix| Grant::Call(grant.for_prefix(prefix))).collect();
    Some(Lasting { text: patterns.join(" and "), kept: Kept::Calls(grants) })
}

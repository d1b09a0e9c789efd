//! Adding and changing a server. It is started once before anything is written.

use dshd_mcp_config::{Launch, Variables};
use dshd_preview::{Preview, for_user};
use dshd_sdk::{
    Code, Context, Cx, Error, Result,
    api::mcp_servers::{McpValue, PlannedMcpServer, SaveMcpServer},
    kernel::{ConfigSet, EntryConfig, EntryMount, PluginInfo, ScopeSettle},
};
use reqwest::Url;
use serde_json::{Map, Value, json};

use super::{
    ManageMcp, Own, changed, hidden, list,
    own::OwnServer,
    typed::{self, Typed, check_name},
};
use crate::{Inquiry, McpServer, Status};

const MAX_SERVERS: usize = 20;

impl ManageMcp {
    pub(super) async fn save(&self, cx: Cx, asked: SaveMcpServer) -> Result<Vec<PlannedMcpServer>> {
        let (daemon, own) = (for_user(&cx).await?, Own::read(&self.home)?);
        let old = match &asked.digest {
            None => None,
            Some(digest) => {
                let named = || own.servers().filter(|server| server.name == asked.name);
                let old = named().find(|server| server.digest() == *digest).or_else(|| named().next());
                Some(old.ok_or_else(|| changed(&asked.name))?)
            }
        };
        let mut servers = servers_of(&asked, old.as_ref().and_then(OwnServer::launch).as_ref())?;
        let planned = servers.iter().map(|(name, typed)| plan(name, typed)).collect();
        // A repeat after a lost answer finds its work done.
        servers.retain(|(name, new)| {
            !own.servers().any(|it| it.name == name && it.launch().as_ref() == Some(&new.launch))
        });
        if servers.is_empty() {
            return Ok(planned);
        }
        match &old {
            Some(old) if Some(old.digest()) != asked.digest || old.launch().is_none() => {
                return Err(changed(old.name));
            }
            Some(_) => {}
            None => check_free(&cx, &servers).await?,
        }
        if asked.preview {
            return Ok(planned);
        }

        let settings = old.as_ref().map(|old| own.settings(old.entry)).unwrap_or_default();
        for (name, Typed { launch, .. }) in &servers {
            self.check(&daemon, &asked, name, launch, settings.clone()).await?;
        }
        let _changing = self.changing.lock().await;
        for (name, Typed { launch, .. }) in &servers {
            let now = Own::read(&self.home)?;
            let mut named = now.servers().filter(|server| server.name == name).peekable();
            let change = match &old {
                Some(old) if named.any(|it| it.entry == old.entry && it.value == old.value) => {
                    ConfigSet { key: old.key(), value: json!(launch) }
                }
                None if named.peek().is_none() => {
                    now.addition(name, launch, &Vec::from_iter(list::in_config(&daemon).await?.into_keys()))
                }
                _ if named.any(|it| it.launch().as_ref() == Some(launch)) => continue,
                _ => return Err(changed(name)),
            };
            daemon.call(change).await?;
        }
        Ok(planned)
    }

    /// Starts the server in a scope of its own, where it shadows the one that it is to replace.
    async fn check(
        &self,
        daemon: &Cx,
        asked: &SaveMcpServer,
        name: &str,
        launch: &Launch,
        mut config: Map<String, Value>,
    ) -> Result<()> {
        let (cwd, env) = (asked.cwd.clone(), asked.env.clone());
        let preview = Preview { cwd, env, preset: None, starts_servers: false };
        let checked = preview.run(daemon, &self.home, async |cx, _| {
            let replaces_working =
                asked.digest.is_some() && outcome(cx, name).await.is_ok_and(|old| old.state == "connected");
            if asked.skip_check && !replaces_working {
                return Ok(());
            }
            config.extend([("servers".to_owned(), json!({name: launch})), ("retries".to_owned(), json!(0))]);
            // That is where an entry of the root runs its servers.
            config.entry("cwd").or_insert_with(|| "~".into());
            let entry = EntryConfig { plugin: Some("mcp".into()), config, ..EntryConfig::default() };
            let id = cx.call(EntryMount { id: "check".into(), entry, ..EntryMount::default() }).await?;
            cx.call(ScopeSettle::default()).await?;
            let why = match outcome(cx, name).await {
                Ok(Status { entry, state, reason, .. }) if entry == id => match &*state {
                    "connected" => return Ok(()),
                    // After a mistyped key, a server may ask for a login too.
                    "needs login" if !replaces_working => return Ok(()),
                    _ => reason,
                },
                _ => cx.call(PluginInfo { id }).await?.status.reason,
            };
            let why = why.unwrap_or_default();
            let error = Error::failed(match replaces_working {
                true => format!("`{name}` stays as it was, since the new one does not work: {why}\nTo save it all the same, disable the server first."),
                false => format!("nothing was saved, since `{name}` does not work: {why}"),
            });
            Err(error.with_data(&json!({"maySkipCheck": !replaces_working})))
        });
        checked.await
    }
}

/// Waits until a server has connected or failed. Its `connect_ms` limits that.
async fn outcome(cx: &Cx, name: &str) -> Result<Status> {
    loop {
        let status = cx.invoke::<McpServer>(name, &Inquiry { wait: true, env: None, account: false }).await?;
        if status.state != "connecting" {
            return Ok(status);
        }
    }
}

async fn check_free(cx: &Cx, servers: &[(String, Typed)]) -> Result<()> {
    for (id, entry) in list::in_config(cx).await? {
        let taken = list::config_of(&entry).map(|config| config.all()).unwrap_or_default();
        if let Some((name, _)) = servers.iter().find(|(name, _)| taken.contains_key(name)) {
            let message = format!(
                "there is a server `{name}` already, in the entry `{id}`; edit it, or choose another name"
            );
            return Err(Error::new(Code::CONFLICT, message));
        }
    }
    Ok(())
}

fn plan(name: &str, Typed { launch, left_out, .. }: &Typed) -> PlannedMcpServer {
    let target = hidden::target(launch);
    let command = launch.command.as_ref().map(|_| target.clone());
    PlannedMcpServer {
        name: name.to_owned(),
        commands: command.into_iter().chain(launch.headers_command.clone()).collect(),
        target,
        values: launch.headers.keys().chain(launch.env.keys()).cloned().collect(),
        left_out: left_out.clone(),
    }
}

/// The servers that a form describes, by name. `old` is the one that it edits.
fn servers_of(asked: &SaveMcpServer, old: Option<&Launch>) -> Result<Vec<(String, Typed)>> {
    let mut all = match old {
        Some(old) if asked.target.trim() == hidden::target(old) => {
            let launch = Launch { env: Variables::new(), headers: Variables::new(), ..old.clone() };
            vec![Typed { name: None, launch, left_out: Vec::new() }]
        }
        _ => typed::read(&asked.target, &asked.cwd)?,
    };
    if all.len() > MAX_SERVERS {
        return Err(Error::new(Code::LIMIT, format!("add up to {MAX_SERVERS} servers at a time")));
    }
    if all.len() > 1 && !(asked.name.is_empty() && asked.headers.is_empty() && asked.variables.is_empty()) {
        return Err(Error::invalid(
            "the text has several servers, so give no name, header or variable beside it",
        ));
    }
    let mut servers = Vec::new();
    for mut typed in all.drain(..) {
        let name = Some(asked.name.clone()).filter(|name| !name.is_empty()).or(typed.name.take());
        let name = name.ok_or_else(|| Error::invalid("the server needs a name"))?;
        let new = &mut typed.launch;
        hidden::restore(new, old)?;
        match old {
            Some(old) => *new = over(old, new)?,
            None => check_name(&name)?,
        }
        // A token goes only to the origin for which it was typed.
        let origin = |it: &Launch| it.url.as_ref().map(|url| Url::parse(url).map(|url| url.origin()));
        let same_origin = old.filter(|old| origin(old) == origin(new));
        fill(&mut new.headers, &asked.headers, same_origin.map(|old| &old.headers)).context("the headers")?;
        fill(&mut new.env, &asked.variables, old.map(|old| &old.env)).context("the variables")?;
        if new.url.is_none() && !new.headers.is_empty() {
            return Err(Error::invalid("headers are for a URL; give a command variables"));
        }
        if new.url.is_some() && !new.env.is_empty() && new.headers_command.is_none() {
            return Err(Error::invalid("variables are for a command; give a URL headers"));
        }
        servers.push((name, typed));
    }
    Ok(servers)
}

/// An edit keeps the keys that a form has no field for, such as `hidden_tools`.
fn over(old: &Launch, new: &Launch) -> Result<Launch> {
    let (command, url, args, env, headers) = Default::default();
    let mut kept = Launch { command, url, args, env, headers, ..old.clone() };
    if new.url.is_none() {
        (kept.transport, kept.oauth, kept.headers_command) = (None, None, None);
    }
    let mut merged: Map<String, Value> = serde_json::from_value(json!(kept))?;
    let new = Launch { cwd: old.cwd.clone().or(new.cwd.clone()), ..new.clone() };
    merged.extend(serde_json::from_value::<Map<String, Value>>(json!(new))?);
    Ok(serde_json::from_value(merged.into())?)
}

fn fill(values: &mut Variables, given: &[McpValue], old: Option<&Variables>) -> Result<()> {
    for (at, McpValue { name, value }) in given.iter().enumerate() {
        if name.is_empty() || name.contains([' ', ':', '=']) {
            return Err(Error::invalid(format!("row {} needs a name with no space, `:` or `=`", at + 1)));
        }
        if given[..at].iter().any(|earlier| earlier.name == *name) {
            return Err(Error::invalid(format!("`{name}` is there twice")));
        }
        let value = value.as_ref().or_else(|| values.get(name)).or_else(|| old?.get(name)).cloned();
        let value = value.ok_or_else(|| Error::invalid(format!("type the value of `{name}`")))?;
        values.insert(name.clone(), value);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::from_value;

    use super::*;

    #[test]
    fn an_edit_keeps_what_the_form_does_not_show_but_gives_no_token_to_another_origin() {
        let old =
            json!({"url": "https://a.test/1", "headers": {"A": "kept", "B": "gone"}, "hidden_tools": ["x"]});
        let edit = |target: &str| {
            let asked =
                from_value(json!({"name": "s", "target": target, "headers": [{"name": "A"}]})).unwrap();
            servers_of(&asked, Some(&from_value(old.clone()).unwrap())).map(|all| json!(all[0].1.launch))
        };
        let expected = json!({"url": "https://a.test/2", "headers": {"A": "kept"}, "hidden_tools": ["x"]});
        assert_eq!(edit("https://a.test/2").unwrap(), expected);
        assert_eq!(edit("https://b.test/1").unwrap_err().message, "the headers: type the value of `A`");
    }
}

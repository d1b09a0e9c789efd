//! The `mcpServers` service, and the parts of it that `dshd mcp` uses with no daemon.

mod hidden;
mod list;
mod login;
mod own;
mod save;
mod typed;

use std::{cell::RefCell, collections::HashMap, path::PathBuf};

use dshd_preview::require_user;
use dshd_sdk::{
    Code, Cx, Declare, Error, NoConfig, Plugin, Result,
    api::mcp_servers::{RemoveMcpServer, SwitchMcpServer},
    kernel::{ConfigSet, Initialize},
};
use serde_json::{Value, json};
use tokio::sync::{Mutex, mpsc};

pub use self::{
    own::Own,
    typed::{check_name, launch, pairs},
};
use crate::oauth::Answer;

pub struct ManageMcp {
    home: PathBuf,
    /// Held from the look at the config until it is changed.
    changing: Mutex<()>,
    /// The logins that wait, by the server's name.
    logins: RefCell<HashMap<String, mpsc::Sender<Answer>>>,
}

impl Plugin for ManageMcp {
    type Config = NoConfig;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe("Lists the user's MCP servers, changes them, and logs in to them").seamless().lazy();
        declare.serve(Self::watch).serve(Self::save).serve(Self::switch).serve(Self::remove);
        declare.serve(Self::log_in).serve(Self::finish_login).serve(Self::log_out);
    }

    async fn initialize(_: NoConfig, init: Initialize) -> Result<Self> {
        Ok(Self { home: init.home, changing: Mutex::default(), logins: RefCell::default() })
    }
}

impl ManageMcp {
    async fn switch(
        &self,
        cx: Cx,
        SwitchMcpServer { entry: id, name, enabled }: SwitchMcpServer,
    ) -> Result<()> {
        require_user(&cx)?;
        let _changing = self.changing.lock().await;
        let missing =
            || Error::new(Code::NOT_FOUND, format!("the entry `{id}` of your config has no server `{name}`"));
        let entry = list::in_config(&cx).await?.shift_remove(&id).ok_or_else(missing)?;
        let config = list::config_of(&entry)?;
        let mut others: Vec<String> = config.all().into_keys().collect();
        others.remove(others.iter().position(|other| *other == name).ok_or_else(missing)?);
        let set = |path: &[&str], value: Value| cx.call(ConfigSet { key: own::key(&id, path), value });
        if !enabled && others.is_empty() && config.files.is_empty() {
            return set(&["disabled"], true.into()).await;
        }
        let mut off = config.disabled.clone();
        // An entry that starts again brings back only this server.
        off.extend(
            others.into_iter().filter(|it| enabled && entry.disabled && !config.disabled.contains(it)),
        );
        off.retain(|other| *other != name);
        off.extend((!enabled).then(|| name.clone()));
        if off != config.disabled {
            set(&["config", "disabled"], json!(off)).await?;
        }
        if enabled && entry.disabled {
            set(&["disabled"], false.into()).await?;
        }
        Ok(())
    }

    async fn remove(&self, cx: Cx, RemoveMcpServer { entry, name, digest }: RemoveMcpServer) -> Result<()> {
        require_user(&cx)?;
        let _changing = self.changing.lock().await;
        let own = Own::read(&self.home)?;
        match own.servers().find(|server| server.entry == entry && server.name == name) {
            Some(server) if server.digest() == digest => cx.call(own.removal(&server)).await,
            Some(_) => Err(changed(&name)),
            None => Ok(()),
        }
    }
}

fn changed(name: &str) -> Error {
    Error::new(Code::CONFLICT, format!("the server `{name}` was changed meanwhile, and stays as it is now"))
}

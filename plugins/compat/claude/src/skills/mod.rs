//! What Claude Code's skills have beyond text. `skills` finds and starts them, and asks here about a skill that has
//! one of [`KEYS`].

mod keys;
mod settings;
mod started;
mod turn;

use std::path::PathBuf;

use dshd_sdk::{
    Cx, Declare, Result,
    api::{
        agents::{Configure, SessionData},
        log::Settings,
        sessions::{Append, GetState, new_key},
        setup::Survey,
        skills::{KeysAnswer, KeysUse, SkillKeys, SkillStart},
        subagents::{FindModel, FindProfile},
        trust::GetSnapshot,
    },
    kernel::{EntryConfig, ScopeSettle},
    wire,
};
use indexmap::IndexMap;
pub use settings::translate;
pub use turn::SkillTurn;

use self::{
    keys::{FrontMatter, KEYS, Wishes},
    started::{Fingerprint, Fork, Started, digest},
};
use crate::{
    Claude,
    hooks::{Owner, of_front_matter},
    report::Report,
    sources::Sources,
};

/// The session's own entry of [`SkillTurn`].
const TURN_ENTRY: &str = "skill-turn";

pub fn declare(declare: &mut Declare<Claude>) {
    declare.optional(&["agents", "sessions", "subagents", "trust"]);
    declare.contribute("claude", SkillKeys { keys: KEYS.map(Into::into).into() }, handle);
}

async fn handle(claude: &Claude, cx: Cx, skill: KeysUse) -> Result<KeysAnswer> {
    let front = match dshd_front_matter::parse::<FrontMatter>(skill.source.as_bytes()) {
        Ok(document) => document.front.unwrap_or_default(),
        // The mistake may be in a key that restricts.
        Err(error) => return Ok(KeysAnswer { refusal: Some(error.message), ..KeysAnswer::default() }),
    };
    let mut report = Report::default();
    let mut wishes = Wishes::read(&front, &skill, &mut report);
    if let Some(hooks) = front.hooks.as_ref().filter(|_| skill.untrusted.is_none()) {
        let sources = sources(claude, &cx).await?;
        let id = format!("skill-hooks-{}", &digest(&skill.file.to_string_lossy())[..8]);
        let file = (skill.file.as_path(), Owner::Skill);
        if let Some(config) = of_front_matter(&sources, &mut report, file, hooks, &skill.variables) {
            report.entry(&id, "hooks", config);
        }
    }
    let translation = report.into_translation();
    let mut answer = KeysAnswer {
        parts: translation.parts,
        refusal: wishes.refusal.take(),
        needs_trust: wishes.needs_trust,
        runs_apart: wishes.is_fork,
        text: None,
    };
    let (Some(start), None) = (skill.start, &answer.refusal) else { return Ok(answer) };

    let SessionData { session, plugins: mounted, .. } = cx.scope_data().await?;
    let mut plugins = translation.entries;
    let started = resolve(&cx, skill.name, wishes, &start).await?;
    let typed = started.typed_text(&start.arguments);
    if started.changes_turn() {
        let prompt =
            start.call_id.is_none().then(|| Fingerprint::of(typed.as_deref().unwrap_or(&start.text)));
        cx.call(Append::new(&session, [Started { prompt, ..started.clone() }])).await?;
        plugins.insert(TURN_ENTRY.to_owned(), EntryConfig::default());
    }
    // As settings of the session, they are mounted again after a restart.
    plugins.retain(|id, entry| mounted.get(id) != Some(entry));
    if !plugins.is_empty() {
        cx.call(Configure { session, settings: Settings { plugins, ..Settings::default() } }).await?;
        cx.call(ScopeSettle::default()).await?;
    }
    answer.text = match start.call_id {
        Some(call_id) => started.run_fork(&cx, &call_id, Some(call_id.clone())).await?,
        None => typed,
    };
    Ok(answer)
}

/// Looks up the model and the agent. An agent that is missing is an error, since it may have limited the tools.
async fn resolve(cx: &Cx, name: String, wishes: Wishes, start: &SkillStart) -> Result<Started> {
    let Wishes { deny, allow, model, effort, agent, is_fork, .. } = wishes;
    if let Some(agent) = &agent {
        cx.call(FindProfile { name: agent.clone() }).await?;
    }
    let model = match model {
        Some(name) => cx.call(FindModel { name }).await?,
        None => None,
    };
    // A call that is made again after a crash joins the subagent of the first.
    let key = match &start.call_id {
        Some(_) => {
            let SessionData { session, .. } = cx.scope_data().await?;
            cx.call(GetState { session }).await?.steps.to_string()
        }
        None => new_key(),
    };
    let key = format!("skill:{}:{key}:", &digest(&name)[..8]);
    let fork = is_fork.then(|| Fork { task: start.text.clone(), agent });
    Ok(Started { key, name, prompt: None, deny, allow, model, effort, fork })
}

/// The settings say whether hooks run at all, and which URLs they may call.
async fn sources(claude: &Claude, cx: &Cx) -> Result<Sources> {
    let AnyPlace { cwd, env, remote } = cx.scope_data().await?;
    let cwd = cwd.filter(|_| remote.is_none());
    let trusted = match &cwd {
        Some(cwd) => cx.call(GetSnapshot { cwd: Some(cwd.clone()) }).await?,
        None => None,
    };
    let (config, home) = (claude.config.clone(), claude.home.clone());
    let read = move || {
        let (survey, follows) =
            (Survey { cwd, env, trusted, ..Survey::default() }, config.home == Some(true));
        Sources::read(config, &home, survey, follows, &mut Report::default())
    };
    Ok(tokio::task::spawn_blocking(read).await?)
}

/// `dshd trust` asks from a scope that has none of these.
#[wire]
#[derive(Default)]
#[serde(default)]
struct AnyPlace {
    cwd: Option<PathBuf>,
    env: IndexMap<String, String>,
    remote: Option<String>,
}

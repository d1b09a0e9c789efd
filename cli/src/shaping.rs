//! The flags that shape a session's system prompt and its tools. The session keeps each until it is given again.

use std::path::Path;

use dshd_claude::flags::{self, Restriction};
use dshd_frontend::sessions::in_scope;
use dshd_sdk::{
    Cx, Error, Point, Result,
    api::{
        agent_types::Limits, agents::Configure, log::Settings, prompt::Build, sessions::GetState, tools::Tool,
    },
    client::Session,
    kernel::{ContributionList, EntryConfig, ScopeSettle},
};

use crate::values::{self, WRONG_FLAG};

#[derive(clap::Args, Clone, Default)]
#[command(about = None, long_about = None)]
pub struct Shaping {
    /// Replace the start of the system prompt, which says what the agent is
    #[arg(long, value_name = "TEXT|FILE", allow_hyphen_values = true, value_parser = text_or_file)]
    system_prompt: Option<String>,
    #[arg(long, hide = true, value_name = "FILE", conflicts_with = "system_prompt")]
    #[arg(value_parser = values::path(values::text_of_file))]
    system_prompt_file: Option<String>,
    /// Add to the system prompt, that of subagents too; may be repeated
    #[arg(long, value_name = "TEXT|FILE", allow_hyphen_values = true, value_parser = text_or_file)]
    append_system_prompt: Vec<String>,
    #[arg(long, hide = true, value_name = "FILE", value_parser = values::path(values::text_of_file))]
    append_system_prompt_file: Vec<String>,
    /// Only these tools may be used, as in 'read,grep,bash(git diff *)'. It grants no permission
    #[arg(long, aliases = ["allowedTools", "tools"], value_name = "TOOLS")]
    allowed_tools: Vec<String>,
    /// These tools may not be used, as in 'web_fetch,bash(git push *)'
    #[arg(long, aliases = ["disallowedTools", "denied-tools", "exclude-tools"], value_name = "TOOLS")]
    disallowed_tools: Vec<String>,
}

type Reader = fn(&str, &[String]) -> Result<Restriction, String>;

impl Shaping {
    pub fn prompts(&self) -> Settings {
        let appended = [&self.append_system_prompt[..], &self.append_system_prompt_file].concat();
        Settings {
            system_prompt: self.system_prompt.clone().or_else(|| self.system_prompt_file.clone()),
            append_system_prompt: (!appended.is_empty()).then(|| appended.join("\n\n")),
            ..Settings::default()
        }
    }

    /// The names are checked against the open session's tools, and nothing changes if one is wrong.
    pub async fn restrict_tools(&self, session: &Session) -> Result<()> {
        if self.allowed_tools.is_empty() && self.disallowed_tools.is_empty() {
            return Ok(());
        }
        let (cx, id) = (in_scope(session).await?, || session.id().to_owned());
        let before = session.call(GetState { session: id() }).await?.settings;
        let mut settings = self.restrictions(&tools(&cx).await?, &before);
        if settings.is_err() {
            // This waits for the tools of MCP servers.
            cx.call(Build { session: id() }).await?;
            settings = self.restrictions(&tools(&cx).await?, &before);
        }
        session.call(Configure { session: id(), settings: settings? }).await
    }

    fn restrictions(&self, tools: &[String], before: &Settings) -> Result<Settings> {
        let lists: [(_, _, Reader); 2] = [
            ("allowed-tools", &self.allowed_tools, flags::allowed),
            ("disallowed-tools", &self.disallowed_tools, flags::disallowed),
        ];
        if let Some(word) = after_lists().find(|word| flags::disallowed(word, tools).is_ok()) {
            let why = format!(
                "`{word}` would be part of the task; give the tools as one list, such as 'read,grep'"
            );
            return Err(Error::new(WRONG_FLAG, why));
        }
        let mut settings = Settings::default();
        for (flag, list, read) in lists.into_iter().filter(|(_, list, _)| !list.is_empty()) {
            let Restriction { limits, rules } = read(&list.join(","), tools)
                .map_err(|why| Error::new(WRONG_FLAG, format!("--{flag}: {why}")))?;
            settings.limits.push(Limits { name: Some(flag.to_owned()), ..limits });
            if rules.is_some() || before.plugins.contains_key(flag) {
                let (plugin, disabled) = (Some("rules".to_owned()), rules.is_none());
                let entry = EntryConfig {
                    plugin,
                    disabled,
                    config: rules.unwrap_or_default(),
                    ..EntryConfig::default()
                };
                settings.plugins.insert(flag.to_owned(), entry);
            }
        }
        Ok(settings)
    }
}

/// The argument that follows each list. Claude Code would take it for one more tool.
fn after_lists() -> impl Iterator<Item = String> {
    let words = || std::env::args_os().map(|word| word.to_string_lossy().into_owned());
    let is_list = |flag: &str| flag.starts_with("--") && flag.to_lowercase().ends_with("tools");
    let pairs = words().take_while(|word| word != "--").zip(words().skip(2));
    pairs
        .filter(move |(flag, next)| is_list(flag) && next.starts_with(char::is_alphabetic))
        .map(|(_, next)| next)
}

/// Also those that earlier limits hide.
async fn tools(cx: &Cx) -> Result<Vec<String>> {
    cx.call(ScopeSettle::default()).await?;
    let offered = cx.call(ContributionList { point: Tool::NAME.to_owned() }).await?;
    Ok(offered.into_iter().map(|tool| tool.name).collect())
}

/// One word that looks like a path is a file even if it is missing, so that a typo does not become the prompt.
fn text_or_file(text: &str) -> Result<String, String> {
    let is_word = !text.contains(char::is_whitespace) && text.is_ascii();
    let is_path = text == "-" || text.contains('/') || [".md", ".txt"].iter().any(|end| text.ends_with(end));
    if is_word && text.starts_with("--") {
        return Err("that is another flag; give a text or a file".to_owned());
    } else if (is_word && is_path) || Path::new(text).is_file() {
        return values::text_of_file(text.into()).map_err(|error| error.message);
    }
    Ok(text.to_owned())
}

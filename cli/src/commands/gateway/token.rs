//! `dshd gateway token`. It changes the file itself, so a token can be revoked while the gateway is off.

use std::path::{Path, PathBuf};

use dshd_frontend::{
    sessions::local_time,
    terminal::{complain, safe, say, say_json, table},
};
use dshd_gateway::{
    ReloadTokens, methods,
    tokens::{Token, TokenFile, now},
};
use dshd_sdk::{
    Connection, Context, Error, Result,
    api::log::Permission,
    did_you_mean,
    home::{Home, expand_tilde},
    kernel::{PluginList, PresetList, State},
};

use crate::options::Options;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a token, and print it. Only its hash is kept, so it is shown this once
    #[command(after_help = "Sets:
  read      List, search, read and follow sessions
  run       All of `read`, and open sessions and give them tasks
  approve   Answer questions and approvals, which can let a command out of the sandbox

Examples:
  dshd gateway token add ci --allow run --permission read-only --expires 30d
  dshd gateway token add phone --allow run approve --dir ~/src/app --dir ~/src/site
  dshd gateway token add board --allow sessions.list 'greeter.*' --dir ~")]
    Add(Add),
    /// List the tokens, and what each may do
    #[command(after_help = "Examples:
  dshd gateway token list --json")]
    List {
        /// Print them as a JSON array
        #[arg(long)]
        json: bool,
    },
    /// End a token at once, with its open calls and subscriptions
    #[command(after_help = "Examples:
  dshd gateway token revoke ci")]
    Revoke { name: String },
}

#[derive(clap::Args)]
pub struct Add {
    /// What you will know it by
    name: String,
    /// What it may call: SERVICE.METHOD, SERVICE.* or a set
    #[arg(long, required = true, num_args = 1.., value_delimiter = ',', value_name = "METHOD")]
    allow: Vec<String>,
    /// A directory of its sessions; may be repeated [default: this one]
    #[arg(long = "dir", value_name = "DIR")]
    directories: Vec<PathBuf>,
    /// The widest permission of its sessions: read-only, workspace-write or full. With full, its calls are
    /// not confined at all
    #[arg(long, value_name = "MODE", default_value = "workspace-write")]
    permission: Permission,
    /// A preset that it may choose; may be repeated
    #[arg(long = "preset", value_name = "NAME")]
    presets: Vec<String>,
    /// When it ends by itself, such as 12h or 30d [default: never]
    #[arg(long, value_name = "TIME", value_parser = from_now)]
    expires: Option<u64>,
}

impl Command {
    pub async fn run(self, options: &Options) -> Result<()> {
        let file = TokenFile::of(&Home::from_env()?);
        match self {
            Self::Add(add) => {
                let token = add.token()?;
                options.with_daemon(async |daemon| check(daemon, &token).await).await?;
                say(file.add(token.clone())?);
                explain(&token);
            }
            Self::List { json } => {
                let tokens: Vec<_> = file.read()?.into_iter().map(|stored| stored.token).collect();
                match tokens.is_empty() {
                    _ if json => say_json(&tokens)?,
                    true => {
                        say("There are no tokens. Make one with `dshd gateway token add NAME --allow run`.")
                    }
                    false => table(
                        ["NAME", "ALLOW", "PERMISSION", "DIRECTORIES", "EXPIRES"],
                        tokens.iter().map(row),
                    ),
                }
            }
            Self::Revoke { name } => {
                file.revoke(&name)?;
                if let Some(daemon) = options.running().await?
                    && super::entry(&daemon).await?.is_some_and(|entry| entry.state == State::Active)
                {
                    daemon
                        .call(ReloadTokens {})
                        .await
                        .context("it is revoked, but the gateway does not answer")?;
                }
                say(format_args!("Revoked `{name}`."));
            }
        }
        Ok(())
    }
}

impl Add {
    fn token(self) -> Result<Token> {
        let Self { name, allow, directories, permission, presets, expires } = self;
        let mut directories = directories.iter().map(|it| real_directory(it)).collect::<Result<Vec<_>>>()?;
        if directories.is_empty() {
            let here = real_directory(Path::new("."))?;
            if real_directory(Path::new("~")).is_ok_and(|home| home.starts_with(&here)) {
                return Err(Error::invalid(
                    "from here the token would reach your whole home; name a project's directory with --dir",
                ));
            }
            directories.push(here);
        }
        Ok(Token { name, allow, permission, directories, presets, created: now(), expires })
    }
}

fn real_directory(path: &Path) -> Result<PathBuf> {
    let real = expand_tilde(path).canonicalize().context(path.display())?;
    if !real.is_dir() || real.to_str().is_none() {
        return Err(Error::invalid(format!("{} is not a directory with a UTF-8 name", path.display())));
    }
    Ok(real)
}

async fn check(daemon: &Connection, token: &Token) -> Result<()> {
    let services: Vec<_> = daemon.call(PluginList {}).await?.into_iter().flat_map(|it| it.provides).collect();
    methods::check_allow(token, &services)?;
    let presets: Vec<_> = daemon.call(PresetList {}).await?.into_iter().map(|it| it.name).collect();
    match token.presets.iter().find(|name| !presets.contains(name)) {
        Some(name) => {
            Err(Error::invalid(format!("there is no preset `{name}`{}", did_you_mean(name, &presets))))
        }
        None => Ok(()),
    }
}

/// Says what the grant amounts to. Standard output has the secret alone, for scripts.
fn explain(token: &Token) {
    let [_, allow, permission, directories, expires] = row(token);
    let lines = format!(
        "Keep it now: it is not shown again.\n  \
         May call:    {allow}\n  Directories: {directories}\n  Permission:  {permission}\n  Expires:     {expires}"
    );
    eprintln!("{}", safe(&lines));
    let left_out = methods::left_out(token);
    if !left_out.is_empty() {
        eprintln!("Left out, since they need `--permission full`: {}", left_out.join(", "));
    }
    if !token.is_confined() {
        complain("nothing confines this token's calls; guard it like your own login");
    } else if methods::check_call(token, "approval.answer").is_ok() {
        complain("this token can approve a command outside the sandbox; guard it like your own login");
    }
}

fn row(token: &Token) -> [String; 5] {
    let directories: Vec<_> = token.directories.iter().map(|it| it.display().to_string()).collect();
    let expires = match token.expires {
        Some(_) if token.has_expired() => "expired".to_owned(),
        Some(time) => local_time(time),
        None => "never".to_owned(),
    };
    let directories = if token.is_confined() { directories.join(", ") } else { "any".to_owned() };
    [token.name.clone(), token.allow.join(" "), token.permission.name().to_owned(), directories, expires]
}

/// In milliseconds since 1970.
fn from_now(text: &str) -> Result<u64, &'static str> {
    let span = text.parse::<jiff::Span>().ok().filter(|span| span.is_positive());
    let end = span.and_then(|span| jiff::ZonedDateTime::now().checked_add(span).ok());
    end.and_then(|end| u64::try_from(end.timestamp().as_millisecond()).ok())
        .ok_or("expected a time with its unit, such as 90m, 12h or 30d")
}

//! A server's launch with its variables filled in, for the session that uses it.

use std::path::{Path, PathBuf};

use dshd_mcp_config::{Launch, OAuth, Variables};
use dshd_sdk::{
    Cx, Error, Result,
    api::{sandbox::Exception, setup::Additions},
    client::environment,
    home::expand_tilde,
    kernel::TREE_VARIABLE,
    wire,
};

use crate::{config::Config, oauth::Login};

/// What the scope of a call says of the one who makes it.
#[wire]
#[derive(Default)]
#[serde(default)]
pub struct Caller {
    pub cwd: Option<PathBuf>,
    pub env: Option<Variables>,
    remote: Option<String>,
    additions: Additions,
    sandbox_exceptions: Vec<String>,
}

/// What holds for all the servers of an entry.
#[derive(Clone, Default)]
pub struct Place {
    pub cwd: PathBuf,
    /// The environment of the entry's own session, or else the daemon's.
    pub env: Variables,
    /// The entry's `variables`.
    pub given: Variables,
    /// The variables that its session's settings add.
    pub added: Variables,
    /// The names of those that no command inherits, since they could make it run the agent's code.
    pub withheld: Vec<String>,
    /// Its commands run as the session's own do.
    pub is_confined: bool,
    /// What confines the commands, if anything does.
    pub wrapper: Vec<String>,
}

#[derive(Clone)]
pub struct Target {
    pub launch: Launch,
    pub cwd: PathBuf,
    /// The environment that it starts from. The secrets in it are dropped at each start.
    pub env: Variables,
    /// What it gets besides, secrets included.
    pub given: Variables,
    pub wrapper: Vec<String>,
    /// Set when it starts, if it can have one.
    pub login: Option<Login>,
}

impl Caller {
    pub async fn of(cx: &Cx) -> Result<Self> {
        cx.scope_data().await
    }

    /// The session's directory, then the further ones that it may change. A remote session has none here.
    pub fn roots(&self) -> Vec<PathBuf> {
        let Some(cwd) = self.cwd.as_ref().filter(|_| self.remote.is_none()) else { return Vec::new() };
        let allowed =
            self.sandbox_exceptions.iter().filter(|it| matches!(Exception::parse(it), Exception::Write(_)));
        let mut roots = vec![cwd.clone()];
        for path in self.additions.writable.iter().chain(allowed) {
            let path = cwd.join(expand_tilde(path.as_ref())).canonicalize().ok();
            let further = path.filter(|path| path.is_dir() && !roots.contains(path));
            roots.extend(further);
        }
        roots
    }
}

impl Place {
    /// `owner` is the scope that the entry is in.
    pub fn new(owner: &Caller, config: &Config, wrapper: Vec<String>) -> Self {
        let mut place = Self {
            cwd: expand_tilde(config.cwd.as_deref().or(owner.cwd.as_deref()).unwrap_or("~".as_ref())),
            env: owner.env.clone().unwrap_or_else(environment),
            given: config.variables.clone(),
            is_confined: config.sandbox,
            wrapper,
            ..Self::default()
        };
        place.follow(owner);
        place
    }

    /// Takes the variables that the settings of the entry's own session add now.
    pub fn follow(&mut self, owner: &Caller) {
        self.added.clone_from(&owner.additions.env);
        if self.is_confined {
            self.added.extend(owner.additions.confined_env.clone());
            return;
        }
        // Programs take code from more variables than a list could name, so the value decides. The `PATH` here
        // is the user's own, or one that is known to be safe.
        let writable = owner.roots();
        let is_writable =
            |part: &str| writable.iter().any(|root| expand_tilde(part.as_ref()).starts_with(root));
        let leads_there = |(name, value): &(&String, &String)| {
            *name != "PATH" && (is_writable(value) || value.split([':', ' ', '=', ',']).any(is_writable))
        };
        self.withheld = self.added.iter().filter(leads_there).map(|(name, _)| name.clone()).collect();
    }

    /// `present` is the environment of the user's client, which wins over the entry's.
    pub fn target(&self, mut launch: Launch, present: Option<&Variables>) -> Result<Target> {
        if launch.command.is_some() == launch.url.is_some() {
            return Err(Error::invalid("it needs a `command` or a `url`, and not both"));
        }
        let mut env = self.env.clone();
        env.extend(present.cloned().unwrap_or_default());
        let mut known = env.clone();
        known.extend([("userHome", Path::new("~")), ("workspaceFolder", &self.cwd)].map(|(name, path)| {
            (name.to_owned(), expand_tilde(path).components().as_path().display().to_string())
        }));
        let mut given = self.added.clone();
        given.extend(self.given.clone());
        known.extend(given.clone());
        fill(&mut launch, &known)?;
        // As from `Bearer ${TOKEN:-}`. With no token, the server may let anyone in, or ask for a login.
        launch.headers.retain(|name, value| {
            !(name.eq_ignore_ascii_case("authorization") && ["", "Bearer"].contains(&value.trim()))
        });
        launch.oauth.iter().try_for_each(OAuth::check)?;
        let cwd = self.cwd.join(expand_tilde(launch.cwd.as_deref().unwrap_or_default().as_ref()));
        env.extend(std::env::var(TREE_VARIABLE).map(|tree| (TREE_VARIABLE.to_owned(), tree)));
        given.retain(|name, _| !name.is_empty() && name_at(name) == name && !self.withheld.contains(name));
        Ok(Target { launch, cwd, env, given, wrapper: self.wrapper.clone(), login: None })
    }
}

fn fill(launch: &mut Launch, known: &Variables) -> Result<()> {
    let Launch { command, args, env, cwd, url, headers, headers_command, oauth, .. } = launch;
    let texts =
        [command, cwd, url].into_iter().flatten().chain(args).chain(oauth.iter_mut().flat_map(OAuth::texts));
    for text in texts.chain(env.values_mut()).chain(headers.values_mut()) {
        *text = expand(text, known)?;
    }
    // A value must not become part of a script. So the shell fills these in, and gets those that are named.
    if let Some(script) = headers_command {
        *script = script.replace("${env:", "${");
        for name in script.split('$').skip(1).map(|rest| name_at(rest.trim_start_matches('{'))) {
            if let Some(value) = known.get(name) {
                env.entry(name.to_owned()).or_insert_with(|| value.clone());
            }
        }
    }
    Ok(())
}

/// The name of a shell's variable that a text starts with.
fn name_at(text: &str) -> &str {
    let is_part =
        |(at, c): &(usize, char)| *c == '_' || c.is_ascii_alphabetic() || (*at > 0 && c.is_ascii_digit());
    &text[..text.char_indices().take_while(is_part).count()]
}

/// Fills in `${NAME}`, `${env:NAME}` and `${NAME:-DEFAULT}`.
fn expand(text: &str, variables: &Variables) -> Result<String> {
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("${")
        && let Some((inside, after)) = after.split_once('}')
    {
        let inside = inside.strip_prefix("env:").unwrap_or(inside);
        let value = match inside.split_once(":-") {
            Some((name, default)) => {
                Some(variables.get(name).filter(|set| !set.is_empty()).map_or(default, |set| set))
            }
            None => variables.get(inside).map(String::as_str),
        };
        let unset = || match name_at(inside) == inside {
            true => format!("the variable {inside} is not set; set it, or write ${{{inside}:-DEFAULT}}"),
            false => {
                format!("nothing gives ${{{inside}}} a value; write a variable's name, as in ${{TOKEN}}")
            }
        };
        expanded.extend([before, value.ok_or_else(|| Error::invalid(unset()))?]);
        rest = after;
    }
    Ok(expanded + rest)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    fn filled(launch: &Value) -> Result<Value> {
        let variables = |variables: Value| from_value::<Variables>(variables).unwrap();
        let place = Place {
            cwd: "/work".into(),
            env: variables(json!({"OLD": "daemon", "WHO": "daemon"})),
            given: variables(json!({"ROOT": "given", "user_config.key": "k"})),
            ..Place::default()
        };
        let present = variables(json!({"WHO": "me", "ROOT": "mine"}));
        Ok(json!(place.target(from_value(launch.clone())?, Some(&present))?.launch))
    }

    #[test]
    fn a_variable_comes_from_the_entry_then_the_client_then_the_daemon() {
        let folders = format!("{} /work", expand_tilde("~".as_ref()).components().as_path().display());
        for (text, expected) in [
            ("${WHO} ${env:WHO} ${NOBODY:-none}", "me me none"),
            ("${ROOT} ${OLD} ${user_config.key}", "given daemon k"),
            ("${userHome} ${workspaceFolder}", &folders),
        ] {
            assert_eq!(filled(&json!({"command": text})).unwrap(), json!({"command": expected}));
        }
    }

    #[test]
    fn a_script_gets_the_variables_that_it_names_and_none_in_its_text() {
        let launch = filled(&json!({"url": "u", "headers_command": "${env:ROOT}/a $WHO $(b) $1"})).unwrap();
        assert_eq!(launch["headers_command"], "${ROOT}/a $WHO $(b) $1");
        assert_eq!(launch["env"], json!({"ROOT": "given", "WHO": "me"}));
    }

    #[test]
    fn an_optional_token_that_is_not_set_is_not_sent() {
        for value in ["${NOBODY:-}", "Bearer ${NOBODY:-}"] {
            let launch = filled(&json!({"url": "u", "headers": {"Authorization": value}})).unwrap();
            assert_eq!(launch, json!({"url": "u"}));
        }
    }

    #[test]
    fn a_wrong_launch_says_why() {
        for (launch, expected) in [
            (json!({"command": "${NOBODY}"}), "NOBODY is not set"),
            (json!({"command": "${input:key}"}), "nothing gives ${input:key} a value"),
            (json!({}), "a `command` or a `url`"),
        ] {
            let error = filled(&launch).unwrap_err();
            assert!(error.message.contains(expected), "{launch}: {error}");
        }
    }
}

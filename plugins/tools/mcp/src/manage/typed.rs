//! Servers as people type or paste them: a URL, a command line, another program's `mcp add` line, or JSON.

use std::path::Path;

use dshd_mcp_config::{Launch, OAuth, Transport, Variables, keys_left_out, read_server, servers_in};
use dshd_sdk::{Code, Context, Error, Result, api::jsonc};
use serde_json::{Map, Value};

const MAX_BYTES: usize = 64 << 10;

const OPERATORS: [&str; 7] = ["|", "||", "&&", ";", ">", ">>", "<"];

#[derive(Debug)]
pub struct Typed {
    pub name: Option<String>,
    pub launch: Launch,
    pub left_out: Vec<String>,
}

/// No error quotes the text, which is likely to have a secret.
pub fn read(text: &str, cwd: &Path) -> Result<Vec<Typed>> {
    if text.len() > MAX_BYTES {
        return Err(Error::new(Code::LIMIT, "the text is over 64 KiB; name such a file in `files` of `mcp`"));
    }
    let text = text.trim_start_matches('\u{feff}').trim();
    if text.starts_with('{') || text.starts_with("//") {
        return from_json(text);
    }
    // A part of a file, as in `"docs": {...},`.
    if text
        .strip_prefix('"')
        .and_then(|rest| rest.split_once('"'))
        .is_some_and(|it| it.1.trim().starts_with(':'))
    {
        return from_json(&format!("{{{text}\n}}"));
    }
    let line = text.strip_prefix("$ ").unwrap_or(text).replace("\r\n", "\n").replace("\\\n", " ");
    let words = shlex::split(&line).ok_or_else(|| Error::invalid("a quote in the command is not closed"))?;
    if let Some(operator) = words.iter().find(|word| OPERATORS.contains(&word.as_str())) {
        return Err(Error::invalid(format!(
            "no shell runs the command; for `{operator}`, write sh -c '...'"
        )));
    }
    match &Vec::from_iter(words.iter().map(String::as_str))[..] {
        [_, "mcp", "add-json", rest @ ..] => {
            let at = rest.iter().position(|word| word.starts_with('{')).filter(|at| *at > 0);
            let at = at.ok_or_else(|| Error::invalid("`mcp add-json` needs a name, and then the JSON"))?;
            let servers = from_json(rest[at])?.into_iter();
            Ok(servers
                .map(|it| Typed { name: it.name.or_else(|| Some(rest[at - 1].to_owned())), ..it })
                .collect())
        }
        [_, "mcp", "add", rest @ ..] => Ok(vec![from_words(rest, true, cwd)?]),
        all => Ok(vec![from_words(all, false, cwd)?]),
    }
}

fn from_json(text: &str) -> Result<Vec<Typed>> {
    let whole: Map<String, Value> = jsonc::parse(text).context("the JSON")?;
    let is_one = ["command", "url"].iter().any(|key| whole.get(*key).is_some_and(Value::is_string));
    let servers: Vec<(Option<String>, Value)> = match is_one {
        true => vec![(None, whole.into())],
        false => servers_in(text)?.into_iter().map(|(name, server)| (Some(name), server)).collect(),
    };
    let (mut all, mut left_out) =
        (Vec::new(), Vec::from_iter(keys_left_out(text).iter().map(ToString::to_string)));
    for (name, server) in servers {
        let what =
            name.as_ref().map_or_else(|| "the server".to_owned(), |name| format!("the server `{name}`"));
        let server = read_server(&server).context(&what)?;
        if server.is_disabled {
            left_out.push(format!("{what}: it is disabled"));
            continue;
        }
        let left_out = server.left_out.iter().map(ToString::to_string).collect();
        all.push(Typed { name, launch: server.launch, left_out });
    }
    all.first_mut()
        .ok_or_else(|| Error::invalid("the JSON has no server that is enabled"))?
        .left_out
        .extend(left_out);
    Ok(all)
}

fn from_words(words: &[&str], has_name: bool, cwd: &Path) -> Result<Typed> {
    let (mut name, mut target, mut env, mut headers) = (None, Vec::<String>::new(), Vec::new(), Vec::new());
    let (mut transport, mut oauth, mut left_out) = (None, OAuth::default(), Vec::new());
    let mut words = words.iter().copied();
    while let Some(word) = words.next() {
        let is_in_command = target.first().is_some_and(|first| !is_url(first));
        if is_in_command && !has_name {
            target.push(word.to_owned());
            continue;
        }
        let (option, attached) = match word.split_once('=') {
            Some((option, value)) if option.starts_with("--") => (option, Some(value)),
            _ => (word, None),
        };
        let mut value = || {
            let value = attached.or_else(|| words.next()).map(str::to_owned);
            value.ok_or_else(|| Error::invalid(format!("`{option}` needs a value")))
        };
        match option {
            "--" => target.extend(words.by_ref().map(str::to_owned)),
            "-e" | "--env" => env.push(value()?),
            "-H" | "--header" => headers.push(value()?),
            "--url" if !is_in_command => target.push(value()?),
            "--client-id" => oauth.client_id = Some(value()?),
            "--callback-port" => {
                oauth.callback_port = Some(value()?.parse::<u16>().context("`--callback-port`")?)
            }
            "-s" | "--scope" => {
                left_out.push(format!("`{option} {}`: the server is for all your sessions", value()?))
            }
            "-t" | "--transport" => {
                transport = match &*value()? {
                    "http" => Some(Transport::Http),
                    "sse" => Some(Transport::Sse),
                    "stdio" => None,
                    _ => return Err(Error::invalid("the transport must be stdio, http or sse")),
                }
            }
            _ if is_in_command => target.push(word.to_owned()),
            _ if word.starts_with('-') => {
                return Err(Error::invalid(format!("there is no option `{option}`")));
            }
            _ if word.split_once('=').is_some_and(|(name, _)| name.chars().all(is_of_name)) => {
                env.push(word.to_owned())
            }
            _ if has_name && name.is_none() => name = Some(word.to_owned()),
            _ => target.push(word.to_owned()),
        }
    }
    // A shell would have filled it in.
    for word in target.iter_mut().skip(1).filter(|word| word.starts_with("~/")) {
        word.replace_range(..1, "${userHome}");
    }
    let (env, headers) =
        (pairs(&env, '=', "--env NAME=VALUE")?, pairs(&headers, ':', "--header 'NAME: VALUE'")?);
    let oauth = Some(oauth).filter(|oauth| *oauth != OAuth::default());
    Ok(Typed { name, launch: Launch { transport, oauth, ..launch(target, env, headers, cwd)? }, left_out })
}

/// `target` is a URL, or a command and its arguments.
pub fn launch(mut target: Vec<String>, env: Variables, headers: Variables, cwd: &Path) -> Result<Launch> {
    if target.is_empty() {
        return Err(Error::invalid("a server needs a URL or a command"));
    }
    let first = target.remove(0);
    if is_url(&first) {
        if !target.is_empty() || !env.is_empty() {
            return Err(Error::invalid("a URL takes neither arguments nor --env"));
        }
        return Ok(Launch { url: Some(first), headers, ..Launch::default() });
    }
    if !headers.is_empty() {
        return Err(Error::invalid("--header is for a URL; give a command --env"));
    }
    // Relative paths in the command must mean later what they mean now.
    let is_relative = |word: &String| !word.is_empty() && !word.starts_with('/') && cwd.join(word).exists();
    let cwd = (is_relative(&first) || target.iter().any(is_relative)).then(|| cwd.display().to_string());
    Ok(Launch { command: Some(first), args: target, env, cwd, ..Launch::default() })
}

pub fn pairs(pairs: &[String], between: char, form: &str) -> Result<Variables> {
    let pair = |pair: &String| {
        pair.split_once(between).map(|(name, value)| (name.trim().to_owned(), value.trim().to_owned()))
    };
    pairs.iter().map(pair).collect::<Option<_>>().ok_or_else(|| Error::invalid(format!("write it as {form}")))
}

pub fn check_name(name: &str) -> Result<()> {
    if name.is_empty() || !name.chars().all(is_of_name) {
        return Err(Error::invalid(format!(
            "`{name}` cannot name a server; use letters, digits, `-` and `_`"
        )));
    }
    Ok(())
}

pub fn is_of_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || "-_".contains(c)
}

fn is_url(word: &str) -> bool {
    word.starts_with("http://") || word.starts_with("https://")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn servers(text: &str) -> Result<Value> {
        let all = read(text, "/nowhere".as_ref())?.into_iter();
        Ok(all.map(|it| (it.name.unwrap_or_default(), json!(it.launch))).collect())
    }

    #[test]
    fn what_people_paste_is_read() {
        let web = json!({"url": "https://a.test/?b=c", "headers": {"X-A": "b: c"}});
        let program = json!({"command": "npx", "args": ["-y", "a b"], "env": {"A": "b=c", "D": "e"}});
        for (text, expected) in [
            ("https://a.test/?b=c --header 'X-A: b: c'", json!({"": web})),
            ("A=b=c D=e npx -y \"a b\"", json!({"": program})),
            ("node -e a ~/b", json!({"": {"command": "node", "args": ["-e", "a", "${userHome}/b"]}})),
            ("$ claude mcp add -s user a https://a.test/?b=c \\\r\n  -H 'X-A: b: c'", json!({"a": web})),
            ("claude mcp add a -e A=b=c D=e -- npx -y 'a b'", json!({"a": program})),
            ("claude mcp add --transport stdio a npx -y 'a b' --env=A=b=c -e D=e", json!({"a": program})),
            ("codex mcp add a --url https://a.test", json!({"a": {"url": "https://a.test"}})),
            (&format!("claude mcp add-json a '{web}'"), json!({"a": web})),
            (&json!({"mcpServers": {"a": web, "b": program}}).to_string(), json!({"a": web, "b": program})),
            (&format!("\"a\": {web},"), json!({"a": web})),
            (&web.to_string(), json!({"": web})),
        ] {
            assert_eq!(servers(text).unwrap(), expected, "{text}");
        }
    }

    #[test]
    fn what_cannot_be_read_says_why_and_does_not_quote_a_secret() {
        for (text, expected) in [
            ("", "a URL or a command"),
            ("a 's3cret", "not closed"),
            ("cd a && b s3cret", "sh -c"),
            ("https://a.test -H s3cret", "NAME: VALUE"),
            ("https://a.test --key=s3cret", "no option `--key`"),
            (r#"{"mcpServers": {"a": {"env": "s3cret"}}}"#, "the server `a`: `env`"),
            (r#"{"mcpServers": {}}"#, "no server"),
        ] {
            let error = servers(text).unwrap_err().message;
            assert!(error.contains(expected) && !error.contains("s3cret"), "{text}: {error}");
        }
    }
}

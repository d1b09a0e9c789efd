//! Finding the secrets within a text that is not a secret as a whole.

use super::find::{is_public, is_secret, is_secret_name, is_value};

/// How the keys of some well-known services start.
const PREFIXES: [&str; 14] = [
    "sk-",
    "sk_",
    "rk_",
    "ghp_",
    "gho_",
    "ghs_",
    "github_pat_",
    "glpat-",
    "xox",
    "AKIA",
    "AIza",
    "npm_",
    "hf_",
    "eyJ",
];
const SHORTEST_WITH_PREFIX: usize = 16;
const SHORTEST_RANDOM: usize = 24;

/// They may overlap. `name` is that of the setting which the text is the value of.
pub fn parts_by_look<'a>(name: &str, text: &'a str) -> Vec<&'a str> {
    let words: Vec<&str> = text
        .split(|c: char| c.is_whitespace() || "\"'<>".contains(c))
        .filter(|word| !word.is_empty())
        .collect();
    let mut parts = quoted_values(text);
    parts.extend(words.iter().flat_map(|word| logins(word)));
    let is_scheme = |word: &str| ["bearer", "basic"].iter().any(|scheme| word.eq_ignore_ascii_case(scheme));
    let is_credential = |word: &str| {
        word.len() >= 6 && !word[word.ceil_char_boundary(1)..].chars().all(char::is_alphabetic)
            || word.len() >= 12
    };
    parts.extend(
        words.windows(2).filter(|pair| is_scheme(pair[0]) && is_credential(pair[1])).map(|pair| pair[1]),
    );
    let may_be_key = !is_public(name) && !is_identifier(name);
    for word in words.iter().flat_map(|word| word.split([',', ';', '?', '&'])) {
        let pair = word.split_once('=').map(|(key, value)| (key.rsplit(':').next().unwrap_or(key), value));
        match pair.filter(|(key, _)| is_secret_name(key)) {
            Some((key, value)) => parts.extend(is_secret(key, value).then_some(value)),
            None if may_be_key && word.contains("://") => {
                parts.extend(word.split(['/', '=']).filter(|part| looks_like_key(part)))
            }
            None => parts.extend((may_be_key && looks_like_key(word)).then_some(word)),
        }
    }
    parts.retain(|part| is_value(part));
    parts
}

/// The password or token in each URL of a word, and in a DSN such as `app:pw@tcp(host)/db`.
pub fn logins(word: &str) -> Vec<&str> {
    let in_dsn =
        ["@tcp(", "@unix("].iter().find_map(|mark| Some(word.split_once(mark)?.0.split_once(':')?.1));
    let in_urls = word.split("://").skip(1).filter_map(|after| {
        let (login, _) = after.rsplit_once('@')?;
        // What has a slash before any colon is a path, as in `https://host/@scope`.
        let password = login
            .split_once(':')
            .filter(|(user, _)| !user.contains(['/', '?']))
            .map(|(_, password)| password);
        let is_port =
            |part: &&str| part.split_once(['/', '?']).is_some_and(|(port, _)| port.parse::<u16>().is_ok());
        let token = Some(login)
            .filter(|login| login.len() >= SHORTEST_WITH_PREFIX && !login.contains(['/', ':', '?']));
        password.filter(|part| !is_port(part)).or(token)
    });
    in_dsn.filter(|_| !word.contains("://")).into_iter().chain(in_urls).collect()
}

/// The quoted values of secret names, as in a line of JSON, an inline table or `.yarnrc`.
fn quoted_values(text: &str) -> Vec<&str> {
    let pieces: Vec<&str> = text.split('"').map(|piece| piece.trim_end_matches('\\')).collect();
    let name_before = |at: usize| match pieces[at - 1].trim() {
        "" | ":" | "=" => pieces.get(at.checked_sub(2)?).copied(),
        before => before.strip_suffix(['=', ':'])?.trim_end().rsplit([' ', '{', ',']).next(),
    };
    let is_named = |at: &usize| {
        name_before(*at)
            .filter(|name| !name.contains('$'))
            .is_some_and(|name| is_secret(name.rsplit(':').next().unwrap_or(name), pieces[*at]))
    };
    (1..pieces.len().saturating_sub(1)).step_by(2).filter(is_named).map(|at| pieces[at]).collect()
}

/// Commits, digests and ids look random, and are no secret.
fn is_identifier(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    ["sha", "sha256", "commit", "digest", "revision", "_id", "uuid", "checksum"]
        .iter()
        .any(|ending| name.ends_with(ending))
        && !name.contains("key")
}

fn looks_like_key(word: &str) -> bool {
    let is_token = word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.+/=:".contains(c));
    let has_prefix =
        word.len() >= SHORTEST_WITH_PREFIX && PREFIXES.iter().any(|prefix| word.starts_with(prefix));
    let is_mixed = |run: &str| {
        run.contains(|c: char| c.is_ascii_digit()) && run.contains(|c: char| c.is_ascii_alphabetic())
    };
    let has_random_run =
        word.split(['-', '_', '.', ':', '/']).any(|run| run.len() >= SHORTEST_RANDOM && is_mixed(run));
    // Base64 has its own marks among the letters, but changes case far more often than a name or a path does.
    let changes = word
        .as_bytes()
        .windows(2)
        .filter(|pair| pair[0].is_ascii_uppercase() != pair[1].is_ascii_uppercase());
    let is_base64 = word.len() >= SHORTEST_RANDOM && is_mixed(word) && changes.count() * 3 > word.len();
    let is_path = word.starts_with(['/', '.']) && !is_base64;
    is_token
        && !is_path
        && !word.contains(super::PLACEHOLDER)
        && ((has_prefix && !word.starts_with("npm_config")) || has_random_run || is_base64)
}

//! Finding the secret values in a file of settings: dotenv, INI, YAML, TOML, properties, netrc or Maven's XML.
//! No format is parsed whole, since a file with a syntax error or a line that is commented out still holds secrets.

use std::ops::Range;

/// A name holds a secret if its last word ends in one of these.
const ENDINGS: [&str; 8] =
    ["key", "token", "secret", "password", "passwd", "passphrase", "credentials", "authident"];
/// Or is one of these.
const LAST_WORDS: [&str; 8] = ["pass", "pwd", "pw", "pat", "auth", "salt", "keys", "authorization"];
/// Or if it has one of these anywhere, unless its last word says that the value only describes the secret.
const PARTS: [&str; 6] = ["secret", "passw", "private_key", "api_key", "apikey", "token"];
const DESCRIPTIONS: &str = "url uri endpoint path file dir ttl expiry expiration expires in lifetime timeout name \
    header length type host port id algorithm issuer audience prefix region model";

/// What tutorials and images come with. Everyone knows these, and they are words of ordinary output.
const DEFAULTS: &str = "true false yes no on off null none postgres mysql root admin guest test example password \
    secret changeme minioadmin";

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

/// A secret's name, and where its value is.
pub type Place<'a> = (&'a str, Range<usize>);

/// In the order of the text. No two overlap.
pub fn places(text: &str) -> Vec<Place<'_>> {
    let (mut found, mut start, mut name) = (Vec::new(), 0, "");
    while start < text.len() {
        let mut end = line_end(text, start);
        let line = &text[start..end];
        let mut add = |name, part: &str| found.push((name, range_of(part, text)));
        if let Some(value) = tagged(line) {
            add("password", value);
        } else if let Some((key, rest)) = split_setting(line) {
            let value = value_of(&text[range_of(rest, text).start..], rest.len());
            (name, end) = (key, line_end(text, range_of(value, text).end));
            if is_secret(key, value) {
                add(key, value);
            } else {
                parts_by_look(key, value).for_each(|part| add(key, part));
            }
            parts_by_look(key, &text[range_of(value, text).end..end]).for_each(|part| add(key, part));
        } else {
            parts_by_look(name, line).for_each(|part| add(name, part));
        }
        start = end + 1;
    }
    found
}

fn line_end(text: &str, from: usize) -> usize {
    text[from..].find('\n').map_or(text.len(), |length| from + length)
}

fn range_of(part: &str, text: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}

/// The password in a line of Maven's settings or of a netrc.
fn tagged(line: &str) -> Option<&str> {
    let in_xml =
        ["<password>", "<passphrase>"].iter().find_map(|tag| line.split_once(tag)?.1.split('<').next());
    let words: Vec<&str> = line.split_whitespace().collect();
    let is_netrc = words.len().is_multiple_of(2) || words.first() == Some(&"default");
    let is_netrc = is_netrc
        && words.first().is_some_and(|word| ["machine", "default", "login", "password"].contains(word));
    let in_netrc = || words.windows(2).find(|pair| is_netrc && pair[0] == "password").map(|pair| pair[1]);
    in_xml.or_else(in_netrc).filter(|value| is_value(value))
}

/// The key, and the rest of the line.
fn split_setting(line: &str) -> Option<(&str, &str)> {
    let (key, rest) = match (line.split_once('='), line.split_once(": ")) {
        (Some(equals), Some(colon)) => {
            if equals.0.len() < colon.0.len() {
                equals
            } else {
                colon
            }
        }
        (equals, colon) => equals.or(colon)?,
    };
    // `export` or a comment's mark may come before the name, and in `.npmrc` a registry.
    let name = key.split_whitespace().next_back()?.trim_matches(['"', '\'', '#', ';', '\u{feff}']);
    let name = if name.contains("://") { return None } else { name.rsplit(':').next()? };
    // The padding of a line of base64 is no setting.
    (!rest.starts_with('=') && (name.len() < 40 || !rest.trim().is_empty()))
        .then_some((name, rest.trim_start()))
}

/// The value at the start of `rest`, whose first line has this length. In quotes it may go on for several lines.
fn value_of(rest: &str, line_length: usize) -> &str {
    let line = &rest[..line_length];
    if let Some(quote) = line.chars().next().filter(|first| ['"', '\'', '`'].contains(first)) {
        let mut is_escaped = false;
        let closing = rest[1..].find(|c| {
            let is_end = c == quote && !is_escaped;
            is_escaped = c == '\\' && !is_escaped && quote == '"';
            is_end
        });
        // A quote that is never closed must not swallow the settings up to the next one.
        let is_closed = |length: &usize| {
            let after = rest[length + 2..line_end(rest, length + 2)].trim_start();
            after.is_empty() || after.starts_with(['#', ',', ';'])
        };
        if let Some(length) = closing.filter(is_closed) {
            return &rest[1..=length];
        }
    }
    let is_comment = line.starts_with("# ");
    line[..if is_comment { 0 } else { line.find(" #").unwrap_or(line.len()) }].trim_end()
}

fn is_secret(name: &str, value: &str) -> bool {
    let is_path =
        value.starts_with("./") || value.starts_with("~/") || (value.starts_with('/') && value.contains('.'));
    value.contains("PRIVATE KEY-----")
        || (is_secret_name(name) && is_value(value) && !is_path && !is_url(value))
}

/// A URL is left to its parts, so that its host stays real.
fn is_url(value: &str) -> bool {
    value
        .split_once("://")
        .is_some_and(|(scheme, _)| scheme.chars().all(|c| c.is_ascii_lowercase() || c == '+'))
        && parts_by_look("", value).next().is_some()
}

fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase().replace(['-', '.'], "_");
    let last = name
        .trim_end_matches(|c: char| c.is_ascii_digit() || c == '_')
        .rsplit('_')
        .next()
        .unwrap_or_default();
    let has_part = PARTS.iter().any(|part| name.contains(part))
        && !DESCRIPTIONS.split_whitespace().any(|word| word == last);
    (has_part || LAST_WORDS.contains(&last) || ENDINGS.iter().any(|ending| last.ends_with(ending)))
        && !is_public(&name)
}

fn is_public(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    (name.contains("public") || name.contains("publishable")) && !name.contains("secret")
}

/// Whether it says anything that is not known without it.
fn is_value(value: &str) -> bool {
    let is_variable =
        |name: &str| name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_');
    let is_reference = (value.starts_with("${") && value.ends_with('}') && !value.contains(":-"))
        || value.starts_with("$(")
        || value.strip_prefix('$').is_some_and(is_variable);
    let is_count = value.len() <= 5 && value.chars().all(|c| c.is_ascii_digit());
    let is_default = DEFAULTS.split_whitespace().any(|known| known.eq_ignore_ascii_case(value));
    !(is_reference || is_count || is_default || value.contains(super::PLACEHOLDER))
}

/// The credentials in URLs, and the words that look like keys.
fn parts_by_look<'a>(name: &'a str, text: &'a str) -> impl Iterator<Item = &'a str> {
    text.split([' ', '\t', '\r', '\n', ',', ';', '"', '\'', '<', '>', '?', '&']).flat_map(move |word| {
        let mut parts = Vec::new();
        let mut rest = word;
        if let Some((login, host)) = word.split_once("://").and_then(|(_, after)| after.rsplit_once('@')) {
            // What has a slash before any colon is a path, as in `https://host/@scope`.
            let password =
                login.split_once(':').filter(|(user, _)| !user.contains('/')).map(|(_, password)| password);
            let is_port =
                |part: &&str| part.split_once('/').is_some_and(|(port, _)| port.parse::<u16>().is_ok());
            let token = Some(login)
                .filter(|login| login.len() >= SHORTEST_WITH_PREFIX && !login.contains(['/', ':']));
            if let Some(secret) = password.filter(|part| !is_port(part)).or(token) {
                parts.extend(Some(secret).filter(|part| is_value(part)));
                rest = host;
            }
        }
        match rest.split_once('=').filter(|(key, _)| is_secret_name(key.rsplit(':').next().unwrap_or(key))) {
            Some((_, value)) => parts.extend(Some(value).filter(|value| is_value(value))),
            None if is_public(name) || is_identifier(name) => {}
            None if word.contains("://") => {
                parts.extend(rest.split(['/', '=']).filter(|part| looks_like_key(part)))
            }
            None => parts.extend(Some(rest).filter(|rest| looks_like_key(rest))),
        }
        parts
    })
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

#[cfg(test)]
mod tests {
    use super::*;

    /// The secrets are between « and ».
    #[track_caller]
    fn check(marked: &str) {
        let mut text = marked.replace(['«', '»'], "");
        let found: Vec<_> = places(&text).into_iter().map(|(_, range)| range).collect();
        for range in found.into_iter().rev() {
            text.insert(range.end, '»');
            text.insert(range.start, '«');
        }
        assert_eq!(text, marked);
    }

    #[test]
    fn a_value_is_secret_by_its_name() {
        check("\u{feff}API_KEY=«abc»\r\nPORT=3000\r\nexport DB_PASSWORD = '«a #b»' # the old one\r\n");
        check("# STRIPE_SECRET=«old»\nSECRET_KEY_BASE=«a#b» # why\nPGPASSWORD=\"«a\\\"b»\"\nKEY_2=«x y»");
        check("PEM=\"«-----BEGIN PRIVATE KEY-----\nabc\n-----END PRIVATE KEY-----»\"\nA=1");
        check("A_TOKEN=«\"open»\nPORT=1\nB=\"b\"");
        check("//registry.example/:_authToken=«abc»\n_auth=«YTpi==»\nalways-auth=true");
        check("npmAuthToken: \"«abc»\"\n  password: «a=b»\ntoken = \"«cio»\"\nsigning.password=«x»");
        check("machine a login me password «pw=1»\nmachine b\n  password «other»");
        check("<server><password>«pw»</password></server>");
    }

    #[test]
    fn a_part_is_secret_by_its_place_in_a_url_or_by_its_look() {
        check("DATABASE_URL=postgres://me:«p@ss/1»@db:5432/app?sslmode=require&password=«x1»");
        check("index-url = https://«0123456789abcdef»@host/simple\nDSN=Server=a;Password=«b1»;Port=1");
        check(
            "OPENAI=«sk-proj-abcdefghijkl»\nBLOB=«9f86d081884c7d659a2feaa0c55ad015»\n# was «ghp_abcdefghijklmnop»",
        );
        check("HOOK=https://hooks.example/services/T0/B0/«a1B2c3D4e5F6g7H8i9J0k1L2»");
        check("AWS=«wJ4lrXUtnFeMI/K7mDeNG/bPxRfiCy9xAmPlEkEy»");
    }

    #[test]
    fn settings_that_only_resemble_secrets_stay() {
        check(
            "TOKEN_TTL=3600\nTOKEN_URL=https://a/token\nMAX_TOKENS=4096\nAPI_KEY=\nA_KEY= # none yet\nB_KEY=${OTHER}",
        );
        check("NEXT_PUBLIC_MAPS_KEY=abc\nSSH_KEY=~/.ssh/id\nTLS_KEY=/etc/a.pem\nPOSTGRES_PASSWORD=postgres");
        check("URL=postgres://postgres:postgres@localhost/db\n@a:registry=https://host:8443/@a/\nAUTHOR=me");
        check("GIT_SHA=9f86d081884c7d659a2feaa0c55ad015a3bf4f1b\nMODEL=claude-sonnet-4-5-20250929");
        check("PATH=/nix/store/9f86d081884c7d659a2feaa0c55ad015-a/bin\nA_KEY=dshd-placeholder-A_KEY");
    }
}

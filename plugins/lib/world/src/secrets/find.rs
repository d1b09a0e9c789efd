//! Finding the secret values in a file of settings: dotenv, INI, YAML, TOML, properties, netrc or Maven's XML.
//! No format is parsed whole, since a file with a syntax error or a line that is commented out still holds secrets.

use std::{cmp::Reverse, ops::Range};

use super::looks::{logins, parts_by_look};

/// A name holds a secret if its last word ends in one of these.
const ENDINGS: [&str; 8] =
    ["key", "token", "secret", "password", "passwd", "passphrase", "credentials", "authident"];
/// Or is one of these.
const LAST_WORDS: [&str; 8] = ["pass", "pwd", "pw", "pat", "auth", "salt", "keys", "authorization"];
/// Or if it has one of these anywhere, unless its last word says that the value only describes the secret.
const PARTS: [&str; 6] = ["secret", "passw", "private_key", "api_key", "apikey", "token"];
const DESCRIPTIONS: &str = "url uri endpoint path file dir ttl expiry expiration expires in lifetime timeout name \
    header length type host port id algorithm issuer audience prefix region model size format";

/// What tutorials and images come with. Everyone knows these, and they are words of ordinary output.
const DEFAULTS: &str = "true false yes no on off null none postgres mysql root admin guest test example password \
    secret changeme minioadmin";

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
                parts_by_look(key, value).into_iter().for_each(|part| add(key, part));
            }
            parts_by_look(key, &text[range_of(value, text).end..end])
                .into_iter()
                .for_each(|part| add(key, part));
        } else {
            parts_by_look(name, line).into_iter().for_each(|part| add(name, part));
        }
        start = end + 1;
    }
    found.sort_by_key(|(_, range)| (range.start, Reverse(range.end)));
    found.dedup_by(|(_, next), (_, kept)| {
        let overlaps = next.start < kept.end;
        kept.end = if overlaps { kept.end.max(next.end) } else { kept.end };
        overlaps
    });
    found
}

fn line_end(text: &str, from: usize) -> usize {
    text[from..].find(['\n', '\r']).map_or(text.len(), |length| from + length)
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
    // The others are a URL, JSON on one line, and a test in a shell.
    if name.contains("://") || (key.contains(['{', '[', '$', '(']) && !key.trim_start().starts_with('#')) {
        return None;
    }
    let name = name.rsplit(':').next()?;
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

pub fn is_secret(name: &str, value: &str) -> bool {
    let is_lower_case = |word: &str| word.chars().all(|c| c.is_ascii_lowercase() || c == '_');
    let is_shell_variable = is_lower_case(name) && value.strip_prefix('$').is_some_and(is_lower_case);
    // A URL with a login is left to its parts, so that its host stays real.
    let is_path =
        ["./", "~/", "$HOME/", "${HOME}/", "$PWD/", "$XDG_"].iter().any(|start| value.starts_with(start))
            || (value.starts_with('/') && value.contains('.'));
    value.contains("PRIVATE KEY-----")
        || (is_secret_name(name)
            && is_value(value)
            && !is_path
            && logins(value).is_empty()
            && !is_shell_variable)
}

pub fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase().replace(['-', '.'], "_");
    let last = name
        .trim_end_matches(|c: char| c.is_ascii_digit() || c == '_')
        .rsplit('_')
        .next()
        .unwrap_or_default();
    let has_word = name.split('_').any(|word| ["key", "pass", "pwd"].contains(&word));
    // Bundler names a server's login after its host.
    let is_gem_login = name
        .strip_prefix("bundle_")
        .and_then(|host| host.split_once("__"))
        .is_some_and(|(first, _)| !["build", "mirror", "gem", "local"].contains(&first));
    let has_part = (has_word || is_gem_login || PARTS.iter().any(|part| name.contains(part)))
        && !DESCRIPTIONS.split_whitespace().any(|word| word == last);
    (has_part || LAST_WORDS.contains(&last) || ENDINGS.iter().any(|ending| last.ends_with(ending)))
        && !is_public(&name)
}

pub fn is_public(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    (name.contains("public") || name.contains("publishable")) && !name.contains("secret")
}

/// Whether it says anything that is not known without it.
pub fn is_value(value: &str) -> bool {
    let is_variable =
        |name: &str| name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_');
    let is_reference = (value.starts_with("${") && value.ends_with('}') && !value.contains(":-"))
        || value.starts_with("$(")
        || value
            .strip_prefix('$')
            .is_some_and(|rest| is_variable(rest.split([';', ' ']).next().unwrap_or(rest)));
    let is_count = value.len() <= 5 && value.chars().all(|c| c.is_ascii_digit());
    let is_default = DEFAULTS.split_whitespace().any(|known| known.eq_ignore_ascii_case(value));
    !(is_reference || is_count || is_default || value.contains(super::PLACEHOLDER))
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
    fn secrets_are_found_in_the_formats_of_other_tools() {
        check(
            "BUNDLE_GEMS__EXAMPLE__COM: \"«me:pw»\"\nBUNDLE_BUILD__PG: \"--with-a\"\n\"//host/:_authToken\" \"«abc»\"",
        );
        check(r#"{"http-basic": {"host": {"username": "me", "password": "«a b»"}}}"#);
        check(r#"scope = { username = "me", password = "«pw»", url = "https://host" }"#);
        check(r#"CREDS={"client_id":"a","client_secret":"«b1»"}"#);
        check("DB_PASS_PROD=«a»\rSTRIPE_KEY_LIVE=«b»\rDSN=app:«pw»@tcp(host)/db\rURL=db://me:«a&b?c»@host/a");
        check("HEADER=Bearer «abc123»\n\textraheader = AUTHORIZATION: basic «YTpiYw==»\n# Basic settings");
    }

    #[test]
    fn a_shell_s_own_code_stays() {
        check("if [ \"$key\" = \"q\" ]; then\n  token=$1; key=$other\nexport SSH_KEY=\"$HOME/.ssh/id\"\nfi");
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

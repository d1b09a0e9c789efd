//! Matches the host of a URL.

use url::{Host, Url};
use wildmatch::WildMatch;

/// A first `*.` stands for subdomains at any depth. Elsewhere a wildcard stops at a dot, or `example.*` would
/// fit `example.evil.com`.
pub fn matches(pattern: &str, url: &str) -> bool {
    let url = url.trim();
    let whole = if url.contains("://") { url.to_owned() } else { format!("https://{url}") };
    let Some(host) = Url::parse(&whole).ok().and_then(|url| Some(url.host_str()?.to_lowercase())) else {
        return false;
    };
    let (is_deep, pattern) =
        pattern.strip_prefix("*.").map_or((pattern == "*", pattern), |rest| (true, rest));
    // A URL has its name in ASCII.
    let ascii = Host::parse(pattern).map_or_else(|_| pattern.to_lowercase(), |host| host.to_string());
    let [wanted, labels]: [Vec<&str>; 2] =
        [&ascii, &host].map(|it| it.trim_end_matches('.').rsplit('.').collect());
    pattern == "*"
        || (if is_deep { labels.len() > wanted.len() } else { labels.len() == wanted.len() }
            && wanted.iter().zip(labels).all(|(wanted, label)| WildMatch::new(wanted).matches(label)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_is_matched_label_by_label() {
        for (pattern, url, expected) in [
            ("a.test", "https://A.test.:8443/x", true),
            ("A.test.", " a.test/x", true),
            ("a.test", "https://b.test@a.test", true),
            ("a.test", "https://a.test@b.test/a.test", false),
            ("a.test", "https://www.a.test", false),
            ("*.a.test", "https://x.y.a.test", true),
            ("*.a.test", "https://a.test", false),
            ("a.*", "https://a.test", true),
            ("a.*", "https://a.b.test", false),
            ("bücher.test", "https://BÜCHER.test", true),
            ("*", "http://[::1]", true),
        ] {
            assert_eq!(matches(pattern, url), expected, "{pattern} for {url}");
        }
    }
}

//! Ranges of versions, as npm writes them.

use dshd_sdk::{Error, Result};
use semver::{Version, VersionReq};

/// A version that cannot be read is in no range.
pub fn fits(version: &str, range: &str) -> Result<bool> {
    let choices = range.split("||").map(requirement).collect::<Result<Vec<_>, _>>();
    let choices = choices.map_err(|_| Error::invalid(format!("`{range}` is not a range of versions")))?;
    Ok(parse(version).is_some_and(|version| choices.iter().any(|choice| choice.matches(&version))))
}

/// The highest version that is in all the ranges.
pub fn highest<'a>(versions: impl IntoIterator<Item = &'a str>, ranges: &[&str]) -> Option<&'a str> {
    let fits_all = |version: &&str| ranges.iter().all(|range| fits(version, range).unwrap_or(false));
    versions.into_iter().filter(fits_all).max_by_key(|version| parse(version))
}

fn parse(version: &str) -> Option<Version> {
    Version::parse(version.trim_start_matches('v')).ok()
}

/// Cargo's syntax has commas, and takes a bare version for `^`.
fn requirement(range: &str) -> Result<VersionReq, semver::Error> {
    let range = range.split_once(" - ").map_or(range.to_owned(), |(low, high)| format!(">={low} <={high}"));
    let (mut parts, mut sign) = (Vec::new(), "");
    for word in range.split_whitespace() {
        let version = word.trim_start_matches(['<', '>', '=', '~', '^']);
        if version.len() < word.len() {
            sign = &word[..word.len() - version.len()];
        }
        if !["", "*", "x", "X"].contains(&version) {
            parts.push([if sign.is_empty() { "=" } else { sign }, version.trim_start_matches('v')].concat());
            sign = "";
        }
    }
    if parts.is_empty() { Ok(VersionReq::STAR) } else { VersionReq::parse(&parts.join(", ")) }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_highest_version_in_all_ranges_is_chosen() {
        let versions = ["1.4.0", "2.0.0", "2.1.0", "2.1.9", "2.10.0", "3.0.0-beta.1", "next"];
        for (ranges, expected) in [
            (&["~2.1.0"][..], Some("2.1.9")),
            (&["^2.0", ">=2.1"], Some("2.10.0")),
            (&["2.1.0"], Some("2.1.0")),
            (&["2.1.x"], Some("2.1.9")),
            (&[">= 1.0 <2.1"], Some("2.0.0")),
            (&["1.0.0 - 2.1.0"], Some("2.1.0")),
            (&["^1 || =2.0.0"], Some("2.0.0")),
            (&["*"], Some("2.10.0")),
            (&["^3.0.0-0"], Some("3.0.0-beta.1")),
            (&["~2.1", "~3.0"], None),
            (&["newest"], None),
        ] {
            assert_eq!(super::highest(versions, ranges), expected, "{ranges:?}");
        }
    }
}

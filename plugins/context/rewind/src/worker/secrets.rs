//! Which files may hold secrets, by their names.

use std::path::Path;

use wildmatch::WildMatch;

/// A name with such a part, as `.env.example`, is that of a file to copy and fill in.
const TEMPLATE_WORDS: [&str; 4] = ["example", "sample", "template", "dist"];

pub struct SecretNames(Vec<WildMatch>);

impl SecretNames {
    pub fn new(patterns: &[String]) -> Self {
        Self(patterns.iter().map(|pattern| WildMatch::new(pattern)).collect())
    }

    pub fn covers(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_template =
            || !name.ends_with(".local") && name.split('.').any(|part| TEMPLATE_WORDS.contains(&part));
        self.0.iter().any(|pattern| pattern.matches(&name)) && !is_template()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_template_holds_no_secrets() {
        let names = SecretNames::new(&[".env", ".env.*", "*.env"].map(String::from));
        for name in [".env", "app/.env.local", ".env.test.local", ".env.example.local", "prod.env"] {
            assert!(names.covers(name.as_ref()), "{name}");
        }
        for name in [".env.example", "app/.env.local.sample", "template.env", ".env/main.py"] {
            assert!(!names.covers(name.as_ref()), "{name}");
        }
    }
}

//! A command that the user has typed. It gets all that their own shell would, and its output is masked.

use std::path::Path;

use dshd_sdk::{
    Result,
    api::{log::Permission, sandbox::Policy},
    home::expand_tilde,
};

use crate::{
    environment::Environment,
    rules::Rules,
    sandbox::Variables,
    scan::{self, Scanner},
    secrets::{Mask, Secret, SecretFile},
};

/// A larger hidden file is a history or a database, and not a login.
const LOGIN_BYTES: usize = 64 << 10;

/// The secret variables, the values in `.env` and its kin, and those in hidden files such as the stored keys.
/// The session's own mask is left as it is, so the model's commands are not affected. It blocks.
pub fn known_secrets(policy: &Policy, variables: &Variables, scanner: Scanner) -> Result<Mask> {
    let mut secrets = Vec::new();
    let Environment { withheld, excepted, .. } = Environment::new(Some(variables.clone()), policy, &[]);
    secrets
        .extend(withheld.iter().flat_map(|name| Secret::in_variable(name, &variables[name])).chain(excepted));

    let rules = Rules::new(policy, Some(Permission::ReadOnly), &[])?;
    for search in scanner.due(&rules, policy) {
        search.run()?;
    }
    let (found, known) = (Scanner::found(&rules, &scan::names(policy)), rules.temp.clone()?.known());
    for file in found.secret_files.iter().chain(&found.hidden) {
        secrets.extend(SecretFile::load(file, &known).iter().flat_map(|file| file.secrets.clone()));
    }
    let config =
        rules.repository.iter().filter_map(|found| SecretFile::read(&found.common.join("config")).ok());
    secrets.extend(config.flat_map(SecretFile::credentials));
    for path in policy.hidden.iter().map(|path| rules.cwd.join(expand_tilde(path.as_ref()))) {
        // `~/.aws` is hidden whole, and has its logins in this file.
        let file = if path.is_dir() { path.join("credentials") } else { path };
        secrets.extend(in_login(&file).unwrap_or_default());
    }

    let mut mask = Mask::default();
    secrets.iter().for_each(|secret| mask.add(secret));
    Ok(mask)
}

fn in_login(file: &Path) -> Option<Vec<Secret>> {
    let file = file.canonicalize().ok().filter(|real| real.is_file()).map(|real| (real, file));
    let (real, name) = file.and_then(|(real, named)| Some((real, named.file_name()?.to_str()?)))?;
    let bytes = SecretFile::read(&real).ok().filter(|bytes| bytes.len() <= LOGIN_BYTES)?;
    let text = String::from_utf8_lossy(&bytes).trim().to_owned();
    Some(match name {
        // Each of its lines has a provider's name, which does not show that the value is a key.
        "keys.toml" => {
            let settings = text.lines().filter_map(|line| line.split_once('='));
            let keys = settings.filter(|(name, _)| !name.contains("/url"));
            keys.filter_map(|(name, value)| {
                Some(Secret::new(name.trim(), value.split(['"', '\'']).nth(1)?.as_bytes()))
            })
            .collect()
        }
        _ if !text.contains(|c: char| c.is_whitespace() || "{:".contains(c)) => {
            vec![Secret::new(name, text.as_bytes())]
        }
        _ => SecretFile::new(bytes, |_| true).secrets,
    })
}

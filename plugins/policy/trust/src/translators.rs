//! Asks the translators of other programs' files. One whose files are not there is not started.

use std::path::{Path, PathBuf};

use dshd_sdk::{
    Context, Cx, Error, Json, Result,
    api::{
        sandbox::allow_list,
        setup::{Additions, Survey, Translation, Translator, WorkspaceFile},
    },
    kernel::{DaemonStatus, ROOT},
};

use crate::{Trust, entries};

impl Trust {
    /// What all of them give together. In safe mode that is nothing.
    pub(crate) async fn translate(&self, cx: &Cx, survey: &Survey) -> Result<Translation> {
        // Those of the root, so that no preset or workspace can hide or replace one, and with it the user's rules.
        let (cx, mut all) = (cx.within(ROOT), Translation::default());
        let translators = cx.contributions::<Translator>().await?;
        if let Some(snapshot) = &survey.trusted {
            let read: Vec<String> = translators.iter().flat_map(|it| it.data.paths.clone()).collect();
            if let Some(path) = entries::unread_hooks(snapshot, &read) {
                let why = "has hooks, and no plugin reads them; run `dshd plugin enable claude`, or `dshd trust --revoke`";
                return Err(Error::failed(format!("{} {why}", snapshot.workspace.join(path).display())));
            }
        }
        for translator in translators {
            let is_there = |path: &String| self.places(path, survey).iter().any(|place| place.exists());
            if !translator.data.paths.iter().any(is_there) || cx.call(DaemonStatus {}).await?.safe_mode {
                continue;
            }
            let Translation { entries, additions, parts, to_trust, offer } = cx
                .invoke::<Translator>(&translator.name, survey)
                .await
                .context(format_args!("`{}` cannot read its files", translator.entry))?;
            all.entries.extend(entries);
            add(&mut all.additions, additions);
            all.parts.extend(parts);
            all.to_trust.extend(to_trust);
            all.offer = all.offer.or(offer);
        }
        Ok(all)
    }

    /// The further files that they want trusted for a directory.
    pub(crate) async fn wanted_files(&self, cx: &Cx, cwd: &Path) -> Result<Vec<WorkspaceFile>> {
        let survey = Survey { cwd: Some(cwd.to_owned()), ..Survey::default() };
        Ok(self.translate(cx, &survey).await?.to_trust)
    }

    fn places(&self, path: &str, Survey { cwd, env, trusted, .. }: &Survey) -> Vec<PathBuf> {
        let (first, rest) = path.split_once('/').unwrap_or((path, ""));
        let variable = |name: &str| env.get(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let start = match (first, first.strip_prefix('$')) {
            ("~", _) => variable("HOME").or_else(std::env::home_dir),
            (_, Some("DSHD_HOME")) => Some(self.workspaces.home.clone()),
            (_, Some(name)) => variable(name),
            (_, None) => {
                let cwd = cwd.iter().flat_map(|cwd| up_to_git_root(cwd));
                return cwd
                    .chain(trusted.iter().map(|it| it.path.clone()))
                    .map(|dir| dir.join(path))
                    .collect();
            }
        };
        Vec::from_iter(start.map(|start| start.join(rest)))
    }
}

fn up_to_git_root(cwd: &Path) -> Vec<PathBuf> {
    let cwd = cwd.canonicalize().unwrap_or_else(|_| cwd.to_owned());
    let levels = cwd.ancestors().position(|dir| dir.join(".git").exists()).unwrap_or(0) + 1;
    cwd.ancestors().take(levels).map(Into::into).collect()
}

fn add(all: &mut Additions, more: Additions) {
    let Additions {
        env,
        confined_env,
        denials,
        denied_hosts,
        secret_variables,
        hidden,
        hidden_names,
        read_only,
        read_only_where_possible,
        writable,
        allowed_hosts,
        instructions,
        excluded_instructions,
        skills,
        skill_settings,
        agent_types,
        agent_type,
        limits,
    } = more;
    all.env.extend(env);
    all.confined_env.extend(confined_env);
    all.denials.extend(denials);
    all.denied_hosts.extend(denied_hosts);
    all.secret_variables.extend(secret_variables);
    all.hidden.extend(hidden);
    all.hidden_names.extend(hidden_names);
    all.read_only.extend(read_only);
    all.read_only_where_possible.extend(read_only_where_possible);
    all.writable.extend(writable);
    all.allowed_hosts = match (all.allowed_hosts.take(), allowed_hosts) {
        (Some(ours), Some(theirs)) => Some(allow_list::common(&ours, &theirs)),
        (ours, theirs) => ours.or(theirs),
    };
    all.instructions.extend(instructions);
    all.excluded_instructions.extend(excluded_instructions);
    all.skills.extend(skills);
    all.skill_settings.add(skill_settings);
    all.agent_types.extend(agent_types);
    all.agent_type = all.agent_type.take().or(agent_type);
    all.limits.extend(limits);
}

/// Of what a session gets from it. `None` if that is nothing.
pub fn digest(Translation { entries, additions, .. }: &Translation) -> Option<String> {
    let is_empty = entries.is_empty() && *additions == Additions::default();
    (!is_empty)
        .then(|| blake3::hash(Json::of(&(entries, additions)).text().as_bytes()).to_hex()[..32].to_owned())
}

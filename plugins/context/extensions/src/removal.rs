//! Removing a preset or a skill, after the user has seen what goes.

use std::{
    fs,
    path::{Path, PathBuf},
};

use dshd_preview::{default_of, require_user};
use dshd_sdk::{
    Code, Context, Cx, Error, Result,
    api::{
        extensions::{ExtensionKind, ExtensionRemoval, RemoveExtension},
        sessions::{GetState, List},
    },
    kernel::{PresetCheck, PresetList},
};

use crate::{
    Extensions,
    files::{self, stem},
    presets::Written,
};

const MAX_FILES: usize = 2_000;

/// A session's preset is known only from its whole log.
const SESSIONS_CHECKED: usize = 200;

impl Extensions {
    pub(crate) async fn remove(
        &self,
        cx: Cx,
        RemoveExtension { file, digest }: RemoveExtension,
    ) -> Result<ExtensionRemoval> {
        require_user(&cx)?;
        let _changing = self.changing.lock().await;
        let (kind, mut removal) = (self.kind_of(&file)?, ExtensionRemoval::default());
        if file.symlink_metadata().is_err() {
            return Ok(removal);
        }
        let is_skill_file = file.file_name().is_some_and(|name| name.eq_ignore_ascii_case("SKILL.md"));
        let folder = file.parent().filter(|folder| is_skill_file && *folder != self.home.join("skills"));
        let named = folder.unwrap_or(&file);
        // A folder above it may be a link into a project, so the user is shown where the files really are.
        let above = named.parent().unwrap_or(named).canonicalize().context(named.display())?;
        let top = &above.join(named.file_name().unwrap_or_default());
        let mut hasher = blake3::Hasher::new();
        for (path, found) in beneath(top)? {
            hasher.update(format!("{path:?} {} {:?}", found.len(), found.modified().ok()).as_bytes());
            removal.files.push(path);
        }
        removal.digest = hasher.finalize().to_hex()[..32].to_owned();
        let name = stem(&file);
        if kind == ExtensionKind::Preset {
            // Only a shipped preset can be extended by its own name.
            let text = format!("extends = {}", toml::Value::from(name.as_str()));
            removal.is_replaced = cx.call(PresetCheck { name: name.clone(), text }).await.is_ok();
            if !removal.is_replaced {
                self.check_unneeded(&cx, &name).await?;
            }
            if digest.is_none() {
                (removal.sessions, removal.unchecked_sessions) = sessions_of(&cx, &name).await?;
            }
        }
        let Some(digest) = digest else { return Ok(removal) };
        if digest != removal.digest {
            let message = format!("{} was changed meanwhile, so nothing was deleted", top.display());
            return Err(Error::new(Code::CONFLICT, message));
        }
        if kind == ExtensionKind::Preset
            && let Ok(Some(text)) = files::read(&file)
        {
            files::replace(&self.removed_copy(&name), &text)?;
        }
        let is_folder = top.symlink_metadata()?.is_dir();
        if is_folder { fs::remove_dir_all(top) } else { fs::remove_file(top) }.context(top.display())?;
        files::apply(&cx, kind).await;
        Ok(removal)
    }

    pub(crate) fn removed_copy(&self, preset: &str) -> PathBuf {
        self.data_dir.join(format!("removed/{preset}.toml"))
    }

    async fn check_unneeded(&self, cx: &Cx, name: &str) -> Result<()> {
        let refuse =
            |why: String| Err(Error::new(Code::CONFLICT, format!("`{name}` cannot be deleted: {why}")));
        if default_of(cx, "preset").await.as_deref() == Some(name) {
            return refuse("new sessions start with it. Make another preset the default first".into());
        }
        let extends_it = |other: &String| {
            let text = files::read(&self.preset_file(other));
            other != name
                && text.ok().flatten().is_some_and(|it| Written::of(&it).extends.as_deref() == Some(name))
        };
        let all = cx.call(PresetList {}).await?.into_iter().map(|preset| preset.name);
        match Vec::from_iter(all.filter(extends_it)).join("`, `") {
            others if others.is_empty() => Ok(()),
            others => refuse(format!("it is extended by `{others}`. Change `extends` there first")),
        }
    }
}

/// The titles of those that use the preset, and how many were not looked at.
async fn sessions_of(cx: &Cx, preset: &str) -> Result<(Vec<String>, usize)> {
    let mut sessions = cx.call(List {}).await?;
    sessions.retain(|session| session.parent.is_none() && session.damage.is_none());
    let (mut titles, mut unchecked) = (Vec::new(), sessions.len().saturating_sub(SESSIONS_CHECKED));
    for session in sessions.into_iter().take(SESSIONS_CHECKED) {
        match cx.call(GetState { session: session.id.clone() }).await {
            Ok(state) if state.settings.preset.as_deref() == Some(preset) => {
                titles.push(session.title.unwrap_or(session.id));
            }
            Ok(_) => {}
            Err(_) => unchecked += 1,
        }
    }
    Ok((titles, unchecked))
}

/// The files and links at a path or beneath it, in order. No link is followed.
fn beneath(top: &Path) -> Result<Vec<(PathBuf, fs::Metadata)>> {
    let (mut files, mut waiting) = (Vec::new(), vec![top.to_owned()]);
    while let Some(path) = waiting.pop() {
        let found = path.symlink_metadata().context(path.display())?;
        if found.is_dir() {
            for item in fs::read_dir(&path).context(path.display())? {
                waiting.push(item?.path());
            }
        } else {
            files.push((path, found));
        }
        if files.len() + waiting.len() > MAX_FILES {
            let message = format!("{} has over {MAX_FILES} files; remove it in a shell", top.display());
            return Err(Error::new(Code::LIMIT, message));
        }
    }
    files.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(files)
}

//! Reading and saving the user's own presets and skills.

use std::{
    fs,
    io::{ErrorKind, Read},
    path::{Component, Path, PathBuf},
};

use dshd_preview::require_user;
use dshd_sdk::{
    Code, Context, Cx, Error, Result,
    api::{
        extensions::{CreateExtension, ExtensionKind, ExtensionText, ReadExtension, WriteExtension},
        skills::CheckSkill,
    },
    kernel::{ConfigReload, PresetCheck},
    saved,
};
use dshd_secrets::Found;

use crate::{Extensions, text::with_whitespace_of};

const MAX_BYTES: u64 = 1 << 20;
const MAX_NAME_BYTES: usize = 64;

impl Extensions {
    pub(crate) async fn read(
        &self,
        cx: Cx,
        ReadExtension { file }: ReadExtension,
    ) -> Result<Option<ExtensionText>> {
        require_user(&cx)?;
        let is_preset = self.kind_of(&file)? == ExtensionKind::Preset;
        Ok(read(&file)?.map(|text| ExtensionText {
            digest: digest(&text),
            has_secret: is_preset && Found::in_text(&text).has_literal,
            text,
        }))
    }

    pub(crate) async fn create(
        &self,
        cx: Cx,
        CreateExtension { kind, name, text }: CreateExtension,
    ) -> Result<()> {
        require_user(&cx)?;
        let _changing = self.changing.lock().await;
        let file = self.file_of(kind, &name)?;
        let text = if text.ends_with('\n') { text } else { text + "\n" };
        if read(&file)?.as_ref() == Some(&text) {
            return Ok(());
        }
        // A new `SKILL.md` would hide a `skill.md` beside it, or the skills in the folders beneath it.
        let folder = file.parent().filter(|_| kind == ExtensionKind::Skill);
        let full = folder.filter(|it| fs::read_dir(it).is_ok_and(|mut items| items.next().is_some()));
        if let Some(taken) = full.or(file.symlink_metadata().is_ok().then_some(&*file)) {
            return Err(Error::new(
                Code::CONFLICT,
                format!("{} exists; choose another name", taken.display()),
            ));
        }
        check(&cx, kind, &file, &text).await?;
        replace(&file, &text)?;
        apply(&cx, kind).await;
        Ok(())
    }

    pub(crate) async fn write(&self, cx: Cx, change: WriteExtension) -> Result<Option<PathBuf>> {
        require_user(&cx)?;
        let _changing = self.changing.lock().await;
        let WriteExtension { file, text, digest: expected, keeps_copy } = change;
        let (kind, was) = (self.kind_of(&file)?, read(&file)?);
        let text = was.as_ref().map_or_else(|| text.clone(), |was| with_whitespace_of(was, &text));
        if was.as_ref() == Some(&text) {
            return Ok(None);
        }
        let changed = || Error::new(Code::CONFLICT, format!("{} was changed meanwhile", file.display()));
        if was.as_deref().map(digest) != expected {
            return Err(changed());
        }
        check(&cx, kind, &file, &text).await?;
        // An editor takes no lock, so look once more.
        if read(&file)? != was {
            return Err(changed());
        }
        let mut copy = None;
        if let Some(was) = was.filter(|_| keeps_copy) {
            let name = format!("{}-{}", &digest(&was)[..8], file.file_name().unwrap_or_default().display());
            replace(copy.insert(self.data_dir.join("replaced").join(name)), &was)?;
        }
        replace(&file, &text)?;
        apply(&cx, kind).await;
        Ok(copy)
    }

    fn file_of(&self, kind: ExtensionKind, name: &str) -> Result<PathBuf> {
        let is_plain = |c: char| c.is_alphanumeric() || "-_".contains(c);
        if !(1..=MAX_NAME_BYTES).contains(&name.len()) || !name.chars().all(is_plain) {
            let name: String = name.chars().take(MAX_NAME_BYTES).collect();
            return Err(Error::invalid(format!(
                "`{name}` cannot be a name; use up to {MAX_NAME_BYTES} letters, digits, `-` and `_`"
            )));
        }
        Ok(match kind {
            ExtensionKind::Preset => self.preset_file(name),
            ExtensionKind::Skill => self.home.join(format!("skills/{name}/SKILL.md")),
        })
    }

    pub(crate) fn preset_file(&self, name: &str) -> PathBuf {
        self.home.join(format!("presets/{name}.toml"))
    }

    pub(crate) fn kind_of(&self, file: &Path) -> Result<ExtensionKind> {
        kind_in(&self.home, file).ok_or_else(|| {
            let (file, home) = (file.display(), self.home.display());
            Error::new(Code::FORBIDDEN, format!("{file} is not a preset or a skill in {home}"))
        })
    }
}

fn kind_in(home: &Path, file: &Path) -> Option<ExtensionKind> {
    let inner = file.strip_prefix(home).ok()?;
    let is_plain = inner.components().all(|part| matches!(part, Component::Normal(_)));
    let extension = inner.extension().filter(|_| is_plain)?;
    if inner.parent() == Some(Path::new("presets")) && extension == "toml" {
        return Some(ExtensionKind::Preset);
    }
    (inner.starts_with("skills") && extension.eq_ignore_ascii_case("md")).then_some(ExtensionKind::Skill)
}

pub fn stem(file: &Path) -> String {
    file.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

pub fn digest(text: &str) -> String {
    blake3::hash(text.as_bytes()).to_hex()[..32].to_owned()
}

/// `None` if there is no such file.
pub fn read(file: &Path) -> Result<Option<String>> {
    let refuse = |code, why: &str| Err(Error::new(code, format!("{} {why}", file.display())));
    match file.metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        Ok(found) if !found.is_file() => return refuse(Code::FAILED, "is not a file"),
        Ok(found) if found.len() > MAX_BYTES => return refuse(Code::LIMIT, "is over 1 MiB; use an editor"),
        _ => {}
    }
    let mut bytes = Vec::new();
    saved::open(file).and_then(|mut it| it.read_to_end(&mut bytes)).context(file.display())?;
    String::from_utf8(bytes).map_or_else(
        |_| refuse(Code::FAILED, "is not UTF-8; save it as UTF-8 in an editor"),
        |text| Ok(Some(text)),
    )
}

/// A new file can be read only by its owner. Through a link, it is the link's target that is replaced.
pub fn replace(file: &Path, text: &str) -> Result<()> {
    let path = saved::links(file).last().unwrap_or_else(|| file.to_owned());
    let mode = fs::metadata(&path).map(|old| old.permissions());
    path.parent().map(fs::create_dir_all).transpose().context(path.display())?;
    saved::replace(&path, text, 0o600).context(path.display())?;
    mode.map_or(Ok(()), |mode| fs::set_permissions(&path, mode)).context(path.display())
}

async fn check(cx: &Cx, kind: ExtensionKind, file: &Path, text: &str) -> Result<()> {
    if text.len() as u64 > MAX_BYTES {
        return Err(Error::new(Code::LIMIT, "nothing was saved: the text is over 1 MiB"));
    }
    let checked = match kind {
        ExtensionKind::Preset => cx.call(PresetCheck { name: stem(file), text: text.to_owned() }).await,
        ExtensionKind::Skill => cx.call(CheckSkill { text: text.to_owned() }).await,
    };
    checked.context("nothing was saved")
}

/// The next call may use a preset before the watcher has seen it. A fault of another file does not undo the change.
pub async fn apply(cx: &Cx, kind: ExtensionKind) {
    if kind == ExtensionKind::Preset {
        cx.warn_on_error("cannot have the config read again", cx.call(ConfigReload {}).await);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_homes_presets_and_skills_can_be_reached() {
        for (file, kind) in [
            ("/h/presets/a.toml", Some(ExtensionKind::Preset)),
            ("/h/skills/pdf-v1.2/skill.md", Some(ExtensionKind::Skill)),
            ("/h/skills/group/a/SKILL.MD", Some(ExtensionKind::Skill)),
            ("/h/config.toml", None),
            ("/h/presets/../config.toml", None),
            ("/h/presets/a/b.toml", None),
            ("/h/skills/../AGENTS.md", None),
            ("/h/skills/a/run.sh", None),
            ("/h/skills.md", None),
            ("/other/skills/a/SKILL.md", None),
            ("skills/a/SKILL.md", None),
        ] {
            assert_eq!(kind_in("/h".as_ref(), file.as_ref()), kind, "{file}");
        }
    }
}

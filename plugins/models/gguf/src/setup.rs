//! The `local` service.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use dshd_sdk::{
    Code, Context, Cx, Error, Result,
    api::local::{InstallLocalModel, LocalPlan, PlanLocalModel, RemoveLocalModel},
    did_you_mean,
};
use serde::Deserialize;

use crate::{
    Environment, Gguf, NAME,
    download::Download,
    folder::{PROGRAM, link},
    gigabytes, header,
    hub::{Hub, Remote},
    sys, variable,
};

const HOW_TO_GET: &str = "\
A local model needs llama.cpp's `llama-server`, which is not on the PATH. Get it in one of these ways:
  brew install llama.cpp
  conda install -c conda-forge llama.cpp
  unpack a build from https://github.com/ggml-org/llama.cpp/releases, and add its folder to the PATH
Then run `dshd local`.";

#[derive(Deserialize)]
struct Defaults {
    model: Vec<Offer>,
}

#[derive(Deserialize)]
struct Offer {
    source: String,
    license: String,
    bytes: u64,
    memory: u64,
}

enum Source {
    Installed,
    File(PathBuf),
    Remote(Remote),
}

impl Gguf {
    pub(crate) async fn plan(
        &self,
        _: Cx,
        PlanLocalModel { source, env }: PlanLocalModel,
    ) -> Result<LocalPlan> {
        let (program, hub, memory_bytes) = (self.find_program(&env)?, Hub::new(&env)?, sys::memory_bytes());
        let (source, offer) = match source {
            Some(source) => (source, None),
            None => offer_for(memory_bytes).map(|offer| (offer.source.clone(), Some(offer)))?,
        };
        let (name, found) = self.find(&hub, &source).await?;
        let path = self.folder.model(&name)?;
        let (source, url, bytes) = match found {
            Source::Installed => (name.clone(), None, fs::metadata(&path)?.len()),
            Source::File(file) => (source, None, fs::metadata(file)?.len()),
            Source::Remote(remote) => {
                let bytes = match &offer {
                    Some(offer) => offer.bytes,
                    None => hub.describe(&remote).await?.bytes,
                };
                (remote.to_string(), Some(hub.shown_url(&remote)), bytes)
            }
        };
        Ok(LocalPlan {
            model: format!("{NAME}/{name}"),
            source,
            path: path.display().to_string(),
            program: program.display().to_string(),
            url,
            bytes,
            memory_bytes,
            license: offer.map(|offer| offer.license),
        })
    }

    pub(crate) async fn install(&self, cx: Cx, asked: InstallLocalModel) -> Result<String> {
        let InstallLocalModel { source, bytes, env } = asked;
        let (program, hub) = (self.find_program(&env)?, Hub::new(&env)?);
        let (name, found) = self.find(&hub, &source).await?;
        match found {
            Source::Installed => {}
            Source::File(file) => link(&file, &self.folder.model(&name)?)?,
            Source::Remote(remote) => {
                let described = hub.describe(&remote).await?;
                if described.bytes > bytes.saturating_add(bytes / 8) {
                    return Err(Error::failed(format!(
                        "the file has {}, and not {}; to get it all the same, run `dshd local {source}`",
                        gigabytes(described.bytes),
                        gigabytes(bytes)
                    )));
                }
                Download { cx: &cx, hub: &hub, remote: &remote, described }.to(&self.folder, &name).await?;
            }
        }
        self.folder.choose_program(&program)?;
        Ok(format!("{NAME}/{name}"))
    }

    pub(crate) async fn remove(&self, _: Cx, RemoveLocalModel { model }: RemoveLocalModel) -> Result<String> {
        let name = without_provider(&model);
        let path = self.folder.model(name)?;
        let mut files = self.folder.parts(name);
        let whole = [path.clone(), self.folder.source(name)];
        files.extend(whole.into_iter().filter(|file| file.symlink_metadata().is_ok()));
        if files.is_empty() {
            let hint = did_you_mean(name, self.folder.models());
            return Err(Error::new(Code::NOT_FOUND, format!("there is no local model `{name}`{hint}")));
        }
        files.iter().try_for_each(|file| fs::remove_file(file).context(file.display()))?;
        // The disk is free only once the server lets go of the file.
        let server = self.server.lock().await.take_if(|server| server.has_loaded(&path));
        if let Some(server) = server {
            server.stop().await;
        }
        Ok(format!("{NAME}/{name}"))
    }

    /// The model's name, and where it comes from.
    async fn find(&self, hub: &Hub<'_>, source: &str) -> Result<(String, Source)> {
        let name_of =
            |file: &str| file.rsplit('/').next().unwrap_or(file).trim_end_matches(".gguf").to_owned();
        let installed = |name: &str| fs::canonicalize(self.folder.model(name).ok()?).ok();
        if installed(without_provider(source)).is_some() {
            return Ok((without_provider(source).to_owned(), Source::Installed));
        }
        if !source.starts_with('/') {
            let remote = hub.find(source).await?;
            let name = name_of(&remote.file);
            let is_same = || fs::read_to_string(self.folder.source(&name)).ok() == Some(remote.to_string());
            return match installed(&name) {
                None => Ok((name, Source::Remote(remote))),
                Some(_) if is_same() => Ok((name, Source::Installed)),
                Some(_) => Err(name_is_taken(&name)),
            };
        }
        let (name, file) = (name_of(source), fs::canonicalize(source).context(source)?);
        if !file.is_file() {
            return Err(Error::invalid(format!("{source} is not a file")));
        }
        header::window(&file).context(source)?;
        match installed(&name) {
            None => Ok((name, Source::File(file))),
            Some(known) if known == file => Ok((name, Source::Installed)),
            Some(_) => Err(name_is_taken(&name)),
        }
    }

    fn find_program(&self, env: &Environment) -> Result<PathBuf> {
        let is_program = |path: &Path| {
            path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
        };
        if let Some(program) = &self.config.program {
            let wrong = format!("`program` of `gguf` is {}, which is not a program", program.display());
            return if is_program(program) { Ok(program.clone()) } else { Err(Error::invalid(wrong)) };
        }
        let folders = std::env::split_paths(variable(env, "PATH").unwrap_or_default());
        let on_path = folders.filter(|folder| folder.is_absolute()).map(|folder| folder.join(PROGRAM));
        let found = on_path.chain(self.folder.program()).find(|path| is_program(path));
        found.ok_or_else(|| Error::new(Code::NOT_FOUND, HOW_TO_GET))
    }
}

fn name_is_taken(name: &str) -> Error {
    Error::new(
        Code::CONFLICT,
        format!("another model is called {name}; first run `dshd local --remove {name}`"),
    )
}

fn without_provider(model: &str) -> &str {
    model.strip_prefix(NAME).and_then(|rest| rest.strip_prefix('/')).unwrap_or(model)
}

fn offer_for(memory: Option<u64>) -> Result<Offer> {
    let mut offers = toml::from_str::<Defaults>(include_str!("defaults.toml"))?.model;
    let best = offers.iter().rposition(|offer| offer.memory <= memory.unwrap_or(0));
    Ok(offers.swap_remove(best.unwrap_or(0)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn more_memory_gets_a_larger_model_that_takes_at_most_half_of_it() {
        let sizes = [8, 16, 64].map(|gibibytes: u64| {
            let bytes = offer_for(Some(gibibytes << 30)).unwrap().bytes;
            assert!(bytes <= gibibytes << 29, "{gibibytes} GiB");
            bytes
        });
        assert!(sizes.is_sorted_by(|smaller, larger| smaller < larger), "{sizes:?}");
        assert_eq!(offer_for(None).unwrap().bytes, sizes[0]);
    }
}

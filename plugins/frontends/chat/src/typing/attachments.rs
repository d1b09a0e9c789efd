//! The images that go with a message. Any other file that it names is for the agent to read.

use std::{
    fs,
    path::{Path, PathBuf},
};

use dshd_frontend::{
    input::{check_image, image_data},
    sessions::{in_scope, is_readable},
};
use dshd_sdk::{
    Error, Result,
    api::{
        content::Block,
        fs::{FileKind, ReadFile, Stat},
        images::PutImage,
        llm::{Model, Resolve},
        sessions::GetState,
    },
    client::Session,
    did_you_mean,
    home::expand_tilde,
};

use crate::typing::mentions::Form;

/// The most images in one message.
const IMAGES: usize = 20;

pub struct Wanted {
    pub path: String,
    pub form: Form,
    /// It is in a long paste, whose text is seldom about the user's files.
    pub is_pasted: bool,
}

#[derive(Default)]
pub struct Attachments {
    pub images: Vec<Block>,
    /// A path and a cause, for each image that the user meant to attach and that cannot be.
    pub refused: Vec<String>,
    /// The same for each path that may not have been meant as an attachment.
    pub passed_over: Vec<String>,
}

enum Place {
    Here(PathBuf),
    /// On the machine of a remote session.
    There {
        size: u64,
    },
}

/// Checks, reads and stores each image.
pub async fn attach(session: &Session, wanted: Vec<Wanted>) -> Result<Attachments> {
    let mut done = Attachments::default();
    if wanted.is_empty() {
        return Ok(done);
    }
    let state = session.call(GetState { session: session.id().to_owned() }).await?;
    let (scope, is_remote) = (in_scope(session).await?, state.settings.remote.is_some());
    // With no model, the turn says what is wrong.
    let model = scope.call(Resolve { model: state.settings.model, env: None }).await.ok();
    let paths = wanted.iter().map(|image| image.path.clone()).collect();
    let mut far = if is_remote { scope.call(Stat { paths }).await? } else { Vec::new() }.into_iter();

    for (number, Wanted { path, form, is_pasted }) in wanted.into_iter().enumerate() {
        let local = match expand_tilde(Path::new(&path)) {
            path if is_remote => Some(path).filter(|path| path.is_absolute()),
            path => Some(Path::new(&state.cwd).join(path)),
        };
        let here = local.clone().filter(|path| path.is_file()).map(Place::Here);
        let there = far.next().flatten().filter(|found| found.kind == FileKind::File);
        let there = there.map(|found| Place::There { size: found.size });
        // `@` completes the workspace's paths, and a drop comes from the terminal's machine.
        let place = if form == Form::At { there.or(here) } else { here.or(there) };
        let stored = match place {
            None if is_pasted => continue,
            None if form == Form::Bare => {
                done.passed_over.push(format!("{path}: there is no such file"));
                continue;
            }
            None => {
                let nearest = local.filter(|_| number < IMAGES).and_then(|path| nearest(&path));
                Err(Error::invalid(format!("there is no such file{}", nearest.unwrap_or_default())))
            }
            Some(_) if done.images.len() == IMAGES => {
                Err(Error::invalid(format!("a message can have at most {IMAGES} images")))
            }
            Some(place) => store(session, model.as_ref(), &path, place).await,
        };
        match stored {
            Ok(image) => done.images.push(image),
            Err(error) => done.refused.push(format!("{path}: {}", error.message)),
        }
    }
    Ok(done)
}

/// Fails if the model is known to take no images.
pub fn check_model(model: Option<&Model>) -> Result<()> {
    match model.filter(|model| !model.images) {
        Some(model) => Err(Error::invalid(format!("{} takes no images; choose another /model", model.name))),
        None => Ok(()),
    }
}

/// Each is stored by itself, so that an error has its file's name, and many do not make one large call.
async fn store(session: &Session, model: Option<&Model>, path: &str, place: Place) -> Result<Block> {
    check_model(model)?;
    let (file, size) = match &place {
        Place::Here(file) => (file.as_path(), file.metadata()?.len()),
        Place::There { size } => (Path::new(path), *size),
    };
    check_image(file, size)?;
    if !is_readable(session, file).await? {
        return Err(Error::invalid("your settings keep it from the agent"));
    }
    let scope = in_scope(session).await?;
    let bytes = match place {
        Place::Here(file) => tokio::fs::read(file).await?,
        Place::There { .. } => scope.call(ReadFile { path: path.to_owned() }).await?.data.0,
    };
    Ok(Block::Image(scope.call(PutImage { data: image_data(&bytes) }).await?.image))
}

fn nearest(missing: &Path) -> Option<String> {
    let beside = fs::read_dir(missing.parent()?).ok()?.flatten();
    Some(did_you_mean(missing.file_name()?.to_str()?, beside.flat_map(|it| it.file_name().into_string())))
}

//! The images that a message names with `@`, for a frontend that has no files of its own.

use std::collections::HashSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use dshd_mentions::Form;
use dshd_sdk::{
    Cx, Error, Result,
    api::{
        commands::{FindNamedImages, NamedImages},
        content::Image,
        fs::{FileKind, Info, ReadFile, Stat},
        images::PutImage,
        llm::Resolve,
        sessions::GetState,
    },
};

/// The most images that one message can name, and the largest.
const IMAGES: usize = 20;
const IMAGE_BYTES: u64 = 16 << 20;

pub async fn named(cx: &Cx, FindNamedImages { session, text }: FindNamedImages) -> Result<NamedImages> {
    let model = cx.call(GetState { session }).await?.settings.model;
    // With no model, the turn says what is wrong.
    let model = cx.call(Resolve { model, env: None }).await.ok();
    let text_only_model = model.filter(|model| !model.images).map(|model| model.name);
    let mut named = NamedImages { text_only_model, ..NamedImages::default() };

    let mut seen = HashSet::new();
    let mentions = dshd_mentions::images(&text).into_iter().filter(|mention| mention.form == Form::At);
    let mut paths: Vec<_> =
        mentions.map(|mention| mention.path).filter(|path| seen.insert(path.clone())).collect();
    if let Some(path) = paths.get(IMAGES) {
        named.refused.push(format!("{path}: a message can name at most {IMAGES} images"));
        paths.truncate(IMAGES);
    }
    for path in paths {
        let stored = match &named.text_only_model {
            Some(model) => Err(Error::invalid(format!("{model} takes no images"))),
            None => store(cx, &path).await,
        };
        match stored {
            Ok(image) => named.images.push(image),
            Err(error) => named.refused.push(format!("{path}: {}", error.message)),
        }
    }
    Ok(named)
}

/// `fs` refuses a file that the session's settings hide from the agent.
async fn store(cx: &Cx, path: &str) -> Result<Image> {
    let found = cx.call(Stat { paths: vec![path.to_owned()] }).await?.pop().flatten();
    let Some(Info { kind: FileKind::File, size, .. }) = found else {
        return Err(Error::invalid("there is no such file"));
    };
    if size > IMAGE_BYTES {
        return Err(Error::invalid(format!("it is larger than {} MiB; scale it down", IMAGE_BYTES >> 20)));
    }
    let data = BASE64_STANDARD.encode(cx.call(ReadFile { path: path.to_owned() }).await?.data.0);
    Ok(cx.call(PutImage { data }).await?.image)
}

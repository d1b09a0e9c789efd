//! What the user gives the agent besides typed words: piped text, and images.

use std::{path::Path, time::Duration};

use base64::prelude::{BASE64_STANDARD, Engine};
use dshd_mentions::image_type;
use dshd_sdk::{
    Context, Error, Result,
    api::content::{Block, Image},
};
use tokio::io::AsyncReadExt;

use crate::terminal::complain;

/// The most that a task can hold. With its escapes and images it must fit in one message.
pub const INPUT_BYTES: u64 = 16 << 20;

/// All of standard input.
pub async fn piped() -> Result<String> {
    let mut bytes = Vec::new();
    let mut input = tokio::io::stdin().take(INPUT_BYTES + 1);
    let reminder = tokio::spawn(async {
        tokio::time::sleep(Duration::from_secs(3)).await;
        complain("waiting for standard input to end; if there is none to come, add `< /dev/null`");
    });
    input.read_to_end(&mut bytes).await.context("standard input")?;
    reminder.abort();
    check_text(bytes.len()).context("standard input")?;
    let (text, false) = encoding_rs::UTF_8.decode_with_bom_removal(&bytes) else {
        let why = "standard input is not UTF-8 text; convert it with iconv, or name its file in the task";
        return Err(Error::invalid(why));
    };
    Ok(text.trim_end().replace("\r\n", "\n"))
}

/// An image file, as a part of a message.
pub fn image(path: &Path) -> Result<Block> {
    let media_type = check_image(path, path.metadata()?.len())?;
    let data = Some(image_data(&std::fs::read(path)?));
    Ok(Block::Image(Image { media_type: media_type.to_owned(), data, id: None }))
}

/// The media type of an image with this name and size, if it can be sent.
pub fn check_image(path: &Path, bytes: u64) -> Result<&'static str> {
    let media_type =
        image_type(path).ok_or_else(|| Error::invalid("an image must be PNG, JPEG, WebP or GIF"))?;
    within_limit(bytes, "scale it down")?;
    Ok(media_type)
}

/// Fails if a text of this size cannot be sent.
pub fn check_text(bytes: usize) -> Result<()> {
    within_limit(bytes as u64, "name a file in the task instead")
}

/// An image's bytes, as a message holds them.
pub fn image_data(bytes: &[u8]) -> String {
    BASE64_STANDARD.encode(bytes)
}

fn within_limit(bytes: u64, remedy: &str) -> Result<()> {
    if bytes > INPUT_BYTES {
        return Err(Error::invalid(format!("it is larger than {} MiB; {remedy}", INPUT_BYTES >> 20)));
    }
    Ok(())
}

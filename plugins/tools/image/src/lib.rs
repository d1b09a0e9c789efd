//! The `read_image` tool.

use base64::prelude::{BASE64_STANDARD, Engine};
use dshd_sdk::{
    Context, Cx, Declare, NoConfig, Plugin, Result, Shown, ToolKind,
    api::{
        content::Block,
        fs::ReadFile,
        images::{PutImage, StoredImage},
    },
    kernel::Initialize,
    tool,
};

pub struct ReadImage;

impl Plugin for ReadImage {
    type Config = NoConfig;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe("The read_image tool").inject(&["fs", "images"]).seamless().lazy().add(read_image);
    }

    async fn initialize(_: NoConfig, _: Initialize) -> Result<Self> {
        Ok(Self)
    }
}

/// Look at a PNG, JPEG, WebP or GIF file.
#[tool(read_only, category = "files", kind = ToolKind::Read, path = "file_path")]
async fn read_image(cx: Cx, file_path: String) -> Result<Shown<StoredImage>> {
    let file = cx.call(ReadFile { path: file_path.clone() }).await?;
    let stored = cx.call(PutImage { data: BASE64_STANDARD.encode(file.data.0) }).await.context(&file_path)?;
    let ([width, height], [shown_width, shown_height]) = (stored.original_size, stored.size);
    let mut text = format!("{file_path}: {width}x{height} pixels");
    if stored.size != stored.original_size {
        text += &format!(", shown at {shown_width}x{shown_height}");
    }
    let mut shown = Shown::new(stored.clone(), text);
    shown.content.push(Block::Image(stored.image));
    Ok(shown)
}

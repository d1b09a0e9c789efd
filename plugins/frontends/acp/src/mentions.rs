//! An editor sends the content of a file that the user mentions, without knowing what the agent may read.

use dshd_frontend::sessions::is_readable;
use dshd_sdk::{Result, client::Session};

use crate::schema::Content;

/// The model is told why it has no content.
pub async fn drop_denied(session: &Session, prompt: &mut [Content]) -> Result<()> {
    for content in prompt {
        if let Content::Resource { resource } = content
            && let Some(path) = url::Url::parse(&resource.uri).ok().and_then(|url| url.to_file_path().ok())
            && !is_readable(session, &path).await?
        {
            resource.text = Some("[Left out: the user's settings keep this file from you.]".to_owned());
        }
    }
    Ok(())
}

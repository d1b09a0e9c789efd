//! What kind of file a path is, and as much of it as can be shown at once.

use base64::prelude::{BASE64_STANDARD, Engine};
use dshd_sdk::{
    Code, Cx, Result,
    api::{
        fs::{FileKind, Info, ReadFile, ReadLines, Stat},
        sandbox::GetPolicy,
        user_files::{UserFile, UserFileKind, UserFilePart},
    },
};
use wildmatch::WildMatch;

use crate::text::{PLACEHOLDER, Text};

/// A text that passes one of these is shown in parts, and cannot be edited.
const WHOLE_BYTES: u64 = 1 << 20;
const WHOLE_LINE_BYTES: usize = 50_000;

const PART_LINES: usize = 5000;
const PART_LINE_CHARS: usize = 2000;

const IMAGE_BYTES: u64 = 8 << 20;

pub async fn open(cx: &Cx, path: String, from: u64) -> Result<UserFile> {
    let Some(Info { path, kind, size, modified }) = stat(cx, &path).await? else {
        // Reading says whether it is missing or hidden. If it works, the file has just been made.
        cx.call(ReadFile { path: path.clone() }).await?;
        return Err(dshd_sdk::Error::new(Code::AGAIN, format!("{path} is being changed; open it again")));
    };
    let mut file = UserFile {
        path,
        kind: UserFileKind::Binary,
        size,
        modified,
        version: None,
        text: None,
        format: Vec::new(),
        part: None,
        image: None,
        may_hold_secrets: false,
        has_placeholders: false,
    };
    let whole_bytes = if media_type(&file.path).is_some() { IMAGE_BYTES } else { WHOLE_BYTES };
    match kind {
        FileKind::Directory => file.kind = UserFileKind::Folder,
        FileKind::Other => file.kind = UserFileKind::Other,
        FileKind::File if size > whole_bytes => read_part(cx, &mut file, from).await?,
        FileKind::File => read_whole(cx, &mut file, from).await?,
    }
    file.has_placeholders = file.text.as_ref().is_some_and(|text| text.contains(PLACEHOLDER));
    file.may_hold_secrets = file.has_placeholders || has_secret_name(cx, &file.path).await;
    Ok(file)
}

async fn stat(cx: &Cx, path: &str) -> Result<Option<Info>> {
    Ok(cx.call(Stat { paths: vec![path.to_owned()] }).await?.pop().flatten())
}

async fn read_whole(cx: &Cx, file: &mut UserFile, from: u64) -> Result<()> {
    let contents = cx.call(ReadFile { path: file.path.clone() }).await?;
    let (bytes, media_type) = (contents.data.0, media_type(&file.path));
    file.image = media_type.map(|kind| format!("data:{kind};base64,{}", BASE64_STANDARD.encode(&bytes)));
    let fits = bytes.len() as u64 <= WHOLE_BYTES
        && bytes.split(|byte| *byte == b'\n').all(|line| line.len() <= WHOLE_LINE_BYTES);
    match Text::decode(&bytes) {
        Some(text) if fits && media_type.is_none_or(|kind| kind.ends_with("xml")) => {
            (file.kind, file.format) = (UserFileKind::Text, text.format());
            (file.text, file.version) = (Some(text.shown), Some(contents.version));
        }
        _ if media_type.is_some() => file.kind = UserFileKind::Image,
        None if bytes.contains(&0) => {}
        None if fits => {
            let text = String::from_utf8_lossy(&bytes).replace("\r\n", "\n");
            (file.kind, file.text) = (UserFileKind::UnknownEncoding, Some(text));
        }
        _ => read_part(cx, file, from).await?,
    }
    Ok(())
}

async fn read_part(cx: &Cx, file: &mut UserFile, from: u64) -> Result<()> {
    let (path, from) = (file.path.clone(), from.max(1));
    let max_bytes = WHOLE_BYTES as usize;
    let call = ReadLines { path, from, max_lines: PART_LINES, max_line_chars: PART_LINE_CHARS, max_bytes };
    let read = match cx.call(call).await {
        // It is binary.
        Err(error) if error.code == Code::INVALID_PARAMS => return Ok(()),
        read => read?,
    };
    let cut_lines = read.lines.iter().filter(|line| line.cut).count() as u64;
    file.part = Some(UserFilePart { from, lines: read.lines.len() as u64, total: read.total, cut_lines });
    let lines = read.lines.into_iter().map(|line| line.text + if line.cut { "…" } else { "" });
    (file.kind, file.text) = (UserFileKind::Part, Some(Vec::from_iter(lines).join("\n")));
    Ok(())
}

async fn has_secret_name(cx: &Cx, path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or_default();
    let Ok(policy) = cx.call(GetPolicy {}).await else { return true };
    policy
        .secret_names
        .iter()
        .chain(&policy.hidden_names)
        .any(|pattern| WildMatch::new(pattern).matches(name))
}

fn media_type(path: &str) -> Option<&'static str> {
    Some(match path.rsplit_once('.')?.1.to_ascii_lowercase().as_str() {
        "avif" => "image/avif",
        "bmp" => "image/bmp",
        "gif" => "image/gif",
        "ico" => "image/x-icon",
        "jpeg" | "jpg" => "image/jpeg",
        "png" => "image/png",
        "svg" => "image/svg+xml",
        "webp" => "image/webp",
        _ => return None,
    })
}

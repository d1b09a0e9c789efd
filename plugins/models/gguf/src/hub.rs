//! Hugging Face, or the mirror that `HF_ENDPOINT` names.

use std::fmt;

use dshd_model_http::{client_builder, innermost_cause, join, proxied, without_secrets};
use dshd_sdk::{Code, Context, Error, Result, api::llm::Endpoint};
use reqwest::{Method, Response, StatusCode, Url, header};
use serde::Deserialize;

use crate::{Environment, variable};

const HUB: &str = "https://huggingface.co";
const USUAL_QUANTIZATION: &str = "Q4_K_M";
const REDIRECTS: usize = 8;
const CONNECT_MS: u64 = 20_000;
const IDLE_MS: u64 = 60_000;

/// The header in which the hub gives a file's digest, when it redirects to its storage.
const LINKED_ETAG: &str = "x-linked-etag";

pub struct Hub<'a> {
    base: Url,
    env: &'a Environment,
}

/// A file in a repository.
#[derive(Debug, PartialEq)]
pub struct Remote {
    pub repository: String,
    pub file: String,
}

impl fmt::Display for Remote {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}/{}", self.repository, self.file)
    }
}

pub struct Described {
    pub bytes: u64,
    /// SHA-256, in hex.
    pub digest: String,
}

impl<'a> Hub<'a> {
    pub fn new(env: &'a Environment) -> Result<Self> {
        let base = Url::parse(variable(env, "HF_ENDPOINT").unwrap_or(HUB)).ok();
        let base = base.filter(|url| matches!(url.scheme(), "http" | "https"));
        let base =
            base.ok_or_else(|| Error::invalid(format!("HF_ENDPOINT must be a whole URL, such as {HUB}")))?;
        Ok(Self { base, env })
    }

    /// The file that `OWNER/REPOSITORY[:QUANTIZATION]` or `OWNER/REPOSITORY/FILE.gguf` means. Only the first
    /// form uses the network.
    pub async fn find(&self, source: &str) -> Result<Remote> {
        let source = source.trim_start_matches("https://").trim_start_matches("huggingface.co/");
        let source =
            source.trim_start_matches("hf.co/").replace("/resolve/main/", "/").replace("/blob/main/", "/");
        let (path, quantization) = source.split_once(':').unwrap_or((source.as_str(), USUAL_QUANTIZATION));
        let parts: Vec<_> = path.split('/').collect();
        let is_plain = parts.iter().all(|part| !part.is_empty() && !part.starts_with('.'));
        let remote = match parts.as_slice() {
            [_, _] if is_plain && !path.ends_with(".gguf") => Remote {
                repository: path.to_owned(),
                file: pick(path, self.files(path).await?, quantization)?,
            },
            [_, _, _, ..] if is_plain && source.ends_with(".gguf") => {
                Remote { repository: parts[..2].join("/"), file: parts[2..].join("/") }
            }
            _ => {
                return Err(Error::invalid(format!(
                    "`{source}` is not a file, an installed model or a repository; write OWNER/REPOSITORY, \
                     OWNER/REPOSITORY:Q8_0 or OWNER/REPOSITORY/FILE.gguf"
                )));
            }
        };
        if is_split(&remote.file) {
            let message =
                format!("{} is one of several parts; serve such a model with llama-server", remote.file);
            return Err(Error::invalid(message));
        }
        Ok(remote)
    }

    /// It has no password, so it can be shown.
    pub fn shown_url(&self, remote: &Remote) -> String {
        without_secrets(&self.file_url(remote))
    }

    pub async fn describe(&self, remote: &Remote) -> Result<Described> {
        let response = self.send(Method::HEAD, self.file_url(remote), None).await?;
        let first = |names: [&str; 2]| names.into_iter().find_map(|name| text(&response, name));
        let bytes = first(["x-linked-size", "content-length"]).and_then(|bytes| bytes.parse().ok());
        let digest = first([LINKED_ETAG, "etag"]).map(|tag| tag.trim_start_matches("W/").trim_matches('"'));
        match (bytes, digest.filter(|it| it.len() == 64 && it.bytes().all(|byte| byte.is_ascii_hexdigit()))) {
            (Some(bytes), Some(digest)) => Ok(Described { bytes, digest: digest.to_lowercase() }),
            _ => Err(Error::failed(format!(
                "{} gives no size and SHA-256, so a download could not be verified; get the file yourself, and \
                 give `dshd local` its path",
                self.shown_url(remote)
            ))),
        }
    }

    /// The file from an offset on. A server may send all of it instead, with the status 200.
    pub async fn read(&self, remote: &Remote, offset: u64) -> Result<Response> {
        self.send(Method::GET, self.file_url(remote), Some(offset).filter(|offset| *offset > 0)).await
    }

    async fn files(&self, repository: &str) -> Result<Vec<String>> {
        #[derive(Deserialize)]
        struct Entry {
            path: String,
        }
        let mut url = join(&self.base, &format!("api/models/{repository}/tree/main"));
        url.set_query(Some("recursive=true"));
        let body = self.send(Method::GET, url, None).await?.bytes().await;
        let entries = serde_json::from_slice::<Vec<Entry>>(&body.map_err(cause)?);
        let entries = entries.context(format_args!("cannot read the list of the files of {repository}"))?;
        Ok(entries.into_iter().map(|entry| entry.path).collect())
    }

    /// It follows redirects itself, since the token is for the hub alone, and each host has its own proxy.
    async fn send(&self, method: Method, mut url: Url, offset: Option<u64>) -> Result<Response> {
        let asked = without_secrets(&url);
        for _ in 0..REDIRECTS {
            let settings =
                proxied(url.as_str(), self.env, Endpoint { idle_ms: IDLE_MS, ..Endpoint::default() });
            let client =
                client_builder(&url, &settings, CONNECT_MS)?.build().context("cannot set up HTTP")?;
            let mut request = client.request(method.clone(), url.clone());
            if let Some(token) = variable(self.env, "HF_TOKEN").filter(|_| url.origin() == self.base.origin())
            {
                request = request.bearer_auth(token);
            }
            if let Some(offset) = offset {
                request = request.header(header::RANGE, format!("bytes={offset}-"));
            }
            let response = request.send().await.map_err(|error| {
                let remedy = "check the network, HTTPS_PROXY and HF_ENDPOINT";
                Error::failed(format!("cannot reach {}: {}; {remedy}", without_secrets(&url), cause(error)))
            })?;
            let status = response.status();
            let is_described = method == Method::HEAD && text(&response, LINKED_ETAG).is_some();
            match (status, text(&response, "location")) {
                _ if status.is_success() || (status.is_redirection() && is_described) => return Ok(response),
                (_, Some(location)) if status.is_redirection() => url = url.join(location)?,
                (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN | StatusCode::NOT_FOUND, _) => {
                    let remedy = "check the name, and set HF_TOKEN if the repository is private or gated";
                    return Err(Error::new(Code::NOT_FOUND, format!("{asked} answered {status}; {remedy}")));
                }
                _ => return Err(Error::failed(format!("{asked} answered {status}"))),
            }
        }
        Err(Error::failed(format!("{asked} redirects too often")))
    }

    fn file_url(&self, Remote { repository, file }: &Remote) -> Url {
        join(&self.base, &format!("{repository}/resolve/main/{file}"))
    }
}

/// The innermost cause, which has no URL: that of a download is signed.
pub fn cause(error: reqwest::Error) -> Error {
    Error::failed(innermost_cause(&error.without_url()))
}

fn pick(repository: &str, mut files: Vec<String>, quantization: &str) -> Result<String> {
    // A projector is the part of a model that reads images.
    files.retain(|file| file.ends_with(".gguf") && !file.contains("mmproj") && !is_split(file));
    let ends = ['-', '.', '_'].map(|before| format!("{before}{quantization}.gguf").to_lowercase());
    let has_it = |file: &&String| ends.iter().any(|end| file.to_lowercase().ends_with(end));
    match (files.iter().filter(has_it).min_by_key(|file| file.len()), files.as_slice()) {
        (Some(file), _) => Ok(file.clone()),
        (None, [only]) if quantization == USUAL_QUANTIZATION => Ok(only.clone()),
        (None, []) => Err(Error::invalid(format!("{repository} has no model in one GGUF file"))),
        (None, _) => Err(Error::invalid(format!(
            "{repository} has no {quantization}; name one of its files, as {repository}/FILE: {}",
            files.join(", ")
        ))),
    }
}

/// As in `model-00001-of-00003.gguf`.
fn is_split(file: &str) -> bool {
    let count = file.trim_end_matches(".gguf").rsplit_once("-of-").map(|(_, count)| count);
    count.is_some_and(|count| count.len() == 5 && count.parse::<u32>().is_ok())
}

fn text<'a>(response: &'a Response, header: &str) -> Option<&'a str> {
    response.headers().get(header)?.to_str().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repositorys_file_is_picked_by_its_quantization() {
        let many = [
            "README.md",
            "m-UD-Q4_K_M.gguf",
            "m-Q4_K_M.gguf",
            "m.q8_0.gguf",
            "m-BF16.gguf",
            "mmproj-F16.gguf",
        ];
        for (files, quantization, expected) in [
            (&many[..], "Q4_K_M", Ok("m-Q4_K_M.gguf")),
            (&many, "Q8_0", Ok("m.q8_0.gguf")),
            (&many, "F16", Err("has no F16; name one of its files")),
            (&["only.gguf"], "Q4_K_M", Ok("only.gguf")),
            (
                &["model.safetensors", "m-Q4_K_M-00001-of-00002.gguf"],
                "Q4_K_M",
                Err("no model in one GGUF file"),
            ),
        ] {
            match (pick("a/b", files.iter().map(|file| (*file).to_owned()).collect(), quantization), expected)
            {
                (Ok(file), Ok(expected)) => assert_eq!(file, expected),
                (Err(error), Err(part)) => assert!(error.message.contains(part), "{error}"),
                (found, _) => panic!("{quantization}: {found:?}"),
            }
        }
    }
}

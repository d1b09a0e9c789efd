//! Runs TypeScript in Node, with no build step and nothing written to the disk. Node's hooks
//! (`plugin-sdk-ts/src/loader.ts`) call back into this executable for each module.

use std::{
    collections::BTreeMap,
    env,
    fs::{self, File},
    io::{self, Write},
    os::{fd::IntoRawFd, unix::process::CommandExt},
    path::{self, Path, PathBuf},
    process::{Command, ExitCode},
};

use base64::{Engine, engine::general_purpose::STANDARD};
use dshd_sdk::{Context, Error, Json, Result, wire};
use nix::unistd;

use super::sdks::TYPESCRIPT;

/// `dshd typescript PATH [--manifest]` becomes the plugin at that path.
pub const LAUNCHER: &str = "typescript";

/// `dshd strip-types [FILE]` prints the file as JavaScript, or all the SDK's modules as a JSON object.
pub const STRIPPER: &str = "strip-types";

/// The `Job` of `plugin-sdk-ts/src/main.ts`.
#[wire]
#[serde(tag = "kind")]
enum Job {
    Manifest(Launched),
    Serve(Launched),
    Scripts { files: Vec<PathBuf> },
}

#[wire]
struct Launched {
    name: String,
    file: PathBuf,
    input: i32,
    output: i32,
}

/// The part of a `package.json` that matters here.
#[wire]
#[derive(Default)]
#[serde(default)]
pub struct Package {
    main: Option<PathBuf>,
    pub dependencies: BTreeMap<String, String>,
    pub dev_dependencies: BTreeMap<String, String>,
    pub scripts: BTreeMap<String, String>,
}

impl Package {
    pub fn of(folder: &Path) -> Result<Self> {
        let path = folder.join("package.json");
        if !path.exists() {
            return Ok(Self::default());
        }
        let text = fs::read_to_string(&path).context(path.display())?;
        serde_json::from_str(text.trim_start_matches('\u{feff}')).context(path.display())
    }
}

pub fn launch(path: &Path, manifest_only: bool) -> Result<ExitCode> {
    let path = path::absolute(path)?;
    let (name, file) =
        if path.is_dir() { (path.file_name(), main_of(&path)?) } else { (path.file_stem(), path.clone()) };
    let name = name.unwrap_or_default().to_string_lossy().into_owned();
    let (input, output) = (unistd::dup(io::stdin())?.into_raw_fd(), unistd::dup(io::stdout())?.into_raw_fd());
    unistd::dup2_stdin(File::open("/dev/null")?)?;
    unistd::dup2_stdout(io::stderr())?;
    let launched = Launched { name, file, input, output };
    let job = if manifest_only { Job::Manifest(launched) } else { Job::Serve(launched) };
    Err(exec_node(&mut node(&job)?)).context(path.display())
}

/// Runs the files in one process. Their tests, if they have any, report in words.
pub fn run_scripts(files: Vec<PathBuf>, arguments: &[String]) -> Result<ExitCode> {
    // Node takes the first for the script's name, so the others are where a script looks for them.
    let first = files.first().cloned().unwrap_or_default();
    let mut node = node(&Job::Scripts { files })?;
    Err(exec_node(node.args(["--test-reporter=spec", "--"]).arg(first).args(arguments)))
}

pub fn strip(file: &Path) -> Result<ExitCode> {
    let stripped = if file.as_os_str().is_empty() {
        let modules = TYPESCRIPT.files().map(|module| Ok((module.path(), sdk_module(module.path())?)));
        Ok(Json::of(&modules.collect::<Result<BTreeMap<_, _>>>()?).text().to_owned())
    } else {
        let source = fs::read_to_string(file).context(file.display());
        source.and_then(|source| {
            dshd_strip::module(&source).map_err(|error| Error::failed(format!("{}:{error}", file.display())))
        })
    };
    // The loader passes the error on as it is, so it goes without this program's name.
    match &stripped {
        Ok(text) => io::stdout().write_all(text.as_bytes())?,
        Err(error) => write!(io::stderr(), "{error}")?,
    }
    Ok(if stripped.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

pub fn main_of(folder: &Path) -> Result<PathBuf> {
    let main = Package::of(folder)?.main;
    let candidates = main.map_or_else(
        || ["index.ts", "src/index.ts", "index.js"].map(PathBuf::from).into(),
        |main| vec![main],
    );
    candidates.iter().map(|file| folder.join(file)).find(|file| file.is_file()).ok_or_else(|| {
        let missing = folder.join(&candidates[0]);
        Error::failed(format!("there is no {}; add it, or set `main` in package.json", missing.display()))
    })
}

fn sdk_module(name: &Path) -> Result<String> {
    let source = TYPESCRIPT.get_file(name).and_then(|file| file.contents_utf8()).unwrap_or_default();
    dshd_strip::module(source).context(name.display())
}

fn node(job: &Job) -> Result<Command> {
    // Without a name of its own, a stack trace would spell out its whole URL.
    let loader = STANDARD.encode(sdk_module("loader.ts".as_ref())? + "//# sourceURL=dshd:/loader.ts");
    let mut node = Command::new("node");
    node.args(["-e", "import(process.env.DSHD_LOADER)"]);
    node.env("DSHD_LOADER", format!("data:text/javascript;base64,{loader}"));
    node.env("DSHD_JOB", serde_json::to_string(job)?).env("DSHD_BIN", env::current_exe()?);
    Ok(node)
}

/// Returns only if it failed.
fn exec_node(node: &mut Command) -> Error {
    match node.exec() {
        error if error.kind() == io::ErrorKind::NotFound => Error::failed(
            "TypeScript needs Node 20.6 or later, and there is no `node` on the PATH; install it, then start dshd again",
        ),
        error => Error::failed(format!("cannot run `node`: {error}")),
    }
}

//! A plugin's folder or file, as its author has it: making, building and testing one.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
    process::{Command, ExitCode, Output, Stdio},
};

use dshd_sdk::{Code, Context, Error, Result, home::expand_tilde};
use include_dir::{Dir, include_dir};
use serde::Deserialize;

use super::{
    node::{self, Package},
    python, sdks,
};

static TYPESCRIPT: Dir = include_dir!("$CARGO_MANIFEST_DIR/templates/ts");
static PYTHON: Dir = include_dir!("$CARGO_MANIFEST_DIR/templates/python");
static RUST: Dir = include_dir!("$CARGO_MANIFEST_DIR/templates/rust");

/// A folder is a plugin if it has one of these.
const MARKER_FILES: [&str; 4] = ["plugin.toml", "package.json", "index.ts", python::MAIN];

pub struct Project {
    /// Canonical.
    pub path: PathBuf,
    /// The id of its entry, once it is installed.
    pub id: String,
}

#[derive(clap::ValueEnum, Clone, Copy)]
pub enum Language {
    #[value(alias = "typescript")]
    Ts,
    #[value(alias = "py")]
    Python,
    #[value(alias = "rs")]
    Rust,
}

impl Project {
    /// Makes a plugin that works, with a test, in a folder that is new or empty.
    pub fn create(folder: &Path, language: Language) -> Result<Self> {
        let name = id_of(folder.file_name().unwrap_or_default().as_ref())?;
        if !name.starts_with(|first: char| first.is_ascii_alphabetic()) {
            return Err(Error::invalid(format!(
                "`{name}` does not start with a letter; choose another name"
            )));
        }
        if folder.exists() && fs::read_dir(folder).map_or(true, |mut inside| inside.next().is_some()) {
            return Err(Error::new(
                Code::CONFLICT,
                format!("{} is there already; choose another name", folder.display()),
            ));
        }
        let template = match language {
            Language::Ts => &TYPESCRIPT,
            Language::Python => &PYTHON,
            Language::Rust => {
                sdks::write_changed(&folder.join("Cargo.lock"), sdks::CARGO_LOCK.as_bytes())?;
                &RUST
            }
        };
        for file in sdks::files(template) {
            // The suffix hides a template from the tools that would read it in this repository.
            let path = file.path().to_string_lossy();
            let text = file.contents_utf8().unwrap_or_default().replace("PLUGIN_NAME", &name);
            sdks::write_changed(&folder.join(path.trim_end_matches(".in")), text.as_bytes())?;
        }
        let project = Self::at(folder)?;
        project.write_sdk()?;
        Ok(project)
    }

    pub fn at(path: &Path) -> Result<Self> {
        let path = expand_tilde(path).canonicalize().context(path.display())?;
        let is_plugin = if path.is_dir() {
            MARKER_FILES.iter().any(|mark| path.join(mark).exists())
        } else {
            path.extension().is_some_and(|it| it == "ts" || it == "py")
                || nix::unistd::access(&path, nix::unistd::AccessFlags::X_OK).is_ok()
        };
        if !is_plugin {
            return Err(Error::invalid(format!(
                "{} is not a plugin, which is a .ts or .py file, an executable, or a folder with one of {}; `dshd plugin new` makes one",
                path.display(),
                MARKER_FILES.join(", ")
            )));
        }
        let id = id_of(
            if path.is_dir() { path.file_name() } else { path.file_stem() }.unwrap_or_default().as_ref(),
        )?;
        Ok(Self { path, id })
    }

    pub fn is_rust(&self) -> bool {
        self.path.join("Cargo.toml").exists()
    }

    /// A folder with a manifest or a package of its own says by itself how it runs.
    fn is_python(&self) -> bool {
        let is_marked = |mark: &&str| self.path.join(mark).exists();
        MARKER_FILES
            .into_iter()
            .find(is_marked)
            .map_or(python::is_source(&self.path), |it| it == python::MAIN)
    }

    /// What [`build`](Self::build) would run, each as what it is and its command.
    pub fn build_steps(&self) -> Result<Vec<(String, String)>> {
        let mut steps = Vec::new();
        if self.lacks_packages()? {
            let Package { dependencies, dev_dependencies, scripts, .. } = Package::of(&self.path)?;
            let names = dependencies.into_keys().chain(dev_dependencies.into_keys()).collect::<Vec<_>>();
            steps.push((
                "build".into(),
                format!("npm install, with the install scripts of {}", names.join(", ")),
            ));
            let is_run = |name: &str| {
                let endings = ["install", "prepare", "prepublish", "dependencies"];
                endings.iter().any(|ending| name.ends_with(ending))
            };
            let own = scripts.into_iter().filter(|(name, _)| is_run(name));
            steps.extend(own.map(|(name, script)| (format!("npm script {name}"), script)));
        }
        if let Some(wanted) = python::missing_requirements(&self.path).filter(|_| self.is_python()) {
            let lines: Vec<_> =
                wanted.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
            steps.push((
                "build".into(),
                format!("pip install, with the build scripts of {}", lines.join(", ")),
            ));
        }
        if self.is_rust() {
            steps
                .push(("build".into(), "cargo build, with its build scripts and those of its crates".into()));
        }
        Ok(steps)
    }

    /// Makes it ready to run. A Rust plugin's executables go into its `bin/`.
    pub fn build(&self) -> Result<()> {
        self.prepare()?;
        if !self.is_rust() {
            return Ok(());
        }
        let built =
            self.run(Command::new("cargo").args(["build", "--message-format=json-render-diagnostics"]))?;
        let messages = serde_json::Deserializer::from_slice(&built.stdout).into_iter::<CargoMessage>();
        messages.filter_map(|message| message.ok()?.executable).try_for_each(|built| self.publish(&built))
    }

    pub fn test(&self) -> Result<ExitCode> {
        self.prepare()?;
        if self.is_rust() {
            let mut cargo = Command::new("cargo");
            cargo.arg("test").env("DSHD_BIN", env::current_exe()?).stdout(Stdio::inherit());
            return self.run(&mut cargo).map(|_| ExitCode::SUCCESS);
        }
        if self.is_python() {
            return python::test(&self.path);
        }
        let (folder, tests) = match self.path.parent().filter(|_| self.path.is_file()) {
            Some(folder) => (
                folder,
                Some(self.path.with_extension("test.ts")).into_iter().filter(|it| it.exists()).collect(),
            ),
            None => (&*self.path, tests_in(&self.path)?),
        };
        if tests.is_empty() {
            return Err(Error::new(
                Code::NOT_FOUND,
                format!("{} has no tests; add a file named {}.test.ts", folder.display(), self.id),
            ));
        }
        env::set_current_dir(folder)?;
        node::run_scripts(tests, &[])
    }

    fn prepare(&self) -> Result<()> {
        self.write_sdk()?;
        if self.is_python() {
            python::install_requirements(&self.path).context(self.path.display())?;
        }
        if self.lacks_packages()? {
            self.run(Command::new("npm").arg("install").stdout(io::stderr()))?;
        }
        Ok(())
    }

    fn lacks_packages(&self) -> Result<bool> {
        let is_missing =
            |name: &String| name != "dshd" && !self.path.join("node_modules").join(name).exists();
        Ok(Package::of(&self.path)?.dependencies.keys().any(is_missing))
    }

    /// Writes the SDK that the plugin's own files point at, if any.
    fn write_sdk(&self) -> Result<()> {
        let mentions =
            |file| fs::read_to_string(self.path.join(file)).is_ok_and(|text| text.contains(sdks::FOLDER));
        if mentions("Cargo.toml") {
            sdks::write_rust(&self.path)
        } else if mentions("tsconfig.json") {
            sdks::write_typescript(&self.path)
        } else if mentions("pyrightconfig.json") {
            sdks::write_python(&self.path)
        } else {
            Ok(())
        }
    }

    /// The daemon may run the file at any moment, so it is replaced whole, and only if it differs.
    fn publish(&self, built: &Path) -> Result<()> {
        let bin = self.path.join("bin");
        let (content, published) = (fs::read(built)?, bin.join(built.file_name().unwrap_or_default()));
        if fs::read(&published).is_ok_and(|old| old == content) {
            return Ok(());
        }
        fs::create_dir_all(&bin).context(bin.display())?;
        dshd_sdk::saved::replace(&published, content, 0o777).context(published.display())
    }

    fn run(&self, command: &mut Command) -> Result<Output> {
        run(command.current_dir(&self.path)).context(self.path.display())
    }
}

/// Runs one of the author's tools, which speaks to the user on standard error.
pub fn run(command: &mut Command) -> Result<Output> {
    let program = command.get_program().to_string_lossy().into_owned();
    let verb = command.get_args().next().unwrap_or_default().to_string_lossy().into_owned();
    match command.stderr(Stdio::inherit()).output() {
        Ok(output) if output.status.success() => Ok(output),
        Ok(_) => Err(Error::failed(format!("`{program} {verb}` failed; its output is above"))),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            Err(Error::failed(format!("this needs `{program}`, which is not on the PATH; install it")))
        }
        Err(error) => Err(error).context(format_args!("cannot run `{program}`")),
    }
}

pub fn id_of(name: &Path) -> Result<String> {
    let name = name.to_string_lossy();
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_') {
        return Err(Error::invalid(format!(
            "`{name}` cannot be a plugin's name; use letters, digits, `-` and `_`"
        )));
    }
    Ok(name.into_owned())
}

#[derive(Deserialize)]
struct CargoMessage {
    executable: Option<PathBuf>,
}

fn tests_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut walk = ignore::WalkBuilder::new(folder);
    walk.standard_filters(false).hidden(true).filter_entry(|entry| entry.file_name() != "node_modules");
    let mut paths = walk
        .sort_by_file_path(Path::cmp)
        .build()
        .map(|entry| Ok(entry?.into_path()))
        .collect::<Result<Vec<_>>>()?;
    paths.retain(|path| path.to_string_lossy().ends_with(".test.ts"));
    Ok(paths)
}

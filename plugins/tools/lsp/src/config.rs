//! The limits, and the servers that are looked for.

use dshd_sdk::wire;
use indexmap::IndexMap;
use serde_json::{Value, json};

#[wire(config)]
#[serde(default)]
pub struct Config {
    /// Servers of your own. They are tried before the known ones, and replace one of the same name.
    pub servers: IndexMap<String, ServerConfig>,
    /// How many places or diagnostics are shown.
    pub max_results: usize,
    /// A server counts as done once it has been silent for this long after a change.
    pub quiet_ms: u64,
    /// How long a call waits for a server to index, or to publish diagnostics.
    pub wait_ms: u64,
}

#[wire(config)]
pub struct ServerConfig {
    /// It speaks on standard input and output.
    pub command: Vec<String>,
    /// The protocol's language id, by file extension.
    pub languages: IndexMap<String, String>,
    /// Variables for it alone. It inherits no secret, and code of the workspace that it runs can read these.
    #[serde(default)]
    pub env: IndexMap<String, String>,
    /// Its `initializationOptions`.
    pub options: Option<Value>,
    #[serde(skip)]
    pub kind: Kind,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Kind {
    /// The user's. If it fails to start, no other is tried.
    #[default]
    Own,
    Known,
    /// TypeScript's compiler, which is a server from version 7 on. An older one ends at once.
    Compiler,
    /// The same, as the project has installed it.
    ProjectCompiler,
}

impl Default for Config {
    fn default() -> Self {
        Self { servers: IndexMap::new(), max_results: 100, quiet_ms: 700, wait_ms: 45_000 }
    }
}

impl Config {
    pub fn with_known_servers(mut self) -> Self {
        let python = [("py", "python"), ("pyi", "python")];
        let c = [("c", "c"), ("h", "c"), ("cc", "cpp"), ("cpp", "cpp"), ("cxx", "cpp"), ("hpp", "cpp")];
        let script = [
            ("ts", "typescript"),
            ("mts", "typescript"),
            ("cts", "typescript"),
            ("tsx", "typescriptreact"),
            ("js", "javascript"),
            ("mjs", "javascript"),
            ("cjs", "javascript"),
            ("jsx", "javascriptreact"),
        ];
        // Otherwise it downloads type packages, and answers from one file while the project loads.
        let whole_project =
            json!({ "disableAutomaticTypingAcquisition": true, "tsserver": { "useSyntaxServer": "never" } });
        self.add_default(&["rust-analyzer"], &[("rs", "rust")], None);
        // The project's own version of TypeScript knows its config and its syntax best.
        self.add_compilers(Kind::ProjectCompiler, "node_modules/.bin/", &script);
        self.add_default(&["typescript-language-server", "--stdio"], &script, Some(whole_project));
        self.add_compilers(Kind::Compiler, "", &script);
        self.add_default(&["pyright-langserver", "--stdio"], &python, None);
        self.add_default(&["pylsp"], &python, None);
        self.add_default(&["gopls"], &[("go", "go")], None);
        self.add_default(&["clangd"], &c, None);
        self
    }

    fn add_default(&mut self, command: &[&str], languages: &[(&str, &str)], options: Option<Value>) {
        let server = || ServerConfig::new(Kind::Known, command, languages, options);
        self.servers.entry(command[0].to_owned()).or_insert_with(server);
    }

    /// `tsgo` is the name of version 7's preview.
    fn add_compilers(&mut self, kind: Kind, prefix: &str, languages: &[(&str, &str)]) {
        for name in ["tsc", "tsgo"] {
            let no_downloads = json!({ "userPreferences": { "disableAutomaticTypeAcquisition": true } });
            let server =
                || ServerConfig::new(kind, &[name, "--lsp", "--stdio"], languages, Some(no_downloads));
            self.servers.entry(format!("{prefix}{name}")).or_insert_with(server);
        }
    }
}

impl ServerConfig {
    fn new(kind: Kind, command: &[&str], languages: &[(&str, &str)], options: Option<Value>) -> Self {
        let languages = languages.iter().map(|(extension, id)| (extension.to_string(), id.to_string()));
        let command = command.iter().map(ToString::to_string).collect();
        Self { command, languages: languages.collect(), env: IndexMap::new(), options, kind }
    }
}

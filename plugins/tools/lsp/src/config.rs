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
        self.add_default(&["typescript-language-server", "--stdio"], &script, Some(whole_project));
        self.add_default(&["pyright-langserver", "--stdio"], &python, None);
        self.add_default(&["pylsp"], &python, None);
        self.add_default(&["gopls"], &[("go", "go")], None);
        self.add_default(&["clangd"], &c, None);
        self
    }

    fn add_default(&mut self, command: &[&str], languages: &[(&str, &str)], options: Option<Value>) {
        self.servers.entry(command[0].to_owned()).or_insert_with(|| ServerConfig {
            command: command.iter().map(ToString::to_string).collect(),
            languages: languages
                .iter()
                .map(|(extension, id)| (extension.to_string(), id.to_string()))
                .collect(),
            env: IndexMap::new(),
            options,
        });
    }
}

//! Finds the commands that a line of shell runs, without running it.
//!
//! It follows what the line itself says: substitutions, `sh -c`, `eval`, and wrappers such as `sudo`.
//! It does not follow script files, aliases, or other languages.

mod allowed;
mod files;
mod quirks;
mod syntax;
#[cfg(test)]
mod tests;
mod words;
mod wrappers;

pub use allowed::{has_dot_dot, has_subcommand};
pub use files::NamedFile;
pub use words::Word;

/// How many substitutions, wrappers and inner shells may be around a command.
pub const MAX_DEPTH: usize = 16;

#[derive(Debug)]
pub struct Line {
    /// In the order of the text. `sudo git push` gives itself, and then `git push`.
    pub commands: Vec<Command>,
    /// False if it may run other programs too: it has a syntax error, is too slow to parse, nests deeper than [`MAX_DEPTH`], or
    /// a program or a script is known only when it runs.
    pub is_complete: bool,
    /// Whether it has nothing but simple commands, joined by `;`, `&&`, `||`, `|` or newlines.
    pub is_simple: bool,
    /// For each shell, the one that started it. Shell 0 is the line's own. A subshell, a substitution and an
    /// inner script each have another, which a `cd` does not outlast.
    pub shells: Vec<usize>,
    /// The files after `>` and its like, each with the number of commands before it.
    pub outputs: Vec<(usize, String)>,
}

#[derive(Debug)]
pub struct Command {
    /// The program and its arguments. Empty if it only sets variables.
    pub words: Vec<Word>,
    /// As it is written, with its quotes and variable assignments. `None` if a wrapper runs it.
    pub source: Option<String>,
    /// Whether it is part of another command.
    pub is_nested: bool,
    /// The file after `<`.
    pub input_file: Option<String>,
    /// The shell that runs it, as an index of [`Line::shells`].
    pub shell: usize,
}

impl Line {
    /// Takes time in proportion to the text's length, and a bounded amount of stack.
    pub fn parse(text: &str) -> Self {
        let (commands, shells, outputs) = Default::default();
        let mut line = Self { commands, is_complete: true, is_simple: true, shells, outputs };
        syntax::Reader::new(&mut line, text.len()).script(text, 0);
        line
    }
}

impl Command {
    /// The program without its folder.
    pub fn name(&self) -> &str {
        self.words.first().map_or("", Word::file_name)
    }
}

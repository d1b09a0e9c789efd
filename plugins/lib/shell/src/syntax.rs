//! Reads commands from the syntax tree of tree-sitter-bash.

use std::{
    cell::Cell,
    collections::HashMap,
    ops::ControlFlow,
    time::{Duration, Instant},
};

use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

use crate::{
    Command, Line, MAX_DEPTH, Word,
    quirks::{is_misread, respell},
    words::{unescape, unescaped},
    wrappers::{self, Runs},
};

/// The parser gets its text in pieces of this size, so that what it reads again can be counted.
const CHUNK_BYTES: usize = 64;
/// How many times over the parser may read a line. Some texts would take it quadratic time.
const READS_PER_BYTE: usize = 64;
const SPARE_BYTES: usize = 1 << 20;
/// A time limit stops the work that reads nothing, as on a pipeline of thousands of commands.
const TIME_PER_BYTE: Duration = Duration::from_micros(10);
const SPARE_TIME: Duration = Duration::from_secs(1);

const COMMANDS: [&str; 3] = ["command", "declaration_command", "unset_command"];
const SUBSHELLS: [&str; 3] = ["subshell", "command_substitution", "process_substitution"];
const JOINERS: [&str; 8] = ["program", "list", "pipeline", "comment", ";", "&&", "||", "|"];

pub struct Reader<'a> {
    line: &'a mut Line,
    /// The bytes that the parser may still read, for all scripts of the line.
    budget: Cell<usize>,
    deadline: Instant,
    /// The shell of what is being read.
    shell: usize,
}

/// The script on a command's standard input, if the line gives its text.
type Input = Option<Word>;

impl<'a> Reader<'a> {
    pub fn new(line: &'a mut Line, bytes: usize) -> Self {
        let budget = Cell::new(bytes.saturating_mul(READS_PER_BYTE).saturating_add(SPARE_BYTES));
        let time = SPARE_TIME + TIME_PER_BYTE * u32::try_from(bytes).unwrap_or(u32::MAX);
        Self { line, budget, deadline: Instant::now() + time, shell: 0 }
    }

    pub fn script(&mut self, source: &str, depth: usize) {
        let source = &respell(source);
        let Some(tree) = (depth <= MAX_DEPTH).then(|| self.parse(source)).flatten() else {
            self.line.is_complete = false;
            return;
        };
        self.line.is_complete &= !tree.root_node().has_error();
        let outer = self.shell;
        let (mut pending, mut redirects) = (vec![(tree.root_node(), depth, self.subshell())], HashMap::new());
        while let Some((node, depth, shell)) = pending.pop() {
            self.shell = shell;
            let (kind, text) = (node.kind(), &source[node.byte_range()]);
            let is_command = COMMANDS.contains(&kind);
            self.line.is_simple &= depth > 0 || is_command || JOINERS.contains(&kind);
            self.line.is_complete &= !is_misread(node, source);
            let mut parts = children(node);
            match kind {
                _ if is_command && depth > MAX_DEPTH => {
                    self.line.is_complete = false;
                    continue;
                }
                _ if is_command => {
                    let outer = redirects.remove(&node.id()).unwrap_or_default();
                    self.command(node, outer, source, depth);
                }
                "redirected_statement" if let Some(command) = last_command(node) => {
                    redirects.insert(command.id(), parts[1..].to_vec());
                }
                // The grammar joins two of these in a row, and does not know that they nest.
                "command_substitution" if text.trim_start().trim_start_matches('$').starts_with('`') => {
                    self.backticks(text, depth);
                    continue;
                }
                "file_redirect" if let Some(file) = output_file(node, source) => {
                    self.line.outputs.push((self.line.commands.len(), file));
                }
                "heredoc_redirect" if is_quoted(node, source) => {
                    parts.retain(|it| it.kind() != "heredoc_body")
                }
                "heredoc_body" => {
                    parts.retain(|part| part.kind() != "heredoc_content");
                    let mut from = node.start_byte();
                    for part in &parts {
                        self.unparsed(&source[from..part.start_byte()], depth);
                        from = part.end_byte();
                    }
                    self.unparsed(&source[from..node.end_byte()], depth);
                }
                "word" | "regex" | "extglob_pattern" => self.unparsed(text, depth),
                // Single quotes in `"${a:-'b'}"` protect nothing.
                "expansion" => {
                    let pieces = parts.iter().flat_map(|part| children(*part).into_iter().chain([*part]));
                    for quoted in pieces.filter(|piece| piece.kind() == "raw_string") {
                        self.unparsed(&source[quoted.byte_range()], depth);
                    }
                }
                _ => {}
            }
            let depth = depth + usize::from(is_command || kind == "heredoc_body");
            let shell = if SUBSHELLS.contains(&kind) { self.subshell() } else { shell };
            pending.extend(parts.into_iter().rev().map(|part| (part, depth, shell)));
        }
        self.shell = outer;
    }

    fn subshell(&mut self) -> usize {
        self.line.shells.push(self.shell);
        self.line.shells.len() - 1
    }

    fn parse(&self, source: &str) -> Option<Tree> {
        let mut parser = Parser::new();
        parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
        let mut read = |at: usize, _| {
            self.budget.set(self.budget.get().saturating_sub(CHUNK_BYTES));
            let rest = source.as_bytes().get(at..).filter(|_| self.budget.get() > 0).unwrap_or_default();
            &rest[..rest.len().min(CHUNK_BYTES)]
        };
        // Recovery from errors is slow, and a line with one is incomplete anyway.
        let mut stop = |state: &ParseState| match state.has_error() || Instant::now() > self.deadline {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        };
        let options = ParseOptions::new().progress_callback(&mut stop);
        parser.parse_with_options(&mut read, None, Some(options)).filter(|_| self.budget.get() > 0)
    }

    /// `outer` has the redirections after the command, which the grammar puts outside its node.
    fn command(&mut self, node: Node, outer: Vec<Node>, source: &str, depth: usize) {
        let (mut words, mut end) = (Vec::<Word>::new(), None);
        let (mut input, mut input_file) = (None, None);
        let mut pending: Vec<Node> = children(node).into_iter().chain(outer).rev().collect();
        while let Some(part) = pending.pop() {
            let field = |name: &str| part.children_by_field_name(name, &mut part.walk()).collect::<Vec<_>>();
            match part.kind() {
                "variable_assignment" if words.is_empty() => {}
                "subshell" | "comment" => {}
                // In `git >log push`, the grammar takes `push` for a second file.
                "file_redirect" => {
                    let (mut files, text) = (field("destination"), &source[part.byte_range()]);
                    let operator = text.trim_start_matches(|char: char| char.is_ascii_digit());
                    if !files.is_empty() && !operator.starts_with("<&-") && !operator.starts_with(">&-") {
                        let file = word(files.remove(0), source);
                        if text.trim_start_matches('0').starts_with('<') {
                            let is_file = !wrappers::is_stream(&file) && !operator.starts_with("<&");
                            (input, input_file) = (None, is_file.then_some(file.text));
                        }
                    }
                    pending.extend(files.into_iter().rev());
                }
                "herestring_redirect" => input = children(part).pop().map(|text| word(text, source)),
                "heredoc_redirect" => {
                    input = heredoc(part, source);
                    pending.extend([field("argument"), field("redirect")].concat().into_iter().rev());
                }
                _ => {
                    let gap = end
                        .and_then(|end| source.get(end..part.start_byte()))
                        .map(|it| it.replace("\\\n", ""));
                    // At times the grammar goes on past the end of a line.
                    if source[part.byte_range()].starts_with('\n')
                        || gap.as_ref().is_some_and(|it| it.contains('\n'))
                    {
                        self.line.is_complete = false;
                    }
                    match words.last_mut().filter(|_| gap.as_deref() == Some("")) {
                        Some(last) => last.push(part, source),
                        None => words.push(word(part, source)),
                    }
                    end = Some(part.end_byte());
                }
            }
        }
        let source = Some(source[node.byte_range()].to_owned());
        self.add(
            Command { words, source, is_nested: depth > 0, input_file, shell: self.shell },
            &input,
            depth,
        );
    }

    /// Adds the command, and those that it runs.
    fn add(&mut self, command: Command, input: &Input, depth: usize) {
        // The grammar takes the `{fd}` of `{fd}>log` for a program.
        let is_descriptor = |text: &str| text.starts_with('{') && text.ends_with('}');
        let is_unknown =
            command.words.first().is_some_and(|it| !it.is_known() || it.is_glob || is_descriptor(&it.text));
        let inner = wrappers::inner(&command.words);
        let has_file = command.input_file.is_some();
        self.line.is_complete &= !is_unknown;
        self.line.commands.push(command);
        for runs in inner {
            match (runs, input) {
                _ if depth >= MAX_DEPTH => self.line.is_complete = false,
                (Runs::Command(words), _) => {
                    self.add(
                        Command { words, source: None, is_nested: true, input_file: None, shell: self.shell },
                        input,
                        depth + 1,
                    );
                }
                (Runs::Script(ref script), _) | (Runs::Input, &Some(ref script)) => {
                    self.line.is_complete &= script.is_known();
                    self.script(&script.text, depth + 1);
                }
                (Runs::Input, None) if has_file => {}
                (Runs::Input | Runs::Unknown, _) => self.line.is_complete = false,
            }
        }
    }

    fn backticks(&mut self, text: &str, depth: usize) {
        let ticks: Vec<usize> = unescaped(text).filter(|at| text[*at..].starts_with('`')).collect();
        // If the grammar took a closing backtick for an opening one, other commands lie between the pairs.
        let mut gaps = ticks.windows(2).skip(1).step_by(2).map(|gap| &text[gap[0] + 1..gap[1]]);
        self.line.is_complete &= gaps.all(|gap| gap.trim_matches([' ', '\t']).is_empty());
        for pair in ticks.chunks(2) {
            match *pair {
                [open, close] => self.script(&unescape(&text[open + 1..close], "$`\\"), depth + 1),
                _ => self.line.is_complete = false,
            }
        }
    }

    /// Finds the substitutions that the grammar misses in a heredoc or a pattern. It does see them in a string.
    fn unparsed(&mut self, text: &str, depth: usize) {
        if let Some(at) =
            unescaped(text).find(|at| text[*at..].starts_with('`') || text[*at..].starts_with("$("))
        {
            self.line.is_complete &= !text[at..].contains('"');
            self.script(&format!("x=\"{}\"", text[at..].replace('"', "")), depth + 1);
        }
    }
}

pub fn children(node: Node) -> Vec<Node> {
    node.children(&mut node.walk()).collect()
}

fn word(node: Node, source: &str) -> Word {
    let mut word = Word::default();
    word.push(node, source);
    word
}

fn output_file(redirect: Node, source: &str) -> Option<String> {
    let file = word(redirect.child_by_field_name("destination")?, source).text;
    let operator = source[redirect.byte_range()].trim_start_matches(|char: char| char.is_ascii_digit());
    let is_descriptor =
        operator.starts_with(">&-") || (operator.starts_with(">&") && file.parse::<u32>().is_ok());
    (operator.starts_with(['>', '&']) && !is_descriptor).then_some(file)
}

/// The simple command that a statement's redirections belong to. In `a && b >log` that is `b`.
fn last_command(statement: Node) -> Option<Node> {
    let mut node = statement.child_by_field_name("body")?;
    while matches!(node.kind(), "list" | "pipeline" | "negated_command") {
        node = children(node).pop()?;
    }
    COMMANDS.contains(&node.kind()).then_some(node)
}

pub fn part<'a>(heredoc: Node, kind: &str, source: &'a str) -> Option<&'a str> {
    children(heredoc).into_iter().find(|part| part.kind() == kind).map(|part| &source[part.byte_range()])
}

fn is_quoted(heredoc: Node, source: &str) -> bool {
    part(heredoc, "heredoc_start", source).is_some_and(|start| start.contains(['\'', '"', '\\']))
}

fn heredoc(node: Node, source: &str) -> Input {
    let body = part(node, "heredoc_body", source)?;
    Some(match is_quoted(node, source) {
        true => Word::known(body),
        false => Word::known(&unescape(body, "$`\\"))
            .unknown_if(unescaped(body).any(|at| body[at..].starts_with(['$', '`']))),
    })
}

//! Random trees go through turns, a user's edits, rewinds, undos and kills in mid-rewind. Nothing that a
//! rewind overwrote or removed is ever out of reach.

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use fastrand::Rng;

use super::{before_apply, set_up, sh};
use crate::support::*;

const ROUNDS: usize = 3;
const MOVES: usize = 22;

/// These are never ignored. `.gitignore` may name `d` and `x.log`, and the sandbox hides `.env`.
const PLAIN: [&str; 3] = ["a", "b", "c"];

/// Each path's kind, mode and content.
type Tree = BTreeMap<PathBuf, String>;

fn read_tree(root: &Path) -> Tree {
    let (mut tree, mut dirs) = (Tree::new(), vec![root.to_owned()]);
    while let Some(dir) = dirs.pop() {
        for path in fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()) {
            let found = path.symlink_metadata().unwrap();
            let mode = found.permissions().mode() & 0o777;
            let state = if found.is_symlink() {
                format!("link {:?}", fs::read_link(&path).unwrap())
            } else if found.is_dir() {
                dirs.push(path.clone());
                format!("dir {mode:o}")
            } else {
                let text = fs::read_to_string(&path).unwrap();
                format!("file {mode:o} {} {}", text.len(), text.trim())
            };
            tree.insert(path.strip_prefix(root).unwrap().to_owned(), state);
        }
    }
    tree
}

fn plain_part(tree: &Tree) -> Tree {
    let is_plain = |path: &Path| path.iter().all(|name| PLAIN.iter().any(|plain| name == *plain));
    let files = tree.iter().filter(|(path, state)| is_plain(path) && !state.starts_with("dir"));
    files.map(|(path, state)| (path.clone(), state.clone())).collect()
}

/// A few random changes, as a shell script. Each file's content says who wrote it, and is unique.
fn changes(rng: &mut Rng, author: &str, count: usize) -> String {
    let mut script = String::new();
    for _ in 0..count {
        let mut path = ".".to_owned();
        for _ in 0..rng.usize(0..3) {
            path += &format!("/{}", rng.choice(["a", "a", "b", "d"]).unwrap());
            script += &format!("[ -d {path} -a ! -L {path} ] || {{ rm -f {path}; mkdir {path}; }}\n");
        }
        let dir = path.clone();
        path += &format!("/{}", rng.choice(["a", "b", "c", "d", "x.log"]).unwrap());
        let (text, width) = (format!("{author}-{}", rng.u64(..)), rng.choice([1, 9000]).unwrap());
        script += &match rng.usize(0..12) {
            0 => format!("rm -rf {path}"),
            1 => format!("rm -rf {path}; ln -s {} {path}", rng.choice(["a", "../b", "\"$HOME\""]).unwrap()),
            2 => format!(
                "[ -L {path} -o ! -e {path} ] || chmod {} {path}",
                rng.choice([700, 750, 755]).unwrap()
            ),
            3 => format!("rm -rf {path}; mkdir {path}"),
            4 => {
                format!("echo '{}' > {dir}/.gitignore", rng.choice(["*.log", "d", "*.log\nd/", ""]).unwrap())
            }
            5 if dir != "." => format!("git init -q --template= {dir}"),
            6 if author == "user" => format!("echo {text} > {dir}/.env"),
            _ => format!("rm -rf {path}; printf %{width}s {text} > {path}"),
        };
        script += "\n";
    }
    script
}

struct Game {
    dshd: Dshd,
    agent: Agent,
    /// The files before each turn.
    turns: Vec<Tree>,
    /// What each rewind overwrote or removed.
    destroyed: Vec<Tree>,
    kills: usize,
}

impl Game {
    /// Whether it ran to its end. A kill comes at the first large file that it writes.
    fn rewind(&mut self, method: &str, params: Value, kill: bool) -> bool {
        let (mut before, order) = (read_tree(&self.dshd.work), self.dshd.root().join("kill"));
        if kill {
            self.dshd.write(&order, "");
        }
        let outcome = self.agent.try_call(method, params.clone());
        _ = fs::remove_file(order);
        if let Err(error) = &outcome {
            assert!(kill && error.message.contains("half restored"), "{method} {params}: {error:?}");
            self.kills += 1;
        }
        let after = read_tree(&self.dshd.work);
        before.retain(|path, state| {
            after.get(path) != Some(state) && !path.to_str().unwrap().contains(".dshd-rewind")
        });
        self.destroyed.push(before);
        outcome.is_ok()
    }

    fn play(&mut self, rng: &mut Rng) {
        let mut typed = Tree::new();
        for _ in 0..MOVES {
            let (before, all, kill) = (read_tree(&self.dshd.work), rng.u8(..3) == 0, rng.u8(..3) == 0);
            match rng.u8(..10) {
                choice if choice < 3 || self.turns.is_empty() => {
                    self.agent.ask(&format!("$ {} # {}", changes(rng, "agent", 5), self.turns.len()));
                    self.turns.push(before);
                }
                3..5 => {
                    sh(&self.dshd, &changes(rng, "user", 3));
                    let made = plain_part(&read_tree(&self.dshd.work)).into_iter();
                    let is_new = |state: &str| {
                        !before.values().any(|old| old.rsplit(' ').next() == state.rsplit(' ').next())
                    };
                    typed.extend(made.filter(|(_, state)| state.contains("user-") && is_new(state)));
                }
                choice => {
                    let turn = rng.usize(..self.turns.len());
                    let to_turn = choice < 8 || self.destroyed.is_empty();
                    let (method, params) = match to_turn {
                        true => ("rewind.to", json!({"turn": turn + 1, "all": all})),
                        false => (
                            "rewind.undo",
                            json!({"rewind": rng.usize(1..=self.destroyed.len()), "all": all}),
                        ),
                    };
                    let is_whole = self.rewind(method, params, kill);
                    let after = plain_part(&read_tree(&self.dshd.work));
                    if is_whole && all && to_turn {
                        assert_eq!(after, plain_part(&self.turns[turn]));
                    }
                    for (path, state) in std::mem::take(&mut typed) {
                        let was_there = before.get(&path) == Some(&state);
                        assert!(
                            all || !was_there || after.get(&path) == Some(&state),
                            "the user's {path:?} is gone"
                        );
                    }
                }
            }
        }
    }
}

#[test]
fn nothing_that_a_rewind_destroyed_is_ever_out_of_reach() {
    let (mut rng, mut kills) = (seeded(), 0);
    for _ in 0..ROUNDS {
        let (_model, dshd) = set_up();
        let order = dshd.root().join("kill");
        before_apply(&dshd, &format!("[ ! -e {order:?} ] || {{ ulimit -c 0; ulimit -f 8; }}"));
        dshd.write(dshd.user.join("a"), "outside");
        sh(
            &dshd,
            &format!("git init -q --template=; echo '*.log' > .gitignore\n{}", changes(&mut rng, "user", 12)),
        );
        dshd.start();
        let outside = read_tree(&dshd.user);
        let mut game = Game { agent: dshd.agent(), dshd, turns: Vec::new(), destroyed: Vec::new(), kills: 0 };
        game.play(&mut rng);

        let mut rewinds: Vec<_> = (0..game.destroyed.len()).collect();
        rng.shuffle(&mut rewinds);
        for rewind in rewinds {
            game.rewind("rewind.undo", json!({"rewind": rewind + 1, "all": true}), false);
            let now = read_tree(&game.dshd.work);
            for (path, state) in &game.destroyed[rewind] {
                assert_eq!(now.get(path), Some(state), "{path:?}, which rewind {} destroyed", rewind + 1);
            }
            assert!(!format!("{:?}", now.keys()).contains(".dshd-rewind"));
        }
        assert_eq!(read_tree(&game.dshd.user), outside);
        kills += game.kills;
    }
    assert!(kills > 0, "no rewind was killed half-way");
}

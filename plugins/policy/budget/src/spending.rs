//! Adding up the ledgers of a session and its subagents.

use std::collections::HashMap;

use dshd_sdk::{
    Code, Result,
    api::{
        llm::{Reply, Usage},
        usage::{ModelSpending, Spending},
    },
};
use indexmap::IndexMap;

use crate::ledger::{Ledger, Task};

pub const UNCOUNTED: &str =
    "a reply came with no count of tokens, so the cost is not known and cannot be limited";

#[derive(Default)]
pub struct Sum {
    pub spending: Spending,
    /// The last step of each subagent that was read.
    pub last_steps: HashMap<String, u32>,
}

/// The work of one origin, or else all. `read` gives a subagent's ledger.
pub async fn add_up(
    ledger: &Ledger,
    origin: Option<&str>,
    read: impl AsyncFn(&str) -> Result<Ledger>,
) -> Result<Sum> {
    let is_chosen = |its: &Option<String>| origin.is_none() || its.as_deref() == origin;
    let mut sum = Sum::default();
    for part in ledger.parts.iter().filter(|part| is_chosen(&part.origin)) {
        add(&mut sum.spending, &part.spending);
    }
    let mut subagents = by_subagent(&ledger.tasks, |task| is_chosen(&task.origin));
    while let Some((subagent, tasks)) = subagents.pop() {
        let ledger = match read(&subagent).await {
            // The user has deleted it.
            Err(error) if error.code == Code::NOT_FOUND => continue,
            ledger => ledger?,
        };
        // A log that names itself must not go round.
        if sum.last_steps.insert(subagent, ledger.last_step).is_some() {
            continue;
        }
        let is_counted = counted_parts(&ledger, &tasks);
        for (part, _) in ledger.parts.iter().zip(&is_counted).filter(|(_, is_counted)| **is_counted) {
            add(&mut sum.spending, &part.spending);
        }
        subagents.extend(by_subagent(&ledger.tasks, |task| is_counted[task.part]));
        sum.spending.subagents += 1;
    }
    Ok(sum)
}

/// For each subagent that has a chosen task: the keys of all its tasks, and whether each is chosen. The oldest
/// subagent is last.
fn by_subagent(tasks: &[Task], is_chosen: impl Fn(&Task) -> bool) -> Vec<(String, Vec<(String, bool)>)> {
    let mut all: IndexMap<String, Vec<(String, bool)>> = IndexMap::new();
    for task in tasks {
        all.entry(task.subagent.clone()).or_default().push((task.key.clone(), is_chosen(task)));
    }
    all.into_iter().filter(|(_, tasks)| tasks.iter().any(|(_, is_chosen)| *is_chosen)).rev().collect()
}

/// A subagent works on a task from the input whose key ends with the task's, until the next such input.
fn counted_parts(ledger: &Ledger, tasks: &[(String, bool)]) -> Vec<bool> {
    let mut is_counted = vec![false; ledger.parts.len()];
    for (input, part) in &ledger.received {
        if let Some((_, is_chosen)) = tasks.iter().find(|(task, _)| input.ends_with(task)) {
            is_counted[*part..].fill(*is_chosen);
        }
    }
    is_counted
}

pub fn of(Reply { model, usage, .. }: Reply, purpose: Option<String>, by_subagents: bool) -> Spending {
    let cost = usage.known_cost();
    let (total, unpriced) = (Usage { cost, ..usage }, cost.is_none().into());
    let models = vec![ModelSpending { model, purpose, by_subagents, replies: 1, unpriced, usage: total }];
    Spending { total, unpriced, models, ..Spending::default() }
}

/// Why finished work has not kept to a limit of cost. The guard cannot tell: a reply's cost is known only once it has come.
pub fn overrun(spending: &Spending, limit: f64) -> Option<String> {
    match spending.total.cost.unwrap_or(0.0) {
        spent if spent > limit => Some(too_costly(limit, spent)),
        _ => (spending.unpriced > 0).then(|| UNCOUNTED.to_owned()),
    }
}

pub fn too_costly(limit: f64, spent: f64) -> String {
    format!("the limit of cost, {limit}, was reached: {spent:.4} is spent")
}

pub fn add(all: &mut Spending, more: &Spending) {
    all.steps += more.steps;
    all.unpriced += more.unpriced;
    all.total += more.total;
    for new in &more.models {
        let is_same = |known: &&mut ModelSpending| {
            (&known.model, &known.purpose, known.by_subagents) == (&new.model, &new.purpose, new.by_subagents)
        };
        match all.models.iter_mut().find(is_same) {
            Some(known) => {
                known.unpriced += new.unpriced;
                known.replies += new.replies;
                known.usage += new.usage;
            }
            None => all.models.push(new.clone()),
        }
    }
    all.refused.extend(more.refused.iter().cloned());
    for name in &more.withheld {
        if !all.withheld.contains(name) {
            all.withheld.push(name.clone());
        }
    }
    all.reached = more.reached.clone().or(all.reached.take());
}

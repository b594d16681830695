//! The shell's lasting state, in a form of our own that outlives any version of bashkit.

use super::rewrite::{original, rewrite};
use bashkit::ShellState;
use bashkit::parser::{Command, Parser};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// bashkit's bit for each of `declare`'s letters.
const FLAGS: [(char, u8); 5] = [('r', 1), ('i', 2), ('l', 4), ('u', 8), ('x', 16)];

/// What differs from a new shell.
#[derive(Clone, Deserialize, PartialEq, Serialize)]
pub struct Saved {
    cwd: String,
    /// Nothing stands for a variable of a new shell that has been unset.
    variables: BTreeMap<String, Option<Variable>>,
    functions: BTreeMap<String, String>,
    aliases: BTreeMap<String, String>,
}

#[derive(Clone, Default, Deserialize, PartialEq, Serialize)]
struct Variable {
    /// Letters of `declare`: those above, `a` or `A` for an array, `n` for a reference.
    flags: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    value: Option<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    items: BTreeMap<String, String>,
}

/// bashkit keeps options and its own bookkeeping among the variables.
fn is_the_users(name: &str) -> bool {
    !(name.starts_with("SHOPT_") || name.starts_with("BASH_") || ["_", "PIPESTATUS", "SECONDS"].contains(&name))
}

fn variable(state: &ShellState, name: &str) -> Option<Variable> {
    let exported = if state.env.contains_key(name) { 16 } else { 0 };
    let bits = state.var_attrs.get(name).copied().unwrap_or(0) | exported;
    let mut variable = Variable::default();
    variable.flags.extend(FLAGS.iter().filter(|(_, bit)| bits & bit != 0).map(|(letter, _)| letter));
    if let Some(target) = state.namerefs.get(name) {
        variable.flags.push('n');
        variable.value = Some(target.clone());
    } else if let Some(items) = state.assoc_arrays.get(name) {
        variable.flags.push('A');
        variable.items = items.clone().into_iter().collect();
    } else if let Some(items) = state.arrays.get(name) {
        variable.flags.push('a');
        variable.items = items.iter().map(|(index, item)| (index.to_string(), item.clone())).collect();
    } else {
        variable.value = Some(state.variables.get(name).or(state.env.get(name))?.clone());
    }
    Some(variable)
}

fn names(state: &ShellState) -> impl Iterator<Item = &String> {
    let scalars = state.variables.keys().chain(state.env.keys()).chain(state.namerefs.keys());
    scalars.chain(state.arrays.keys()).chain(state.assoc_arrays.keys()).filter(|name| is_the_users(name))
}

impl Saved {
    pub fn of(state: &ShellState, new: &ShellState) -> Self {
        let differs = |name: &&String| {
            state.variables.get(*name) != new.variables.get(*name)
                || state.env.get(*name) != new.env.get(*name)
                || state.var_attrs.get(*name) != new.var_attrs.get(*name)
                || state.arrays.get(*name) != new.arrays.get(*name)
                || state.assoc_arrays.contains_key(*name)
                || state.namerefs.contains_key(*name)
        };
        let changed = names(state).chain(names(new)).filter(differs);
        Self {
            cwd: state.cwd.to_string_lossy().into_owned(),
            variables: changed.map(|name| (name.clone(), variable(state, name))).collect(),
            functions: state
                .functions
                .iter()
                .filter_map(|(n, f)| Some((n.clone(), original(f.source.as_ref()?))))
                .collect(),
            aliases: state.aliases.clone().into_iter().collect(),
        }
    }

    pub fn redefines_commands(&self) -> bool {
        !self.functions.is_empty() || !self.aliases.is_empty()
    }

    /// Nothing is executed: a function's text is only parsed, and dropped unless it is one definition.
    pub fn apply(self, mut state: ShellState) -> ShellState {
        state.cwd = self.cwd.into();
        state.aliases = self.aliases.into_iter().collect();
        for (name, source) in self.functions {
            if let Ok(script) = Parser::new(&rewrite(&source)).parse()
                && let [Command::Function(function)] = &script.commands[..]
            {
                state.functions.insert(name, function.clone());
            }
        }
        for (name, variable) in self.variables {
            state.variables.remove(&name);
            state.env.remove(&name);
            state.arrays.remove(&name);
            state.var_attrs.remove(&name);
            let Some(Variable { flags, value, items }) = variable else { continue };
            let bits = FLAGS.iter().filter(|(letter, _)| flags.contains(*letter)).map(|(_, bit)| bit).sum();
            if bits != 0 {
                state.var_attrs.insert(name.clone(), bits);
            }
            match value {
                Some(target) if flags.contains('n') => drop(state.namerefs.insert(name, target)),
                Some(value) => {
                    if flags.contains('x') {
                        state.env.insert(name.clone(), value.clone());
                    }
                    state.variables.insert(name, value);
                }
                None if flags.contains('A') => drop(state.assoc_arrays.insert(name, items.into_iter().collect())),
                None => {
                    let items = items.into_iter().filter_map(|(index, item)| Some((index.parse().ok()?, item)));
                    state.arrays.insert(name, items.collect());
                }
            }
        }
        state
    }
}

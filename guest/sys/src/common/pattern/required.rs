//! Finds the words that every match of a pattern must hold one of.

use regex_syntax::hir::{Hir, HirKind};

pub struct Required {
    pub words: Vec<Vec<u8>>,
    /// Each word is a match in itself.
    pub exact: bool,
}

impl Required {
    pub(super) fn of(pattern: &Hir) -> Option<Self> {
        match pattern.kind() {
            HirKind::Literal(literal) => Some(Self { words: vec![literal.0.to_vec()], exact: true }),
            HirKind::Capture(group) => Self::of(&group.sub),
            HirKind::Repetition(repetition) if repetition.min > 0 => Self::of(&repetition.sub).map(Self::inexact),
            HirKind::Concat(parts) => parts.iter().filter_map(Self::of).max_by_key(Self::shortest).map(Self::inexact),
            HirKind::Alternation(choices) => {
                choices.iter().try_fold(Self { words: Vec::new(), exact: true }, |mut all, choice| {
                    let mut one = Self::of(choice)?;
                    all.words.append(&mut one.words);
                    all.exact &= one.exact;
                    Some(all)
                })
            }
            _ => None,
        }
    }

    fn inexact(self) -> Self {
        Self { exact: false, ..self }
    }

    pub fn shortest(&self) -> usize {
        self.words.iter().map(Vec::len).min().unwrap_or(0)
    }
}

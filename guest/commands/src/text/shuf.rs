//! `shuf`: lines or numbers in random order.

use super::lines;
use std::collections::BTreeMap;
use sys::common::{Failure, Input, Options, Outcome, Output};
use sys::process::Process;
use sys::random;

const OPTIONS: &str = "e|echo i|input-range= n|head-count= o|output= random-source= r|repeat z|zero-terminated";

/// Uniform choices from a stream of bytes. What a choice leaves unused carries over to the next, so a given
/// `--random-source` leads to the same choices as in the real one.
struct Chooser {
    source: Option<Input>,
    /// `value` is uniform below `limit`.
    value: u128,
    limit: u128,
}

pub async fn run(process: &Process, out: &mut Output) -> Outcome {
    let options = Options::parse(process, OPTIONS)?;
    let line_end = lines::delimiter(&options);
    let range = options.value("i").map(range).transpose()?;
    let text;
    let items: Vec<&[u8]> = match (range, options.has("e")) {
        (Some(_), true) => return Err(Failure::new("-e and -i exclude each other")),
        (Some(_), false) => lines::at_most(&options, 0).map(|()| Vec::new())?,
        (None, true) => options.operands.iter().map(String::as_bytes).collect(),
        (None, false) => {
            lines::at_most(&options, 1)?;
            text = Input::open(process, options.files()[0])?.read_all().await?;
            lines::split(&text, line_end).collect()
        }
    };
    let total = range.map_or(items.len() as u64, |(_, count)| count);
    let (wanted, repeat) = (options.number("n")?.unwrap_or(u64::MAX), options.has("r"));
    if repeat && total == 0 && wanted > 0 {
        return Err(Failure::new("no lines to repeat"));
    }
    let source = options.value("random-source").map(|name| Input::open(process, name)).transpose()?;
    let mut chooser = Chooser { source, value: 0, limit: 1 };
    let mut file = options.value("o").map(|name| Output::create(process, name, false)).transpose()?;
    let out = file.as_mut().unwrap_or(out);
    let mut deck = Deck::new(total, if repeat { 0 } else { wanted });
    for turn in 0..if repeat { wanted } else { wanted.min(total) } {
        let index = if repeat {
            chooser.below(total).await?
        } else {
            deck.draw(turn, turn + chooser.below(total - turn).await?)
        };
        match range {
            Some((low, _)) => lines::push_number(&mut out.buffer, low + index, 0),
            None => out.push(items[index as usize]),
        }
        out.write(&[line_end]).await?;
    }
    out.flush().await.map(|()| 0)
}

/// The lowest number of `LO-HI`, and how many there are.
fn range(text: &str) -> Result<(u64, u64), Failure> {
    let read = || {
        let (low, high) = text.split_once('-')?;
        let (low, high) = (low.parse::<u64>().ok()?, high.parse::<u64>().ok()?);
        Some((low, high.checked_add(1)?.checked_sub(low)?))
    };
    read().ok_or_else(|| Failure::new(format!("invalid input range '{text}'")))
}

/// A Fisher-Yates shuffle, one draw at a time.
enum Deck {
    Whole(Vec<u64>),
    /// Only the cards that have moved, so that a few can be drawn from billions.
    Sparse(BTreeMap<u64, u64>),
}

impl Deck {
    fn new(total: u64, draws: u64) -> Self {
        if total / 8 < draws && total < 1 << 27 {
            Self::Whole((0..total).collect())
        } else {
            Self::Sparse(BTreeMap::new())
        }
    }

    /// Takes the card at `chosen`, and puts the one at `top` in its place.
    fn draw(&mut self, top: u64, chosen: u64) -> u64 {
        match self {
            Self::Whole(cards) => {
                cards.swap(top as usize, chosen as usize);
                cards[top as usize]
            }
            Self::Sparse(moved) => {
                let replacement = moved.get(&top).copied().unwrap_or(top);
                moved.insert(chosen, replacement).unwrap_or(chosen)
            }
        }
    }
}

impl Chooser {
    async fn below(&mut self, choices: u64) -> Result<u64, Failure> {
        let Some(source) = &mut self.source else { return Ok(random_below(choices)) };
        let choices = u128::from(choices);
        loop {
            while self.limit < choices {
                if source.buffered().is_empty() && !source.fill().await? {
                    return Err(Failure::new(format!("{}: end of file", source.name())));
                }
                (self.value, self.limit) = (self.value << 8 | u128::from(source.consume(1)[0]), self.limit << 8);
            }
            let (choice, uneven) = (self.value % choices, self.limit % choices);
            if self.value < self.limit - uneven {
                (self.value, self.limit) = (self.value / choices, self.limit / choices);
                return Ok(choice as u64);
            }
            (self.value, self.limit) = (choice, uneven);
        }
    }
}

fn random_below(choices: u64) -> u64 {
    let even = u64::MAX - u64::MAX % choices;
    loop {
        let value = random::next_u64();
        if value < even {
            return value % choices;
        }
    }
}

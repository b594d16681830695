//! Expands the braces that give many words. bashkit leaves a long range as it is, and cuts a large product short.

/// bashkit is right up to here.
const FEW: usize = 5000;
const MOST: usize = 1_000_000;
const MAX_MARKS: usize = 500;

struct TooMany;

/// `marks` are the places of the word's unquoted braces and commas.
pub fn expand_if_large(word: &str, marks: &[usize]) -> Option<String> {
    if !(2..MAX_MARKS).contains(&marks.len()) || !word.contains("..") {
        return None;
    }
    match expand(word, 0, word.len(), marks) {
        Ok(words) => (words.len() > FEW).then(|| words.join(" ")),
        Err(TooMany) => Some(format!("${{braces__?expand to more than {MOST} words; use seq}}")),
    }
}

fn expand(word: &str, start: usize, end: usize, marks: &[usize]) -> Result<Vec<String>, TooMany> {
    for &open in marks.iter().filter(|&&at| (start..end).contains(&at) && word.as_bytes()[at] == b'{') {
        let Some(bounds) = bounds(word, open, marks) else { continue };
        let mut choices = Vec::new();
        if let [_, close] = bounds[..] {
            let Some(range) = range(&word[open + 1..close]) else { continue };
            choices = range?;
        } else {
            for pair in bounds.windows(2) {
                choices.extend(expand(word, pair[0] + 1, pair[1], marks)?);
            }
        }
        let tails = expand(word, bounds[bounds.len() - 1] + 1, end, marks)?;
        if choices.len().saturating_mul(tails.len()) > MOST {
            return Err(TooMany);
        }
        let head = &word[start..open];
        return Ok(choices
            .iter()
            .flat_map(|choice| tails.iter().map(move |tail| [head, choice, tail].concat()))
            .collect());
    }
    Ok(vec![word[start..end].to_owned()])
}

/// The places of a brace, its commas and its partner.
fn bounds(word: &str, open: usize, marks: &[usize]) -> Option<Vec<usize>> {
    let (mut bounds, mut depth) = (vec![open], 0);
    for &at in marks.iter().filter(|&&at| at > open) {
        match (word.as_bytes()[at], depth) {
            (b'{', _) => depth += 1,
            (b',', 0) => bounds.push(at),
            (b'}', 0) => return Some([bounds, vec![at]].concat()),
            (b'}', _) => depth -= 1,
            _ => {}
        }
    }
    None
}

fn range(text: &str) -> Option<Result<Vec<String>, TooMany>> {
    let (first, rest) = text.split_once("..")?;
    let (last, step) = rest.split_once("..").unwrap_or((rest, "1"));
    let step = i128::from(step.parse::<i64>().ok()?).abs().max(1);
    let letters = [first, last].iter().all(|end| matches!(end.as_bytes(), [letter] if letter.is_ascii_alphabetic()));
    let value = |end: &str| if letters { end.bytes().next().map(i64::from) } else { end.parse().ok() };
    let (from, to) = (i128::from(value(first)?), i128::from(value(last)?));
    let is_padded = |end: &str| matches!(end.trim_start_matches('-').as_bytes(), [b'0', _, ..]);
    let width = if is_padded(first) || is_padded(last) { first.len().max(last.len()) } else { 0 };
    let spell = |value: i128| match char::from(value as u8) {
        letter if letters => format!("\\{letter}"),
        _ => format!("{value:0width$}"),
    };
    let steps = (to - from).abs() / step;
    let values = (0..=steps).map(|index| spell(from + index * step * (to - from).signum()));
    Some(if steps < MOST as i128 { Ok(values.collect()) } else { Err(TooMany) })
}

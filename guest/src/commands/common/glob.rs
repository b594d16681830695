//! Shell patterns, as C's `fnmatch` reads them: `*`, `?`, `[...]` and backslash. `/` and a leading `.` are ordinary.

pub fn matches(pattern: &str, name: &str) -> bool {
    fits(pattern, name, false)
}

pub fn matches_ignoring_case(pattern: &str, name: &str) -> bool {
    fits(pattern, name, true)
}

/// Only the latest `*` is ever retried, so the work is at most the product of the two lengths.
fn fits(mut pattern: &str, mut name: &str, ignore_case: bool) -> bool {
    let mut retry = None;
    loop {
        if let Some(rest) = pattern.strip_prefix('*') {
            pattern = rest;
            retry = Some((pattern, name));
            continue;
        }
        let Some((next, name_rest)) = split_first(name) else { return pattern.is_empty() };
        if let Some(rest) = step(pattern, next, ignore_case) {
            (pattern, name) = (rest, name_rest);
        } else if let Some((after_star, start)) = retry
            && let Some((_, later)) = split_first(start)
        {
            (pattern, name) = (after_star, later);
            retry = Some((pattern, name));
        } else {
            return false;
        }
    }
}

fn split_first(text: &str) -> Option<(char, &str)> {
    let mut chars = text.chars();
    Some((chars.next()?, chars.as_str()))
}

fn literal(pattern: &str) -> Option<(char, &str)> {
    split_first(pattern.strip_prefix('\\').unwrap_or(pattern))
}

/// What is left of `pattern` if its first item takes `next`.
fn step(pattern: &str, next: char, ignore_case: bool) -> Option<&str> {
    let cases = [next.to_lowercase().next(), next.to_uppercase().next()].map(|case| case.filter(|_| ignore_case));
    let forms = [next, cases[0].unwrap_or(next), cases[1].unwrap_or(next)];
    if let Some((found, rest)) = pattern.strip_prefix('[').and_then(|set| bracket(set, forms)) {
        return found.then_some(rest);
    }
    pattern.strip_prefix('?').or_else(|| literal(pattern).filter(|(c, _)| forms.contains(c)).map(|(_, rest)| rest))
}

/// Whether the set takes the character, and what follows it. Nothing if it never closes, which makes its `[` literal.
fn bracket(set: &str, forms: [char; 3]) -> Option<(bool, &str)> {
    let (mut rest, negated) = set.strip_prefix(['!', '^']).map_or((set, false), |rest| (rest, true));
    let mut found = false;
    loop {
        if let Some((class, after)) = rest.strip_prefix("[:").and_then(|class| class.split_once(":]")) {
            found |= is_in_class(class, forms[0]);
            rest = after;
        } else {
            let (low, after) = literal(rest)?;
            let range_end = after.strip_prefix('-').filter(|end| !end.starts_with(']')).and_then(literal);
            let high;
            (high, rest) = range_end.unwrap_or((low, after));
            found |= forms.iter().any(|form| (low..=high).contains(form));
        }
        if let Some(after) = rest.strip_prefix(']') {
            return Some((found != negated, after));
        }
    }
}

fn is_in_class(class: &str, c: char) -> bool {
    match class {
        "alnum" => c.is_alphanumeric(),
        "alpha" => c.is_alphabetic(),
        "blank" => c == ' ' || c == '\t',
        "cntrl" => c.is_control(),
        "digit" => c.is_ascii_digit(),
        "graph" => !c.is_control() && !c.is_whitespace(),
        "lower" => c.is_lowercase(),
        "print" => !c.is_control(),
        "punct" => !c.is_control() && !c.is_whitespace() && !c.is_alphanumeric(),
        "space" => c.is_whitespace(),
        "upper" => c.is_uppercase(),
        "xdigit" => c.is_ascii_hexdigit(),
        _ => false,
    }
}

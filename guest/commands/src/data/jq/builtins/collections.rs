//! Builtins for arrays and objects.

use super::{Table, object_key};
use crate::data::jq::object::Object;
use crate::data::jq::value::{Fallible, Value, fail};
use crate::data::jq::{operators, paths};
use std::cmp::Ordering;
use std::rc::Rc;

pub const TABLE: Table = &[
    ("length", 0, |_, input, _| length(&input)),
    ("keys", 0, |_, input, _| keys(&input).map(|keys| sorted(keys).into())),
    ("keys_unsorted", 0, |_, input, _| keys(&input).map(Value::from)),
    ("has", 1, |_, input, key| has(&input, &key[0]).map(Value::from)),
    ("contains", 1, |_, input, part| match input.rank() == part[0].rank() {
        true => Ok(contains(&input, &part[0]).into()),
        false => input.refuse_with(&part[0], "cannot have their containment checked"),
    }),
    ("add", 0, |_, input, _| input.children()?.try_fold(Value::Null, operators::add)),
    ("to_entries", 0, |_, input, _| to_entries(&input)),
    ("from_entries", 0, |_, input, _| from_entries(&input)),
    ("setpath", 2, |_, mut input, given| paths::set(&mut input, paths::steps(&given[0])?, &given[1]).map(|()| input)),
    ("delpaths", 1, |_, input, all| {
        paths::delete(input, all[0].items().ok_or("Paths must be specified as an array")?.to_vec())
    }),
    ("reverse", 0, |_, input, _| reverse(&input)),
    ("sort", 0, |_, input, _| sortable(input).map(|items| sorted(items).into())),
    ("unique", 0, |_, input, _| {
        let mut items = sorted(sortable(input)?);
        items.dedup();
        Ok(items.into())
    }),
    ("_sort_by", 1, |_, input, keys| Ok(by_keys(&input, &keys[0])?.iter().map(|pair| pair.1.clone()).collect())),
    ("_group_by", 1, |_, input, keys| {
        groups(&input, &keys[0], |group| group.iter().map(|pair| pair.1.clone()).collect())
    }),
    ("_unique_by", 1, |_, input, keys| groups(&input, &keys[0], |group| group[0].1.clone())),
    ("min", 0, |_, input, _| extreme(&input, &input, Ordering::is_lt)),
    ("max", 0, |_, input, _| extreme(&input, &input, Ordering::is_ge)),
    ("_min_by", 1, |_, input, keys| extreme(&input, &keys[0], Ordering::is_lt)),
    ("_max_by", 1, |_, input, keys| extreme(&input, &keys[0], Ordering::is_ge)),
    ("_flatten", 1, |_, input, depth| flatten(&input, super::number(&depth[0])?)),
    ("indices", 1, |_, input, part| indices(&input, &part[0])),
    ("bsearch", 1, |_, input, wanted| search(&input, &wanted[0])),
];

fn length(value: &Value) -> Fallible {
    match value {
        Value::Null => Ok(0usize.into()),
        Value::Bool(_) => value.refuse("has no length"),
        Value::Number(number) => Ok(number.abs().into()),
        Value::Short(number) => Ok(Value::Short(number.abs())),
        Value::Literal(literal) => Ok(literal.with_sign(false)),
        Value::String(text) => Ok(text.chars().count().into()),
        Value::Array(_) | Value::Object(_) => value.child_count().map(Value::from),
    }
}

fn keys(value: &Value) -> Fallible<Vec<Value>> {
    match value {
        Value::Array(items) => Ok((0..items.len()).map(Value::from).collect()),
        Value::Object(object) => Ok(object.iter().map(|(key, _)| key.clone().into()).collect()),
        _ => value.refuse("has no keys"),
    }
}

fn has(container: &Value, key: &Value) -> Fallible<bool> {
    match (container, key, key.number()) {
        (Value::Null, ..) => Ok(false),
        (Value::Object(object), Value::String(key), _) => Ok(object.get(key).is_some()),
        (Value::Array(items), _, Some(at)) => Ok(at > -1.0 && at.trunc() < items.len() as f64),
        _ => fail(format!("Cannot check whether {} has a {} key", container.kind(), key.kind())),
    }
}

fn contains(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (Value::String(whole), Value::String(part)) => whole.contains(part.as_str()),
        (Value::Array(whole), Value::Array(parts)) => {
            parts.iter().all(|part| whole.iter().any(|item| contains(item, part)))
        }
        (Value::Object(whole), Value::Object(parts)) => {
            parts.iter().all(|(key, part)| whole.get(key).is_some_and(|value| contains(value, part)))
        }
        _ => whole == part,
    }
}

fn to_entries(container: &Value) -> Fallible {
    let names = ["key", "value"].map(|name| Rc::new(name.to_owned()));
    let entry =
        |(key, value): (Value, &Value)| Object::Small(vec![(names[0].clone(), key), (names[1].clone(), value.clone())]);
    Ok(keys(container)?.into_iter().zip(container.children()?).map(entry).collect())
}

fn from_entries(entries: &Value) -> Fallible {
    let names = ["key", "Key", "name", "Name"].map(Value::from);
    let mut object = Object::default();
    for entry in entries.children()? {
        let mut key = Value::Null;
        for name in &names {
            if !key.is_true() {
                key = paths::index(entry, name)?;
            }
        }
        let value = match entry {
            Value::Object(fields) => fields.field("value").or_else(|| fields.field("Value")).cloned(),
            _ => None,
        };
        object.insert(object_key(key)?, value.unwrap_or_default());
    }
    Ok(object.into())
}

/// jq indexes whatever it is given, so anything of length zero becomes an empty array.
fn reverse(value: &Value) -> Fallible {
    let count = super::number(&length(value)?)?.ceil() as usize;
    (0..count).rev().map(|at| paths::index(value, &at.into())).collect()
}

fn sortable(value: Value) -> Fallible<Vec<Value>> {
    match value {
        Value::Array(items) => Ok(Rc::unwrap_or_clone(items)),
        _ => value.refuse("cannot be sorted, as it is not an array"),
    }
}

pub fn sort(items: &mut [Value]) {
    items.sort_by(Value::compare);
}

fn sorted(mut items: Vec<Value>) -> Vec<Value> {
    sort(&mut items);
    items
}

/// A key and its item.
type Keyed<'a> = (Value, &'a Value);

fn by_keys<'a>(input: &'a Value, keys: &Value) -> Fallible<Vec<Keyed<'a>>> {
    let (Some(items), Some(keys)) = (input.items(), keys.items()) else {
        return input.refuse_with(keys, "cannot be sorted, as they are not both arrays");
    };
    // Each key is the array of a filter's outputs. If all have just one, comparing those saves two memory reads.
    let all_single = keys.iter().all(|key| matches!(key.items(), Some([_])));
    let bare = |key: &Value| key.items().filter(|_| all_single).map_or(key, |only| &only[0]).clone();
    let mut pairs: Vec<_> = keys.iter().map(bare).zip(items).collect();
    pairs.sort_by(|a, b| a.0.compare(&b.0));
    Ok(pairs)
}

fn groups(input: &Value, keys: &Value, summarize: fn(&[Keyed]) -> Value) -> Fallible {
    Ok(by_keys(input, keys)?.chunk_by(|a, b| a.0 == b.0).map(summarize).collect())
}

fn extreme(input: &Value, keys: &Value, wins: fn(Ordering) -> bool) -> Fallible {
    let (Some(items), Some(keys)) = (input.items(), keys.items()) else {
        return input.refuse_with(keys, "cannot be iterated over");
    };
    let best = keys.iter().zip(items).reduce(|best, next| if wins(next.0.compare(best.0)) { next } else { best });
    Ok(best.map(|(_, item)| item.clone()).unwrap_or_default())
}

/// A negative depth never reaches zero.
fn flatten(container: &Value, depth: f64) -> Fallible {
    let (mut flat, mut open) = (Vec::new(), vec![container.children()?]);
    while let Some(children) = open.last_mut() {
        match children.next() {
            Some(child @ Value::Array(_)) if (open.len() - 1) as f64 != depth => open.push(child.children()?),
            Some(child) => flat.push(child.clone()),
            None => _ = open.pop(),
        }
    }
    Ok(flat.into())
}

fn indices(whole: &Value, part: &Value) -> Fallible {
    match (whole, part) {
        (Value::String(text), Value::String(part)) => {
            let starts = text.char_indices().enumerate();
            let found = starts.filter(|(_, (byte, _))| !part.is_empty() && text[*byte..].starts_with(part.as_str()));
            Ok(found.map(|(at, _)| at).collect())
        }
        (Value::Array(_), _) if part.items().is_none() => paths::index(whole, &vec![part.clone()].into()),
        _ => paths::index(whole, part),
    }
}

fn search(input: &Value, wanted: &Value) -> Fallible {
    let Some(items) = input.items() else { return input.refuse("cannot be searched from") };
    let (mut low, mut high) = (0, items.len());
    while low < high {
        let middle = low.midpoint(high);
        match wanted.compare(&items[middle]) {
            Ordering::Equal => return Ok(middle.into()),
            Ordering::Less => high = middle,
            Ordering::Greater => low = middle + 1,
        }
    }
    Ok((-1.0 - low as f64).into())
}

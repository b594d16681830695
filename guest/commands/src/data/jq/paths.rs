//! Reading, setting and deleting the parts of a value.

use super::object::Object;
use super::value::{Fallible, Value, fail};
use std::ops::Range;
use std::rc::Rc;

/// jq's bounds on an array that grows by assignment, and on the length of a path.
const MAX_INDEX: f64 = (i32::MAX >> 2) as f64;
const MAX_STEPS: usize = 10_000;

pub fn index(target: &Value, key: &Value) -> Fallible {
    Ok(match (target, key, key.number()) {
        (Value::Object(object), Value::String(key), _) => object.get(key).cloned().unwrap_or_default(),
        (Value::Array(items), _, Some(at)) => {
            position(at, items.len()).and_then(|at| items.get(at)).cloned().unwrap_or_default()
        }
        (Value::Null, Value::String(_) | Value::Object(_), _) | (Value::Null, _, Some(_)) => Value::Null,
        (Value::Array(items), Value::Object(bounds), _) => items[slice(bounds, items.len())?].to_vec().into(),
        (Value::String(text), Value::Object(bounds), _) if text.is_ascii() => text[slice(bounds, text.len())?].into(),
        (Value::String(text), Value::Object(bounds), _) => {
            let range = slice(bounds, text.chars().count())?;
            text.chars().take(range.end).skip(range.start).collect::<String>().into()
        }
        (Value::Array(_), Value::Array(run), _) if run.is_empty() => key.clone(),
        (Value::Array(items), Value::Array(run), _) => {
            items.windows(run.len()).enumerate().filter(|(_, window)| *window == &run[..]).map(|(at, _)| at).collect()
        }
        _ => return cannot_index(target, key),
    })
}

fn cannot_index<T>(target: &Value, key: &Value) -> Fallible<T> {
    fail(format!("Cannot index {} with {}", target.kind(), key.describe()))
}

/// A negative index counts from the end.
fn position(at: f64, length: usize) -> Option<usize> {
    let at = if at.trunc() < 0.0 { at.trunc() + length as f64 } else { at.trunc() };
    (at >= 0.0).then_some(at as usize)
}

fn slice(bounds: &Object, length: usize) -> Fallible<Range<usize>> {
    let length = length as f64;
    let bound = |name, default: f64| match bounds.field(name).map(|bound| (bound, bound.number())) {
        Some((bound, _)) if bound.is_null() || bound.is_nan() => Ok(default),
        Some((_, Some(at))) => Ok(if at < 0.0 { at + length } else { at }.clamp(0.0, length)),
        _ => fail("Array/string slice indices must be integers"),
    };
    let start = bound("start", 0.0)?.floor();
    Ok(start as usize..bound("end", length)?.ceil().max(start) as usize)
}

pub fn steps(path: &Value) -> Fallible<&[Value]> {
    match path.items() {
        Some(steps) if steps.len() > MAX_STEPS => fail("Path too deep"),
        Some(steps) => Ok(steps),
        None => fail("Path must be specified as an array"),
    }
}

pub fn get(root: &Value, path: &[Value]) -> Fallible {
    path.iter().try_fold(root.clone(), |value, key| index(&value, key))
}

/// Replaces what `path` leads to, creating whatever is missing on the way.
pub fn change(mut target: &mut Value, path: &[Value], edit: &mut dyn FnMut(Value) -> Fallible) -> Fallible<()> {
    for (done, key) in path.iter().enumerate() {
        if let Value::Object(bounds) = key {
            let mut part = index(target, key)?;
            change(&mut part, &path[done + 1..], edit)?;
            return splice(target, bounds, &part);
        }
        target = slot(target, key)?;
    }
    *target = edit(std::mem::take(target))?;
    Ok(())
}

pub fn set(root: &mut Value, path: &[Value], value: &Value) -> Fallible<()> {
    change(root, path, &mut |_| Ok(value.clone()))
}

fn slot<'a>(target: &'a mut Value, key: &Value) -> Fallible<&'a mut Value> {
    match (&target, key, key.number()) {
        (Value::Null, Value::String(_), _) => *target = Object::default().into(),
        (Value::Null, _, Some(_)) => *target = Vec::new().into(),
        _ => {}
    }
    match (target, key, key.number()) {
        (Value::Object(object), Value::String(key), _) => Ok(Rc::make_mut(object).slot(key)),
        (Value::Array(_), _, Some(at)) if at.is_nan() => fail("Cannot set array element at NaN index"),
        (Value::Array(_), _, Some(at)) if at > MAX_INDEX => fail("Array index too large"),
        (Value::Array(items), _, Some(at)) => {
            let Some(at) = position(at, items.len()) else { return fail("Out of bounds negative array index") };
            let items = Rc::make_mut(items);
            if at >= items.len() {
                items.resize(at + 1, Value::Null);
            }
            Ok(&mut items[at])
        }
        (Value::Array(_), Value::Array(_), _) => fail("Cannot update field at array index of array"),
        (target, ..) => cannot_index(target, key),
    }
}

fn splice(target: &mut Value, bounds: &Object, part: &Value) -> Fallible<()> {
    if target.is_null() {
        *target = Vec::new().into();
    }
    let Value::Array(items) = target else { return fail("Cannot update string slices") };
    let range = slice(bounds, items.len())?;
    let Some(part) = part.items() else { return fail("A slice of an array can only be assigned another array") };
    Rc::make_mut(items).splice(range, part.iter().cloned());
    Ok(())
}

/// Every path names a place in `root` as it was before any of them was deleted.
pub fn delete(mut root: Value, mut paths: Vec<Value>) -> Fallible {
    super::builtins::sort(&mut paths);
    let as_steps = |path| match path {
        &Value::Array(_) => steps(path),
        _ => fail(format!("Path must be specified as array, not {}", path.kind())),
    };
    let paths = paths.iter().map(as_steps).collect::<Fallible<Vec<_>>>()?;
    match paths.first() {
        Some([]) => Ok(Value::Null),
        Some(_) => delete_below(&mut root, &paths, 0).map(|()| root),
        None => Ok(root),
    }
}

/// `paths` are sorted, and share their first `depth` steps, which lead to `target`.
fn delete_below(target: &mut Value, paths: &[&[Value]], depth: usize) -> Fallible<()> {
    let mut keys = Vec::new();
    for group in paths.chunk_by(|a, b| a[depth] == b[depth]) {
        let key = &group[0][depth];
        if group[0].len() == depth + 1 {
            keys.push(key);
        } else if !index(target, key)?.is_null() {
            let mut prune = |mut child| delete_below(&mut child, group, depth + 1).map(|()| child);
            change(target, std::slice::from_ref(key), &mut prune)?;
        }
    }
    if keys.is_empty() { Ok(()) } else { delete_keys(target, &keys) }
}

fn delete_keys(target: &mut Value, keys: &[&Value]) -> Fallible<()> {
    match target {
        Value::Null => {}
        Value::Object(object) => {
            let names = keys.iter().map(|key| match key {
                Value::String(name) => Ok(name),
                _ => fail(format!("Cannot delete {} field of object", key.kind())),
            });
            Rc::make_mut(object).remove(&names.collect::<Fallible<Vec<_>>>()?);
        }
        Value::Array(items) => {
            let mut kept = vec![true; items.len()];
            for key in keys {
                match (key, key.number()) {
                    (Value::Object(bounds), _) => kept[slice(bounds, items.len())?].fill(false),
                    (_, Some(at)) => {
                        if let Some(keep) = position(at, items.len()).and_then(|at| kept.get_mut(at)) {
                            *keep = false;
                        }
                    }
                    _ => return fail(format!("Cannot delete {} element of array", key.kind())),
                }
            }
            let mut kept = kept.into_iter();
            Rc::make_mut(items).retain(|_| kept.next().unwrap_or(true));
        }
        _ => return fail(format!("Cannot delete fields from {}", target.kind())),
    }
    Ok(())
}

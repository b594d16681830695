//! Arithmetic and comparison. The left operand is owned, so that it can grow in place.

use super::object::Object;
use super::value::{Fallible, Value, fail};
use std::cmp::Ordering;
use std::rc::Rc;

pub type Operator = fn(Value, &Value) -> Fallible;

pub fn named(symbol: &str) -> Option<Operator> {
    Some(match symbol {
        "+" => add,
        "-" => subtract,
        "*" => multiply,
        "/" => divide,
        "%" => remainder,
        "==" => |a, b| Ok((a == *b).into()),
        "!=" => |a, b| Ok((a != *b).into()),
        "<" => |a, b| Ok(order(&a, b).is_lt().into()),
        "<=" => |a, b| Ok(order(&a, b).is_le().into()),
        ">" => |a, b| Ok(order(&a, b).is_gt().into()),
        ">=" => |a, b| Ok(order(&a, b).is_ge().into()),
        "//" => |a, b| Ok(if a.is_true() { a } else { b.clone() }),
        _ => return None,
    })
}

/// Here NaN is less than every number, even itself.
fn order(a: &Value, b: &Value) -> Ordering {
    if a.is_nan() && b.is_nan() { Ordering::Less } else { a.compare(b) }
}

pub fn add(mut left: Value, right: &Value) -> Fallible {
    match (&mut left, right) {
        (Value::Null, _) => return Ok(right.clone()),
        (_, Value::Null) => {}
        (Value::String(text), Value::String(more)) => match Rc::get_mut(text) {
            Some(text) => text.push_str(more),
            None => *text = Rc::new([text.as_str(), more].concat()),
        },
        (Value::Array(items), Value::Array(more)) => Rc::make_mut(items).extend_from_slice(more),
        (Value::Object(object), Value::Object(more)) => {
            let object = Rc::make_mut(object);
            more.iter().for_each(|(key, value)| object.insert(key.clone(), value.clone()));
        }
        _ => return numbers(&left, right, "cannot be added").map(|(a, b)| (a + b).into()),
    }
    Ok(left)
}

fn numbers(left: &Value, right: &Value, complaint: &str) -> Fallible<(f64, f64)> {
    left.number().zip(right.number()).map_or_else(|| left.refuse_with(right, complaint), Ok)
}

fn subtract(left: Value, right: &Value) -> Fallible {
    let (Some(items), Some(unwanted)) = (left.items(), right.items()) else {
        return numbers(&left, right, "cannot be subtracted").map(|(a, b)| (a - b).into());
    };
    let mut unwanted = unwanted.to_vec();
    super::builtins::sort(&mut unwanted);
    let is_unwanted =
        |item: &Value| unwanted.binary_search_by(|other| other.compare(item)).is_ok_and(|at| unwanted[at] == *item);
    Ok(items.iter().filter(|item| !is_unwanted(item)).cloned().collect())
}

fn multiply(mut left: Value, right: &Value) -> Fallible {
    if let Some((text, times)) = left.text().zip(right.number()).or(right.text().zip(left.number())) {
        return if times.is_nan() || times < 0.0 {
            Ok(Value::Null)
        } else if times.trunc() * text.len() as f64 >= f64::from(i32::MAX) {
            fail("Repeat string result too long")
        } else {
            Ok(text.repeat(times as usize).into())
        };
    }
    if let (Value::Object(object), Value::Object(more)) = (&mut left, right) {
        merge(Rc::make_mut(object), more);
        return Ok(left);
    }
    numbers(&left, right, "cannot be multiplied").map(|(a, b)| (a * b).into())
}

fn merge(object: &mut Object, more: &Object) {
    for (key, value) in more.iter() {
        match (object.slot(key), value) {
            (Value::Object(inner), Value::Object(more)) => merge(Rc::make_mut(inner), more),
            (slot, _) => *slot = value.clone(),
        }
    }
}

fn divide(left: Value, right: &Value) -> Fallible {
    if let (Some(text), Some(separator)) = (left.text(), right.text()) {
        return Ok(split(text, separator));
    }
    match numbers(&left, right, "cannot be divided")? {
        (_, 0.0) => left.refuse_with(right, "cannot be divided because the divisor is zero"),
        (a, b) => Ok((a / b).into()),
    }
}

pub fn split(text: &str, separator: &str) -> Value {
    if text.is_empty() || separator.is_empty() {
        text.chars().map(String::from).collect()
    } else {
        text.split(separator).collect()
    }
}

fn remainder(left: Value, right: &Value) -> Fallible {
    match numbers(&left, right, "cannot be divided (remainder)")? {
        (a, b) if a.is_nan() || b.is_nan() => Ok(f64::NAN.into()),
        (_, b) if b as i64 == 0 => left.refuse_with(right, "cannot be divided (remainder) because the divisor is zero"),
        (a, b) => Ok(((a as i64).wrapping_rem(b as i64) as f64).into()),
    }
}

pub fn negate(value: &Value) -> Fallible {
    match value {
        Value::Number(number) => Ok((-number).into()),
        // A literal zero has no sign to flip.
        Value::Short(number) => Ok(Value::Short(0.0 - number)),
        Value::Literal(literal) => Ok(literal.with_sign(literal.value.is_sign_positive())),
        _ => value.refuse("cannot be negated"),
    }
}

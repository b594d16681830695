//! JSON values, shared by counting and changed in place when nobody else holds them.

use super::number::Literal;
use super::object::Object;
use super::write;
use std::cmp::Ordering;
use std::rc::Rc;

/// Not `Rc<str>`, so that appending in a loop stays linear.
pub type Text = Rc<String>;

/// Any value can be thrown.
pub type Fallible<T = Value> = Result<T, Value>;

/// The wide tag aligns every payload, so that a value is moved as two words.
#[derive(Clone, Default)]
#[repr(u64)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    /// The result of arithmetic.
    Number(f64),
    /// A literal that prints just as its double does, so its text need not be kept.
    Short(f64),
    Literal(Rc<Literal>),
    String(Text),
    Array(Rc<Vec<Value>>),
    Object(Rc<Object>),
}

pub fn fail<T>(message: impl Into<String>) -> Fallible<T> {
    Err(Value::from(message.into()))
}

impl Value {
    pub fn object<const N: usize>(entries: [(&str, Value); N]) -> Self {
        entries.into_iter().map(|(key, value)| (Rc::new(key.to_owned()), value)).collect::<Object>().into()
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "boolean",
            Self::Number(_) | Self::Short(_) | Self::Literal(_) => "number",
            Self::String(_) => "string",
            Self::Array(_) => "array",
            Self::Object(_) => "object",
        }
    }

    /// Its place in the order of kinds, in which `false` and `true` count as two.
    pub fn rank(&self) -> u8 {
        match self {
            Self::Null => 0,
            Self::Bool(truth) => 1 + u8::from(*truth),
            Self::Number(_) | Self::Short(_) | Self::Literal(_) => 3,
            Self::String(_) => 4,
            Self::Array(_) => 5,
            Self::Object(_) => 6,
        }
    }

    pub fn is_true(&self) -> bool {
        !matches!(self, Self::Null | Self::Bool(false))
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn is_nan(&self) -> bool {
        self.number().is_some_and(f64::is_nan)
    }

    #[inline]
    pub fn number(&self) -> Option<f64> {
        match self {
            Self::Number(number) | Self::Short(number) => Some(*number),
            Self::Literal(literal) => Some(literal.value),
            _ => None,
        }
    }

    pub fn text(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    pub fn items(&self) -> Option<&[Value]> {
        if let Self::Array(items) = self { Some(items) } else { None }
    }

    /// The elements of an array, or the values of an object.
    pub fn children(&self) -> Fallible<impl Iterator<Item = &Value>> {
        let count = self.child_count()?;
        Ok((0..count).filter_map(move |at| match self {
            Self::Object(object) => object.entry_at(at).map(|(_, value)| value),
            _ => self.items()?.get(at),
        }))
    }

    pub fn child_count(&self) -> Fallible<usize> {
        match self {
            Self::Array(items) => Ok(items.len()),
            Self::Object(object) => Ok(object.len()),
            _ => fail(format!("Cannot iterate over {}", self.describe())),
        }
    }

    /// What `tostring` gives.
    pub fn to_text(&self) -> Text {
        if let Self::String(text) = self { text.clone() } else { Rc::new(write::compact(self)) }
    }

    /// Its JSON, shortened for a message.
    pub fn excerpt(&self) -> String {
        let json = write::compact(self);
        if json.len() < 30 {
            return json;
        }
        let closer = json.chars().next_back().filter(|last| matches!(last, '"' | ']' | '}'));
        let kept = json.floor_char_boundary(if closer.is_some() { 25 } else { 26 });
        format!("{}...{}", &json[..kept], closer.map(String::from).unwrap_or_default())
    }

    pub fn describe(&self) -> String {
        format!("{} ({})", self.kind(), self.excerpt())
    }

    /// Fails with a message such as `number (1) has no keys`.
    pub fn refuse<T>(&self, complaint: &str) -> Fallible<T> {
        fail(format!("{} {complaint}", self.describe()))
    }

    pub fn refuse_with<T>(&self, other: &Self, complaint: &str) -> Fallible<T> {
        fail(format!("{} and {} {complaint}", self.describe(), other.describe()))
    }

    /// The very same value, not merely an equal one. A path expression may only yield what its path leads to.
    pub fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null | Self::Bool(_), _) => self.rank() == other.rank(),
            (Self::Number(a), Self::Number(b)) | (Self::Short(a), Self::Short(b)) => a.to_bits() == b.to_bits(),
            (Self::Literal(a), Self::Literal(b)) => Rc::ptr_eq(a, b),
            (Self::String(a), Self::String(b)) => Rc::ptr_eq(a, b),
            (Self::Array(a), Self::Array(b)) => Rc::ptr_eq(a, b),
            (Self::Object(a), Self::Object(b)) => Rc::ptr_eq(a, b),
            _ => false,
        }
    }

    /// The order of `sort`, in which NaN is the least number.
    pub fn compare(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::String(a), Self::String(b)) => a.cmp(b),
            (Self::Array(a), Self::Array(b)) => {
                first_difference(a.iter().zip(b.iter()).map(|(a, b)| a.compare(b))).then(a.len().cmp(&b.len()))
            }
            (Self::Object(a), Self::Object(b)) => compare_objects(a, b),
            _ => match (self.number(), other.number()) {
                (Some(a), Some(b)) => match a.partial_cmp(&b) {
                    Some(Ordering::Equal) => Literal::break_tie(self, other),
                    Some(order) => order,
                    None => b.is_nan().cmp(&a.is_nan()),
                },
                _ => self.rank().cmp(&other.rank()),
            },
        }
    }
}

fn first_difference(mut orders: impl Iterator<Item = Ordering>) -> Ordering {
    orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
}

fn compare_objects(a: &Object, b: &Object) -> Ordering {
    let (a, b) = (a.sorted(), b.sorted());
    let by_keys = a.iter().map(|entry| entry.0).cmp(b.iter().map(|entry| entry.0));
    by_keys.then_with(|| first_difference(a.iter().zip(&b).map(|(a, b)| a.1.compare(b.1))))
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::String(a), Self::String(b)) => a == b,
            (Self::Array(a), Self::Array(b)) => Rc::ptr_eq(a, b) || a == b,
            (Self::Object(a), Self::Object(b)) => {
                Rc::ptr_eq(a, b) || (a.len() == b.len() && a.iter().all(|(key, value)| b.get(key) == Some(value)))
            }
            _ => !self.is_nan() && self.compare(other).is_eq(),
        }
    }
}

macro_rules! conversions {
    ($($source:ty: $name:ident => $value:expr;)*) => {
        $(impl From<$source> for Value {
            fn from($name: $source) -> Self {
                $value
            }
        })*
    };
}

conversions! {
    bool: truth => Self::Bool(truth);
    f64: number => Self::Number(number);
    usize: count => Self::Number(count as f64);
    &str: text => Self::String(Rc::new(text.to_owned()));
    String: text => Self::String(Rc::new(text));
    Text: text => Self::String(text);
    Vec<Value>: items => Self::Array(Rc::new(items));
    Object: object => Self::Object(Rc::new(object));
}

impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        items.into_iter().map(Into::into).collect::<Vec<Value>>().into()
    }
}

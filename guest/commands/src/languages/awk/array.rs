//! Associative arrays.

use super::number::NumberFormat;
use super::text::Text;
use super::value::Value;
use foldhash::fast::FixedState;
use indexmap::IndexMap;
use std::cell::RefCell;
use std::hash::{Hash, Hasher};
use std::rc::Rc;

/// A subscript. It is a string, but one that spells a small integer is kept as that, to spare the conversions.
#[derive(Clone, PartialEq, Eq)]
pub enum Key {
    Integer(i32),
    Text(Text),
}

impl Key {
    #[inline]
    pub fn new(value: Value, format: &NumberFormat) -> Self {
        match value {
            Value::Number(number) if f64::from(number as i32) == number => Self::Integer(number as i32),
            other => other.into_text(format).into(),
        }
    }

    pub fn text(&self) -> Text {
        match self {
            Self::Integer(integer) => itoa::Buffer::new().format(*integer).into(),
            Self::Text(text) => text.clone(),
        }
    }
}

impl From<Text> for Key {
    #[inline]
    fn from(text: Text) -> Self {
        let integer = match *text {
            [b'0'] => Some(0),
            [b'1'..=b'9', ..] | [b'-', b'1'..=b'9', ..] => {
                str::from_utf8(&text).ok().and_then(|text| text.parse().ok())
            }
            _ => None,
        };
        integer.map_or(Self::Text(text), Self::Integer)
    }
}

impl From<&str> for Key {
    fn from(text: &str) -> Self {
        Text::from(text).into()
    }
}

impl From<usize> for Key {
    fn from(index: usize) -> Self {
        Self::Integer(index as i32)
    }
}

impl Hash for Key {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Integer(integer) => state.write_i32(*integer),
            Self::Text(text) => text.hash(state),
        }
    }
}

#[derive(Default)]
struct Elements {
    map: IndexMap<Key, Value, FixedState>,
    tentative: bool,
}

impl Drop for Elements {
    /// Without recursion, since a script can nest arrays to any depth.
    fn drop(&mut self) {
        let mut inner = Vec::new();
        let mut elements = std::mem::take(&mut self.map);
        loop {
            for value in elements.into_values() {
                if let Value::Array(array) = value {
                    inner.extend(Rc::into_inner(array.0));
                }
            }
            let Some(next) = inner.pop() else { break };
            elements = std::mem::take(&mut next.into_inner().map);
        }
    }
}

/// Clones share the elements.
#[derive(Clone, Default)]
pub struct Array(Rc<RefCell<Elements>>);

impl Array {
    /// Stands in for an unset variable that is passed to a function, which may go on to use it as an array or a scalar.
    pub fn tentative() -> Self {
        Self(Rc::new(RefCell::new(Elements { map: IndexMap::default(), tentative: true })))
    }

    pub fn is_tentative(&self) -> bool {
        self.0.borrow().tentative
    }

    /// Settles that it is an array.
    #[inline]
    pub fn confirmed(&self) -> Self {
        self.0.borrow_mut().tentative = false;
        self.clone()
    }

    pub fn len(&self) -> usize {
        self.0.borrow().map.len()
    }

    pub fn contains(&self, key: &Key) -> bool {
        self.0.borrow().map.contains_key(key)
    }

    pub fn get(&self, key: &Key) -> Option<Value> {
        self.0.borrow().map.get(key).cloned()
    }

    /// Calls `action` on an element, which comes into being if it has to.
    #[inline]
    pub fn with<T>(&self, key: Key, action: impl FnOnce(&mut Value) -> T) -> T {
        let elements = &mut *self.0.borrow_mut();
        let index = elements.index(key);
        action(&mut elements.map[index])
    }

    pub fn set(&self, key: impl Into<Key>, value: Value) {
        self.with(key.into(), |element| *element = value.compacted());
    }

    /// Replaces the elements with `values`, numbered from 1.
    pub fn fill(&self, values: impl IntoIterator<Item = Value>) {
        let elements = &mut self.0.borrow_mut().map;
        elements.clear();
        for (index, value) in values.into_iter().enumerate() {
            elements.insert((index + 1).into(), value);
        }
    }

    pub fn remove(&self, key: &Key) {
        self.0.borrow_mut().map.swap_remove(key);
    }

    pub fn clear(&self) {
        self.0.take();
    }

    /// In gawk's order. POSIX leaves it open, but scripts print it. gawk lists the integers last and ascending if the
    /// array began with one, and all else as its hash table holds it.
    pub fn keys(&self) -> Vec<Key> {
        let elements = &self.0.borrow().map;
        let numbered = matches!(elements.first(), Some((Key::Integer(_), _)));
        let (mut integers, mut others) = (Vec::new(), Vec::new());
        for key in elements.keys() {
            match key {
                Key::Integer(integer) if numbered => integers.push(*integer),
                _ => others.push(key),
            }
        }
        integers.sort_unstable();
        let hashed = table_order(&others).into_iter().map(|index| others[index].clone());
        hashed.chain(integers.into_iter().map(Key::Integer)).collect()
    }
}

impl Elements {
    fn index(&mut self, mut key: Key) -> usize {
        // A list that was filled in order needs no hashing.
        if let Key::Integer(integer @ 1..) = key
            && self.map.get_index(integer as usize - 1).is_some_and(|(found, _)| *found == key)
        {
            return integer as usize - 1;
        }
        self.map.get_index_of(&key).unwrap_or_else(|| {
            if let Key::Text(text) = &mut key {
                text.compact();
            }
            self.map.insert_full(key, Value::Unset).0
        })
    }
}

/// The order of `keys` in a chained table with the sdbm hash, where the newest comes first in its chain, and which
/// moves to the next size at eleven keys a chain.
fn table_order(keys: &[&Key]) -> Vec<usize> {
    const SIZES: [usize; 9] = [13, 127, 1021, 8191, 16381, 32749, 65497, 131_101, 262_147];
    let sdbm =
        |key: &&Key| key.text().iter().fold(0u32, |hash, byte| hash.wrapping_mul(65599).wrapping_add((*byte).into()));
    let hashes: Vec<u32> = keys.iter().map(sdbm).collect();
    let mut order = Vec::new();
    for (step, size) in SIZES.into_iter().enumerate() {
        if step > 0 && keys.len() < 11 * SIZES[step - 1] || keys.is_empty() {
            break;
        }
        let held = if step + 1 == SIZES.len() { keys.len() } else { keys.len().min(11 * size - 1) };
        order.extend(order.len()..held);
        let chain = |index: usize| hashes[index] as usize % size;
        let mut ends = vec![0; size];
        order.iter().for_each(|index| ends[chain(*index)] += 1);
        (1..size).for_each(|at| ends[at] += ends[at - 1]);
        for index in order.clone() {
            ends[chain(index)] -= 1;
            order[ends[chain(index)]] = index;
        }
    }
    order
}

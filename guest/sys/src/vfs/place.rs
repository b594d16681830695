//! A process's current folder, which goes along when that folder or one above it is moved.

use std::cell::RefCell;
use std::rc::{Rc, Weak};

thread_local! {
    static PLACES: RefCell<Vec<Weak<RefCell<Rc<str>>>>> = const { RefCell::new(Vec::new()) };
}

#[derive(Clone, Default)]
pub struct Place(Rc<RefCell<Rc<str>>>);

impl Place {
    /// Only a path without links can follow its folder.
    pub fn new(path: &str) -> Self {
        let place = Self(Rc::new(RefCell::new(path.into())));
        PLACES.with_borrow_mut(|places| {
            places.retain(|place| place.strong_count() > 0);
            places.push(Rc::downgrade(&place.0));
        });
        place
    }

    pub fn path(&self) -> Rc<str> {
        self.0.borrow().clone()
    }
}

fn all() -> Vec<Place> {
    PLACES.with_borrow(|places| places.iter().filter_map(Weak::upgrade).map(Place).collect())
}

pub(super) fn is_at(path: &str) -> bool {
    all().iter().any(|place| *place.path() == *path)
}

/// Whether some process is in this folder or below it.
pub(super) fn is_within(path: &str) -> bool {
    all()
        .iter()
        .any(|place| place.path().strip_prefix(path).is_some_and(|rest| rest.is_empty() || rest.starts_with('/')))
}

pub(super) fn follow(from: &str, to: &str) {
    for place in all() {
        if let Some(rest) = place.path().strip_prefix(from).filter(|rest| rest.is_empty() || rest.starts_with('/')) {
            place.0.replace([to, rest].concat().into());
        }
    }
}

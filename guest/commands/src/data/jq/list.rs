//! A stack that is copied in constant time, because copies share their tails.

use std::rc::Rc;

pub struct List<T>(Option<Rc<(T, List<T>)>>);

impl<T> List<T> {
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn push(&mut self, head: T) {
        self.0 = Some(Rc::new((head, Self(self.0.take()))));
    }

    pub fn with(mut self, head: T) -> Self {
        self.push(head);
        self
    }

    pub fn head(&self) -> Option<&T> {
        self.0.as_deref().map(|link| &link.0)
    }

    pub fn skip(&self, count: usize) -> &Self {
        (0..count).fold(self, |list, _| list.0.as_deref().map_or(list, |link| &link.1))
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        std::iter::successors(self.0.as_deref(), |link| link.1.0.as_deref()).map(|link| &link.0)
    }
}

impl<T: Clone> List<T> {
    /// Moves the head out if no copy shares it.
    #[inline]
    pub fn pop(&mut self) -> Option<T> {
        let (head, mut tail) = Rc::unwrap_or_clone(self.0.take()?);
        self.0 = tail.0.take();
        Some(head)
    }
}

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> Clone for List<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

/// A loop, because the default would recurse once for each link.
impl<T> Drop for List<T> {
    #[inline]
    fn drop(&mut self) {
        while let Some((_, mut tail)) = self.0.take().and_then(Rc::into_inner) {
            self.0 = tail.0.take();
        }
    }
}

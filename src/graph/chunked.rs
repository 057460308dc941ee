//! An array that is cheap to copy and to change: a copy shares every chunk that it has not written to.

use std::sync::Arc;

const BRANCH: usize = 64;

/// Reads past what was written give the default value, and unwritten stretches take no memory.
#[derive(Clone)]
pub struct Chunked<Leaf> {
    branches: Arc<Vec<Branch<Leaf>>>,
}

type Branch<Leaf> = Option<Arc<[Option<Arc<Leaf>>; BRANCH]>>;

impl<Leaf> Default for Chunked<Leaf> {
    fn default() -> Self {
        Self { branches: Arc::default() }
    }
}

impl<Leaf: Clone> Chunked<Leaf> {
    #[inline]
    pub fn leaf(&self, index: usize) -> Option<&Leaf> {
        self.branches.get(index / BRANCH)?.as_ref()?[index % BRANCH].as_deref()
    }

    pub fn leaf_mut(&mut self, index: usize, new: impl FnOnce() -> Leaf) -> &mut Leaf {
        let branches = Arc::make_mut(&mut self.branches);
        if branches.len() <= index / BRANCH {
            branches.resize(index / BRANCH + 1, None);
        }
        let branch = branches[index / BRANCH].get_or_insert_with(|| Arc::new(std::array::from_fn(|_| None)));
        Arc::make_mut(Arc::make_mut(branch)[index % BRANCH].get_or_insert_with(|| Arc::new(new())))
    }
}

/// Values by dense index, `N` to a chunk.
#[derive(Clone)]
pub struct Table<T, const N: usize> {
    chunks: Chunked<[T; N]>,
    len: usize,
}

impl<T, const N: usize> Default for Table<T, N> {
    fn default() -> Self {
        Self { chunks: Chunked::default(), len: 0 }
    }
}

impl<T: Clone + Default, const N: usize> Table<T, N> {
    /// One more than the highest index ever set.
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn get(&self, index: usize) -> Option<&T> {
        self.chunks.leaf(index / N).map(|chunk| &chunk[index % N])
    }

    /// Returns the value before.
    pub fn set(&mut self, index: usize, value: T) -> T {
        self.len = self.len.max(index + 1);
        let chunk = self.chunks.leaf_mut(index / N, || std::array::from_fn(|_| T::default()));
        std::mem::replace(&mut chunk[index % N], value)
    }
}

//! An open store, as anyone may use it. Only a `Writer` can add to the chain.

use std::path::Path;

use super::backend::{Backend, Holder};
use super::error::Result;
use super::view::View;

pub struct Store {
    pub connector: String,
    pub(super) backend: Box<dyn Backend>,
}

impl Store {
    /// One at a time.
    pub fn view(&self) -> Result<View<'_>> {
        self.backend.snapshot().map(View)
    }

    /// Who holds the lease.
    pub fn holder(&self) -> Option<Holder> {
        self.backend.holder()
    }

    pub fn bytes(&self) -> u64 {
        self.backend.bytes()
    }

    /// `to` must be an empty file.
    pub fn back_up(&self, to: &Path) -> Result<()> {
        self.backend.back_up(to)
    }

    /// For the steps towards a prune: if the disk is full, tries again with the reserve freed.
    pub(super) fn even_if_full<T>(&mut self, work: impl Fn(&mut Self) -> Result<T>) -> Result<T> {
        match work(self) {
            Err(error) if error.is_full() => {
                self.backend.release_reserve();
                work(self)
            }
            result => result,
        }
    }
}

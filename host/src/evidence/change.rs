//! One kept change of a transaction.

use super::Value;
use super::packed::{PackedChange, PackedImage};
use super::table::{Column, Table};

#[derive(Clone, Copy)]
pub struct Change<'a> {
    /// Its position in its transaction's `tables`.
    pub activity: usize,
    pub table: &'a Table,
    pub packed: PackedChange<'a>,
}

impl<'a> Change<'a> {
    /// The image that `key` is taken from.
    pub fn key_image(self) -> Option<PackedImage<'a>> {
        self.packed.old_image().or(self.packed.new_image())
    }

    /// The image that `new_key` is taken from, if an update changed the key.
    pub fn new_key_image(self) -> Option<PackedImage<'a>> {
        let key = self.table.key_positions();
        self.packed.new_image().filter(|new| key.iter().any(|&i| new.is_changed(i)))
    }

    /// Every key value that the row had, before or after, with its column.
    pub fn key_values(self) -> impl Iterator<Item = (&'a Column, Value<'a>)> {
        [self.key_image(), self.new_key_image()].into_iter().flatten().flat_map(move |image| {
            let columns = &self.table.layout.columns;
            self.table.key_positions().iter().map(move |&i| (&columns[i], image.get(i)))
        })
    }
}

//! Moves an image's values to where another layout has their columns.

use super::Value;
use super::op::Op;
use super::packed::{PackedChange, PackedImage};
use super::value::Images;

/// Where each of a table's columns goes in another layout.
#[derive(Debug, Clone)]
pub(super) struct Places {
    pub of_columns: Vec<usize>,
    pub width: usize,
}

impl Places {
    pub fn with_images(&self, change: PackedChange<'_>, take: impl FnOnce(Op, u64, Images<'_>)) {
        let old = change.old_image().map(|image| self.moved(image));
        let new = change.new_image().map(|image| self.moved(image));
        take(change.op(), change.seq(), Images { old: old.as_deref(), new: new.as_deref() });
    }

    fn moved<'a>(&self, image: PackedImage<'a>) -> Vec<Value<'a>> {
        let mut row = vec![Value::Absent; self.width];
        for (position, &place) in self.of_columns.iter().enumerate() {
            if row[place] == Value::Absent {
                row[place] = image.get(position);
            }
        }
        row
    }
}

//! What a change does to a row, and how many did each.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[derive(strum::Display, strum::EnumString, strum::VariantNames, strum::IntoStaticStr)]
#[strum(const_into_str)]
#[strum(parse_err_ty = String, parse_err_fn = crate::text::not_one_of::<Self>)]
pub enum Op {
    #[strum(serialize = "I")]
    Insert,
    #[strum(serialize = "U")]
    Update,
    #[strum(serialize = "D")]
    Delete,
    #[strum(serialize = "T")]
    Truncate,
}

impl Op {
    pub const ALL: [Self; 4] = [Self::Insert, Self::Update, Self::Delete, Self::Truncate];

    pub fn word(self) -> &'static str {
        match self {
            Self::Insert => "insert",
            Self::Update => "update",
            Self::Delete => "delete",
            Self::Truncate => "truncate",
        }
    }
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Counts {
    pub insert: u64,
    pub update: u64,
    pub delete: u64,
    pub truncate: u64,
}

impl Counts {
    pub fn of(mut self, op: Op) -> u64 {
        *self.of_mut(op)
    }

    pub fn of_mut(&mut self, op: Op) -> &mut u64 {
        match op {
            Op::Insert => &mut self.insert,
            Op::Update => &mut self.update,
            Op::Delete => &mut self.delete,
            Op::Truncate => &mut self.truncate,
        }
    }

    pub fn total(self) -> u64 {
        Op::ALL.into_iter().fold(0, |sum, op| sum.saturating_add(self.of(op)))
    }
}

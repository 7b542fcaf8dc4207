//! A transaction's verdict, which is derived when read: a later gap can change it.

use super::record::{Class, Record};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
#[derive(strum::Display, strum::EnumString, strum::VariantNames, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
#[strum(parse_err_ty = String, parse_err_fn = crate::text::not_one_of::<Self>)]
pub enum Verdict {
    Clean,
    Pending,
    Unverifiable,
    Violation,
}

/// The weightiest class among findings.
pub fn worst<'a>(findings: impl IntoIterator<Item = &'a Record>) -> Option<Class> {
    findings.into_iter().filter_map(Record::concern).map(|concern| concern.class).max()
}

//! The keys of maps: which values can be one, and their order.

use cel::ExecutionError;
use cel::common::types::{CelInt, CelList, CelMap, CelUInt, Kind};
use cel::common::value::{CowVal, Val};

use super::Outcome;
use super::number::Exact;

/// A whole decimal stands for the integer that it equals.
pub fn as_key<'b, 'v>(value: CowVal<'b, 'v>) -> Outcome<CowVal<'b, 'v>> {
    if let Some(number) = value.downcast_ref::<Exact>() {
        return match (number.is_whole(), number.truncated::<i64>(), number.truncated::<u64>()) {
            (true, Some(int), _) => Ok(CowVal::owned(CelInt::from(int))),
            (true, None, Some(uint)) => Ok(CowVal::owned(CelUInt::from(uint))),
            _ => Err(not_a_key(&number.to_string())),
        };
    }
    match value.get_type().kind() {
        // The crate's own refusal would print the value, and any map in it.
        Kind::List | Kind::Map => Err(not_a_key(value.get_type().name())),
        _ => Ok(value),
    }
}

/// A map's keys as a sorted list, and any other value as it is.
pub fn in_order<'b, 'v>(range: CowVal<'b, 'v>) -> CowVal<'b, 'v> {
    let Some(map) = range.downcast_ref::<CelMap>() else { return range };
    let keys: Vec<_> = sorted(map).into_iter().map(|key| key.clone_as_boxed()).collect();
    CowVal::owned(CelList::from(keys))
}

/// Ints, uints, booleans and then strings, each ascending.
pub fn sorted<'m, 'v>(map: &'m CelMap<'v>) -> Vec<&'m (dyn Val + 'v)> {
    let mut keys: Vec<_> = map.keys().collect();
    keys.sort_unstable();
    keys.into_iter().map(|key| key.inner()).collect()
}

fn not_a_key(found: &str) -> ExecutionError {
    ExecutionError::UnexpectedType { got: found.to_owned(), want: "a key or an index".to_owned() }
}

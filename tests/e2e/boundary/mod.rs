//! Each way that Postgres can hide or misstate a change, on every supported version.

mod changing;
mod histories;
mod identity;
mod keys;
mod lag;
mod ledger;
mod limits;
mod publication;
mod randomized;
mod secrets;
mod slots;
mod tables;
mod values;

const ORDERS: &[&str] = &["public.orders"];
const EVERYTHING: &[&str] = &["deedglass.ledger", "public.orders", "public.refunds"];
const HIDE: &str = "ALTER PUBLICATION deedglass_pub DROP TABLE orders";
const RESTORE: &str = "ALTER PUBLICATION deedglass_pub ADD TABLE orders";

//! What a key vouches for: heads of a Merkle tree over the records, and receipts.
//!
//! The formats are those of transparency logs: RFC 6962 trees, and C2SP signed notes and checkpoints.

mod audit;
mod head;
mod keys;
mod line;
mod receipt;
mod tree;
mod trust;

pub use self::audit::{Audit, ExportHead};
pub use self::head::{Bearings, SignedHead, Stamp, TreeHead};
pub use self::keys::{Keyring, SigningKey, Unopened, VerifierKey};
pub use self::line::{HEAD, RECEIPT, type_of};
pub use self::receipt::{Included, Proved, Receipt, Statement};
pub use self::tree::{Frontier, Node, Subtrees, prove_extension, prove_inclusion};
pub use self::trust::{Extension, Signature, Trust};

//! What a key vouches for: heads of a Merkle tree over the records, and receipts.
//!
//! The formats are those of transparency logs: RFC 6962 trees, and C2SP signed notes and checkpoints.

mod audit;
mod head;
mod keys;
mod receipt;
mod tree;
mod trust;

pub use self::audit::{Audit, ExportHead};
pub use self::head::{Adoption, Bearings, LogChange, SignedHead, Stamp, TreeHead};
pub use self::keys::{Keyring, SigningKey, Unopened, VerifierKey};
pub use self::receipt::{Included, Proved, Receipt, Statement};
pub use self::tree::{Frontier, Node, Subtrees, prove_extension, prove_inclusion};
pub use self::trust::{Extension, Signature, Trust};

pub const HEAD: &str = "head";
pub const RECEIPT: &str = "receipt";

/// The `type` of a line, which may be neither a record nor JSON.
pub fn type_of(line: &str) -> Option<String> {
    #[derive(serde::Deserialize)]
    struct Typed {
        r#type: String,
    }
    serde_json::from_str::<Typed>(line).ok().map(|it| it.r#type)
}

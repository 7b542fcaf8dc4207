//! SHA-256 for bulk data. On a processor without SHA instructions, AWS-LC's is twice as fast as sha2's.

use aws_lc_rs::digest::{Context, SHA256};

use super::canonical::Output;

#[derive(Clone)]
pub struct Sha256(Context);

impl Default for Sha256 {
    fn default() -> Self {
        Self(Context::new(&SHA256))
    }
}

impl Output for Sha256 {
    fn put(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }
}

impl Sha256 {
    pub fn starting_with(bytes: &[u8]) -> Self {
        let mut hasher = Self::default();
        hasher.put(bytes);
        hasher
    }

    pub fn of(parts: &[&[u8]]) -> [u8; 32] {
        let mut hasher = Self::default();
        for part in parts {
            hasher.put(part);
        }
        hasher.finish()
    }

    pub fn finish(self) -> [u8; 32] {
        self.0.finish().as_ref().try_into().expect("SHA-256 gives 32 bytes")
    }
}

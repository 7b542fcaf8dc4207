//! A receipt: one transaction and what bears on it, each with its proof, and a signed statement.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::head::TreeHead;
use super::keys::SigningKey;
use super::line::RECEIPT;
use super::tree::Node;
use super::trust::{Extension, SavedHeads, Signature, Trust, path_among};
use crate::evidence::coverage::Coverage;
use crate::evidence::decode::Decoder;
use crate::evidence::log_change::Adoption;
use crate::evidence::record::{FORMAT_VERSION, Record};
use crate::evidence::transaction::Transaction;
use crate::evidence::verdict::{self, Verdict};
use crate::evidence::verify::{Fault, Rests};
use crate::evidence::{Lsn, Time, chain};

const STATEMENT_TITLE: &str =
    "pgwitness statement 1: no other finding or gap bears on this verdict";

#[derive(Serialize, Deserialize)]
pub struct Receipt {
    v: u64,
    r#type: String,
    records: Vec<Included>,
    checkpoint: String,
    statement: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub extends: Vec<Extension>,
}

#[derive(Serialize, Deserialize)]
pub struct Included {
    /// Among the tree's leaves.
    pub index: u64,
    pub path: Vec<Node>,
    /// As an export has it.
    pub record: Box<RawValue>,
}

/// The signer's word, as of one head.
#[derive(Serialize, Deserialize)]
pub struct Statement {
    pub verdict: Verdict,
    /// The numbers of the transaction's record, and of all in the receipt.
    pub transaction: u64,
    pub records: Vec<u64>,
    /// The store has `changes` records for it, which the receipt leaves out.
    pub rest_omitted: bool,
    #[serde(flatten)]
    pub tree: TreeHead,
    /// When that head was signed.
    pub at: Time,
    pub connector: String,
    /// Only if it bears on the transaction.
    pub adopted: Option<Adoption>,
}

/// A receipt that holds.
pub struct Proved {
    pub statement: Statement,
    pub signature: Signature,
    /// With their numbers.
    pub records: Vec<(u64, Record)>,
    /// It has every change, and they give the transaction's digest.
    pub is_digest_recomputed: bool,
}

impl Proved {
    pub fn transaction(&self) -> &Transaction {
        let tx = self.records.iter().find_map(|(_, record)| record.transaction());
        tx.expect("its verdict was derived from one")
    }
}

impl Receipt {
    pub fn new(
        records: Vec<Included>,
        checkpoint: String,
        statement: &Statement,
        key: &SigningKey,
    ) -> Self {
        Self {
            v: FORMAT_VERSION,
            r#type: RECEIPT.into(),
            records,
            checkpoint,
            statement: key.sign_json(STATEMENT_TITLE, statement),
            extends: Vec::new(),
        }
    }

    pub fn check_text(json: &str, trust: &Trust) -> Result<Proved, String> {
        let receipt: Self = serde_json::from_str(json)
            .map_err(|error| format!("it is not a whole receipt: {error}"))?;
        if (receipt.v, &*receipt.r#type) != (FORMAT_VERSION, RECEIPT) {
            return Err("it is not a receipt of version 1; a newer pgwitness may read it".into());
        }
        receipt.check(trust)
    }

    fn check(&self, trust: &Trust) -> Result<Proved, String> {
        let (tree, key) = TreeHead::open(&self.checkpoint, &trust.keys)
            .map_err(|why| format!("its checkpoint {why}"))?;
        let statement: Statement = (trust.keys.open_json(STATEMENT_TITLE, &self.statement))
            .map_err(|why| format!("its statement {why}"))?;
        if statement.tree != tree {
            return Err("its statement is about another checkpoint".into());
        }
        if self.records.len() != statement.records.len() {
            return Err("a record was added or removed: its statement lists others".into());
        }
        let (mut decoder, mut records) = (Decoder::default(), Vec::new());
        for (included, &n) in self.records.iter().zip(&statement.records) {
            let record = included.check(n, &statement, &mut decoder);
            records.push((n, record.map_err(|problem| format!("record {n} {problem}"))?));
        }
        let is_digest_recomputed = check_digest(&records)?;
        if derive_verdict(&records) != Some(statement.verdict) {
            return Err("its records do not give the verdict that is stated".into());
        }
        trust.require_fresh(statement.at).map_err(|problem| format!("its head {problem}"))?;
        let saved = trust.saved_of(&statement.connector)?;
        let heads_extended = self.check_saved_heads(&tree, saved)?;
        let signature = Signature {
            tree,
            at: statement.at,
            key: key.to_string(),
            connector: statement.connector.clone(),
            adopted: statement.adopted,
            heads_extended,
            heads_unchecked: saved.count() - heads_extended,
            logs_restarted: 0,
        };
        Ok(Proved { statement, signature, records, is_digest_recomputed })
    }

    fn check_saved_heads(&self, tree: &TreeHead, saved: &SavedHeads) -> Result<u64, String> {
        let proved = saved.check_proofs(tree, tree.size, |size| path_among(&self.extends, size));
        let extended = proved.map_err(|TreeHead { origin, size, .. }| {
            format!(
                "it does not extend the saved head of size {size} in the log {origin}: it is of \
                 another history"
            )
        })?;
        if extended.last().copied() != saved.latest_size() {
            return Err(
                "it has no proof that it extends the latest saved head; ask for a new one, \
                        made with `pgwitness receipt --head FILE`"
                    .into(),
            );
        }
        Ok(extended.len() as u64)
    }
}

impl Included {
    fn check(
        &self,
        n: u64,
        statement: &Statement,
        decoder: &mut Decoder,
    ) -> Result<Record, String> {
        // What is shown is read from the very text that is hashed, however the file spells it.
        let value: serde_json::Map<_, _> =
            serde_json::from_str(self.record.get()).map_err(|_| "is not an object")?;
        let line = serde_json_canonicalizer::to_string(&value).map_err(|_| "is not valid")?;
        let (record, link) =
            decoder.decode_linked(&line).map_err(|cause| format!("is not valid: {cause}"))?;
        let hash = link.hash.and_then(|hash| hash.parse().ok());
        let hash = hash.filter(|hash| chain::line_has_hash(&line, *hash));
        let hash = hash.ok_or("was changed: it does not match its hash")?;
        if link.n != Some(n) {
            return Err("is not where the statement lists it".into());
        }
        let stated = (n == statement.transaction).then_some(statement.verdict.into_str());
        if link.verdict.as_deref() != stated {
            return Err("has another verdict than the statement".into());
        }
        if !statement.tree.includes(self.index, hash, &self.path) {
            return Err("is not in the signed tree".into());
        }
        Ok(record)
    }
}

/// Returns whether it could be recomputed.
fn check_digest(records: &[(u64, Record)]) -> Result<bool, String> {
    let (mut rests, mut is_recomputed) = (Rests::default(), false);
    for (n, record) in records {
        let fault = |it: Fault| format!("record {} {}", it.n, it.problem);
        is_recomputed |= rests.add(*n, record).map_err(fault)?;
        match record.transaction().and_then(|tx| Some(tx.recomputed_digest()? == tx.digest())) {
            Some(false) => return Err(format!("the changes of record {n} do not give its digest")),
            matches => is_recomputed |= matches.is_some(),
        }
    }
    Ok(is_recomputed)
}

/// Taking the signer's word that it is no longer pending.
fn derive_verdict(records: &[(u64, Record)]) -> Option<Verdict> {
    let records = || records.iter().map(|(_, record)| record);
    let tx = records().find_map(Record::transaction)?;
    let mut coverage = Coverage::default();
    coverage.complete_through = Lsn(u64::MAX);
    records().filter_map(Record::gap).for_each(|gap| coverage.note_gap(gap.clone()));
    let worst = verdict::worst(records().filter(|it| it.belongs_to_transaction()));
    Some(coverage.verdict(tx.commit_lsn, worst))
}

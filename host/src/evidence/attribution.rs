//! Who a transaction belongs to, judged from its ledger inserts and its markers.

use std::collections::BTreeMap;

/// The prefix of the message that `begin_action` emits.
pub const MARKER_PREFIX: &str = "deedglass";
/// The prefix under which an action declares what it means to change.
pub const FOOTPRINT_PREFIX: &str = "pgwitness.footprint";

/// The prefix of the message with which `ledger trim` starts each of its transactions.
pub const TRIM_PREFIX: &str = "pgwitness.trim";

/// A ledger row, by column.
pub type Action = BTreeMap<String, Option<String>>;

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[derive(strum::Display, strum::EnumString, strum::VariantNames, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
#[strum(parse_err_ty = String, parse_err_fn = crate::text::not_one_of::<Self>)]
pub enum Attribution {
    Bound,
    #[default]
    Unattributed,
    ForgedMarker,
    PublicationGap,
    MarkerCount,
    MarkerMismatch,
}

impl Attribution {
    /// Those in which a marker can stand for a ledger row that the record lacks: that of a second
    /// `begin_action`, or one that the publication hid.
    pub const WITH_INNER_ACTIONS: [Self; 2] = [Self::MarkerCount, Self::PublicationGap];
}

/// What one transaction has claimed so far. Only the first of each kind is held.
#[derive(Default)]
pub struct Claims {
    ledger_inserts: u64,
    markers: u64,
    action: Option<Action>,
    xid8: Option<u64>,
    marked_id: Option<String>,
    /// The id of the last ledger row, until its marker comes.
    unmarked_id: Option<String>,
    has_stray_marker: bool,
}

impl Claims {
    pub fn ledger_insert(&mut self, action: Action, xid8: Option<u64>) {
        self.unmarked_id = action.get("action_id").cloned().flatten();
        if self.ledger_inserts == 0 {
            self.action = Some(action);
            self.xid8 = xid8;
        }
        self.ledger_inserts += 1;
    }

    /// `action_id` is `None` when the marker's content could not be an id.
    pub fn marker(&mut self, action_id: Option<&str>) {
        if self.markers == 0 {
            self.marked_id = action_id.map(str::to_owned);
        }
        self.markers += 1;
        self.has_stray_marker |= self.unmarked_id.take().is_none_or(|id| Some(&*id) != action_id);
    }

    /// Whether there are several markers, and one of them does not follow its own ledger row.
    pub fn has_stray_among_markers(&self) -> bool {
        self.has_stray_marker && self.ledger_inserts > 0 && self.markers + self.ledger_inserts > 2
    }

    /// A marker alone comes out as forged; only the tracker can tell a publication gap.
    pub fn judge(self, xid: u32) -> (Attribution, Option<Action>) {
        let field = |column| self.action.as_ref()?.get(column)?.as_deref();
        let same_action =
            self.marked_id.is_some() && field("action_id") == self.marked_id.as_deref();
        let same_transaction = self.xid8.is_some_and(|xid8| xid8 as u32 == xid);
        let class = match (self.ledger_inserts, self.markers) {
            (0, 0) => Attribution::Unattributed,
            (0, _) => Attribution::ForgedMarker,
            (1, 1) if same_action && same_transaction => Attribution::Bound,
            (1, 1) => Attribution::MarkerMismatch,
            _ => Attribution::MarkerCount,
        };
        (class, self.action)
    }
}

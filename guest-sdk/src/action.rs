/// How a transaction is tied to an action in the ledger.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Attribution {
    /// One ledger row and one marker that agree.
    Bound,
    /// Neither a ledger row nor a marker.
    Unattributed,
    /// A marker with no ledger row.
    ForgedMarker,
    /// A marker with no ledger row, at a time when the ledger may not have been published.
    PublicationGap,
    /// Not exactly one ledger row and one marker.
    MarkerCount,
    /// A ledger row and a marker that disagree.
    MarkerMismatch,
    /// A class from a host newer than this SDK.
    Unknown,
}

impl Attribution {
    /// The class as records spell it, such as `forged_marker`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Bound => "bound",
            Self::Unattributed => "unattributed",
            Self::ForgedMarker => "forged_marker",
            Self::PublicationGap => "publication_gap",
            Self::MarkerCount => "marker_count",
            Self::MarkerMismatch => "marker_mismatch",
            Self::Unknown => "unknown",
        }
    }

    pub(crate) fn from_class(class: &str) -> Self {
        use Attribution::*;
        [Bound, Unattributed, ForgedMarker, PublicationGap, MarkerCount, MarkerMismatch]
            .into_iter()
            .find(|known| known.as_str() == class)
            .unwrap_or(Unknown)
    }
}

/// The ledger row that a transaction inserted. Trust it only under [`Attribution::Bound`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Action(pub(crate) Vec<(String, String)>);

impl Action {
    /// The `action_id`.
    pub fn id(&self) -> Option<&str> {
        self.get("action_id")
    }

    /// The agent's name for itself. The caller chooses it.
    pub fn agent_id(&self) -> Option<&str> {
        self.get("agent_id")
    }

    /// The role that the session logged in as. The caller cannot choose it.
    pub fn db_role(&self) -> Option<&str> {
        self.get("db_role")
    }

    /// Any ledger column, such as `org_id`, `intent_hash` or `sql_digest`.
    pub fn get(&self, column: &str) -> Option<&str> {
        self.0.iter().find(|(name, _)| name == column).map(|(_, value)| value.as_str())
    }
}

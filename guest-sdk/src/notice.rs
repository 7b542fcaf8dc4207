/// Something in the stream other than a transaction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    pub(crate) kind: String,
    pub(crate) code: String,
    pub(crate) tables: Vec<String>,
    pub(crate) detail: String,
    pub(crate) json: String,
}

/// What a [`Notice`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NoticeKind {
    /// What the host watches has changed.
    Boundary,
    /// A stretch that the host could not see has opened or closed.
    Gap,
    /// The host has stopped witnessing.
    Halt,
    /// The host noticed something, such as a ledger row whose transaction it never saw.
    Event,
    /// A kind from a host newer than this SDK.
    Unknown,
}

impl Notice {
    /// What it is about.
    pub fn kind(&self) -> NoticeKind {
        match self.kind.as_str() {
            "boundary" => NoticeKind::Boundary,
            "gap" => NoticeKind::Gap,
            "halt" => NoticeKind::Halt,
            "event" => NoticeKind::Event,
            _ => NoticeKind::Unknown,
        }
    }

    /// Such as `publication_changed` or `missing`; empty for a boundary.
    pub fn code(&self) -> &str {
        &self.code
    }

    /// The tables concerned, as `schema.name`.
    pub fn tables(&self) -> &[String] {
        &self.tables
    }

    /// A description for people.
    pub fn detail(&self) -> &str {
        &self.detail
    }

    /// The whole record, in the record format.
    pub fn json(&self) -> &str {
        &self.json
    }
}

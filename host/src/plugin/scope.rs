//! What the host applies to any plugin, however old: whose actions it checks, and whether its
//! findings count.

use crate::evidence::attribution::Attribution;
use crate::evidence::record::{Class, Finding, Mode, Severity, WouldBe};
use crate::evidence::transaction::Transaction;

#[derive(Debug, Default, Clone, PartialEq)]
pub struct Scope {
    pub mode: Mode,
    pub except_roles: Vec<String>,
    /// `None` for all.
    pub only_roles: Option<Vec<String>>,
}

impl Scope {
    /// Only a bound action's login is beyond its caller's choosing, so anything else is checked.
    pub fn exempts(&self, tx: &Transaction) -> bool {
        if self.except_roles.is_empty() && self.only_roles.is_none()
            || tx.class != Attribution::Bound
        {
            return false;
        }
        // A concealed one is a digest, which no list holds.
        let role = tx.action_field("db_role").filter(|role| !role.contains("sha256:"));
        role.is_some_and(|role| {
            let is_in = |roles: &Vec<String>| roles.iter().any(|it| it == role);
            is_in(&self.except_roles) || !self.only_roles.as_ref().is_none_or(is_in)
        })
    }

    pub fn roles(&self) -> impl Iterator<Item = &String> {
        self.except_roles.iter().chain(self.only_roles.iter().flatten())
    }

    pub fn apply_to(&self, finding: Finding) -> Finding {
        if self.mode == Mode::Enforce {
            return finding;
        }
        let Finding { class, severity, message, .. } = &finding;
        Finding {
            message: format!("in shadow mode, would have been a {class} ({severity}): {message}"),
            shadow: Some(WouldBe { class: *class, severity: *severity }),
            class: Class::Note,
            severity: Severity::Info,
            ..finding
        }
    }
}

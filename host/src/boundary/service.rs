//! The managed services that pgwitness recognises, and how things are done on each.

use serde::Deserialize;

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum Service {
    #[default]
    #[strum(to_string = "a server of your own")]
    None,
    #[strum(to_string = "Amazon RDS")]
    Rds,
    #[strum(to_string = "Amazon Aurora")]
    Aurora,
    #[strum(to_string = "Cloud SQL")]
    CloudSql,
    #[strum(to_string = "Azure Database for PostgreSQL")]
    Azure,
    Supabase,
    Neon,
}

const RDS_REPLICATION: &str = "rds_replication";

impl Service {
    pub fn is_managed(self) -> bool {
        self != Self::None
    }

    pub fn is_amazon(self) -> bool {
        matches!(self, Self::Rds | Self::Aurora)
    }

    /// Who can do what the connected role cannot.
    pub fn administrator(self) -> &'static str {
        match self {
            Self::None => "a superuser",
            Self::Rds | Self::Aurora => "a member of rds_superuser",
            Self::CloudSql => "a member of cloudsqlsuperuser",
            Self::Azure => "a member of azure_pg_admin",
            Self::Supabase => "the role postgres",
            Self::Neon => "a member of neon_superuser",
        }
    }

    pub fn replication_grant(self, role: &str) -> String {
        if self.is_amazon() {
            format!("GRANT {RDS_REPLICATION} TO {role}")
        } else {
            format!("ALTER ROLE {role} REPLICATION")
        }
    }

    pub fn how_to_decode(self) -> &'static str {
        match self {
            Self::None => "Run ALTER SYSTEM SET wal_level = logical, and restart the server",
            Self::Rds => {
                "Set rds.logical_replication = 1 in the instance's parameter group, and reboot it"
            }
            Self::Aurora => {
                "Set rds.logical_replication = 1 in the cluster's parameter group, and reboot the writer"
            }
            Self::CloudSql => {
                "Turn the flag cloudsql.logical_decoding on, which restarts the instance"
            }
            Self::Azure => "Set the server parameter wal_level to logical, and restart the server",
            Self::Supabase => {
                "Ask Supabase's support: a project has wal_level = logical from the start"
            }
            Self::Neon => {
                "Enable logical replication in the project's settings, which restarts its computes \
                 and cannot be undone"
            }
        }
    }

    /// Follows the name of a setting, in advice to change it.
    pub fn where_to_set(self) -> &'static str {
        match self {
            Self::None => "",
            Self::Rds | Self::Aurora => " in the parameter group",
            Self::CloudSql => " in the instance's flags",
            Self::Azure => " in the server parameters",
            Self::Supabase => " with `supabase postgres-config update`",
            Self::Neon => " through Neon's support",
        }
    }

    /// Neon keeps each role's password itself, and refuses one that is hashed already.
    pub fn takes_verifiers(self) -> bool {
        self != Self::Neon
    }
}

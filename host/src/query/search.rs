//! What a person can search a store by: the flags of `log` and its kin, and the API's query.

use anyhow::{Result, anyhow, bail};

use crate::config::Config;
use crate::config::period::Period;
use crate::evidence::Time;
use crate::evidence::boundary::Boundary;
use crate::evidence::conceal::Concealer;
use crate::evidence::name::TableName;
use crate::evidence::record::{PluginInForce, Severity};
use crate::evidence::verdict::Verdict;
use crate::store::filter::{AnyClass, Filter, KeyPart};
use crate::store::{Scan, Store, key};

#[derive(Debug, Default, PartialEq, clap::Args, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
#[command(next_help_heading = "Filters")]
pub struct Search {
    /// From this time on: 2026-01-02T03:04:05Z, a date or time in UTC, or an age such as 2h
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    #[param(value_type = Option<String>)]
    pub since: Option<Time>,
    /// Before this time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    #[param(value_type = Option<String>)]
    pub until: Option<Time>,
    /// Touching this table, or a partition of it
    #[arg(long)]
    #[param(value_type = Option<String>)]
    pub table: Option<TableName>,
    /// Changing the row with this key: 42, or id=42. Repeat it for a key of several columns
    #[arg(long, value_name = "[COLUMN=]VALUE", allow_negative_numbers = true)]
    #[param(required = false)]
    pub key: Vec<String>,
    /// With an update that changed this column
    #[arg(long, value_name = "COLUMN")]
    pub changed: Option<String>,
    /// Of this action
    #[arg(long, value_name = "ID")]
    pub action: Option<String>,
    /// By this agent_id or database role
    #[arg(long, value_name = "ID")]
    pub agent: Option<String>,
    /// A transaction's class, such as bound or unattributed, or a finding's: violation, gap, note
    #[arg(long)]
    #[param(value_type = Option<String>)]
    pub class: Option<AnyClass>,
    /// With a finding from this plugin
    #[arg(long, value_name = "NAME")]
    pub plugin: Option<String>,
    /// With this code on a finding, gap, halt or event
    #[arg(long)]
    pub code: Option<String>,
    /// With at least this severity: info, warning, error, critical
    #[arg(long)]
    #[param(value_type = Option<String>)]
    pub severity: Option<Severity>,
    /// With this verdict: clean, pending, unverifiable, violation
    #[arg(long)]
    #[param(value_type = Option<String>)]
    pub verdict: Option<Verdict>,
    /// With a finding, or being a gap, that nobody has acknowledged
    #[arg(long)]
    #[param(required = false)]
    pub open: bool,
}

pub fn parse_switch(name: &str, value: &str) -> Result<bool, String> {
    match value {
        "true" | "1" | "" => Ok(true),
        "false" | "0" => Ok(false),
        _ => Err(format!("`{name}` takes true or false")),
    }
}

/// An action's id, and each digest that would stand for it if the ledger's ids were sensitive.
pub(super) fn spellings(id: &str, config: Option<&Config>) -> Vec<String> {
    let keyed = config.and_then(|config| config.assembly().ok()).map(|options| options.concealer);
    let digests = [Concealer::Plain].into_iter().chain(keyed).map(|it| it.digest(id.as_bytes()));
    digests.chain([id.into()]).collect()
}

/// A column's name, and those that it had. One that no table has or had is refused.
fn names_of_column(
    typed: &str,
    table: Option<&String>,
    boundary: &Boundary,
    store: &Store,
) -> Result<Vec<String>> {
    let column = crate::evidence::name::column(typed).map_err(|problem| anyhow!(problem))?;
    let is_searched = |name: &&String| table.is_none_or(|table| table == *name);
    let layouts = boundary.tables.iter().filter(|(name, _)| is_searched(name));
    let known: Vec<_> = layouts.flat_map(|(_, it)| &it.columns).map(|it| &*it.name).collect();
    let once_seen =
        Filter { table: table.cloned(), changed: vec![column.clone()], ..Filter::default() };
    if !known.contains(&&*column) && Scan::new(store, &once_seen, 0)?.next()?.is_none() {
        let place = table.map_or("any watched table", |table| table);
        bail!("there is no column {column} in {place}{}", crate::text::suggestion(&column, known));
    }
    let renamed = boundary.renamed_columns.iter().filter(|(name, _)| is_searched(name));
    let former = renamed.filter_map(|(_, columns)| columns.get(&column)).flat_map(|it| &it.former);
    Ok(former.map(|it| it.name.clone()).chain([column.clone()]).collect())
}

pub fn parse_time(text: &str) -> Result<Time, String> {
    let in_utc = || format!("{text}Z").parse().or_else(|_| format!("{text}T00:00Z").parse());
    let as_age = || text.parse().map(|Period(age)| Time::ago(age));
    let now = || if text == "now" { Ok(Time::now()) } else { Err(()) };
    text.parse().or_else(|_| in_utc()).or_else(|_| as_age()).or_else(|_| now()).map_err(|()| {
        format!("`{text}` is not a time; write it like 2026-01-02T03:04:05Z, 2026-01-02, or as an age like 2h")
    })
}

impl Search {
    /// Whether it asks for less than all that is open.
    pub fn narrows(&self) -> bool {
        *self != Self { open: self.open, ..Self::default() }
    }

    pub fn of<'a>(
        parameters: impl IntoIterator<Item = &'a (String, String)>,
    ) -> Result<Self, String> {
        let mut search = Self::default();
        parameters.into_iter().try_for_each(|(name, value)| search.set(name, value))?;
        Ok(search)
    }

    /// Sets the part that a query parameter names.
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), String> {
        match name {
            "since" => self.since = Some(parse_time(value)?),
            "until" => self.until = Some(parse_time(value)?),
            "table" => self.table = Some(value.parse()?),
            "key" => self.key.push(value.into()),
            "changed" => self.changed = Some(value.into()),
            "open" => self.open = parse_switch(name, value)?,
            "action" => self.action = Some(value.into()),
            "agent" => self.agent = Some(value.into()),
            "class" => self.class = Some(value.parse()?),
            "plugin" => self.plugin = Some(value.into()),
            "code" => self.code = Some(value.into()),
            "severity" => self.severity = Some(value.parse()?),
            "verdict" => self.verdict = Some(value.parse()?),
            _ => return Err(format!("there is no parameter `{name}`; /openapi.json lists them")),
        }
        Ok(())
    }

    /// Fails on a table or key column that cannot match: an empty answer would read as "nobody".
    pub(super) fn into_filter(self, store: &Store, config: Option<&Config>) -> Result<Filter> {
        let table = self.table.as_ref().map(TableName::to_string);
        let boundary = store.view()?.known_catalog()?.into_boundary().unwrap_or_default();
        if let Some(table) = &self.table {
            let once_seen = Filter { table: Some(table.to_string()), ..Filter::default() };
            match boundary.resolve_table(&table.typed()) {
                Err(problem) if Scan::new(store, &once_seen, 0)?.next()?.is_none() => {
                    return Err(anyhow!(problem));
                }
                _ => {}
            }
        }
        let is_searched = |name: &String| table.as_ref().is_none_or(|table| table == name);
        let is_rekeyed = !self.key.is_empty() && boundary.rekeyed_tables.iter().any(is_searched);
        if let Some((name, layout)) =
            table.as_ref().and_then(|table| boundary.tables.get_key_value(table))
        {
            let named = self
                .key
                .iter()
                .filter_map(|part| Some(crate::evidence::name::column_and_value(part)?.0));
            // With `=` in it, a value for a key of text may be just that.
            let is_text = |column: &String| {
                layout
                    .columns
                    .iter()
                    .any(|it| it.name == *column && ["text", "varchar"].contains(&&*it.type_name))
            };
            let mut not_in_key = named.filter(|column| {
                !layout.key.contains(column)
                    && (layout.position(column).is_some() || !layout.key.iter().any(is_text))
            });
            if layout.key_unknown || is_rekeyed {
                // The key that it has now is no guide, which the answer then warns of.
            } else if !self.key.is_empty() && layout.key.is_empty() {
                bail!("{name} has no primary key to search by; leave out the key");
            } else if let Some(column) = not_in_key.next() {
                bail!(
                    "{column} is not in the primary key of {name}, which is ({})",
                    layout.key.join(", ")
                );
            }
        }
        let in_force: Option<Vec<PluginInForce>> = store.view()?.state(key::PLUGINS)?;
        let names: Vec<_> = in_force.iter().flatten().map(|it| it.plugin.as_str()).collect();
        let mut warnings = Vec::new();
        if let Some(plugin) = self.plugin.as_deref().filter(|plugin| !names.contains(plugin)) {
            let nearest = crate::text::suggestion(plugin, names);
            warnings.push(format!("no plugin named {plugin} is in force{nearest}"));
        }
        let keyed = match config.filter(|_| !self.key.is_empty()).map(Config::assembly).transpose()
        {
            Ok(options) => options.map(|options| options.concealer),
            Err(error) => {
                warnings.push(format!("a sensitive key cannot be found: {error:#}"));
                None
            }
        };
        let concealers: Vec<_> = [Concealer::Plain].into_iter().chain(keyed).collect();
        let changed = self.changed.as_ref();
        let changed = changed.map(|it| names_of_column(it, table.as_ref(), &boundary, store));
        let layout = table.as_ref().and_then(|table| boundary.tables.get(table));
        let ancestors =
            layout.into_iter().flat_map(|it| it.ancestors()).map(str::to_owned).collect();
        let Self { since, until, action, agent, class, plugin, code, verdict, .. } = self;
        let renamed = boundary.renamed_columns.iter().filter(|(name, _)| is_searched(name));
        let renamed: Vec<_> = renamed.map(|(_, columns)| columns).collect();
        let key = self.key.iter().map(|part| KeyPart::new(part, &concealers, &renamed)).collect();
        Ok(Filter {
            since,
            until,
            table,
            key,
            ancestors,
            is_rekeyed,
            changed: changed.transpose()?.unwrap_or_default(),
            actions: action.map(|id| spellings(&id, config)).unwrap_or_default(),
            warnings,
            agent,
            class,
            plugin,
            code,
            min_severity: self.severity,
            verdict,
            ..Filter::default()
        })
    }
}

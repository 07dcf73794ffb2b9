//! Between two policies on one trace: who is worse off, who is better off, and by which rule.

use serde::Serialize;

use super::answer::under;
use super::json_key;
use crate::audit::ClientList;
use crate::model::Quota;
use crate::model::text::{count, quoted, short_name};
use crate::policy::Contender;
use crate::report::Report;
use crate::report::document::{Block, Table};
use crate::report::sheet::Sheet;
use crate::report::table::{Cell, Row};
use crate::run::{Change, Estimate, Run, Series, Shift};

const CLIENTS_AT_A_GLANCE: usize = 10;
/// A page lists this many clients of each kind. More would make it too large to share.
const MOST_LISTED: usize = 2000;

#[derive(Serialize)]
pub struct ChangeResult<'a> {
    algorithm: Contender,
    variant: Option<&'a str>,
    from: Option<Quota>,
    to: Option<Quota>,
    from_policy: String,
    to_policy: String,
    newly_throttled: u64,
    newly_free: u64,
    newly_throttled_keys: Vec<String>,
    newly_free_keys: Vec<String>,
    /// `worse` includes the newly throttled, and `better` the newly free.
    worse: u64,
    better: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    newly_throttled_range: Option<[u64; 2]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    worse_range: Option<[u64; 2]>,
    worse_clients: Vec<ShiftResult<'a>>,
    better_clients: Vec<ShiftResult<'a>>,
}

#[derive(Serialize)]
struct ShiftResult<'a> {
    key: String,
    offered: u64,
    rejected_before: u64,
    rejected_after: u64,
    rule: Option<&'a str>,
}

/// A change, with the two series that it is between.
#[derive(Clone, Copy)]
struct Compared<'a> {
    change: &'a Change,
    from: &'a Series,
    to: &'a Series,
    contender: Contender,
}

impl<'a> Compared<'a> {
    fn of(all: &'a [Series], change: &'a Change) -> Self {
        Self {
            change,
            from: &all[change.from],
            to: &all[change.to],
            contender: change.contender(all),
        }
    }

    fn kinds(self) -> [(&'static str, &'a ClientList<Shift>); 4] {
        let shifts = &self.change.shifts;
        [
            ("newly throttled", &shifts.newly_throttled),
            ("refused more", &shifts.refused_more),
            ("newly free", &shifts.newly_free),
            ("refused less", &shifts.refused_less),
        ]
    }

    /// The rule is one of the policy that refuses the client more.
    fn rule_of(self, client: &Shift) -> Option<&'a str> {
        let harsher = if client.after > client.before {
            self.to
        } else {
            self.from
        };
        Some(harsher.set.name_of(client.rule?))
    }

    fn has_named_rules(self) -> bool {
        !self.from.set.policy.is_unnamed() || !self.to.set.policy.is_unnamed()
    }

    fn worse(self) -> Estimate {
        self.change.estimate(|counts| counts.worse)
    }

    fn better(self) -> Estimate {
        self.change.estimate(|counts| counts.better)
    }

    fn newly_throttled(self) -> Estimate {
        self.change.estimate(|counts| counts.newly_throttled)
    }

    fn newly_free(self) -> Estimate {
        self.change.estimate(|counts| counts.newly_free)
    }
}

impl<'a> ChangeResult<'a> {
    pub fn of(all: &'a [Series], change: &'a Change) -> Self {
        let compared @ Compared { from, to, .. } = Compared::of(all, change);
        let [from_policy, to_policy] = names_of(from, to);
        let shifts = &change.shifts;
        let keys = |list: &ClientList<Shift>| {
            list.top()
                .iter()
                .map(|client| json_key(&client.key))
                .collect()
        };
        let client = |client: &Shift| ShiftResult {
            key: json_key(&client.key),
            offered: client.offered,
            rejected_before: client.before,
            rejected_after: client.after,
            rule: compared.rule_of(client),
        };
        Self {
            algorithm: compared.contender,
            variant: to.variant.name.as_deref(),
            from: from.has_one_limit().then(|| from.quota()),
            to: to.has_one_limit().then(|| to.quota()),
            from_policy,
            to_policy,
            newly_throttled: compared.newly_throttled().likeliest,
            newly_free: compared.newly_free().likeliest,
            newly_throttled_keys: keys(&shifts.newly_throttled),
            newly_free_keys: keys(&shifts.newly_free),
            worse: compared.worse().likeliest,
            better: compared.better().likeliest,
            newly_throttled_range: compared.newly_throttled().range(),
            worse_range: compared.worse().range(),
            worse_clients: shifts.worst_off().map(client).collect(),
            better_clients: shifts.best_off().map(client).collect(),
        }
    }
}

/// Names the two sides of a comparison by what sets them apart.
pub(super) fn names_of(from: &Series, to: &Series) -> [String; 2] {
    [from, to].map(|series| match &series.variant.name {
        Some(name) if from.variant.name != to.variant.name => name.clone(),
        _ => series.set.policy.label(),
    })
}

/// Answers a comparison in a sentence, and lists the clients that it matters to.
fn client_by_client(compared: Compared) -> Vec<Block> {
    let [from, to] = names_of(compared.from, compared.to).map(quoted);
    let mut blocks = vec![Block::Heading(format!(
        "From {from} to {to}{}: {} worse off, {} better off",
        under(compared.contender),
        compared.worse().with_noun("client"),
        compared.better()
    ))];
    let mut headers = vec!["client", "requests", "rejected\nbefore", "rejected\nafter"];
    if compared.has_named_rules() {
        headers.insert(1, "rule");
    }
    let mut table = Table {
        most_at_a_glance: Some(CLIENTS_AT_A_GLANCE),
        ..Table::new(headers.len() - 3, headers)
    };
    for (kind, clients) in compared.kinds() {
        let mut listed = 0;
        // If the rest of a long list cannot be read back, writing changes.csv reports it.
        for client in clients.iter().map_while(Result::ok).take(MOST_LISTED) {
            table.group(&format!("{} {kind}", count(clients.count())));
            let mut cells = vec![Cell::key(&client.key, 40)];
            if compared.has_named_rules() {
                cells.push(Cell::key(
                    compared.rule_of(&client).unwrap_or("-").as_bytes(),
                    24,
                ));
            }
            cells.extend(
                [client.offered, client.before, client.after].map(|amount| count(amount).into()),
            );
            table.rows.push(Row::Cells(cells));
            listed += 1;
        }
        if listed < clients.count() {
            table.push([format!("and {} more", count(clients.count() - listed))]);
        }
    }
    if !table.rows.is_empty() {
        blocks.push(Block::Table(table));
    }
    blocks
}

fn first_few(clients: &ClientList<Shift>, how_many: Estimate) -> String {
    let top = clients.top().iter().take(2);
    let names = Vec::from_iter(top.map(|client| short_name(&client.key, 24))).join(", ");
    match how_many.likeliest {
        0 if how_many.most == 0 => "none".into(),
        0 => how_many.to_string(),
        1..=2 => format!("{how_many}: {names}"),
        _ => format!("{how_many}: {names}, …"),
    }
}

fn overview(all: &[Compared]) -> Vec<Block> {
    let headers = [
        "algorithm",
        "newly throttled",
        "worse\noff",
        "newly free",
        "better\noff",
    ];
    let mut table = Table::new(headers.len(), headers);
    for compared @ Compared {
        change,
        from,
        to,
        contender,
    } in all
    {
        let [from_policy, to_policy] = names_of(from, to);
        table.group(&format!("from {from_policy} to {to_policy}"));
        let label = if from.variant.name == to.variant.name && *contender == to.algorithm {
            to.full_label()
        } else {
            contender.to_string()
        };
        table.push([
            label,
            first_few(&change.shifts.newly_throttled, compared.newly_throttled()),
            compared.worse().to_string(),
            first_few(&change.shifts.newly_free, compared.newly_free()),
            compared.better().to_string(),
        ]);
    }
    let heading = "Clients that are worse off or better off";
    vec![Block::Heading(heading.into()), Block::Table(table)]
}

pub fn add_changes<'a>(report: &mut Report<'a>, run: &'a Run) {
    let of = |change| Compared::of(&run.series, change);
    let all: Vec<Compared> = run.changes.iter().map(of).collect();
    if all.is_empty() {
        return;
    }
    report.sheets.push(sheet(all.clone()));
    // A scenario's variants are compared unasked, which is worth the room only if clients differ.
    let is_unasked = |compared: &Compared| compared.from.variant.name != compared.to.variant.name;
    let is_idle = |compared: &Compared| {
        is_unasked(compared) && compared.newly_throttled().most + compared.newly_free().most == 0
    };
    if all.iter().all(is_idle) {
        return;
    }
    let worst = run.worst_change().map(of);
    let mut blocks = Vec::new();
    if all.len() > 1 || worst.is_none() {
        blocks.extend(overview(&all));
    }
    if let Some(worst) = worst.filter(|worst| all.len() == 1 || !is_unasked(worst)) {
        blocks.extend(client_by_client(worst));
    }
    blocks.push(Block::AboutFile("All of them are in changes.csv.".into()));
    report.conclusion.extend(blocks);
}

fn sheet(all: Vec<Compared<'_>>) -> Sheet<'_> {
    Sheet::new("changes.csv", move |rows| {
        rows.header("algorithm,variant,from,to,change,key,offered,rejected,rejected_before,rejected_after,rule")?;
        for compared in &all {
            let [from, to] = names_of(compared.from, compared.to);
            let variant = compared.to.variant.name.as_deref().unwrap_or_default();
            for (kind, clients) in compared.kinds() {
                for client in clients.iter() {
                    let client = client?;
                    rows.text(compared.contender.name()).text(variant);
                    rows.text(&from).text(&to).text(kind).text(&client.key);
                    rows.number(client.offered)
                        .number(client.before.max(client.after));
                    rows.number(client.before).number(client.after);
                    rows.text(compared.rule_of(&client).unwrap_or_default())
                        .end()?;
                }
            }
        }
        Ok(())
    })
}

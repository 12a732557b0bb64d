//! Adding up the pages of a period.

use std::collections::BTreeMap;

use config::Energy;
use proto_schemas::{
    Amounts, Basis, Breakdown, ClusterEnergy, EnergyQuery, EnergyReport, EnergyRow, EnergySpan,
    Joules, LedgerPage, Seconds, Time, Use, Watts,
};

const MOST_SPANS: u16 = 1000;

#[derive(Default)]
struct Account {
    cluster: String,
    covered: Seconds,
    peak_base: Watts,
    used: Use,
}

/// A page that the period cuts through counts in proportion.
pub struct Report<'a> {
    query: &'a EnergyQuery,
    /// By cluster, then job and operator or else node.
    rows: BTreeMap<(String, String, String), Use>,
    accounts: BTreeMap<String, Account>,
    timeline: Vec<(Time, Time, Option<Use>)>,
}

impl<'a> Report<'a> {
    pub fn new(query: &'a EnergyQuery) -> Self {
        let spans = query.spans.min(MOST_SPANS);
        let edge =
            |at: u16| query.from + (query.to - query.from) * f64::from(at) / f64::from(spans);
        let timeline = (0..spans).map(|at| (edge(at), edge(at + 1), None)).collect();
        Self { query, rows: BTreeMap::new(), accounts: BTreeMap::new(), timeline }
    }

    /// A longer page would blur the timeline.
    pub fn detail(&self) -> Seconds {
        (self.query.to - self.query.from) / self.timeline.len().max(1) as f64
    }

    pub fn add(&mut self, page: &LedgerPage) {
        let Some(share) = share_of(page, self.query.from, self.query.to) else { return };
        for (from, to, used) in &mut self.timeline {
            if let Some(share) = share_of(page, *from, *to) {
                page.nodes.values().for_each(|it| used.get_or_insert_default().add(*it, share));
            }
        }
        let account = self.accounts.entry(page.account.clone()).or_default();
        account.cluster.clone_from(&page.cluster);
        account.covered += page.covered * share;
        account.peak_base = account.peak_base.max(page.peak_base);
        page.nodes.values().for_each(|used| account.used.add(*used, share));
        account.used.records += page.records.values().sum::<f64>() * share;
        for (first, second, used) in parts(page, self.query.by) {
            self.rows
                .entry((page.cluster.clone(), first.into(), second.into()))
                .or_default()
                .add(used, share);
        }
    }

    pub fn finish(self, settings: &Energy) -> EnergyReport {
        let Self { query, rows, accounts, timeline } = self;
        let row = |((cluster, first, second), used): ((String, String, String), Use)| EnergyRow {
            cluster,
            job: (query.by != Breakdown::Node).then(|| first.clone()),
            operator: (query.by == Breakdown::Operator).then_some(second),
            node: (query.by == Breakdown::Node).then_some(first),
            amounts: amounts(settings, used),
        };
        let mut rows: Vec<_> = rows.into_iter().map(row).collect();
        rows.sort_by(|a, b| {
            a.cluster.cmp(&b.cluster).then(b.amounts.kwh.total_cmp(&a.amounts.kwh))
        });
        let mut total = Use {
            basis: if accounts.is_empty() { Basis::Modelled } else { Basis::Measured },
            ..Use::default()
        };
        let mut clusters = BTreeMap::<String, (Seconds, Use, Joules)>::new();
        for account in accounts.into_values() {
            total.add(account.used, 1.0);
            let (covered, used, saved) = clusters.entry(account.cluster).or_default();
            *covered = covered.max(account.covered);
            used.add(account.used, 1.0);
            // A cluster that never shrank leaves only rounding.
            let at_peak = Joules(account.peak_base.0 * account.covered.0);
            *saved += Some(at_peak - account.used.base)
                .filter(|it| *it > at_peak * 1e-9)
                .unwrap_or_default();
        }
        let cluster = |(cluster, (covered, used, base))| ClusterEnergy {
            cluster,
            covered,
            used: amounts(settings, used),
            saved_against_peak: amounts(
                settings,
                Use { base, basis: Basis::Modelled, ..Use::default() },
            ),
        };
        let span = |(from, to, used): (_, _, Option<Use>)| EnergySpan {
            from,
            to,
            used: used.map(|it| amounts(settings, it)),
        };
        EnergyReport {
            from: query.from,
            to: query.to,
            rows,
            total: amounts(settings, total),
            clusters: clusters.into_iter().map(cluster).collect(),
            timeline: timeline.into_iter().map(span).collect(),
        }
    }
}

/// The part of the page that lies in the period, if any does.
fn share_of(page: &LedgerPage, from: Time, to: Time) -> Option<f64> {
    let began = (page.booked_to - page.covered).max(page.start);
    let inside = page.booked_to.min(to) - began.max(from);
    inside.over(page.booked_to - began).filter(|share| *share > 0.0)
}

fn parts(page: &LedgerPage, by: Breakdown) -> Vec<(&str, &str, Use)> {
    let operators = page
        .jobs
        .iter()
        .flat_map(|(job, all)| all.iter().map(move |(name, used)| (&**job, &**name, *used)));
    match by {
        Breakdown::Node => page.nodes.iter().map(|(node, used)| (&**node, "", *used)).collect(),
        Breakdown::Operator => operators.collect(),
        Breakdown::Job => {
            let read = page
                .records
                .iter()
                .map(|(job, &records)| (&**job, "", Use { records, ..Use::default() }));
            operators
                .map(|(job, _, used)| (job, "", Use { records: 0.0, ..used }))
                .chain(read)
                .collect()
        }
    }
}

fn amounts(settings: &Energy, used: Use) -> Amounts {
    let kwh = used.total().kwh();
    Amounts {
        kwh,
        base_kwh: used.base.kwh(),
        cost: settings.cost(kwh),
        grams_co2e: settings.grams_co2e_per_kwh.map(|grams| kwh * settings.pue * grams),
        joules_per_million_records: (used.records >= 1.0)
            .then(|| used.total().0 / used.records * 1e6),
        basis: used.basis,
    }
}

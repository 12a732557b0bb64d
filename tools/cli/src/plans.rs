//! The part of `tidegate explain` that shows which plans the scaler compared.

use proto_schemas::{ComparedPlan, Seconds};

use crate::output;

pub fn paragraph(plans: &[ComparedPlan]) -> Option<String> {
    let cheapest = plans.iter().map(|plan| plan.cost).reduce(Seconds::min)?;
    let row = |plan: &ComparedPlan| {
        let action = match plan.rescales_in {
            None => "stay".into(),
            Some(Seconds::ZERO) => "rescale now".into(),
            Some(wait) => format!("rescale in {wait}"),
        };
        [
            action,
            plan.slots.to_string(),
            plan.held_for.to_string(),
            plan.outgrown.to_string(),
            plan.late.to_string(),
            format!("+{:.2}", (plan.cost - cheapest).0 / 3600.0),
        ]
    };
    let header = ["PLAN", "SLOTS", "HELD FOR", "CHANCE OUTGROWN", "TIME LATE", "COST, SLOT-HOURS"];
    let table = output::table(header, plans.iter().map(row));
    Some(format!(
        "Each plan's cost counts slots, lateness and restarts, above the cheapest:\n{table}"
    ))
}

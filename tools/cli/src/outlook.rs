//! The part of `tidegate explain` that is about the load to come.

use fleet::JobView;
use proto_schemas::{Outlook, RecordsPerSec, SourceForecast};
use wording::Wording;

pub fn paragraph(job: &JobView) -> Option<String> {
    let operators = &job.diagnosis.as_ref()?.job.operators;
    let of_source = |source: &SourceForecast| {
        let name = operators.iter().find(|it| it.id == source.id).map_or("", |it| &it.name);
        let outlooks = [&source.trend, &source.season].into_iter().flatten();
        outlooks.filter_map(|outlook| sentence(name, outlook)).collect::<Vec<_>>()
    };
    let lines: Vec<_> = job.forecast.as_ref()?.sources.iter().flat_map(of_source).collect();
    (!lines.is_empty()).then(|| lines.join("\n"))
}

fn sentence(source: &str, outlook: &Outlook) -> Option<String> {
    let steps = (1..).zip(outlook.likely.iter().zip(&outlook.margin));
    let (step, (peak, margin)) = steps.max_by(|a, b| a.1.0.0.total_cmp(&b.1.0.0))?;
    Some(format!(
        "By the {}, \"{source}\" peaks in {} at {peak} ({} to {}). That forecast has lately avoided {} of the error of \"same as now\".",
        outlook.forecaster.text(),
        outlook.step * f64::from(step),
        (*peak - *margin).max(RecordsPerSec::ZERO),
        *peak + *margin,
        outlook.trust,
    ))
}

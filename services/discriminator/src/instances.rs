//! What one window's columns say about an operator.

use proto_schemas::{Instances, RecordsPerSec, Seconds};

use crate::readers::{Readers, backlog_of, reads_flat_out};
use crate::tally::Sums;

pub fn sums(instances: &Instances, window: Seconds, jam_below: bool, readers: &Readers) -> Sums {
    let backpressured =
        instances.backpressured.iter().map(|it| it.0).sum::<f64>() / instances.input.len() as f64;
    let held_back = jam_below || backpressured > 0.1;
    let mut sums = Sums {
        span: window.0,
        backpressured: backpressured * window.0,
        held_back,
        ..Sums::default()
    };
    for (instance, &read) in instances.input.iter().enumerate() {
        let backlog =
            backlog_of(instances, instance).filter(|_| readers.counts(instance, held_back));
        let busy = instances.busy.as_ref().map_or(0.0, |busy| busy[instance].0);
        let at_its_limit = !held_back
            && instances.busy.is_some()
            && backlog.is_some_and(|it| reads_flat_out(it, read, window));
        sums.useful.push(
            window.0 * if at_its_limit { 1.0 - instances.backpressured[instance].0 } else { busy },
        );
        sums.records.push(read * window);
        sums.offered
            .push(((read + backlog.map_or(RecordsPerSec::ZERO, |it| it.growth)) * window).max(0.0));
    }
    sums
}

pub fn true_rate(instances: &Instances) -> Option<RecordsPerSec> {
    let working = instances
        .input
        .iter()
        .zip(instances.busy.as_ref()?)
        .filter(|(input, busy)| input.0 > 0.0 && busy.0 > 1e-6);
    let rates: Vec<_> = working.map(|(input, busy)| *input / busy.0).collect();
    (!rates.is_empty()).then(|| rates.iter().copied().sum::<RecordsPerSec>() / rates.len() as f64)
}

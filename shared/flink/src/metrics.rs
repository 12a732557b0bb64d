//! Asking for a vertex's metrics by name.

use std::collections::HashMap;

use url::form_urlencoded::byte_serialize;

use crate::replies::{Aggregate, Metric};
use crate::{Client, Error};

/// Flink answers 404 to a URL of more than 4,083 characters.
const MOST_QUERY: usize = 3000;
pub const BUSY: &str = "accumulateBusyTimeMs";

pub struct VertexMetrics<'a> {
    client: &'a Client,
    path: String,
}

/// By `SUBTASK.NAME`. A metric that is missing or is no number is left out.
#[derive(Default)]
pub struct Values(HashMap<String, f64>);

impl Values {
    pub fn of(&self, subtask: usize, name: &str) -> Option<f64> {
        self.0.get(&format!("{subtask}.{name}")).copied()
    }
}

impl FromIterator<(String, f64)> for Values {
    fn from_iter<I: IntoIterator<Item = (String, f64)>>(values: I) -> Self {
        Self(values.into_iter().collect())
    }
}

impl<'a> VertexMetrics<'a> {
    pub fn new(client: &'a Client, job_path: &str, vertex_id: &str) -> Self {
        Self { client, path: format!("{job_path}/vertices/{vertex_id}") }
    }

    /// Each name that any subtask has.
    pub async fn names(&self) -> Result<Vec<String>, Error> {
        self.list("subtasks/metrics").await
    }

    /// Each subtask's own, as `SUBTASK.NAME`.
    pub async fn ids(&self) -> Result<Vec<String>, Error> {
        self.list("metrics").await
    }

    async fn list(&self, endpoint: &str) -> Result<Vec<String>, Error> {
        let metrics: Vec<Metric> = self.client.get(&format!("{}/{endpoint}", self.path)).await?;
        Ok(metrics.into_iter().map(|metric| metric.id).collect())
    }

    /// A subtask's metrics are asked for together, so that they are of one refresh.
    pub async fn values(&self, ids: Vec<String>) -> Result<Values, Error> {
        let mut values = HashMap::new();
        for query in queries_by_subtask(ids) {
            let metrics: Vec<Metric> =
                self.client.get(&format!("{}/metrics?get={query}", self.path)).await?;
            let number = |metric: Metric| {
                Some((metric.id, metric.value?.parse::<f64>().ok().filter(|it| it.is_finite())?))
            };
            values.extend(metrics.into_iter().filter_map(number));
        }
        Ok(Values(values))
    }

    /// Over the subtasks. `None` if they lack the metric.
    pub async fn aggregate(&self, name: &str) -> Result<Option<Aggregate>, Error> {
        Ok(self.aggregates(&[name.to_owned()]).await?.pop())
    }

    /// One for each of the metrics that the subtasks have.
    pub async fn aggregates(&self, names: &[String]) -> Result<Vec<Aggregate>, Error> {
        let mut aggregates = Vec::new();
        for query in queries(names.chunks(1)) {
            let path = format!("{}/subtasks/metrics?get={query}&agg=min,sum", self.path);
            aggregates.extend(self.client.get::<Vec<Aggregate>>(&path).await?);
        }
        Ok(aggregates)
    }
}

/// Every one of `names` for each of `subtasks`.
pub fn ids_of(subtasks: usize, names: &[String]) -> Vec<String> {
    (0..subtasks)
        .flat_map(|index| names.iter().map(move |name| format!("{index}.{name}")))
        .collect()
}

fn queries_by_subtask(mut ids: Vec<String>) -> Vec<String> {
    ids.sort_unstable();
    queries(ids.chunk_by(|a, b| a.split('.').next() == b.split('.').next()))
}

/// A group is divided only if it is too long for one query.
fn queries<'a>(groups: impl Iterator<Item = &'a [String]>) -> Vec<String> {
    let mut queries: Vec<String> = Vec::new();
    for group in groups {
        let ids =
            Vec::from_iter(group.iter().map(|id| String::from_iter(byte_serialize(id.as_bytes()))));
        let whole = ids.join(",");
        for part in if whole.len() < MOST_QUERY { vec![whole] } else { ids } {
            match queries.last_mut().filter(|query| query.len() + part.len() < MOST_QUERY) {
                Some(query) => query.extend([",", &part]),
                None => queries.push(part),
            }
        }
    }
    queries
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wide_vertex_is_read_in_short_urls_that_each_name_whole_subtasks() {
        let names = ["Source__a&b.pendingRecords".into(), BUSY.into()];
        let queries = queries_by_subtask(ids_of(500, &names));
        assert!(queries.iter().all(|query| query.len() <= MOST_QUERY && !query.contains('&')));
        assert!(queries.iter().all(|it| it.matches(BUSY).count() == it.matches("pending").count()));
        assert_eq!(queries.join(",").matches("pendingRecords").count(), 500);
    }
}

//! What the tests ask of a cluster's REST API themselves, apart from Tidegate's client.

use anyhow::{Context, Result, ensure};
use reqwest::Method;
use serde_json::{Value, json};

use super::Flink;

impl Flink {
    pub async fn get(&self, path: &str) -> Result<Value> {
        self.send(Method::GET, path, None).await
    }

    pub async fn send(&self, method: Method, path: &str, body: Option<Value>) -> Result<Value> {
        let request = self.http.request(method, format!("{}/{path}", self.url));
        let response = body.iter().fold(request, |request, body| request.json(body)).send().await?;
        ensure!(response.status().is_success(), "{path}: {}", response.text().await?);
        Ok(response.json().await?)
    }

    /// Each vertex's parallelism, once all of them run.
    pub async fn parallelism(&self, job_id: &str) -> Result<Vec<u64>> {
        let job = self.get(&format!("jobs/{job_id}")).await?;
        let vertices =
            job["vertices"].as_array().filter(|all| !all.is_empty()).context("no vertices")?;
        ensure!(
            vertices.iter().all(|vertex| vertex["status"] == "RUNNING"),
            "the job is {}",
            job["state"]
        );
        Ok(vertices.iter().filter_map(|vertex| vertex["parallelism"].as_u64()).collect())
    }

    /// Asks for a parallelism as a person would in Flink's web page.
    pub async fn resize(&self, job_id: &str, parallelism: &[u64]) -> Result<()> {
        let job = self.get(&format!("jobs/{job_id}")).await?;
        let bounds = |(vertex, size): (&Value, &u64)| {
            (
                vertex["id"].as_str().unwrap_or_default().to_owned(),
                json!({"parallelism": {"lowerBound": 1, "upperBound": size}}),
            )
        };
        let body = job["vertices"]
            .as_array()
            .context("no vertices")?
            .iter()
            .zip(parallelism)
            .map(bounds)
            .collect();
        self.send(
            Method::PUT,
            &format!("jobs/{job_id}/resource-requirements"),
            Some(Value::Object(body)),
        )
        .await
        .map(drop)
    }

    /// The size of the largest of the job's latest checkpoints.
    pub async fn checkpoint_bytes(&self, job_id: &str) -> Result<Option<u64>> {
        let checkpoints = self.get(&format!("jobs/{job_id}/checkpoints")).await?;
        let history = checkpoints["history"].as_array().into_iter().flatten();
        Ok(history
            .filter(|it| it["status"] == "COMPLETED")
            .filter_map(|it| it["state_size"].as_u64())
            .max())
    }

    pub async fn cancel(&self, job_id: &str) -> Result<()> {
        self.send(Method::PATCH, &format!("jobs/{job_id}"), None).await.map(drop)
    }
}

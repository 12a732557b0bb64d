//! The engines that this build of Tidegate works with.

pub const ENGINES: engine::Engines = &[&flink::Flink, &kafka::Kafka, &storm::Storm, &spark::Spark];

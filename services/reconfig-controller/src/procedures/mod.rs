//! One module for each kind of change, with its rules and its driver.

mod move_replicas;
mod place_executors;
mod reroute;
mod rescale;
mod scale_nodes;

pub use move_replicas::{ObservedBroker, before_copying};
pub use place_executors::ObservedTopology;
use proto_schemas::{Action, MoveReplicas, PlaceExecutors, RerouteJob, Rescale, ScaleNodes};
pub use reroute::routed_on;
pub use rescale::RescaleWrite;
pub use scale_nodes::{ObservedPool, ObservedTenant, PoolWrite, blocks_release};

use crate::procedure::{Driver, Procedure, Rules, World};

/// Work that needs to know an action's procedure.
pub trait WithProcedure<W> {
    type Output;

    fn run<P: Procedure>(self, procedure: P) -> impl Future<Output = Self::Output> + Send
    where
        W: Driver<P>;
}

macro_rules! kinds {
    ($($variant:ident($procedure:ty),)*) => {
        /// A world with a driver for every kind of change.
        pub trait Drivers: World $(+ Driver<$procedure>)* {}

        impl<W: World $(+ Driver<$procedure>)*> Drivers for W {}

        pub fn rules(action: &Action) -> &dyn Rules {
            match action {
                $(Action::$variant(it) => it,)*
            }
        }

        pub async fn with_procedure<W: Drivers, T: WithProcedure<W>>(action: Action, work: T) -> T::Output {
            match action {
                $(Action::$variant(it) => work.run(it).await,)*
            }
        }
    };
}

kinds! {
    Rescale(Rescale),
    Reroute(RerouteJob),
    MoveReplicas(MoveReplicas),
    PlaceExecutors(PlaceExecutors),
    ScaleNodes(ScaleNodes),
}
